//! UCP's operations, and a call to one as it arrived.

use axum::body::Bytes;
use axum::http::request::Parts;
use serde_json::Value;

use super::release::Capability;
use crate::doors::RequestMeta;
use crate::model::Code;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UcpOperation {
    Create,
    Get,
    Update,
    Complete,
    Cancel,
    GetOrder,
    Search,
    Lookup,
    GetProduct,
}

impl UcpOperation {
    pub const ALL: [Self; 9] = [
        Self::Create,
        Self::Get,
        Self::Update,
        Self::Complete,
        Self::Cancel,
        Self::GetOrder,
        Self::Search,
        Self::Lookup,
        Self::GetProduct,
    ];

    /// The name of its MCP tool.
    pub fn name(self) -> &'static str {
        self.recorded_name().trim_start_matches("ucp.")
    }

    /// Its name in the ledger.
    pub fn recorded_name(self) -> &'static str {
        match self {
            Self::Create => "ucp.create_checkout",
            Self::Get => "ucp.get_checkout",
            Self::Update => "ucp.update_checkout",
            Self::Complete => "ucp.complete_checkout",
            Self::Cancel => "ucp.cancel_checkout",
            Self::GetOrder => "ucp.get_order",
            Self::Search => "ucp.search_catalog",
            Self::Lookup => "ucp.lookup_catalog",
            Self::GetProduct => "ucp.get_product",
        }
    }

    pub fn is_write(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Complete | Self::Cancel)
    }

    pub fn capability(self) -> Capability {
        match self {
            Self::GetOrder => Capability::Order,
            Self::Search => Capability::Search,
            Self::Lookup | Self::GetProduct => Capability::Lookup,
            _ => Capability::Checkout,
        }
    }

    /// The code whose HTTP status answers a refusal. UCP answers a lookup of too many ids with 400.
    pub fn status_of(self, code: Code) -> Code {
        if code == Code::RequestTooLarge && self == Self::Lookup { Code::RequestInvalid } else { code }
    }
}

pub(crate) struct UcpCall {
    pub request: RequestMeta,
    pub door: &'static str,
    pub operation: UcpOperation,
    /// Of the checkout or the order.
    pub id: String,
    pub input: Value,
    /// MCP's `meta`, or null over REST.
    pub meta: Value,
    pub http: Parts,
    pub body: Bytes,
}
