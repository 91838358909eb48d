"""Finding an order for a caller, working through the queues, and correcting mistakes."""

import csv
import json
import re
import urllib.parse

import pytest
from desk import Api, Console
from helpers import eventually
from person import BUYER, Page, addressed, deliver
from playwright.sync_api import expect
from ucp_shop import HOME

TABLES = """
[[taxes]]
country = "DE"
percent = 19
[[taxes]]
country = "FR"
percent = 20
[[taxes]]
country = "US"
region = "CO"
percent = 10
[[shipping]]
id = "air"
title = "Air mail"
price = "20.00"
countries = ["US"]
"""


@pytest.fixture
def shop(agent):
    agent.shop.tables += TABLES
    return agent.shop.start()


def found(api, typed):
    return [order["order_number"] for order in api.get(f"/orders?q={urllib.parse.quote(typed)}")["orders"]]


def is_indexed(shop):
    return shop.sql("SELECT count(*) FROM orders WHERE is_searchable = 0") == ["0"]


class TestOnEachDatabase:
    @pytest.fixture
    def environment(self, database):
        return database

    def test_one_box_finds_an_order_until_its_customer_is_erased(self, agent, shop):
        api, email = Api(shop), "m.oberhauser77@example.org"
        agent.buy(addressed(first_name="Max", last_name="Mustermann"))
        checkout = agent.create(
            addressed(email=email, first_name="Jürgen", last_name="Großmüller", postal_code="80331")
        )
        order = agent.complete(checkout)["order"]["id"]
        agent.buy(addressed(first_name="太郎", last_name="山田"))
        assert api.act("1002", "shipments", {"tracking_number": "1Z 999 AA1"})
        assert api.act("1002", "notes", {"text": "Oberhauser called"})
        (sale,) = (facts for facts in shop.facts("checkout.completed") if facts["order_id"] == order)
        personal = ["Oberhauser", "hauser", "m.oberhauser77", "@example.org", email.upper(), "80331", "jür"]
        personal += [
            "grossmueller",
            "Müller",
            "GROSSMULLER Jurgen",
            "Ju\u0308rgen",
            "1z999aa1",
            "1Z 999",
            "Oberhauser 1002",
        ]
        ids = ["1002", "#1002", order.upper(), order[4:].replace("-", ""), f"…{order[-12:]}", checkout["id"]]
        ids += [sale["payment_intent"], sale["request_id"], "Order 1002"]

        def check():
            assert {typed: found(api, typed) for typed in personal + ids} == {typed: [1002] for typed in personal + ids}
            assert (found(api, "山田"), found(api, "buyer")) == ([1003], [1003, 1002, 1001])
            assert not any(found(api, typed) for typed in ("Max Oberhauser", "Max 1002", "%", "_", "\0", "'", "1004"))
            assert not api.get("/orders?q=hauser&state=to_ship")["orders"]

        eventually(lambda: is_indexed(shop))
        check()
        shop.stop()
        shop.sql("DELETE FROM order_words")
        shop.sql("UPDATE orders SET is_searchable = 0")
        assert all(" 1002 " in shop.run("orders", "list", "--", typed) for typed in ("hauser", "80331", "Müller"))
        shop.start()
        eventually(lambda: is_indexed(shop) and shop.health()["undelivered_webhooks"] == 0)

        assert Page(f"{shop.url}/shop/order/1002").status == 404 and "order" not in agent.call("GET", "/orders/1002")
        assert api.send("POST", "/customers/erase", {"email": email})[1]["erased"]
        assert not any(found(api, typed) for typed in personal) and found(api, "1002") == [1002]
        assert not shop.sql("SELECT word FROM order_words WHERE word LIKE '%auser%' OR word LIKE '%ller%'")
        assert not api.act("1002", "notes", {"text": "Oberhauser again"}) and "notes" not in api.get("/orders/1002")
        assert not api.act("1002", "shipments/shipment_1/undo")

    def test_the_urgent_come_first_and_pages_skip_none(self, agent, shop, stripe):
        api = Api(shop)
        for option in "standard", "standard", "express", "collect", "standard", "standard":
            agent.buy(addressed(option=option))
        for charge, deadline in zip(stripe.charges()[4:], (4102444800, 4002444800), strict=True):
            terms = {"amount": charge["amount"], "currency": "eur", "evidence_details": {"due_by": deadline}}
            dispute = stripe.add("disputes", payment_intent=charge["id"], status="needs_response", **terms)
            assert deliver(shop, stripe.checkout.announce("charge.dispute.created", dispute)) == 200
        first = api.get("/orders?state=to_ship&sort=urgency&limit=3")
        rest = api.get(f"/orders?state=to_ship&sort=urgency&after={first['next']}")
        assert [order["order_number"] for order in first["orders"] + rest["orders"]] == [1003, 1001, 1002, 1004]
        today = api.page("/console")
        assert re.findall(r">(10\d\d)</a>", today.html) == ["1006", "1005", "1003", "1001", "1002", "1004"]
        assert "Disputed 2" in today.text and "To ship 4" in today.text
        assert "Cancel the order" not in api.page("/console/orders/1005").text


def test_a_parcel_is_undone_and_the_next_has_a_new_id(agent, shop, mailpit):
    api, order = Api(shop), agent.buy(addressed(quantity=2))
    assert api.ship(order, 1, "KEPT") and api.ship(order, 1, "MISTAKE")
    assert "to ship again" in shop.run("orders", "unship", "1001", "--shipment", "shipment_2")
    assert api.state(order) == "to_ship" and not api.act(order, "shipments/shipment_2/undo")
    assert "Order 1001" in json.dumps(mailpit.wait_for(BUYER, "A correction about your order"))
    assert api.ship(order, 1, "RIGHT") and api.act(order, "shipments/shipment_3/delivery")
    assert not api.act(order, "shipments/shipment_3/undo")
    events = agent.call("GET", f"/orders/{order}")["fulfillment"]["events"]
    assert [each["id"] for each in events] == ["shipment_1", "shipment_2", "undone_2", "shipment_3", "delivery_3"]
    evidence = api.page("/admin/orders/1001/dispute-file?format=html").text
    assert re.findall('tracking number as "(.*?)"', evidence) == ["KEPT", "RIGHT"]
    assert api.act(order, "refunds", {"lines": [{"id": "mug", "quantity": 2}], "shipped": True})
    assert not api.act(order, "shipments/shipment_1/undo")


def test_a_parcel_with_refunded_goods_cannot_be_undone(agent, shop):
    api, order = Api(shop), agent.buy(addressed(quantity=2))
    assert api.ship(order, 2, "BOTH") and api.refund(order, 1)
    assert not api.act(order, "shipments/shipment_1/undo")


def test_correcting_half_a_name_keeps_the_other_half(agent, shop):
    agent.buy(addressed())
    shop.run("orders", "address", "1001", "--first-name", "Siobhán O'Brien")
    assert "O'Brien, Buyer" in shop.run("orders", "show", "1001") and found(Api(shop), "obrien") == [1001]


def test_an_address_is_corrected_only_within_its_region_and_before_shipping(agent, shop, receiver):
    api, order = Api(shop), agent.buy(addressed(option="air", **HOME))
    for wrong in {"postal_code": "10001"}, {"address_region": "NY"}, {"street_address": " "}:
        assert not api.act(order, "address", wrong)
    shop.run("orders", "address", "1001", "--street", "7 Right St", "--postal-code", "80301")
    eventually(lambda: "7 Right St" in json.dumps(receiver.events(order)))
    assert found(api, "80301") == [1001] and not found(api, "80202")
    evidence = api.page("/admin/orders/1001/dispute-file?format=html").text
    assert re.search("1 Main St.*later corrected that to .*7 Right St", evidence, re.DOTALL)
    assert api.ship(order, 1, "GONE") and not api.act(order, "address", {"street_address": "8 Late St"})
    assert "Right St" not in shop.run("ledger", "export")


def test_a_return_includes_its_shipping_once_and_the_books_have_each_part(agent, shop, stripe):
    api, order = Api(shop), agent.buy(addressed(quantity=2))
    agent.buy(addressed(option="air", email="us@example.com", **HOME))
    for goods in {"shipping": True}, {"lines": [{"id": "mug", "quantity": 1}]}:
        assert not api.act(order, "refunds", {**goods, "amount": 490})
    for _ in range(2):
        said = shop.run("refund", "1001", "--line", "mug=1", "--shipping", "--id", "return", with_errors=True)
    assert [each["amount"] for each in stripe.objects["refunds"]] == [1740] and "made before" in said
    assert not api.act(order, "refunds", {"shipping": True}) and api.refund(order, 1)
    shop.run("erase", "1002", "--force")
    rows = list(csv.DictReader(api.page("/admin/orders.csv").html.splitlines()))
    columns = "type", "order_number", "country", "region", "tax_percent", "net", "tax", "gross"
    assert [[row[name] for name in columns] for row in rows] == [
        ["sale", "1001", "DE", "", "19", "25.13", "4.77", "29.90"],
        ["sale", "1002", "US", "CO", "10", "29.55", "2.95", "32.50"],
        ["refund", "1001", "DE", "", "19", "-14.63", "-2.77", "-17.40"],
        ["refund", "1001", "DE", "", "19", "-10.50", "-2.00", "-12.50"],
    ]
    assert "EUR,US,CO,10,32.50,2.95,0.00,0.00,32.50,2.95,29.55" in shop.run("report", "--format=csv")


def test_the_evidence_adds_up_and_prints_names_as_written(agent, shop):
    wanted = addressed(quantity=2, first_name="ООО", last_name='"Ромашка"', street_address="山田\u3000太郎 7")  # noqa: RUF001
    agent.buy({**wanted, "discounts": {"codes": ["WELCOME10"]}})
    remote = ["dispute", "export", "1001", "--url", shop.url, "--format=html", "--token"]
    page = shop.run(*remote, Api(shop).token).replace("&#34;", '"')
    assert "The goods come to EUR 25.00, less EUR 2.50 of discount, plus EUR 4.90 of shipping." in page
    assert "That makes EUR 27.40, including EUR 4.37 of tax." in page
    assert '“ООО "Ромашка", 山田\u3000太郎 7' in page and "used before" not in page  # noqa: RUF001
    reader = shop.run("token", "--subject=auditor", "--scope=ledger:read").strip()
    assert "orders:read" in shop.run(*remote, reader, status=2)


@pytest.mark.parametrize("width", [360, 1280])
def test_a_mornings_work_in_the_browser(agent, shop, browser, width):
    orders = [agent.buy(addressed(first_name="Anna", last_name=name)) for name in ("Alt", "Berg", "Cord", "Dahl")]
    page = browser.new_context(viewport={"width": width, "height": 740}, java_script_enabled=False).new_page()
    desk = Console(shop, page)
    page.get_by_role("searchbox").fill("berg")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="1002").click()
    expect(page.locator("#payer")).to_contain_text("Buyer")
    assert desk.act("1002", "Note", "Add the note", {"Only staff": "Rang at <b>nine</b>"})
    expect(page.locator("#notes")).to_contain_text("Rang at <b>nine</b>")
    assert not desk.act("1002", "Address", "Save", {"Street": "Richtige Str. 7", "Postal code": "x"})
    expect(page.get_by_label("Street")).to_have_value("Richtige Str. 7")
    assert desk.act("1002", "Address", "Save", {"Street": "Richtige Str. 7"})

    page.goto(f"{shop.url}/console/orders")
    page.get_by_role("link", name="To ship 4").click()
    expect(page.get_by_role("row", name="1002")).to_contain_text("Note: Rang at")
    page.get_by_label("Every order on this page").check()
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Print their slips").click()
    page.get_by_label("Every order on this page").uncheck()
    for number in 1002, 1003:
        page.get_by_label(f"Choose order {number}").check()
    expect(opened.value.locator(".slip")).to_have_count(4)
    expect(opened.value.locator(".slip").nth(1)).to_contain_text(re.compile("Order 1002.*Richtige Str. 7", re.DOTALL))
    page.get_by_label("Tracking number of order 1001").fill("SCANNED")
    page.get_by_label("Tracking number of order 1001").press("Enter")
    page.get_by_label("Carrier").fill("DHL")
    assert Api(shop).cancel(orders[2]) and page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_role("button", name="Record their parcels").click()
    expect(page.get_by_role("status")).to_have_text("A parcel is recorded for 1001, 1002.")
    expect(page.get_by_role("alert")).to_have_text("Order 1003. Nothing was changed: it is canceled.")
    assert "DHL, SCANNED" in shop.run("orders", "show", "1001")

    assert desk.act("1002", "Undo", "Undo the parcel") and desk.ship("1002", 1, "AGAIN")
    page.get_by_role("link", name="Next to ship: order 1004").click()
    assert not desk.act("1001", "Refund", "Refund these", {"Amount": "99.00"})
    expect(page.get_by_label("Amount")).to_have_value("99.00")
    assert desk.act("1001", "Refund", "Refund these", {"Blue mug": 1, "shipping too": True})
    assert desk.state("1001") == "refunded"

    desk.open("1004")
    shop.sql("DELETE FROM sign_ins")
    page.get_by_role("button", name="Ship", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("nothing was changed")
    page.get_by_label("Operator token").fill(Api(shop).token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("h1")).to_contain_text("Order 1004 To ship")


def test_the_home_pages_examples_work_with_the_shops_own_goods(agent, shop):
    search, create = re.findall(r"curl \S+?(/ucp/\S+) .*?-d '(.*?)'", Page(shop.url).text, re.DOTALL)
    assert agent.call("POST", search[0][4:], json.loads(search[1]))["products"]
    assert agent.call("POST", create[0][4:], json.loads(create[1]))["line_items"]
