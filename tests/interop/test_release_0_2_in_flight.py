"""What release 0.2 left unfinished, a later one finishes."""

import json
import time

import pytest
from conftest import Shop
from desk import Api
from helpers import eventually, libfaketime
from listed_shop import Client, cart, outcome
from mailpit import free_address
from person import BUYER, Page, addressed, open_stripe_page, pay_page_tables
from releases import CENTURY, card, freeze, holds, thaw, upgrade, writes

NAME = "0.2-in-flight"
PARCEL = {"lines": [{"id": "mug", "quantity": 1}], "tracking_number": "FIRST"}
REFUND = {"lines": [{"id": "mug", "quantity": 1}], "restock": True}


def seller(folder, receiver, environment):
    tables = pay_page_tables(folder, receiver).replace("[catalog]", f"[catalog]\nsession_seconds = {CENTURY}")
    shop = Shop(folder, tables + '[[taxes]]\ncountry = "DE"\npercent = 19\n', environment)
    shop.top = 'public_url = "https://shop.example"'
    return shop


def local(shop, url):
    return url.replace("https://shop.example", shop.url)


@writes(NAME)
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_freeze(tmp_path, receiver, database, pair, monkeypatch):
    clock = {"LD_PRELOAD": libfaketime(), "FAKETIME": "-400d", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    for name, value in clock.items():
        monkeypatch.setenv(name, value)
    # Nothing listens for the mail, and the webhooks are refused.
    shop, receiver.status = seller(tmp_path, receiver, {**clock, "SMTP_URL": f"smtp://{free_address()}"}), 503
    pair[0].learn(json.loads(shop.start().run("keys", "list", "--json"))["checkpoint_vkey"])
    shop.tables += f"[ledger]\nwitness_seconds = 1\n{pair[0].table()}"
    client, api = Client(shop.start()), Api(shop)
    shop.run("stock", "set", "mug", "10")
    order = client.complete(client.create(addressed(quantity=3)), body=card("any"))["order"]["id"]
    for path, body in (("shipments", PARCEL), ("refunds", REFUND)):
        assert api.send("POST", f"/orders/{order}/{path}", body, key=path)[0] == 200
    handed_off = client.create(addressed())
    open_stripe_page({"continue_url": local(shop, handed_off["continue_url"])})
    papers = {"order": order, "shown": api.get(f"/orders/{order}"), "handed_off": handed_off}
    papers |= {"cart": client.call("POST", "/carts", cart(quantity=2)), "witness": pair[0].key}
    papers["bundle"] = json.loads(shop.buyer.send("GET", "/.well-known/spiffe-bundle.json")[1])
    eventually(lambda: shop.health()["witnesses"][0]["behind"] == 0)
    shop.run("keys", "rotate", "--key", "trust-domain")
    papers["token"] = shop.run("token", "--subject", "clerk", "--scope", "desk", "--ttl", str(CENTURY)).strip()
    freeze(shop, NAME, papers, database["DATABASE_URL"])


def test_it_is_finished_and_nothing_is_done_twice(tmp_path, receiver, mailpit, database, request):
    shop = seller(tmp_path, receiver, {**database, "SMTP_URL": f"smtp://{mailpit.smtp}"})
    request.addfinalizer(shop.kill)
    papers = thaw(shop, NAME)
    upgrade(shop)
    client, api, order = Client(shop.start()), Api(shop), papers["order"]
    api.token = papers["token"]

    for path, body in (("shipments", PARCEL), ("refunds", REFUND)):
        assert api.send("POST", f"/orders/{order}/{path}", body, key=path)[0] == 200
    assert holds(api.get(f"/orders/{order}"), papers["shown"])
    assert [each["left"] for each in api.get("/stock")["stock"] if each["id"] == "mug"] == [8]
    assert [each["order_id"] for each in api.get(f"/orders?email={BUYER}&state=to_ship")["orders"]] == [order]
    eventually(lambda: len(receiver.events(order)) == 3)
    mailpit.wait_for(BUYER, "Your refund of €12.50")
    assert api.ship(order, 1, "SECOND") and api.state(order) == "shipped"

    # The person's page has lapsed, so they pay on a new one.
    eventually(lambda: shop.facts("handoff.closed"))
    page = open_stripe_page({"continue_url": local(shop, papers["handed_off"]["continue_url"])})
    Page(local(shop, Page(local(shop, page), "outcome=pay").location))
    assert outcome(client.read(papers["handed_off"])) == "completed"
    assert holds(client.call("GET", f"/carts/{papers['cart']['id']}")["line_items"], papers["cart"]["line_items"])

    (tmp_path / "bundle").write_text(json.dumps(papers["bundle"]))
    (tmp_path / "case.json").write_text(shop.run("dispute", "export", order))
    assert papers["witness"].split("+")[0] in (tmp_path / "case.json").read_text()
    shop.run("dispute", "verify", "case.json", "--bundle", "bundle")
    shop.run("ledger", "verify", "--bundle", "bundle")


def test_its_sales_wait_to_be_entered_and_what_a_person_typed_stays_private(tmp_path, receiver, database, request):
    shop = seller(tmp_path, receiver, {**database, "SMTP_URL": f"smtp://{free_address()}"})
    request.addfinalizer(shop.kill)
    papers = thaw(shop, NAME)
    # As that release left the order if a person had paid it, in a shop with no order webhook.
    shop.sql("UPDATE stock_sales SET heard_at = 4102444800000")
    shop.sql(
        """UPDATE attempts SET terms = replace(terms, '"mandate_format":"platform"', '"mandate_format":"person"')"""
    )
    shop.sql("""UPDATE sessions SET body = replace(body, '"owner":"https://platform.test/"', '"owner":null')""")
    shop.sql("DELETE FROM outbox")
    upgrade(shop)
    checkout = Client(shop.start()).read({"id": papers["shown"]["order"]["checkout_id"]})
    assert checkout["status"] == "completed" and BUYER not in json.dumps(checkout)
    assert BUYER in shop.run("orders", "show", papers["order"])
    assert "2 unit(s)" in shop.run("stock", "entered")


def test_what_it_wrote_as_an_empty_string_or_a_prefix_is_migrated(tmp_path, receiver, database, request):
    shop = seller(tmp_path, receiver, {**database, "SMTP_URL": f"smtp://{free_address()}"})
    request.addfinalizer(shop.kill)
    papers = thaw(shop, NAME)
    # As that release left a refund that Stripe never answered, an automatic discount, and a key that joined a payment.
    refund = papers["shown"]["reversals"][0]["id"]
    shop.sql(f"""UPDATE reversals SET reversal = replace(replace(reversal, '{refund}', ''), '"done"', '"pending"')""")
    shop.sql(f"UPDATE reversals SET at = {int(time.time() * 1000)}")
    shop.sql("""UPDATE sessions SET body = replace(body, '"discount":null', '"discount":["",0]')""")
    shop.sql("INSERT INTO replies SELECT 'joiner', quote_id, NULL, '', 'joined ' || id FROM attempts")
    upgrade(shop)

    shop.write_config()
    assert json.loads(shop.run("orders", "show", papers["order"], "--json"))["reversals"] == []
    assert shop.sql("SELECT reply FROM replies WHERE kind = 'joined'") == shop.sql("SELECT id FROM attempts")
    assert shop.sql("SELECT is_live FROM attempts") == ["0"]
    assert shop.sql("""SELECT count(*) FROM sessions WHERE body LIKE '%"discounts":[{"code":null,%'""") != ["0"]
    assert Client(shop.start()).read(papers["handed_off"])["id"] == papers["handed_off"]["id"]
    eventually(lambda: json.loads(shop.run("orders", "show", papers["order"], "--json"))["reversals"])


def test_its_live_sales_are_known_as_live(tmp_path, receiver, database):
    shop = seller(tmp_path, receiver, {**database, "SMTP_URL": f"smtp://{free_address()}"})
    papers = thaw(shop, NAME)
    shop.sql("""UPDATE attempts SET terms = replace(terms, '"rail":"simulation"', '"rail":"stripe"')""")
    upgrade(shop)
    shop.write_config()
    shop.run("orders", "show", papers["order"])
    assert shop.sql("SELECT is_live FROM attempts") == ["1"]
