"""The shop, as a platform meets it. Every document that a test receives is also held to UCP's schemas and SDK."""

import json
import pathlib
import time

import pytest
from buyer import Authority, Hashable, b64, closed_contents, new_key, sign, unb64
from conftest import MERCHANT
from helpers import eventually
from ucp_conformance import assert_conforms
from ucp_platform import APRIL, AUGUST, Platform, reattached

ROOT = pathlib.Path(__file__).parents[2]
ADDRESS = {"street_address": "Marienplatz 1", "address_locality": "München", "address_country": "DE"}
ADDRESS |= {"postal_code": "80331", "last_name": "Buyer"}


@pytest.fixture(params=[AUGUST, APRIL])
def server(request):
    with Platform() as server:
        server.release = request.param
        yield server
        server.shutdown()


@pytest.fixture
def tables(server, tmp_path):
    (tmp_path / "products.csv").write_text((ROOT / "config/products.csv").read_text())
    listing = f'[[platforms]]\nprofile_url = "{server.profile_url}"\nmax_amount_without_ap2 = 50.00\n'
    link = '[[links]]\ntype = "terms_of_service"\nurl = "https://shop.example/terms"\n'
    return (ROOT / "config/shop.toml").read_text() + listing + link


@pytest.fixture
def platform(server, shop):
    return server.discover(shop.url)


def cart(quantity=2, option="standard", codes=()):
    method = {"type": "shipping", "destinations": [ADDRESS], "groups": [{"selected_option_id": option}]}
    return {
        "line_items": [{"item": {"id": "mug-blue"}, "quantity": quantity}],
        "buyer": {"email": "buyer@example.com"},
        "fulfillment": {"methods": [method]},
        "discounts": {"codes": list(codes)},
    }


def total(checkout):
    return checkout["totals"][-1]["amount"]


def mandates(shop, platform, checkout, checkout_jwt=None, direct=False, authority=None, claims=None):
    authority, amount = authority or shop.authority, {"amount": total(checkout), "currency": "EUR"}
    contents = closed_contents(checkout_jwt or checkout["ap2"]["checkout_jwt"], MERCHANT, amount)
    if direct:
        return platform.completion(*(authority.root(Hashable(content, **claims or {})) for content in contents))
    quantity = checkout["line_items"][0]["quantity"]
    roots = authority.open_mandates(platform.key, MERCHANT, "mug-blue", 5000, quantity)
    chains = (platform.buyer.close(root, content, checkout["id"]) for root, content in zip(roots, contents))
    return platform.completion(*chains)


@pytest.mark.parametrize("with_ap2", [True, False])
@pytest.mark.parametrize("transport", ["rest", "mcp"])
def test_from_discovery_to_a_signed_webhook(shop, platform, transport, with_ap2):
    platform.transport, platform.with_ap2 = transport, with_ap2
    (product,) = platform.call("search_catalog", arguments={"query": "a blue mug"})["products"]
    assert platform.call("get_product", arguments={"id": product["id"]})["product"] == product
    found = platform.call("lookup_catalog", arguments={"ids": ["teapot", "unknown", "teapot"]})["products"]
    assert [each["id"] for each in found] == ["teapot"]
    assert platform.call("get_product", arguments={"id": "unknown"})["messages"][0]["code"] == "not_found"

    checkout = platform.call("create_checkout", arguments={"line_items": cart()["line_items"]})
    assert checkout["status"] == "incomplete"
    checkout = platform.call("update_checkout", checkout["id"], cart(codes=["welcome10", "unknown"]))
    assert (checkout["status"], total(checkout)) == ("ready_for_complete", 2500 - 250 + 490)
    assert [message["code"] for message in checkout["messages"]] == ["discount_code_invalid"]

    completion = mandates(shop, platform, checkout) if with_ap2 else platform.completion(None, "secret-card")
    assert total(platform.call("get_checkout", checkout["id"])) == total(checkout)
    done = platform.call("complete_checkout", checkout["id"], completion, key="once")
    assert done["status"] == "completed" and "secret-card" not in json.dumps(done)
    assert platform.shops_claims(done["order"]["receipt_jws"])["amount"] == total(checkout)
    if with_ap2:
        receipts = [platform.shops_claims(done["ap2"][f"{side}_receipt"]) for side in ("checkout", "payment")]
        assert [receipt["status"] for receipt in receipts] == ["Success"] * 2
    assert platform.call("complete_checkout", checkout["id"], completion, key="once")["order"] == done["order"]
    assert len(shop.facts("checkout.completed")) == 1

    order_id = done["order"]["id"]
    shop.run("orders", "ship", order_id, "--tracking-number", "1Z")
    shop.run("refund", order_id, "--amount", "4.90", "--id", "late")
    eventually(lambda: len(platform.webhooks) == 3)
    placed, shipped, refunded = platform.verified_orders()
    assert [placed["line_items"][0]["status"], shipped["line_items"][0]["status"]] == ["processing", "fulfilled"]
    assert refunded["adjustments"][0]["totals"][0]["amount"] == -490
    assert platform.call("get_order", order_id) == refunded

    unwanted = platform.call("create_checkout", arguments=cart(quantity=1000))
    assert unwanted["messages"][0]["code"] == "out_of_stock"
    assert platform.call("cancel_checkout", unwanted["id"])["status"] == "canceled"
    (shop.folder / "case.json").write_text(shop.run("dispute", "export", order_id))
    assert "Blue mug" in shop.run("dispute", "verify", "case.json")
    assert checkout["id"] not in json.dumps(shop.buyer.audited_ledger())
    assert_conforms(platform)


@pytest.mark.parametrize("direct", [True, False])
def test_both_forms_of_checkout_jwt_complete(shop, platform, direct):
    for form in (reattached, lambda checkout: checkout["ap2"]["checkout_jwt"]):
        checkout = platform.call("create_checkout", arguments=cart())
        completion = mandates(shop, platform, checkout, form(checkout), direct)
        assert platform.call("complete_checkout", checkout["id"], completion)["status"] == "completed"


def test_each_ap2_error_code_is_given_and_spends_nothing(shop, platform):
    checkout = platform.call("create_checkout", arguments=cart())
    other = platform.call("create_checkout", arguments=cart())
    unsigned = {name: value for name, value in checkout.items() if name != "ap2"}
    header, payload, signature = reattached(checkout).split(".")
    cheaper = b64(unb64(payload).replace(b"2990", b"1990"))

    def direct(checkout_jwt=None, **options):
        return mandates(shop, platform, checkout, checkout_jwt, direct=True, **options)

    for code, completion in [
        ("mandate_required", platform.completion(None, "card")),
        ("agent_missing_key", direct(authority=Authority())),
        ("mandate_invalid_signature", platform.completion("not.a.mandate", "not.a.mandate")),
        ("mandate_expired", direct(claims={"exp": int(time.time()) - 600})),
        ("merchant_authorization_missing", direct(sign(new_key(), "JWT", unsigned))),
        ("merchant_authorization_invalid", direct(f"{header}.{cheaper}.{signature}")),
        ("mandate_scope_mismatch", direct(other["ap2"]["checkout_jwt"])),
    ]:
        reply = platform.call("complete_checkout", checkout["id"], completion)
        assert (reply["messages"][0]["code"], reply["status"]) == (code, "ready_for_complete")

    pending = direct()
    checkout = platform.call("update_checkout", checkout["id"], cart(option="express"))
    stale = platform.call("complete_checkout", checkout["id"], pending)
    assert stale["messages"][0]["code"] == "mandate_scope_mismatch"
    assert shop.facts("checkout.authorized") == []
    assert platform.call("complete_checkout", checkout["id"], direct())["status"] == "completed"
    assert_conforms(platform)


def test_a_listed_platform_must_sign_all_that_matters(platform):
    def code(tamper):
        url, body = platform.endpoints["rest"] + "/checkout-sessions", json.dumps(cart()).encode()
        return platform.send("POST", url, body, "key", tamper)[1].get("code")

    assert code(lambda fields: fields) is None
    assert code(lambda fields: {**fields, "@authority": "other.example"}) == "signature_invalid"
    assert code(lambda fields: {**fields, "content-digest": "sha-256=:AAAA:"}) == "digest_mismatch"
    for left_out in ("@path", "content-digest", "idempotency-key", "ucp-agent"):
        assert code(lambda fields, name=left_out: {n: v for n, v in fields.items() if n != name}) == "signature_missing"
    platform.key = new_key()
    assert code(lambda fields: fields) == "signature_invalid"
    for platform.kid, expected in [("unknown", "key_not_found"), ("other", "algorithm_unsupported")]:
        assert code(lambda fields: fields) == expected
    platform.signs = False
    assert code(None) == "signature_missing"


def test_a_stranger_completes_only_under_mandates(shop, platform):
    platform.profile_url, platform.signs = platform.profile_url + "/stranger", False
    checkout = platform.call("create_checkout", arguments=cart(), key="same")
    assert platform.call("create_checkout", arguments=cart(), key="same")["id"] != checkout["id"]
    done = platform.call("complete_checkout", checkout["id"], mandates(shop, platform, checkout))
    assert platform.call("get_order", done["order"]["id"])["messages"][0]["code"] == "unauthorized"

    # Another profile cannot lift the lock, and without AP2 there is no way to complete.
    locked = platform.call("create_checkout", arguments=cart())
    platform.profile_url, platform.with_ap2 = platform.profile_url + "/plain", False
    plain = platform.call("create_checkout", arguments=cart())
    assert plain["status"] == "requires_escalation"
    for checkout in (locked, plain):
        reply = platform.call("complete_checkout", checkout["id"], platform.completion(None, "card"))
        assert reply["messages"][0]["code"] == "mandate_required"
    assert_conforms(platform)
