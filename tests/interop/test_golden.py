"""Every door's replies, the ledger's facts and the stored identities, byte for byte but for what is random.

After a change that is meant, run this with COUNTERFOIL_FREEZE=golden, and read the diff.
"""

import json
import os
import pathlib
import re

import pytest
from buyer import Hashable, closed_contents, digest, unb64
from conftest import MERCHANT
from helpers import eventually, stripe_rail
from listed_shop import STRIPE_KEY, Client, cart, listing, paying_with
from ucp_platform import APRIL, AUGUST, Platform

ROOT = pathlib.Path(__file__).parents[2]
ADDRESS = {"street_address": "Marienplatz 1", "address_locality": "München", "address_country": "DE"}
RANDOM = [
    (r"127\.0\.0\.1:\d+", "<host>"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<uuid>"),
    (r"\+[0-9a-f]{8}\+[\w+/]{44}", "<key>"),
    (r"[0-9a-f]{64}", "<hash>"),
    (r"[0-9a-f]{32}", "<hex>"),
    (r"(?<![\w-])[\w-]{86}(?![\w-])", "<signature>"),
    (r"(?<![\w-])[\w-]{43}(?![\w-])", "<digest>"),
    (r"20[2-8]\d-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?", "<time>"),
    (r"(?<=departure_date\":\")20[2-8]\d-\d\d-\d\d|\d\d? [A-Z][a-z]+ 20[2-8]\d", "<day>"),
    (r"[A-Z][a-z]+ \d\d?, 20[2-8]\d", "<day>"),
    (r"(?<=\":)1\d{9}\b", "<seconds>"),
    (r"(?<=\"version\":)\"\d+\.\d+\.\d+\"", "<version>"),
]


def steady(text):
    """Tokens are opened, so that their claims are pinned too."""

    def opened(token):
        return f"<jws {unb64(token[1]).decode()} {steady(unb64(token[2]).decode())}>"

    text = re.sub(r"(eyJ[\w-]+)\.([\w-]*)\.[\w-]{86}", opened, text)
    for pattern, mark in RANDOM:
        text = re.sub(pattern, mark, text)
    return text


class Transcript:
    def __init__(self, shop):
        self.shop, self.lines = shop, []

    def listen_to(self, buyer):
        send = buyer.send

        def recorded(method, path, *rest):
            status, body = send(method, path, *rest)
            if "spiffe" not in path:
                self.lines += [f"# {method} {path} {status}", body.decode()]
            return status, body

        buyer.send = recorded

    def run(self, *arguments, status=0):
        self.lines += [f"# counterfoil {' '.join(arguments)}", self.shop.run(*arguments, status=status).rstrip()]

    def assert_is(self, name):
        self.run("ledger", "list", "--json")
        text, file = steady("\n".join(self.lines)) + "\n", ROOT / f"fixtures/golden/{name}.txt"
        if os.environ.get("COUNTERFOIL_FREEZE") == "golden":
            file.write_text(text)
        for found, pinned in zip(text.splitlines(), file.read_text().splitlines(), strict=True):
            assert found == pinned


@pytest.fixture
def server():
    with Platform() as server:
        yield server
        server.shutdown()


@pytest.fixture
def tables(server, stripe, receiver, tmp_path):
    (tmp_path / "products.csv").write_text((ROOT / "config/products.csv").read_text())
    listed = f'[[platforms]]\nprofile_url = "{server.profile_url}"\nmax_amount_without_ap2 = 50.00\n'
    link = '[[links]]\ntype = "terms_of_service"\nurl = "https://shop.example/terms"\ntitle = "Terms"\n'
    ours = f'[merchant]\norder_webhook = "{receiver.url}"\n' + stripe_rail(stripe, 10) + listing(tmp_path, "platform")
    # Without the table that release 1 lacked, so that this pins what an existing shop does.
    return re.sub(r"\[checkout]\n(.+\n)+", "", (ROOT / "config/shop.toml").read_text()) + listed + link + ours


@pytest.fixture
def environment():
    return STRIPE_KEY


def test_flights_at_every_door(shop, stripe, receiver):
    said, buyer = Transcript(shop), shop.buyer
    said.listen_to(buyer)
    shop.day = shop.search["departure_date"] = "2099-06-01"
    tags = {"correlation_id": "0" * 8 + "-0000" * 3 + "-" + "0" * 12, "exercise": "A-01"}
    quote = buyer.call("search_flights", {**shop.search, **tags})[1]["quote"]
    buyer.call("create_checkout", buyer.checkout_input(shop.mandates(1), quote["quote_jws"]))
    roots = shop.mandates(10**6)
    purchase = buyer.checkout_input(roots, quote["quote_jws"])
    order = [buyer.call("create_checkout", purchase)[1] for _ in range(2)][0]["order_id"]
    other = shop.anonymous_search(airlines=["IB"])
    buyer.call("create_checkout", buyer.checkout_input(roots, other["quote_jws"]))
    ids = [digest(root.split("~")[0].rsplit(".", 1)[0]) for root in roots]
    holder = digest(json.dumps([*ids, [shop.key.thumbprint()] * 2], separators=(",", ":")))
    assert json.loads(shop.sql("SELECT body FROM attempt_terms")[0])["holder"] == holder

    token = shop.token()
    stripe.faults.extend([{"status": "canceled"}, 401, {"status": "processing"}])
    for instrument in ("pm_a", "pm_a", "pm_b", "pm_c"):
        shop.checkout(other, token if instrument == "pm_a" else shop.token("--instrument", instrument))
    said.run("payments", "list", "--json")
    stripe.objects["payment_intents"][-1]["status"] = "succeeded"
    said.run("payments", "resolve", other["id"])

    def rpc(path, method, params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        return json.loads(buyer.send("POST", path, body, {"Authorization": f"Bearer {token}"})[1])

    for path, method in [("/mcp", "tools/call"), ("/a2a", "message/send"), ("/a2a", "SendMessage")]:

        def call(action, arguments, path=path, method=method):
            parts = {"message": {"parts": [{"data": {"action": action, "input": arguments}}]}}
            return json.dumps(rpc(path, method, {"name": action, "arguments": arguments} if path == "/mcp" else parts))

        found = re.search(r"q_[0-9a-f-]{36}", call("search_flights", {**shop.search, "airlines": ["IB"]}))[0]
        for currency in ("USD", "EUR"):
            call("create_checkout", {"quote_id": found, "merchant_id": MERCHANT["id"], "currency": currency})
    buyer.send("POST", "/v1/search_flights", b"{")
    rpc("/mcp", "tools/list", {})
    said.run("refund", order, "--amount", "1.00", "--id", "a", "--json")
    eventually(lambda: shop.sql("SELECT id FROM outbox") == [])
    said.lines += receiver.raw(order)
    for command in (["orders", "show", order], ["orders", "show", order, "--json"], ["reconcile", "--json"]):
        said.run(*command)
    said.run("dispute", "export", order, "--format", "html")
    said.run("erase", order, "--json")
    for path in (
        "/",
        "/health",
        "/nowhere",
        "/ledger?limit=1",
        "/.well-known/agent-card.json",
        "/.well-known/jwks.json",
    ):
        buyer.send("GET", path)
    said.run("keys", "rotate", "--json")
    said.assert_is("flights")


@pytest.mark.parametrize(("release", "transport", "with_ap2"), [(AUGUST, "rest", True), (APRIL, "mcp", False)])
def test_the_shop(shop, server, receiver, release, transport, with_ap2):
    server.release, server.transport, server.with_ap2 = release, transport, with_ap2
    said, call = Transcript(shop), server.discover(shop.url).call
    said.listen_to(server.buyer)
    server.buyer.get("/.well-known/ucp" + f"/{APRIL}" * (release == APRIL))
    call("search_catalog", arguments={"query": "", "pagination": {"limit": 2}, "filters": {"categories": ["a"]}})
    call("lookup_catalog", arguments={"ids": ["teapot", "none"]})
    for name in ("teapot", "none"):
        call("get_product", arguments={"id": name})
    call("create_checkout", arguments=cart("none"))
    lines = cart("none")["line_items"] + cart("teapot", 999)["line_items"]
    checkout = call("create_checkout", arguments={"line_items": lines})

    def wanted(option):
        method = {"destinations": [ADDRESS], "groups": [{"selected_option_id": option}]}
        more = {"buyer": {"email": "a@example.com"}, "discounts": {"codes": ["welcome10", "none"]}}
        return cart("mug-blue", 2, fulfillment={"methods": [method]}, **more)

    name = checkout["id"]
    checkout = [call("update_checkout", name, wanted(option)) for option in (None, "none", "standard")][-1]
    server.buyer.send("GET", checkout["continue_url"].removeprefix(shop.url))

    def completion(card):
        if not with_ap2:
            return server.completion(None, card)
        amount, instrument = (
            {"amount": checkout["totals"][-1]["amount"], "currency": "EUR"},
            {"type": "card", "id": card},
        )
        contents = closed_contents(checkout["ap2"]["checkout_jwt"], MERCHANT, amount, instrument)
        return server.completion(*(shop.authority.root(Hashable(content)) for content in contents))

    for body in ({}, server.completion("not.a.mandate", "x"), completion("pm_card_visa_chargeDeclined")):
        call("complete_checkout", name, body)
    paying = completion("pm_card_visa")
    order = [call("complete_checkout", name, paying, key="k") for _ in range(2)][0]["order"]
    said.run("orders", "ship", order["id"], "--carrier", "Post", "--json")
    said.run("refund", order["id"], "--amount", "4.90", "--id", "late")
    call("get_order", order["id"])
    call("get_checkout", name)
    server.buyer.send("GET", order["permalink_url"].removeprefix(shop.url))
    server.send("PUT", f"{shop.url}/ucp/checkout-sessions/{name}", json.dumps(cart()).encode(), "late")
    call("cancel_checkout", call("create_checkout", arguments=cart("teapot", 2))["id"])
    eventually(lambda: shop.sql("SELECT id FROM outbox") == [])
    said.lines += receiver.raw(order["id"]) + [body.decode() for _, body in server.webhooks]
    said.run("orders", "show", order["id"])
    said.run("orders", "list", "--json")
    said.assert_is(f"shop-{release}")


def test_the_stored_identities(shop):
    """If one of these changed, a spent mandate or a used key would look new."""
    client, method = Client(shop), {"destinations": [ADDRESS], "groups": [{"selected_option_id": "standard"}]}
    checkout = client.create(cart("mug-blue", fulfillment={"methods": [method]}), key='a "key" é')
    client.complete(checkout, key="k", body=paying_with("pm_card_visa"))
    scope = '[true,"https://platform.test/",'
    keys = [f'{scope}"create_checkout","a \\"key\\" \ufffd"]', f'{scope}"complete_checkout","k"]']
    assert set(shop.sql("SELECT id FROM replies")) == set(map(digest, keys))
    terms = json.loads(shop.sql("SELECT body FROM attempt_terms")[0])
    assert terms["tender"] == digest('[["card","pm_card_visa"],{"amount":1740,"currency":"EUR"}]')
    assert terms["holder"] == digest("platform https://platform.test/")
