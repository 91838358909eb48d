//! Turns the configuration into services, runs their jobs, and shuts them down.

mod assembly;
mod backend;
pub(crate) mod doctor;
mod fitness;
mod jobs;
mod keys;

pub(crate) mod maintenance;
mod reload;
mod server;
mod startup;
mod test_data;

pub(crate) use assembly::App;
#[cfg(test)]
pub(crate) use assembly::{Outside, documents};
pub(crate) use backend::{catalog_source, reading_rules};
pub(crate) use server::Server;
pub(crate) use test_data::archive;
