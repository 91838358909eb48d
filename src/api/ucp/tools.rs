//! The UCP operations, as MCP tools.

use std::sync::Arc;

use async_trait::async_trait;
use counterfoil_verify::jose::json::members;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, ErrorCode, Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::operation::{UcpCall, UcpOperation};
use super::{dispatch, habits};
use crate::api::Services;
use crate::api::common::mcp::{ToolCall, Tools};
use crate::model::Code;

pub(super) struct ShopTools(pub Arc<Services>);

#[async_trait]
impl Tools for ShopTools {
    fn protocol(&self) -> &'static str {
        "ucp-mcp"
    }

    fn instructions(&self) -> &'static str {
        "A UCP shop. Search the catalog, create a checkout, update it until its status is ready_for_complete, then complete it. Each entry of `messages` says what is still needed. If the status is requires_escalation, or you have no way to pay, give the person the continue_url."
    }

    fn list(&self) -> Vec<Tool> {
        let schema = self.0.documents.schemas.get("ucp-tools.schema.json").unwrap_or(&Value::Null);
        let tool = |operation: UcpOperation| {
            let mut input = members(schema["properties"][operation.name()].clone());
            // Some hosts reject a tool whose schema has alternatives, and the descriptions say the same.
            for part in input.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
                part.1.as_object_mut().map(|rules| rules.remove("anyOf"));
            }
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
        let mut arguments = call.arguments;
        habits::unquote(&mut arguments);
        let mut arguments = members(arguments);
        let mut take = |name| arguments.remove(name).unwrap_or_default();
        let mut meta = take("meta");
        habits::tidy(&mut meta);
        let ucp = UcpCall {
            id: take("id").as_str().unwrap_or_default().into(),
            input: take(operation.input_name().unwrap_or("checkout")),
            meta: members(meta).into(),
            request: call.meta,
            protocol: self.protocol(),
            http: call.http,
            body: call.body,
            operation,
        };
        Some(match dispatch::answer(&self.0, ucp).await {
            Ok(text) => serde_json::from_str(&text)
                .map(CallToolResult::structured)
                .map_err(|_| ErrorData::internal_error("the reply cannot be read", None)),
            // Invalid input is returned as a tool error, which a model can read and correct. The exception is an
            // oversized lookup, for which UCP specifies a JSON-RPC error.
            Err(refused)
                if refused.refusal.code == Code::RequestInvalid
                    || (refused.refusal.code == Code::RequestTooLarge
                        && operation != UcpOperation::Lookup) =>
            {
                Ok(CallToolResult::error(vec![ContentBlock::text(json!(refused.ucp_body()).to_string())]))
            }
            Err(refused) => {
                let code = refused.refusal.code;
                let mut data = refused.ucp_body();
                data.retry_after = code.is_retryable().then_some(1);
                call.status.get_or_init(|| operation.status_of(code));
                Err(ErrorData::new(ErrorCode(rpc_code(code)), refused.in_words(), Some(json!(data))))
            }
        })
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
