"""A server whose snapshot is put back, and `restore`: nothing is charged or sold twice, and no erasure is undone."""

import json
import shutil

import pytest
from desk import Api
from helpers import alert_kinds, alerts, eventually
from listed_shop import cart, outcome
from person import ADDRESS, addressed
from test_lost_memory import dump

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.fixture
def environment(database):
    return database


def snapshot(shop):
    """Copies the data folder and the database. It gives the function that puts both back."""
    shop.stop()
    shutil.copytree(shop.folder / "data", shop.folder / "snapshot")
    put_back_database = dump(shop) if "DATABASE_URL" in shop.environment else lambda: None
    shop.start()

    def put_back():
        shop.stop()
        shutil.rmtree(shop.folder / "data")
        shutil.copytree(shop.folder / "snapshot", shop.folder / "data")
        put_back_database()

    return put_back


@pytest.mark.parametrize("has_sold_before", [False, True])
def test_a_snapshot_stops_the_selling_and_lists_the_payment_that_it_forgot(client, stripe, has_sold_before):
    shop, checkout = client.shop, client.create(cart("lamp"))
    if has_sold_before:
        client.buy()
    put_back = snapshot(shop)
    assert outcome(client.complete(checkout, key="k")) == "completed"
    charges = len(stripe.charges())
    put_back()
    shop.start()
    assert outcome(client.complete(checkout, key="k")) != "completed"
    assert (outcome(client.complete(client.create())), len(stripe.charges())) == ("store_unavailable", charges)
    assert (shop.health()["http"], alert_kinds(shop)) == (503, ["selling_stopped", "payment_without_order"])

    shop.run("restore", "--mark")
    eventually(lambda: shop.health()["http"] == 200)
    assert outcome(client.create(cart("lamp"))) == "out_of_stock" and client.buy()
    (alert,) = alerts(shop)
    assert (alert["amount"], alert["payment_intent"]) == (14900, stripe.charges()[-2]["id"])


@pytest.mark.parametrize("card", ["pm_card_visa", "pm_another"])
def test_stripe_itself_refuses_the_repeat_when_its_list_is_behind(client, stripe, card):
    shop, checkout = client.shop, client.create(cart("lamp"))
    put_back = snapshot(shop)
    client.complete(checkout, key="k")
    put_back()
    (intent,), stripe.objects["payment_intents"] = stripe.objects["payment_intents"], []
    shop.start()
    assert outcome(client.complete(checkout, card, key="k")) != "completed"
    assert stripe.charges() == [] and "selling_stopped" in alert_kinds(shop)
    stripe.objects["payment_intents"].append(intent)
    assert intent["id"] in shop.run("reconcile", status=1)


def test_nothing_is_charged_until_stripe_has_been_asked(client, stripe):
    shop, stripe.refusals["GET /v1/payment_intents"] = client.shop, 403
    shop.start()
    assert (outcome(client.complete(client.create())), stripe.posts) == ("rail_unavailable", [])
    assert alert_kinds(shop) == ["rail_refusing"]
    stripe.refusals.clear()
    assert client.buy() and alerts(shop) == []


@on_sqlite
def test_restore_keeps_stock_sold_and_customers_erased_and_lists_the_lost_orders(agent, stripe):
    shop, erased = agent.shop, agent.buy(addressed(email="gone@example.com"))
    assert Api(shop).ship(erased, 1, "PARCEL")
    shop.run("backup", "backup.db")
    lost = agent.buy(addressed("lamp"))
    shop.run("refund", erased, "--amount", "1.23", "--id", "late")
    eventually(lambda: shop.health()["undelivered_mail"] == shop.health()["undelivered_webhooks"] == 0)
    shop.run("customer", "erase", "gone@example.com")
    shop.stop()

    said = shop.run("restore", "backup.db")
    assert all(words in said for words in (lost, "1002", "Brass desk lamp", "Buyer", ADDRESS["street_address"]))
    assert "lacks 1 refund(s)" in said and "Order 1001: EUR 1.23" in said
    shop.start()
    assert outcome(agent.create(addressed("lamp"))) == "out_of_stock"
    assert "gone@example.com" not in json.dumps(Api(shop).get(f"/orders/{erased}"))
    assert lost in shop.run("reconcile", status=1)


@pytest.mark.parametrize("is_marked", [False, True])
def test_reconciling_before_the_start_hides_no_forgotten_payment(client, is_marked):
    shop, put_back = client.shop, snapshot(client.shop)
    client.buy(cart("lamp"))
    put_back()
    if is_marked:
        shop.run("restore", "--mark")
    shop.run("reconcile", status=1)
    assert shop.start().health()["http"] == (200 if is_marked else 503)
    assert outcome(client.create(cart("lamp"))) == "out_of_stock"


def test_a_first_sale_is_found_behind_a_page_of_other_programs_payments(client, stripe):
    client.create()
    put_back = snapshot(client.shop)
    client.buy()
    stripe.objects["payment_intents"][0]["created"] -= 1
    stripe.add_others(150, paths=["payment_intents"])
    put_back()
    assert client.shop.start().health()["http"] == 503


@on_sqlite
def test_restore_lets_no_order_be_shipped_again_or_after_its_cancellation(agent, stripe):
    shop, api = agent.shop, Api(agent.shop)
    shipped, canceled = agent.buy(addressed()), agent.buy(addressed())
    shop.run("backup", "backup.db")
    assert api.ship(shipped, 1, "PARCEL") and api.cancel(canceled)
    shop.stop()
    shop.run("restore", "backup.db")
    for order in (shipped, canceled):
        shop.run("orders", "ship", order, status=1)
    shop.run("reconcile")
    assert len(stripe.objects["refunds"]) == 1
