"""Odd input at the order desk never does more than was asked for."""

import json
import time

import pytest
from desk import Api, Console
from helpers import eventually
from listed_shop import outcome
from person import BUYER, OWNER, PRODUCTS, Page, addressed, deliver
from playwright.sync_api import expect
from test_stripe_edges import dispute

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
# Optional details of a parcel, which null leaves out.
TRACKING = {"carrier", "tracking_number", "tracking_url"}


@pytest.fixture
def environment(database):
    return database


@pytest.fixture
def api(agent):
    agent.shop.run("stock", "set", "mug", "10")
    return Api(agent.shop)


@pytest.fixture
def console(agent, phone):
    return Console(agent.shop, phone)


def left(api, item="mug"):
    return next(each["left"] for each in api.get("/stock")["stock"] if each["id"] == item)


def with_each_member_null(schema, example):
    """Copies of the example, each with one of the schema's members null, at any depth."""
    for name, member in schema["properties"].items():
        yield name, {**example, name: None}
        if "items" in member:
            lines = [{"id": "mug", "quantity": 1}]
            yield name, {**example, name: [None]}
            yield from (
                (inner, {**example, name: [line]}) for inner, line in with_each_member_null(member["items"], *lines)
            )


def test_null_for_any_member_of_any_admin_request_widens_no_action(agent, api, stripe):
    shop, order = agent.shop, agent.buy(addressed(quantity=10))
    one = {"lines": [{"id": "mug", "quantity": 1}]}
    assert api.act(order, "shipments", one)
    examples = {
        "ship": one,
        "track": {"tracking_number": "1"},
        "refund": {},
        "correct_address": {"street_address": "Other St 1"},
        "add_note": {"text": "A note"},
        "set_stock": {"on_hand": 3},
        "dismiss_alert": {"id": "catalog"},
        "export_customer": {"email": BUYER},
        "erase_customer": {"email": BUYER},
    }
    paths = json.loads(Page(f"{shop.url}/openapi.json").html)["paths"]
    posts = {path: each["post"] for path, each in paths.items() if path.startswith("/admin") and "post" in each}
    described = {each["operationId"].removeprefix("admin_") for each in posts.values() if "requestBody" in each}
    assert described == set(examples)

    def parcels():
        events = agent.call("GET", f"/orders/{order}")["fulfillment"]["events"]
        return [each["line_items"][0]["quantity"] for each in events if each["type"] == "shipped"]

    def state():
        found = api.get(f"/orders/{order}")
        return found["state"], len(parcels()), len(stripe.objects["refunds"]), left(api), BUYER in str(found)

    for path, operation in posts.items():
        name = operation["operationId"].removeprefix("admin_")
        url = path.removeprefix("/admin").format(id="mug" if "stock" in path else order, shipment="shipment_1")
        schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
        for member, body in with_each_member_null(schema, examples[name]) if schema else []:
            before, status = state(), api.send("POST", url, body)[0]
            if member in TRACKING and name == "ship":
                assert (status, parcels()[-1]) == (200, 1)
            else:
                assert state() == before and (status == 400 or member in TRACKING), (name, body)
    headers = {"Authorization": f"Bearer {api.token}", "Idempotency-Key": "whole"}
    assert shop.buyer.send("POST", f"/admin/orders/{order}/refunds", b"null", headers)[0] == 400


def test_canceling_restocks_only_what_no_refund_has_covered(agent, api):
    shop, order = agent.shop, agent.buy(addressed(quantity=2))
    shop.run("refund", order, "--line", "mug=1", "--id", "a")
    shop.run("orders", "cancel", order)
    assert left(api) == 9


def test_canceling_does_not_restock_what_the_merchants_export_has_restocked(agent):
    shop = agent.shop
    shop.tables = shop.tables.replace("[catalog]", '[catalog]\nstock = "on_hand"')
    api, order = Api(shop.start()), agent.buy(addressed("lamp"))
    for units, price in ((0, 14901), (1, 14902)):
        eventually(lambda: shop.health()["undelivered_webhooks"] == 0)
        time.sleep(1)
        agent.save_catalog(PRODUCTS.replace("149.00,1", f"{price / 100},{units}"), "lamp", price)
        eventually(lambda units=units: left(api, "lamp") == units)
    assert api.cancel(order) and left(api, "lamp") == 1


@on_sqlite
def test_refunding_everything_asks_first_and_names_the_sum(agent, api, console, stripe):
    order, page = agent.buy(addressed(quantity=2)), console.page
    assert api.ship(order, 2, "PARCEL")
    assert not console.act(order, "Refund", "Refund all that is left", {"Blue mug": 1})
    assert not console.act(order, "Refund", "Refund these", {"Blue mug": 1, "amount": "4.90"})
    assert not console.act(order, "Refund", "Refund all that is left")
    expect(page.locator("h1")).to_have_text("Refund EUR 29.90?")
    assert stripe.objects["refunds"] == []

    agent.shop.run("refund", order, "--amount", "1.00", "--id", "meanwhile")
    page.get_by_role("button", name="Refund EUR 29.90").click()
    assert not console.act(order, "Refund", "Refund all that is left")
    page.get_by_role("button", name="Refund EUR 28.90").click()
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [100, 2890]


def test_a_count_of_the_shelf_keeps_unshipped_units_sold_and_saves_every_row(agent, api, console):
    agent.buy(addressed(quantity=3))
    page = console.page
    page.goto(f"{agent.shop.url}/console/stock")
    page.get_by_label("On hand: Blue mug").fill("10")
    page.get_by_label("On hand: Brass desk lamp").fill("4")
    page.get_by_role("button", name="Set").first.click()
    assert (left(api), left(api, "lamp")) == (7, 4)


@on_sqlite
def test_a_corrected_tracking_number_drops_the_old_link(agent, api, console, mailpit):
    order, link = agent.buy(addressed()), "https://carrier.example/?id=WRONG111"
    assert api.act(order, "shipments", {"carrier": "DHL", "tracking_number": "WRONG111", "tracking_url": link})
    assert console.track(order, "RIGHT111")
    letter = mailpit.wait_for(BUYER, "New tracking")["Text"]
    assert "RIGHT111" in letter and "WRONG111" not in letter and ".." not in letter

    assert api.act(order, "shipments/shipment_1/tracking", {"tracking_url": "https://carrier.example/other"})
    assert console.act(order, "Tracking", "Save", {"Tracking page": ""})
    assert "carrier.example" not in api.page(f"/console/orders/{order}").html


@on_sqlite
def test_staging_again_keeps_the_merchants_edits_and_a_sent_answer_has_no_deadline(agent, console, stripe):
    shop, order, page = agent.shop, agent.buy(addressed()), console.page
    case = dispute(stripe)
    deliver(shop, stripe.checkout.announce("charge.dispute.created", case))
    assert console.stage(order)
    case["evidence"]["uncategorized_text"] = "My own words"
    console.stage(order)
    assert case["evidence"]["uncategorized_text"] == "My own words" and "fraudulent" in page.inner_text("main")
    assert case["id"] in page.get_by_role("link", name="Open it at Stripe").get_attribute("href")

    case["status"] = "under_review"
    deliver(shop, stripe.checkout.announce("charge.dispute.updated", case))
    console.open(order)
    assert "Answer it at Stripe" not in page.inner_text("main") and "reviewing" in page.inner_text("main")


def test_a_tracking_number_that_is_corrected_after_an_erasure_is_erased_too(agent, api):
    order = agent.buy(addressed())
    assert api.ship(order, 1, "WRONG111")
    agent.shop.run("erase", order, "--force")
    assert api.track(order, "RIGHT111")
    agent.shop.run("erase", order, "--force")
    assert "RIGHT111" not in agent.shop.run("orders", "show", order)


def test_erasing_names_and_keeps_an_order_that_is_still_to_ship(agent, api, console):
    shop, order, page = agent.shop, agent.buy(addressed()), console.page
    eventually(lambda: shop.health()["undelivered_mail"] == shop.health()["undelivered_webhooks"] == 0)
    for email, words in ((BUYER, f"{order} is kept"), ("typo@example.com", "No order or checkout has the address")):
        page.goto(f"{shop.url}/console/customers")
        form = page.locator("form[action$='/erase']")
        form.locator("[name=email]").fill(email)
        for box in form.locator("[type=checkbox][required]").all():
            box.check()
        form.get_by_role("button").click()
        assert words in page.inner_text("main")
    assert api.ship(order, 1, "PARCEL")


@on_sqlite
def test_the_slip_has_the_recipients_phone(agent, api):
    order = agent.buy(addressed(phone_number="+49301234567"))
    assert "+49301234567" in api.page(f"/console/orders/{order}/slip").text


@on_sqlite
def test_mail_goes_to_a_domain_with_an_umlaut(agent, mailpit):
    agent.buy(addressed(email="ada@bücher.example"))
    eventually(lambda: len(mailpit.inbox()) == 2)
    assert len(mailpit.inbox("ada@xn--bcher-kva.example")) == 1


def test_free_orders_do_not_mail_the_owner_without_limit(agent, mailpit):
    free = {**addressed(option="collect"), "discounts": {"codes": ["GIFT"]}}
    for _ in range(25):
        assert outcome(agent.complete(agent.create(free), body={})) == "completed"
    eventually(lambda: agent.shop.health()["undelivered_mail"] == 0)
    assert (len(mailpit.inbox(BUYER)), len(mailpit.inbox(OWNER))) == (20, 20)
