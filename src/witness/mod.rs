//! A C2SP `tlog-witness`, which signs a checkpoint only if that extends the last one that it signed.

mod client;

pub(crate) use client::{Answer, Witness};
