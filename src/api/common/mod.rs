//! Code shared by several of the protocols and web applications.

pub(crate) mod browser;
pub(crate) mod calls;
pub(crate) mod credential;
pub(crate) mod documents;
pub(crate) mod download;
pub(crate) mod input;
pub(crate) mod ledger_query;
pub(crate) mod mcp;
pub(crate) mod page;
pub(crate) mod refusal;
pub(crate) mod reply;
pub(crate) mod request;
pub(crate) mod services;
