//! The flight search and checkout operations, as MCP tools.

use std::sync::Arc;

use async_trait::async_trait;
use counterfoil_verify::jose::json::{Object, members};
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::{Operation, answer};
use crate::api::common::mcp::{self, ToolCall, Tools};
use crate::api::{Routes, Services};
use crate::model::RailMode;

pub(in crate::api) fn routes(services: &Arc<Services>) -> Routes {
    let endpoint = mcp::endpoint(services, FlightTools(services.clone()));
    Routes::new().route("/mcp", endpoint.clone()).route("/mcp/", endpoint)
}

struct FlightTools(Arc<Services>);

#[async_trait]
impl Tools for FlightTools {
    fn protocol(&self) -> &'static str {
        "mcp"
    }

    fn instructions(&self) -> &'static str {
        if !self.0.site.sells_flights {
            return "This seller sells no flights. A shop's tools are at /ucp/mcp.";
        }
        "Call search_flights, pick an option, then call create_checkout with its id. A refusal is JSON whose error.remedy says what to do."
    }

    fn list(&self) -> Vec<Tool> {
        if !self.0.site.sells_flights {
            return Vec::new();
        }
        let schema =
            |name| Arc::new(members(self.0.documents.schemas.get(name).cloned().unwrap_or_default()));
        let search = format!(
            "Finds one-way flights between two airports on one day. Call this first; it needs no authorization and buys nothing. \
             It returns up to two signed quotes, the cheapest and the fastest, each valid for {} seconds. \
             `total` is for the whole party, in minor units of {}. Give an option's `id` to create_checkout.",
            self.0.site.quote_seconds, self.0.site.seller.currency
        );
        let checkout = format!(
            "Pays for one quote from search_flights and returns signed receipts. No ticket is issued by this tool. {} \
             The HTTP Authorization header must carry either an operator token, with no mandate here, or a request envelope, \
             with mandate_ap2 or mandate_jws. If a refusal is retryable, or no answer comes, repeat this exact call: \
             that never pays twice. Do not search and buy again in its place.",
            match self.0.site.rail {
                RailMode::Stripe => "It charges real money.",
                RailMode::StripeTest | RailMode::Simulation =>
                    "This seller is in test mode, and no real money moves.",
            }
        );
        vec![
            Tool::new(Operation::Search.name(), search, schema("search.schema.json"))
                .with_raw_output_schema(schema("search-result.schema.json"))
                .with_annotations(ToolAnnotations::new().read_only(true)),
            Tool::new(Operation::Checkout.name(), checkout, without_const(schema("checkout.schema.json")))
                .with_raw_output_schema(schema("checkout-result.schema.json"))
                .with_annotations(ToolAnnotations::new().read_only(false).destructive(true).idempotent(true)),
        ]
    }

    async fn call(&self, name: &str, call: ToolCall) -> Option<Result<CallToolResult, ErrorData>> {
        Some(Ok(
            match answer(&self.0, self.protocol(), Operation::named(name)?, call.meta, call.arguments).await {
                Ok(output) => CallToolResult::structured(json!(output)),
                // A refusal is text only, because clients validate structured content against the output schema.
                Err(refused) => {
                    CallToolResult::error(vec![ContentBlock::text(json!(refused.body()).to_string())])
                }
            },
        ))
    }
}

/// Replaces `const` in a schema's top-level properties with an equivalent one-value `enum`, because some language model
/// APIs reject `const`.
fn without_const(mut schema: Arc<Object>) -> Arc<Object> {
    let properties = Arc::make_mut(&mut schema).get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(Object::values_mut).filter_map(Value::as_object_mut) {
        if let Some(only) = property.remove("const") {
            property.insert("enum".into(), json!([only]));
        }
    }
    schema
}
