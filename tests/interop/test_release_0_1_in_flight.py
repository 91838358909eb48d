"""What release 0.1 left unfinished, a later one finishes."""

import json

import pytest
from conftest import Shop
from desk import Api
from helpers import eventually
from jwcrypto import jwk
from listed_shop import PRODUCTS, Client, cart, listing, outcome
from releases import CENTURY, card, freeze, holds, thaw, upgrade, writes

NAME = "0.1-in-flight"


def seller(folder, receiver, environment):
    tables = f'[catalog]\nproducts = "products.csv"\nsession_seconds = {CENTURY}\n{listing(folder, "platform")}'
    shop = Shop(folder, f'{tables}[merchant]\norder_webhook = "{receiver.url}"\n', environment)
    shop.top, shop.day = 'public_url = "https://shop.example"\nledger.access = "public"', "2099-06-01"
    shop.search["departure_date"] = shop.day
    return shop


def started(shop):
    shop.start().buyer.audience = "https://shop.example"
    return Client(shop)


@writes(NAME)
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_freeze(tmp_path, receiver, database, monkeypatch):
    (tmp_path / "products.csv").write_text(PRODUCTS)
    shop, receiver.status = seller(tmp_path, receiver, {}), 503
    client, root = started(shop), shop.authority.root
    monkeypatch.setattr(shop.authority, "root", lambda content: root({**content, "exp": content["exp"] + CENTURY}))
    roots = shop.mandates(10**6)
    purchase = shop.buyer.checkout_input(roots, shop.anonymous_search()["quote_jws"])
    sale = shop.buyer.call("create_checkout", purchase)[1]
    token, declined = shop.token("--instrument", "sim_decline", "--ttl", str(CENTURY)), shop.anonymous_search()
    shop.checkout(declined, token)
    order = client.complete(client.create(), body=card("any"))["order"]["id"]
    shop.run("refund", order, "--amount", "4.00", "--id", "part")
    papers = {"roots": roots, "purchase": purchase, "sale": sale, "token": token, "declined": declined, "order": order}
    papers |= {"shown": shop.run("orders", "show", order, "--json"), "key": shop.key.export(as_dict=True)}
    papers["open"] = client.create(cart(discounts={"codes": ["none"]}), key="kept")
    papers["refused"] = client.complete(papers["open"], key="refused", body={})
    papers["paying"] = client.complete(client.create(cart("lamp")), key="paying", body=card("sim_timeout"))
    papers["authority"] = shop.authority.key.export(as_dict=True)
    freeze(shop, NAME, papers, database["DATABASE_URL"])


def test_it_is_finished_and_what_was_spent_stays_spent(tmp_path, receiver, database, request):
    (tmp_path / "products.csv").write_text(PRODUCTS)
    shop = seller(tmp_path, receiver, database)
    request.addfinalizer(shop.kill)
    papers = thaw(shop, NAME)
    upgrade(shop)
    shop.key, shop.authority.key = jwk.JWK(**papers["key"]), jwk.JWK(**papers["authority"])
    client, buy = started(shop), lambda arguments: shop.buyer.call("create_checkout", arguments)[1]["error"]

    assert buy(papers["purchase"])["original"] == papers["sale"]
    again = shop.buyer.checkout_input(papers["roots"], shop.anonymous_search()["quote_jws"])
    assert buy(again)["code"] == "mandate_consumed"
    assert shop.checkout(papers["declined"], papers["token"])["code"] == "payment_declined"
    assert len(shop.facts("payment.declined")) == 1
    shown, listed = json.loads(papers["shown"]), Api(shop).get("/orders")["orders"]
    assert papers["sale"]["order_id"] in [each["order_id"] for each in listed]
    assert holds(next(each for each in listed if each["order_id"] == papers["order"]), shown)
    assert holds(json.loads(shop.run("orders", "show", papers["order"], "--json")), shown)
    assert "EUR 8.50 is refunded" in shop.run("refund", papers["order"])

    assert client.create(cart(discounts={"codes": ["none"]}), key="kept") == papers["open"]
    assert client.read(papers["open"]) == {**papers["open"], "payment": {"instruments": []}}
    assert client.complete(papers["open"], key="refused", body={}) == papers["refused"]
    assert client.complete(papers["open"], body=card("any"))["status"] == "completed"
    eventually(lambda: outcome(client.read(papers["paying"])) == "completed")
    assert outcome(client.complete(papers["paying"], key="paying", body=card("sim_timeout"))) == "completed"
    assert outcome(client.create(cart("lamp"))) == "out_of_stock"

    eventually(lambda: len(receiver.events(papers["order"])) == 3)
    assert [len(event["reversals"]) for event in receiver.events(papers["order"])] == [0, 1, 2]
    (tmp_path / "case.json").write_text(shop.run("dispute", "export", papers["sale"]["order_id"]))
    shop.run("dispute", "verify", "case.json")
    shop.run("ledger", "verify")
