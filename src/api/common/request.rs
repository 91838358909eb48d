//! What the middleware hands to a door.

use axum::body::Bytes;

use crate::http::MemoryPermit;
use crate::model::Refusal;
use crate::model::id::RequestId;

/// What is known about a call before its body is read.
#[derive(Clone)]
pub(crate) struct RequestMeta {
    pub request_id: RequestId,
    /// The whole `Authorization` header.
    pub authorization: Option<String>,
    pub memory: MemoryPermit,
    pub client: std::net::IpAddr,
}

/// A request's body, or why there is none. The door decides how to record that.
#[derive(Clone)]
pub(in crate::api) struct RequestBody(pub Result<Bytes, Refusal>);
