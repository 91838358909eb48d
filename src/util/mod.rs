//! Small general-purpose helpers with no business logic.

pub(crate) mod base_url;
pub(crate) mod busy;
pub(crate) mod clock;
pub(crate) mod durable;
pub(crate) mod email_address;
pub(crate) mod files;
pub(crate) mod spreadsheet;
