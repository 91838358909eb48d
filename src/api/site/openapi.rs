//! Builds `/openapi.json`, listing only the routes that apply to this seller's configuration.

use counterfoil_verify::jose::json::{members, without_nulls};
use serde_json::{Value, json};

use crate::api::ucp::UcpOperation;
use crate::api::{Services, admin};

const FLIGHT_PATHS: [&str; 4] = ["/v1/search_flights", "/v1/create_checkout", "/mcp", "/a2a"];

pub(in crate::api) fn document(Services { documents, site, .. }: &Services) -> Value {
    let mut document = documents.openapi.clone();
    let mut paths = members(document["paths"].take());
    paths.retain(|path, _| site.sells_flights || !FLIGHT_PATHS.contains(&path.as_str()));
    if let Some(tools) = documents.schemas.get("ucp-tools.schema.json").filter(|_| site.has_shop) {
        for operation in UcpOperation::ALL {
            let (method, path) = operation.route();
            paths.entry(format!("/ucp{path}")).or_insert(json!({}))[method.as_str().to_lowercase()] =
                describe(operation, &tools["properties"]);
        }
        let plain = |method: &str, id: &str, summary: &str| json!({method: {"operationId": id, "summary": summary, "responses": {"200": {"description": "JSON."}}}});
        paths.insert(
            "/.well-known/ucp".into(),
            plain("get", "ucp_profile", "What this shop can do, and its keys."),
        );
        let feed = json!({"operationId": "feed", "summary": "The catalog in Google's columns.", "responses": {"200": {"description": "TSV."}}});
        paths.insert("/feed.tsv".into(), json!({"get": feed}));
        paths.insert("/ucp/mcp".into(), plain("post", "ucp_mcp", "The same operations as MCP tools."));
    }
    documents
        .schemas
        .get("admin.schema.json")
        .into_iter()
        .for_each(|described| admin::describe(&mut paths, described));
    document["paths"] = paths.into();
    document
}

/// Builds the OpenAPI description of a shopping (UCP) REST operation from the schema of the matching MCP tool, so that
/// the two always agree.
fn describe(operation: UcpOperation, tools: &Value) -> Value {
    let tool = &tools[operation.name()];
    let content = |schema: &Value| json!({"application/json": {"schema": schema}});
    let parameter = |name, place, is_required, description| json!({"name": name, "in": place, "required": is_required, "description": description, "schema": {"type": "string", "minLength": 1}});
    let needs_key = operation.needs_key();
    let parameters = [
        operation.has_id().then(|| parameter("id", "path", true, "As an earlier reply gave it.")),
        Some(parameter("UCP-Agent", "header", true, r#"profile="<the URL of the platform's UCP profile>""#)),
        operation.is_write().then(|| parameter("Idempotency-Key", "header", needs_key, "A fresh UUID.")),
    ];
    // An empty requirement allows a call with no credentials.
    let anonymous = (operation != UcpOperation::GetOrder).then(|| json!({}));
    let security =
        anonymous.into_iter().chain([json!({"platform_key": []}), json!({"platform_signature": []})]);
    let reply = json!({"description": "The outcome. A business failure is a 200 with messages.", "content": content(&tools["output"])});
    let created = operation
        .is_creation()
        .then(|| json!({"description": "It was made.", "content": content(&tools["output"])}));
    without_nulls(json!({
        "operationId": format!("ucp_{}", operation.name()),
        "summary": tool["description"],
        "security": security.collect::<Vec<_>>(),
        "parameters": parameters.into_iter().flatten().collect::<Vec<_>>(),
        "requestBody": operation.input_name().map(|name| json!({"required": true, "content": content(&tool["properties"][name])})),
        "responses": without_nulls(json!({"200": reply, "201": created, "default": {"$ref": "#/components/responses/Refusal"}})),
    }))
}
