//! The UCP operations, and the transport-independent form of a call to one.

use axum::body::Bytes;
use axum::http::Method;
use axum::http::request::Parts;
use serde_json::Value;

use super::release::Capability;
use crate::api::RequestMeta;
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
    CreateCart,
    GetCart,
    UpdateCart,
    CancelCart,
}

impl UcpOperation {
    pub const ALL: [Self; 13] = [
        Self::Create,
        Self::Get,
        Self::Update,
        Self::Complete,
        Self::Cancel,
        Self::GetOrder,
        Self::Search,
        Self::Lookup,
        Self::GetProduct,
        Self::CreateCart,
        Self::GetCart,
        Self::UpdateCart,
        Self::CancelCart,
    ];

    /// Returns the operation's MCP tool name, such as `create_checkout`.
    pub fn name(self) -> &'static str {
        self.recorded_name().trim_start_matches("ucp.")
    }

    /// Returns the operation's name in the ledger, such as `ucp.create_checkout`.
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
            Self::CreateCart => "ucp.create_cart",
            Self::GetCart => "ucp.get_cart",
            Self::UpdateCart => "ucp.update_cart",
            Self::CancelCart => "ucp.cancel_cart",
        }
    }

    pub fn is_write(self) -> bool {
        self.is_creation()
            || matches!(
                self,
                Self::Update | Self::Complete | Self::Cancel | Self::UpdateCart | Self::CancelCart
            )
    }

    pub fn is_creation(self) -> bool {
        matches!(self, Self::Create | Self::CreateCart)
    }

    /// Returns the operation's HTTP method, and its path relative to the UCP REST endpoint.
    pub fn route(self) -> (Method, &'static str) {
        match self {
            Self::Create => (Method::POST, "/checkout-sessions"),
            Self::Get => (Method::GET, "/checkout-sessions/{id}"),
            Self::Update => (Method::PUT, "/checkout-sessions/{id}"),
            Self::Complete => (Method::POST, "/checkout-sessions/{id}/complete"),
            Self::Cancel => (Method::POST, "/checkout-sessions/{id}/cancel"),
            Self::GetOrder => (Method::GET, "/orders/{id}"),
            Self::Search => (Method::POST, "/catalog/search"),
            Self::Lookup => (Method::POST, "/catalog/lookup"),
            Self::GetProduct => (Method::POST, "/catalog/product"),
            Self::CreateCart => (Method::POST, "/carts"),
            Self::GetCart => (Method::GET, "/carts/{id}"),
            Self::UpdateCart => (Method::PUT, "/carts/{id}"),
            Self::CancelCart => (Method::POST, "/carts/{id}/cancel"),
        }
    }

    pub fn has_id(self) -> bool {
        self.route().1.contains("{id}")
    }

    /// Returns the name of the MCP tool argument that corresponds to the REST request body. `None` if the operation has
    /// no body.
    pub fn input_name(self) -> Option<&'static str> {
        match self {
            Self::Create | Self::Update | Self::Complete => Some("checkout"),
            Self::CreateCart | Self::UpdateCart => Some("cart"),
            Self::Search | Self::Lookup | Self::GetProduct => Some("catalog"),
            _ => None,
        }
    }

    /// Whether a call must have an idempotency key.
    pub fn needs_key(self) -> bool {
        matches!(self, Self::Complete | Self::Cancel)
    }

    pub fn capability(self) -> Capability {
        match self {
            Self::GetOrder => Capability::Order,
            Self::Search => Capability::Search,
            Self::Lookup | Self::GetProduct => Capability::Lookup,
            Self::CreateCart | Self::GetCart | Self::UpdateCart | Self::CancelCart => Capability::Cart,
            _ => Capability::Checkout,
        }
    }

    /// Returns the error code that decides the HTTP status when this operation fails with `code`. That is `code`
    /// itself, except that UCP requires status 400 for a catalog lookup with too many ids.
    pub fn status_of(self, code: Code) -> Code {
        if code == Code::RequestTooLarge && self == Self::Lookup { Code::RequestInvalid } else { code }
    }
}

pub(crate) struct UcpCall {
    pub request: RequestMeta,
    pub protocol: &'static str,
    pub operation: UcpOperation,
    /// The id of the cart, checkout or order that the call is about. Unused by operations that take no id.
    pub id: String,
    pub input: Value,
    /// The `meta` argument of an MCP tool call, which carries the caller's profile URL and idempotency key. Null for a
    /// REST call, which sends those as headers.
    pub meta: Value,
    pub http: Parts,
    pub body: Bytes,
}
