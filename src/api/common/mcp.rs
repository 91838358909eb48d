//! A stateless Model Context Protocol (MCP) server with JSON replies, built on the `rmcp` crate.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use axum::{Extension, Json};
use counterfoil_verify::text::quoted;
use parking_lot::Mutex;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use super::input::read_json;
use super::reply;
use super::request::RequestBody;
use crate::api::{RequestMeta, Services};
use crate::model::Code;

/// The number of nesting levels that JSON-RPC adds around a tool's arguments.
const WRAPPING: usize = 2;

/// A set of tools behind one MCP endpoint.
#[async_trait]
pub(in crate::api) trait Tools: Send + Sync + 'static {
    fn protocol(&self) -> &'static str;
    fn instructions(&self) -> &'static str;
    fn list(&self) -> Vec<Tool>;
    /// Runs the tool called `name`. Returns `None` if there is no such tool.
    async fn call(&self, name: &str, call: ToolCall) -> Option<Result<CallToolResult, ErrorData>>;
}

/// An MCP `tools/call` request, as the client sent it. It bypasses `rmcp`'s parsing, which would reject bad arguments
/// before the refusal could be recorded in the ledger.
pub(in crate::api) struct ToolCall {
    pub meta: RequestMeta,
    pub arguments: Value,
    pub http: Parts,
    pub body: Bytes,
    /// The error code that decides the HTTP status of the response to this tool call. A tool sets it when it returns a
    /// JSON-RPC error.
    pub status: Arc<OnceLock<Code>>,
}

/// A slot that holds an MCP tool call until its handler takes it.
#[derive(Clone, Default)]
struct Pending(Arc<Mutex<Option<ToolCall>>>);

impl Pending {
    fn take(&self) -> Option<ToolCall> {
        self.0.lock().take()
    }
}

#[derive(Clone)]
struct Handler {
    services: Arc<Services>,
    tools: Arc<dyn Tools>,
}

type Service = StreamableHttpService<Handler, NeverSessionManager>;

pub(in crate::api) fn endpoint(services: &Arc<Services>, tools: impl Tools) -> MethodRouter<Arc<Services>> {
    // `Host` is not checked, because a proxy may rewrite it. The `Origin` check below blocks pages on other sites.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let handler = Handler { services: services.clone(), tools: Arc::new(tools) };
    let made = handler.clone();
    let service = Arc::new(Service::new(move || Ok(made.clone()), Arc::default(), config));
    post(async move |Extension(meta), Extension(body), request| {
        handler.receive(&service, meta, body, request).await
    })
}

impl Handler {
    async fn receive(
        &self,
        service: &Service,
        meta: RequestMeta,
        RequestBody(body): RequestBody,
        request: Request,
    ) -> Response {
        let (mut parts, _) = request.into_parts();
        if parts
            .headers
            .get(header::ORIGIN)
            .is_some_and(|origin| *origin != self.services.site.seller.public_url.origin())
        {
            return reply::refuse(
                &meta,
                Code::OriginForbidden.because("The request comes from a page on another origin."),
            );
        }
        let (mut message, body) = match body.and_then(|body| Ok((read_json(&body, WRAPPING)?, body))) {
            Ok(read) => read,
            Err(refusal) => {
                let refused = self.services.unreadable(self.tools.protocol(), None, &meta, refusal).await;
                return reply::with_refusal_headers(
                    refused.refusal.code,
                    Json(reply::rpc_refusal(&Value::Null, -32700, &refused)),
                );
            }
        };
        let mut pending = Pending::default();
        let status = Arc::<OnceLock<Code>>::default();
        if message["method"] == "tools/call" {
            let arguments = message
                .pointer_mut("/params/arguments")
                .map_or(json!({}), |sent| std::mem::replace(sent, json!({})));
            pending = Pending(Arc::new(Mutex::new(Some(ToolCall {
                meta,
                arguments,
                http: parts.clone(),
                body,
                status: status.clone(),
            }))));
        }
        // Every reply is JSON, so supply the headers that `rmcp` requires. A plain curl request then works.
        parts.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        parts.headers.remove(header::CONTENT_LENGTH);
        parts.extensions.insert(pending.clone());
        let response = service.handle(Request::from_parts(parts, Body::from(message.to_string()))).await;

        if let Some(call) = pending.take() {
            let refusal =
                Code::RequestInvalid.because("The tools/call request does not follow the protocol.");
            self.services.unreadable(self.tools.protocol(), None, &call.meta, refusal).await;
        }
        let response = as_json(response.into_response(), &message["id"]).await;
        match status.get() {
            Some(code) => reply::with_refusal_headers(*code, response),
            None => response,
        }
    }
}

/// Converts a plain-text error response from `rmcp` to a JSON-RPC error. Other responses are returned unchanged.
async fn as_json(response: Response, id: &Value) -> Response {
    let is_json = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    if response.status().is_success() || is_json {
        return response;
    }
    let status = response.status();
    let text = axum::body::to_bytes(response.into_body(), 4096).await.unwrap_or_default();
    (status, Json(reply::rpc_error(id, -32600, &String::from_utf8_lossy(&text)))).into_response()
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(&self.services.site.seller.id, env!("CARGO_PKG_VERSION")))
            .with_instructions(self.tools.instructions())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut list = ListToolsResult::with_all_items(self.tools.list());
        list.ttl_ms = Some(300_000);
        list.cache_scope = Some(CacheScope::Public);
        Ok(list)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let taken =
            context.extensions.get::<Parts>().and_then(|http| http.extensions.get::<Pending>()?.take());
        let call = taken.ok_or_else(|| ErrorData::internal_error("the call's arguments were lost", None))?;
        let meta = call.meta.clone();
        if let Some(outcome) = self.tools.call(&request.name, call).await {
            return outcome.map(Into::into);
        }
        let message = format!("There is no tool {}. tools/list names them.", quoted(&request.name));
        let refused = self
            .services
            .unreadable(self.tools.protocol(), None, &meta, Code::RequestInvalid.because(message.clone()))
            .await;
        Err(ErrorData::invalid_params(message, Some(json!(refused.body()))))
    }
}
