//! UCP's operations as MCP tools.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ErrorCode, Tool, ToolAnnotations};
use serde_json::{Value, json};

use crate::doors::mcp::{ToolCall, Tools};
use crate::jose::json::members;
use crate::seller::shop::{UcpCall, UcpOperation};
use crate::seller::{Code, Seller};
use crate::ucp::Capability;

pub(super) struct ShopTools(pub Arc<Seller>);

#[async_trait]
impl Tools for ShopTools {
    fn door(&self) -> &'static str {
        "ucp-mcp"
    }

    fn instructions(&self) -> &'static str {
        "A UCP shop. Search the catalog, create a checkout, update it until its status is ready_for_complete, then complete it. Each entry of `messages` says what is still needed."
    }

    fn list(&self) -> Vec<Tool> {
        let schema = self.0.documents.schemas.get("ucp-tools.schema.json").unwrap_or(&Value::Null);
        let tool = |operation: UcpOperation| {
            let mut input = members(schema["properties"][operation.name()].clone());
            let description = input
                .remove("description")
                .and_then(|text| text.as_str().map(str::to_owned))
                .unwrap_or_default();
            Tool::new(operation.name(), description, Arc::new(input))
                .with_raw_output_schema(Arc::new(members(schema["properties"]["output"].clone())))
                .with_annotations(ToolAnnotations::new().read_only(!operation.is_write()))
        };
        UcpOperation::ALL.map(tool).into()
    }

    async fn call(&self, name: &str, call: ToolCall) -> Option<Result<CallToolResult, ErrorData>> {
        let operation = UcpOperation::ALL.into_iter().find(|operation| operation.name() == name)?;
        let mut arguments = members(call.arguments);
        let mut take = |name| arguments.remove(name).unwrap_or_default();
        let outcome = self.0.ucp(UcpCall {
            id: take("id").as_str().unwrap_or_default().into(),
            input: take(if operation.capability() == Capability::Checkout { "checkout" } else { "catalog" }),
            meta: members(take("meta")).into(),
            ..super::call(self.door(), operation, call.arrival, &call.http, &call.body)
        });
        Some(outcome.await.map(CallToolResult::structured).map_err(|refused| {
            let mut data = super::protocol_error(&refused);
            if refused.code.rule().retryable {
                data["retry_after"] = json!(1);
            }
            call.status.get_or_init(|| super::status_of(&refused, operation));
            ErrorData::new(ErrorCode(rpc_code(refused.code)), refused.in_words(), Some(data))
        }))
    }
}

fn rpc_code(code: Code) -> i32 {
    match code {
        Code::InvalidProfileUrl
        | Code::ProfileUnreachable
        | Code::ProfileMalformed
        | Code::VersionUnsupported => -32001,
        Code::DigestMismatch | Code::AlgorithmUnsupported => -32600,
        Code::RequestInvalid | Code::RequestTooLarge => -32602,
        Code::InternalError => -32603,
        _ => -32000,
    }
}
