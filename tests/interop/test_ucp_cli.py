"""Shopify's client, with its strict schema checks on."""

import json

import pytest
from person import BUYER, Page, addressed


@pytest.mark.parametrize("rail", ["simulation"])
@pytest.mark.parametrize("release", ["2026-08-25", "2026-04-08"])
def test_from_search_through_cart_to_order(agent, ucp, release):
    def call(*arguments, **body):
        reply = ucp(*arguments, "--business", agent.shop.url, *["--input", json.dumps(body)] * bool(body))
        assert reply.get("ucp", reply["result"].get("ucp"))["version"] == release
        return reply["result"]

    (product,) = call("catalog", "search", query="blue mug")["products"]
    line = {"item": {"id": product["variants"][0]["id"]}, "quantity": 1}
    cart = call("cart", "create", line_items=[line], context={"address_country": "DE"})
    cart = call("cart", "update", cart["id"], line_items=[{**line, "id": cart["line_items"][0]["id"], "quantity": 2}])
    checkout = call("checkout", "create", cart_id=cart["id"], line_items=[])
    kept = [{**line, "id": checkout["line_items"][0]["id"], "quantity": 2}]
    checkout = call("checkout", "update", checkout["id"], **{**addressed(), "line_items": kept})
    assert (checkout["status"], checkout["buyer"]["email"]) == ("requires_escalation", BUYER)

    Page(Page(checkout["continue_url"]).submit().location, "outcome=pay")
    bought = call("checkout", "get", checkout["id"])
    assert (bought["status"], bought["totals"][-1]["amount"]) == ("completed", 2990)
    assert bought["order"]["id"] in agent.shop.run("orders", "list")
