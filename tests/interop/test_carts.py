"""Carts and permalinks."""

import base64
import concurrent.futures

import pytest
from helpers import eventually
from listed_shop import total
from person import Page
from ucp_conformance import assert_conforms
from ucp_platform import APRIL, AUGUST
from ucp_shop import HOME, lines, more_tables, platform, said, server, tables, wanted  # noqa: F401


@pytest.fixture
def environment(database):
    return database


@pytest.mark.parametrize("transport", ["rest", "mcp"])
def test_a_cart_becomes_one_checkout_and_one_order(shop, platform, transport):
    platform.transport, call = transport, platform.call
    cart = call("create_cart", arguments={"line_items": lines("mug", "none")}, key="k")
    assert (total(cart), said(cart)) == (1000, [("error", "item_unavailable", "line_items")])
    assert call("create_cart", arguments={"line_items": lines("mug", "none")}, key="k") == cart
    assert call("update_cart", cart["id"], {"line_items": []})["line_items"] == []
    cart = call("update_cart", cart["id"], {"line_items": lines("mug", "tea"), "discounts": {"codes": ["ten"]}})
    assert (call("get_cart", cart["id"]), total(cart), said(cart)) == (cart, 1350, [])
    assert "Green tea" in Page(cart["continue_url"]).text
    assert said(call("get_checkout", cart["id"]))[0][1] == "not_found"

    with concurrent.futures.ThreadPoolExecutor() as pool:
        request = {**wanted("lamp/é"), "cart_id": cart["id"]}
        made = list(pool.map(lambda _: call("create_checkout", arguments=request), range(6)))
    notes = sorted([message["code"] for message in each.pop("messages", [])] for each in made)
    checkout = made[0]
    assert made == [checkout] * 6 and checkout["id"] != cart["id"] and notes == [[]] + [["checkout_exists"]] * 5
    assert (checkout["line_items"], checkout["status"]) == (cart["line_items"], "ready_for_complete")

    call("update_cart", cart["id"], {"line_items": lines("tea"), "buyer": checkout["buyer"]})
    assert total(call("get_checkout", checkout["id"])) == 990
    call("update_checkout", checkout["id"], wanted("mug"))
    assert [line["item"]["id"] for line in call("get_cart", cart["id"])["line_items"]] == ["mug"]
    assert call("complete_checkout", checkout["id"], platform.completion(None, "card"))["status"] == "completed"
    for reply in (call("get_cart", cart["id"]), call("create_checkout", arguments={"cart_id": cart["id"]})):
        assert said(reply)[0][1] == "not_found"
    assert len(shop.facts("checkout.completed")) == 1 and cart["id"] not in shop.run("ledger", "export")
    assert_conforms(platform)


def test_a_canceled_cart_is_gone_and_its_checkout_is_not(platform):
    call = platform.call
    idle, used, empty = (call("create_cart", arguments={"line_items": each}) for each in (*[lines("mug")] * 2, []))
    checkout = call("create_checkout", arguments={**wanted(), "cart_id": used["id"]})
    for cart in (idle, used):
        assert call("cancel_cart", cart["id"])["line_items"] == cart["line_items"]
        assert said(call("get_cart", cart["id"]))[0][1] == "not_found"
    assert call("complete_checkout", checkout["id"], platform.completion(None, "card"))["status"] == "completed"

    nothing = call("create_checkout", arguments={**wanted(), "cart_id": empty["id"]})
    assert call("complete_checkout", nothing["id"], platform.completion(None, "card"))["status"] == "incomplete"
    platform.profile_url, platform.signs = platform.profile_url + "/stranger", False
    assert said(call("get_cart", empty["id"]))[0][1] == "not_found"
    assert_conforms(platform)


def test_a_person_buys_a_cart_at_its_continue_url(platform):
    cart = platform.call("create_cart", arguments={"line_items": lines("mug")})
    page = Page(cart["continue_url"])
    details = {**HOME, "email": "buyer@example.com", "option": "standard"}
    shown = page.submit("", **details)
    paid = Page(shown.submit(**details).location, "outcome=pay")
    assert "€15.40" in Page(Page(paid.location).location).text
    eventually(lambda: platform.webhooks)
    assert_conforms(platform)


@pytest.mark.parametrize("server", [AUGUST], indirect=True)
def test_a_permalink_opens_a_filled_page_and_buys_nothing(shop):
    lamp = "~" + base64.urlsafe_b64encode("lamp/é".encode()).decode().rstrip("=")
    query = "discounts/codes/0=ten&/buyer/email=a%40example.com&line_items/0/quantity=9&continue_to=//other.example"
    link = Page(f"{shop.url}/shop/buy/mug:2,{lamp}:1?{query}")
    assert (link.status, link.headers["Cache-Control"], link.headers["Referrer-Policy"]) == (
        303,
        "no-store",
        "no-referrer",
    )
    assert link.location.startswith(f"{shop.url}/shop/checkout/") and "?" not in link.location
    page = Page(link.location)
    assert "€36.00" in page.text and 'value="a@example.com"' in page.unmasked("a@example.com").html
    bad = [
        "mug",
        "mug:0",
        "mug:01",
        "mug:+1",
        "mug:1,",
        "~***:1",
        "~AA:1",
        "m%75g:1",
        "none:1",
        "mug:1" + ",tea:1" * 700,
    ]
    for target in (*bad, "mug:1?buyer/email=a&/buyer/email=b", "mug:1?buyer/email=%0A"):
        page = Page(f"{shop.url}/shop/buy/{target}")
        assert (page.status, page.headers.get_content_type()) == (404, "text/html"), target
    assert (len(shop.facts("session.created")), shop.facts("checkout.authorized")) == (1, [])


def test_permalinks_are_advertised_only_where_ucp_allows(shop, server):
    shop.top = 'public_url = "https://my-shop.2go.example"'
    profile = shop.start(as_json=True).buyer.get("/.well-known/ucp" + f"/{APRIL}" * (server.release == APRIL))
    permalinks = [
        each["config"]["endpoint"] for each in profile["ucp"]["capabilities"].get("dev.ucp.shopping.permalink", [])
    ]
    owner = {AUGUST: "example.2go.my-shop", APRIL: "example.n_2go.my_shop"}[server.release]
    assert permalinks == ["https://my-shop.2go.example/shop/buy"] * (server.release == AUGUST)
    assert list(profile["ucp"]["payment_handlers"]) == [f"{owner}.counterfoil.simulation"]
    server.documents.append(("profile", profile))
    assert_conforms(server)


def test_a_strangers_cart_becomes_the_platforms_own(platform):
    ours, platform.profile_url, platform.signs = platform.profile_url, platform.profile_url + "/stranger", False
    cart, stranger = platform.call("create_cart", arguments={"line_items": lines("mug")}), platform.profile_url
    platform.profile_url, platform.signs = ours, True
    checkout = platform.call("create_checkout", arguments={**wanted(), "cart_id": cart["id"]})
    assert platform.call("update_cart", cart["id"], {"line_items": lines("mug")})["buyer"] == checkout["buyer"]

    platform.profile_url, platform.signs = stranger, False
    changed = platform.call("update_cart", cart["id"], {"line_items": lines("mug", mug=30)})
    for reply in (changed, platform.call("create_checkout", arguments={"cart_id": cart["id"]})):
        assert said(reply)[0][1] == "not_found"
    assert Page(cart["continue_url"]).status == 404
    platform.profile_url, platform.signs = ours, True
    order = platform.call("complete_checkout", checkout["id"], platform.completion(None, "card"))["order"]
    assert total(platform.call("get_order", order["id"])) == total(checkout)
