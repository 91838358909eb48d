"""What release 0.3 left unfinished in a shop's own system, a later one finishes."""

import itertools

import pytest
from backend_proxy import Proxy
from conftest import Shop
from desk import Api
from helpers import eventually, later
from listed_shop import Client, listing, outcome
from person import addressed
from releases import CENTURY, card, freeze, holds, thaw, writes
from woocommerce import WooCommerce
from woocommerce_stand_in import KEY, SECRET, StandIn

NAME = "0.3-in-flight"
SELLER = "https://shop.example"


@pytest.fixture
def server():
    with StandIn() as server:
        yield server


@pytest.fixture
def woo(server):
    woo = WooCommerce(server.url, KEY, SECRET).seed()
    woo.trust(SELLER)
    return woo


def seller(folder, url, receiver, environment):
    tables = f"""
[merchant]
currency = "EUR"
withdrawal_days = 14
order_webhook = "{receiver.url}/merchant"
[catalog]
session_seconds = {CENTURY}
[backend]
kind = "woocommerce"
url = "{url}"
plugin = true
poll_seconds = 1
{listing(folder, "platform")}"""
    shop = Shop(folder, tables, environment)
    shop.top = f'public_url = "{SELLER}"'
    return shop


def statuses(woo, item):
    return [order["status"] for order in woo.orders(item)]


@writes(NAME)
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_freeze(tmp_path, server, woo, receiver, database):
    item, held, hold = woo.product(), [], server.hold

    def note_hold(body):
        held.append({"after_id": next(server.ids), "body": body})
        return hold(body)

    server.hold, receiver.status, wanted = note_hold, 503, addressed(item, 2, woo.rates["Standard"])
    with Proxy(woo) as proxy:
        shop = seller(tmp_path, proxy.url, receiver, {**later("-400d"), **woo.keys})
        client, api = Client(shop.start()), Api(shop)
        placed = client.complete(client.create(wanted), body=card("any"))["order"]["id"]
        eventually(lambda: shop.sql("""SELECT id FROM bookings WHERE body LIKE '%"placed"%'"""))
        assert api.act(placed, "notes", {"text": "Wrap it"})
        # From here on, WooCommerce hears of no payment and no release.
        proxy.meddle = lambda request: request.path.endswith(("/pay", "/release")) and (502, b"")
        unconfirmed = client.complete(client.create(wanted), body=card("any"))["order"]["id"]
        assert outcome(client.complete(client.create(wanted), body=card("sim_decline"))) == "payment_declined"
        assert statuses(woo, item) == ["processing", "pending", "pending"]
        papers = {"held": held, "open": client.create(wanted), "unconfirmed": unconfirmed}
        papers["placed"] = api.get(f"/orders/{placed}")
        freeze(shop, NAME, papers, database["DATABASE_URL"])


def test_its_back_ends_orders_are_confirmed_released_and_followed(tmp_path, server, woo, receiver, database, request):
    item, shop = woo.product(), seller(tmp_path, woo.url, receiver, {**database, **woo.keys})
    request.addfinalizer(shop.kill)
    papers = thaw(shop, NAME)
    placed = papers["placed"]
    for each in papers["held"]:
        server.ids = itertools.count(each["after_id"] + 1)
        assert woo.send("POST", "/wp-json/wc-counterfoil/v1/hold", each["body"])[0] == 200
    first = papers["held"][0]["body"]
    payment = {"amount": first["total"], "payment_id": placed["payment_intent"], "receipt": placed["receipt_jws"]}
    assert woo.send("POST", "/wp-json/wc-counterfoil/v1/pay", first | payment)[0] == 200

    client, api = Client(shop.start()), Api(shop)
    eventually(lambda: statuses(woo, item) == ["processing", "processing", "cancelled"])
    eventually(lambda: receiver.events(papers["unconfirmed"]))
    assert holds(api.get(f"/orders/{placed['order_id']}"), placed) and woo.left(item) == 96

    woo.refund(woo.orders(item)[0], "5.00")
    eventually(lambda: [each["amount"] for each in api.get(f"/orders/{placed['order_id']}")["reversals"]] == [500])
    assert outcome(client.complete(papers["open"], body=card("any"))) == "completed"
    eventually(lambda: len(woo.paid_orders(item)) == 3)
    assert len(shop.facts("checkout.completed")) == 3 and shop.run("ledger", "verify")
