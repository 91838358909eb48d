//! The request data that the middleware passes to every handler.

use axum::body::Bytes;

use crate::http::MemoryPermit;
use crate::model::Refusal;
use crate::model::id::RequestId;

/// A request's id, credentials, client address and memory reservation, as the middleware passes them to handlers.
#[derive(Clone)]
pub(crate) struct RequestMeta {
    pub request_id: RequestId,
    /// The whole value of the `Authorization` header, including its scheme.
    pub authorization: Option<String>,
    pub memory: MemoryPermit,
    pub client: std::net::IpAddr,
}

/// A request's body, or the reason it could not be read. The middleware passes a read failure on, so that each handler
/// can decide how to record it.
#[derive(Clone)]
pub(in crate::api) struct RequestBody(pub Result<Bytes, Refusal>);
