"""The day's work on orders, the same in the console, over the API and on the command line."""

import concurrent.futures
import csv
import datetime
import json

import pytest
import stripe as library
from desk import Api, CommandLine, Console, token
from helpers import eventually
from listed_shop import cart
from person import BUYER, addressed, deliver

TAXES = '[[taxes]]\ncountry = "DE"\npercent = 19\n[[taxes]]\ncountry = "FR"\npercent = 20\n'


@pytest.fixture
def shop(agent):
    agent.shop.tables += TAXES
    agent.shop.start().run("stock", "set", "mug", "10")
    return agent.shop


@pytest.fixture(params=["console", "admin", "cli"])
def desk(request, shop):
    if request.param == "console":
        return Console(shop, request.getfixturevalue("phone"))
    return Api(shop) if request.param == "admin" else CommandLine(shop)


def mugs_left(shop):
    return next(each["left"] for each in Api(shop).get("/stock")["stock"] if each["id"] == "mug")


def test_two_parcels_and_a_line_refund(agent, shop, desk, stripe, receiver, mailpit, request):
    order = agent.buy(addressed(quantity=3))
    assert desk.ship(order, 1, "WRONG") and desk.state(order) == "to_ship"
    assert not desk.ship(order, 3, "TOO-MANY") and not desk.cancel(order)
    assert desk.track(order, "FIRST") and desk.deliver(order) and desk.ship(order, 2, "SECOND")
    assert not desk.ship(order, 1, "THIRD")
    assert (desk.state(order), mugs_left(shop)) == ("shipped", 7)

    assert desk.refund(order, 1) and not desk.refund(order, 3)
    assert ([each["amount"] for each in stripe.objects["refunds"]], mugs_left(shop)) == ([1250], 8)
    eventually(lambda: any(event["reversals"] for event in receiver.events(order)), seconds=20)
    assert receiver.events(order)[-1]["reversals"][0]["tax"] in (199, 200)
    eventually(
        lambda: any(body.get("id") == order and body.get("adjustments") for _, body in receiver.taken), seconds=20
    )
    events = agent.call("GET", f"/orders/{order}")["fulfillment"]["events"]
    told = [(each["type"], each["tracking_number"], each["line_items"][0]["quantity"]) for each in events]
    assert told == [
        ("shipped", "WRONG", 1),
        ("tracking_updated", "FIRST", 1),
        ("delivered", "FIRST", 1),
        ("shipped", "SECOND", 2),
    ]
    mailpit.wait_for(BUYER, "Your refund of €12.50")
    kinds = ("order.shipped", "order.tracking_corrected", "order.delivered", "payment.refunded", "stock.returned")
    door = request.node.callspec.params["desk"]
    assert [(each["operator"], each["door"]) for kind in kinds for each in shop.facts(kind)] == [("clerk", door)] * 6
    shop.run("ledger", "verify")


def test_staging_again_under_one_key_leaves_the_draft_alone_for_a_flight_too(client, stripe):
    shop, api = client.shop, Api(client.shop)
    orders = client.buy(), shop.checkout(shop.anonymous_search(), shop.token())["order_id"]
    for order, charge in zip(orders, stripe.charges(), strict=True):
        path = f"/orders/{order}/dispute-evidence"
        terms = {"payment_intent": charge["id"], "amount": charge["amount"], "currency": "eur"}
        dispute = stripe.add("disputes", status="needs_response", **terms)
        shop.run("reconcile")
        status, reply = api.send("POST", path, {}, key=order)
        assert status == 200, reply
        for status in ("needs_response", "won"):
            dispute.update(evidence="edited", status=status)
            shop.run("reconcile")
            assert (api.send("POST", path, {}, key=order)[0], dispute["evidence"]) == (200, "edited")
    assert len(shop.facts("evidence.staged")) == 2


def test_a_chargeback_and_a_failed_refund(agent, shop, desk, stripe):
    order = agent.buy(addressed(quantity=2))
    (charge,) = stripe.charges()
    assert desk.ship(order, 1, "PROOF") and not desk.stage(order)
    terms = {"amount": charge["amount"], "currency": "eur", "evidence_details": {"due_by": 4102444800}}
    dispute = stripe.add("disputes", payment_intent=charge["id"], status="needs_response", **terms)
    assert deliver(shop, stripe.checkout.announce("charge.dispute.created", dispute)) == 200
    assert desk.state(order) == "disputed"
    assert "2100-01-01" in (
        desk.page.inner_text("#dispute") if isinstance(desk, Console) else shop.run("orders", "show", order)
    )
    assert not desk.ship(order, 1, "NO") and not desk.refund(order, 1)

    assert desk.stage(order)
    assert (dispute["evidence"]["shipping_tracking_number"], dispute["status"]) == ("PROOF", "needs_response")
    assert "Beispielweg 1" in dispute["evidence"]["shipping_address"]
    assert set(dispute["evidence"]) <= set(library.params.DisputeModifyParamsEvidence.__annotations__)

    dispute["status"] = "won"
    assert deliver(shop, stripe.checkout.announce("charge.dispute.closed", dispute)) == 200
    assert not desk.refund(order, 1)
    stripe.faults.append({"status": "pending"})
    assert desk.refund(order, 1, unshipped=True)
    (refund,) = stripe.objects["refunds"]
    refund["status"] = "failed"
    assert deliver(shop, stripe.checkout.announce("refund.failed", refund)) == 200
    assert desk.state(order) == "refund_due"
    assert desk.refund(order, 1) and desk.state(order) == "shipped"
    assert ([each["status"] for each in stripe.objects["refunds"]], mugs_left(shop)) == (["failed", "succeeded"], 9)


def test_cancelling_refunds_and_restocks_once(agent, shop, desk, stripe):
    order = agent.buy(addressed(quantity=2))
    assert desk.cancel(order) and not desk.cancel(order) and not desk.ship(order, 1, "NO")
    assert (desk.state(order), mugs_left(shop)) == ("canceled", 10)
    assert [each["amount"] for each in stripe.objects["refunds"]] == [2990]


def test_races_and_repeats_do_nothing_twice(client, stripe):
    api, units = Api(client.shop), {"lines": [{"id": "mug", "quantity": 1}]}
    assert api.send("POST", "/stock/mug", {"on_hand": 100})[1]["left"] == 100
    for _ in range(4):
        order = client.buy(cart(quantity=3))
        jobs = [("refunds", {**units, "restock": True}), ("refunds", {"amount": 700}), ("cancel", {})] * 4
        with concurrent.futures.ThreadPoolExecutor(12) as pool:
            sent = [
                pool.submit(api.send, "POST", f"/orders/{order}/{p}", b, f"{n % 6}") for n, (p, b) in enumerate(jobs)
            ]
        assert all(each.result()[0] != 500 for each in sent)
        api.act(order, "cancel")
        assert (sum(each["amount"] for each in api.get(f"/orders/{order}")["reversals"]), mugs_left(client.shop)) == (
            3750,
            100,
        )
    assert sum(each["amount"] for each in stripe.objects["refunds"]) == 4 * 3750

    order = client.buy()
    refund = ("POST", f"/orders/{order}/refunds")
    assert [api.send(*refund, {"amount": 5}, "same")[1]["changed"] for _ in range(2)] == [True, False]
    assert api.send(*refund, {"amount": 6}, "same")[0] == 409
    assert api.send(*refund, {"amuont": 6})[0] == 400


def test_orders_are_found_and_paged(client):
    api, today = Api(client.shop), datetime.datetime.now(datetime.UTC).date()
    orders = [client.buy(cart(buyer={"email": f"N{number % 2}@example.com"})) for number in range(5)][::-1]
    client.shop.run("refund", orders[1])

    def found(query):
        page = api.get(f"/orders?limit=2&{query}")
        rest = found(f"{query.split('&after')[0]}&after={page['next']}") if page["next"] else []
        return [each["order_id"] for each in page["orders"]] + rest

    assert found(f"to={today}") == orders
    assert found("email=n1@EXAMPLE.com") == orders[1::2]
    assert found("state=refunded") == found(f"id={api.get(f'/orders/{orders[1]}')['payment_intent']}") == [orders[1]]
    assert found(f"from={today + datetime.timedelta(days=1)}") == found("state=disputed") == []
    assert client.shop.run("orders", "list", "--state", "refunded").startswith(orders[1])
    assert [api.send("GET", f"/orders?{query}")[0] for query in ("state=lost", "limit=0", "from=soon")] == [400] * 3


def test_the_report_sums_to_the_ledgers_takings(agent, shop):
    orders = [
        agent.buy(addressed(quantity=count, address_country=to)) for count, to in ((3, "DE"), (1, "FR"), (1, "DE"))
    ]
    assert Api(shop).refund(orders[0], 1) and Api(shop).cancel(orders[2])
    shop.run("refund", orders[1], "--amount", "3.33", "--id", "goodwill")
    report = json.loads(shop.run("report", "--json"))
    assert [(row["country"], str(row["percent"]), row["sales"], row["refunds"]) for row in report["rows"]] == [
        ("DE", "19", 4240 + 1740, 1250 + 1740),
        ("FR", "20", 1740, 333),
    ]
    assert report == Api(shop).get("/report")

    def net(column, *command):
        return sum(round(100 * float(row[column] or 0)) for row in csv.DictReader(shop.run(*command).splitlines()))

    assert net("net_incl_tax", "report", "--format", "csv") == net("net", "ledger", "export", "--format", "csv") == 4397
    assert "No money moved" in shop.run("report", "--to", "2020-01-01")


def test_all_that_is_held_on_an_address_is_exported_and_erased(agent, shop, receiver):
    order, other = agent.buy(addressed(street_address="Geheimweg 9")), agent.buy(addressed(email="other@example.com"))
    agent.create(addressed(email=BUYER.upper(), street_address="Geheimweg 10"))
    held = json.loads(shop.run("customer", "export", BUYER))
    assert ([each["order_id"] for each in held["orders"]], len(held["unsold_checkouts"])) == ([order], 1)
    assert "Geheimweg 9" in json.dumps(held) and "other@" not in json.dumps(held)

    assert len(Api(shop).send("POST", "/customers/erase", {"email": BUYER, "force": True})[1]["erased"]) == 2
    assert json.loads(shop.run("customer", "export", BUYER)) == {"orders": [], "unsold_checkouts": []}
    assert "other@" in shop.run("orders", "show", other)
    shop.stop()
    assert b"Geheimweg" not in (shop.folder / "data/counterfoil.db").read_bytes()


def test_a_dispute_page_has_the_lines_and_the_recipient_in_their_own_scripts(agent, shop):
    hindi, thai = "महात्मा गांधी मार्ग", "ที่อยู่ผู้รับ"
    order = agent.buy(addressed(quantity=2, street_address=hindi, first_name=thai))
    page = shop.run("dispute", "export", order, "--format", "html")
    assert [words for words in (hindi, thai, "Blue mug", "10115") if words not in page] == []


def test_a_failed_refund_stays_owed_keeps_its_answer_and_ships_nothing_that_was_resold(agent, shop, stripe):
    api, order = Api(shop), agent.buy(addressed(quantity=2))
    first = ("POST", f"/orders/{order}/refunds", {"lines": [{"id": "mug"}], "restock": True}, "first")
    api.send(*first)
    assert api.act(order, "refunds", {"amount": 100})
    stripe.objects["refunds"][0]["status"] = "failed"
    shop.run("reconcile", status=1)
    assert (api.state(order), api.ship(order, 1, "RESOLD")) == ("refund_due", False)
    assert api.send(*first)[1]["refund"]["state"] == "void" and len(stripe.objects["refunds"]) == 2


def test_a_shipped_unit_is_refunded_and_the_rest_still_ships(agent, shop):
    api, order = Api(shop), agent.buy(addressed(quantity=3))
    assert api.ship(order, 2, "FIRST")
    shop.run("refund", order, "--line", "mug=3", "--shipped", "--id", "too many", status=1)
    shop.run("refund", order, "--line", "mug=1", "--shipped", "--id", "broken")
    assert api.state(order) == "to_ship" and api.ship(order, 1, "SECOND")


def test_an_inquiry_stops_shipping_and_a_late_win_is_counted(agent, shop, stripe):
    order = agent.buy(addressed())
    dispute = stripe.add("disputes", payment_intent=stripe.charges()[0]["id"], amount=1740, currency="eur")
    for status, net in (("warning_needs_response", 1740), ("lost", 0), ("won", 1740)):
        dispute["status"] = status
        assert deliver(shop, stripe.checkout.announce("charge.dispute.updated", dispute)) == 200
        assert Api(shop).ship(order, 1, "PARCEL") == (status == "won")
        books = csv.DictReader(shop.run("ledger", "export", "--format", "csv").splitlines())
        assert (
            Api(shop).get("/report")["totals"][0]["net"]
            == sum(round(100 * float(row["net"] or 0)) for row in books)
            == net
        )


def test_a_token_that_only_writes_is_not_shown_the_buyer(agent, shop):
    api, order = Api(shop), agent.buy(addressed())
    api.token = token(shop, "orders:write")
    assert api.send("POST", f"/orders/{order}/shipments", {})[1] == {
        "order_id": order,
        "state": "shipped",
        "changed": True,
    }
