"""Calls as models and other agents really make them."""

import json

import jsonschema
import pytest
from person import Page
from ucp_platform import AUGUST, OPERATIONS
from ucp_shop import lines, more_tables, platform, said, server, tables, wanted  # noqa: F401

pytestmark = pytest.mark.parametrize("server", [AUGUST], indirect=True)


def rpc(shop, path, method, params, headers=None):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    return json.loads(shop.buyer.send("POST", path, body, headers)[1])


def tool(shop, name, arguments):
    """With no `meta`, and no profile of its own."""
    guest = {"UCP-Agent": f'profile="{shop.url}/ucp/guest-profile"'}
    return rpc(shop, "/ucp/mcp/", "tools/call", {"name": name, "arguments": arguments}, guest)["result"]


@pytest.mark.parametrize("transport", ["rest", "mcp"])
def test_what_is_empty_is_unset_and_json_in_a_string_is_read(platform, transport):
    platform.transport, call = transport, platform.call
    blank = {
        "query": "mug",
        "pagination": {"cursor": "", "limit": None},
        "filters": {"price": None, "categories": [""]},
        "context": "",
    }
    for search in (blank, {"query": "mug", "pagination": None, "filters": '{"price": {"max": "1000"}}'}):
        assert call("search_catalog", arguments=search) == call("search_catalog", arguments={"query": "mug"})

    clean = call("create_checkout", arguments=wanted())
    sloppy = wanted(extended_address="", id="") | {"cart_id": "", "discounts": {"codes": [""]}, "payment": None}
    sloppy["fulfillment"]["methods"][0] |= {"type": "", "selected_destination_id": ""}
    sloppy["line_items"] = [{"id": "", "item": {"id": "mug", "quantity_unit": {"unit": ""}}, "quantity": "1"}]
    quoted = {name: json.dumps(value) for name, value in wanted().items()}
    for request in (
        sloppy,
        quoted,
        json.dumps(wanted()),
        {**wanted(), "line_items": list(map(json.dumps, lines("mug")))},
    ):
        assert call("update_checkout", clean["id"], request) == clean
    paying = {"payment": json.dumps(platform.completion(None, "card")["payment"]), "ap2": {"checkout_mandate": ""}}
    assert call("complete_checkout", clean["id"], paying)["status"] == "completed"


def test_a_price_filter_in_another_currency_is_not_applied(platform):
    def search(currency):
        found = platform.call(
            "search_catalog", arguments={"filters": {"price": {"max": 600}}, "context": {"currency": currency}}
        )
        return len(found["products"]), said(found)

    assert [search("eur"), search("JPY")] == [(1, []), (3, [("warning", "filter_ignored", "")])]


def test_bad_arguments_are_an_error_that_the_model_can_read(shop):
    assert (
        tool(shop, "create_checkout", json.dumps({"checkout": wanted()}))["structuredContent"]["status"]
        == "requires_escalation"
    )
    for name, arguments, words in [
        ("create_checkout", wanted(), "needs the argument checkout"),
        ("create_checkout", {"checkout": {**wanted(), "buyer": "Test Buyer"}}, "buyer: invalid type: a string"),
        ("create_cart", {"cart": {"line_items": [{"item": {"id": "mug"}}]}}, "missing field `quantity`"),
        ("get_checkout", {}, "needs the argument id"),
        ("cancel_checkout", {"id": "x"}, "meta.idempotency-key"),
    ]:
        result = tool(shop, name, arguments)
        assert result["isError"] and words in json.loads(result["content"][0]["text"])["content"]
    nameless = rpc(shop, "/ucp/mcp", "tools/call", {"name": "search_catalog", "arguments": {"catalog": {"query": ""}}})
    assert nameless["error"]["code"] == -32001 and f"{shop.url}/ucp/guest-profile" in nameless["error"]["message"]


def test_input_schemas_are_plain_and_name_what_we_accept(shop):
    def check(schema):
        assert isinstance(schema["type"], str) and not {"const", "$ref", "anyOf"} & set(schema)
        assert schema["type"] != "object" or schema["properties"]
        for inner in (*schema.get("properties", {}).values(), *[schema.get("items")] * ("items" in schema)):
            check(inner)

    def closed(schema):
        inner = {name: closed(each) for name, each in schema.items() if isinstance(each, dict)}
        return {**schema, **inner, **({"additionalProperties": False} if schema.get("type") == "object" else {})}

    flights, ours = (
        {each["name"]: each["inputSchema"] for each in rpc(shop, path, "tools/list", {})["result"]["tools"]}
        for path in ("/mcp/", "/ucp/mcp")
    )
    assert (set(ours), len(flights)) == (set(OPERATIONS), 2)
    for schema in (*flights.values(), *ours.values()):
        check(schema)
    instruments = [
        {"id": "1", "handler_id": "h", "type": "card", "selected": True, "credential": {"type": "t", "token": "t"}}
    ] * 2
    jsonschema.validate(
        {"id": "1", "checkout": {"payment": {"instruments": instruments}}}, closed(ours["complete_checkout"])
    )
    jsonschema.validate({"checkout": {**wanted(), "cart_id": "1"}}, closed(ours["create_checkout"]))


def test_a2a_follows_its_versions_rules(shop):
    def send(method="SendMessage", path="/a2a/", version=None, **message):
        message = {"messageId": "1", "parts": [{"text": "hello"}], **message}
        return rpc(shop, path, method, {"message": message}, version and {"A2A-Version": version})

    for reply in (send(version="1.0.2"), send(path="/a2a?A2A-Version=1.0"), send(taskId="")):
        assert reply["result"]["message"]["parts"][0]["data"]["error"]["code"] == "request_invalid"
    old = send("message/send", version="0.3.7")["error"]
    assert (old["code"], old["data"]["error"]["code"]) == (-32000, "request_invalid")
    errors = [send(version="1.1"), send(path="/a2a?A2A-Version=2.0"), send("GetExtendedAgentCard"), send(taskId="1")]
    assert [(each["error"]["code"], each["error"]["data"][0]["reason"]) for each in errors] == [
        *2 * [(-32009, "VERSION_NOT_SUPPORTED")],
        (-32004, "UNSUPPORTED_OPERATION"),
        (-32001, "TASK_NOT_FOUND"),
    ]
    assert send("ListTasks")["result"]["tasks"] == []
    assert send(parts=[])["error"]["code"] == -32602


def test_a_shop_that_sells_no_flights_advertises_none(shop):
    shop.tables += '[fares]\nsource = "none"\n'
    card = Page(f"{shop.start().url}/.well-known/agent-card.json")
    assert json.loads(card.html)["skills"] == [] and "max-age" in card.headers["Cache-Control"]
    assert Page(card.url, headers={"If-None-Match": card.headers["ETag"]}).status == 304
    assert rpc(shop, "/mcp", "tools/list", {})["result"]["tools"] == []
    paths = shop.buyer.get("/openapi.json")["paths"]
    assert not any("flight" in text.lower() for text in (card.html, json.dumps(paths), shop.buyer.text("/")))
    for name, (method, path, _) in OPERATIONS.items():
        assert paths["/ucp" + path.format("{id}")][method.lower()]["operationId"] == f"ucp_{name}"
