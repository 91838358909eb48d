"""Pickups, downloads and goods that staff deliver, for a platform, a buyer and the desk."""

import csv
import http.server
import io
import json
import re
import threading
import time
import urllib.request

import pytest
from conftest import Shop
from desk import Api, Console
from helpers import alert_kinds, later
from listed_shop import Client, cart, listing, outcome, paying_with, total
from person import BUYER, Page
from playwright.sync_api import expect

PRODUCTS = """id,title,price,requires_shipping,download_link
mug,Mug,45.00,,
guide,Glazing guide,10.00,,{files}/moved
song,Song,2.00,,https://shop.example/wp-content/uploads/2027/Lied%20%C3%BC.mp3
gone,Lost file,3.00,,{files}/gone.pdf
film,Film,9.00,,{files}/film.mp4
key,License key,30.00,false,
"""
TABLES = """
[merchant]
currency = "USD"
[catalog]
products = "products.csv"
[checkout]
pay_page = true
require = ["email", "recipient", "address"]
[mail]
from = "orders@shop.example"
[limits]
requests_per_second = 0
[[shipping]]
id = "ground"
title = "Ground"
price = "7.95"
countries = ["US"]
[[pickup]]
id = "denver"
title = "Denver store"
street = "1 Larimer St"
city = "Denver"
region = "CO"
postal_code = "80202"
country = "US"
[[pickup]]
id = "austin"
title = "Austin locker"
price = "2.00"
street = "2 Congress Ave"
city = "Austin"
region = "Texas"
postal_code = "78701"
country = "US"
[[discounts]]
code = "TEN"
percent = 10
combines = true
[[discounts]]
code = "FIVE"
amount = "5.00"
combines = true
[[taxes]]
country = "US"
percent = 0
[[taxes]]
country = "US"
region = "CO"
percent = 9.15
on_shipping = false
"""
FILM_BYTES = 72 << 20
PERSON = {"email": BUYER, "first_name": "Test", "last_name": "Buyer"}
TEXAS = {"address_country": "US", "address_region": "TX", "postal_code": "75201"}
PAYMENT = json.loads(json.dumps(paying_with("card")).replace("stripe", "simulation"))
BILLED = {"instruments": [{"id": "1", "handler_id": "simulation", "type": "card", "billing_address": TEXAS}]}


class Files(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path == "/film.mp4":
            self.send_response(200)
            self.send_header("Content-Length", str(FILM_BYTES))
            self.end_headers()
            return self.wfile.write(bytes(FILM_BYTES))
        self.send_response({"/moved": 302, "/guide.pdf": 200}.get(self.path, 403))
        self.send_header("Location", "/guide.pdf")
        self.end_headers()
        self.wfile.write(b"%PDF the guide")


@pytest.fixture
def agent(tmp_path, mailpit):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Files) as files:
        threading.Thread(target=files.serve_forever, args=[0.05], daemon=True).start()
        (tmp_path / "products.csv").write_text(PRODUCTS.format(files=f"http://127.0.0.1:{files.server_port}"))
        (tmp_path / "downloads").mkdir()
        (tmp_path / "downloads/Lied ü.mp3").write_text("la" * 100_000)
        shop = Shop(tmp_path, TABLES + listing(tmp_path, "platform"), {"SMTP_URL": f"smtp://{mailpit.smtp}"})
        yield Client(shop.start())
        shop.kill()
        files.shutdown()


def pickup(**method):
    return cart(buyer=PERSON, fulfillment={"methods": [{"type": "pickup", **method}]})


def buy(agent, *items, **more):
    lines = [{"item": {"id": item}, "quantity": 1} for item in items]
    checkout = agent.create({"line_items": lines, "buyer": PERSON, "payment": BILLED, **more})
    return agent.complete(checkout, body=PAYMENT)["order"]


def links(order):
    return re.findall(r'href="([^"]*/download\?file=\d)"', Page(order["permalink_url"]).html)


def test_a_pickup_needs_no_address_and_is_taxed_where_it_is_collected(agent, mailpit):
    assert agent.create(cart())["fulfillment"]["available_methods"][0]["type"] == "pickup"
    checkout = agent.create(pickup())
    (method,) = checkout["fulfillment"]["methods"]
    assert [(each["id"], each["type"], each["address"]["address_region"]) for each in method["destinations"]] == [
        ("denver", "business_location", "CO"),
        ("austin", "business_location", "TX"),
    ]
    assert outcome(checkout) == "missing"
    assert total(agent.update(checkout, pickup(selected_destination_id="austin"))) == 4700
    unknown = agent.update(checkout, pickup(selected_destination_id="boston"))
    assert (outcome(unknown), total(unknown)) == ("checkout_incomplete", 4700)
    nameless = pickup(selected_destination_id="denver") | {"buyer": {"email": BUYER}}
    assert agent.update(checkout, nameless)["messages"][0]["path"] == "$.buyer.first_name"
    echoed = cart(buyer=PERSON, fulfillment={"methods": [method | {"selected_destination_id": "denver"}]})
    assert total(agent.update(checkout, echoed | {"payment": BILLED})) == 4500 + 412

    order, api = agent.complete(checkout, body=PAYMENT)["order"], Api(agent.shop)
    assert "1 Larimer St" in mailpit.wait_for(BUYER, "is confirmed")["Text"]
    assert api.act(order["id"], "shipments") and "Ready for pickup" in Page(order["permalink_url"]).text
    assert "1 Larimer St" in mailpit.wait_for(BUYER, "ready for pickup")["Text"]
    assert api.deliver(order["id"]) and "Picked up" in Page(order["permalink_url"]).text
    progress = agent.call("GET", f"/orders/{order['id']}")["fulfillment"]
    assert [each["type"] for each in progress["events"]] == ["ready_for_pickup", "delivered"]
    assert progress["expectations"][0]["method_type"] == "pickup"
    (row,) = csv.DictReader(io.StringIO(agent.shop.run("report", "--format", "csv")))
    assert (row["region"], row["net_tax"]) == ("CO", "4.12")


def test_a_person_switches_between_shipping_and_pickup_and_combines_codes(agent, browser):
    page = browser.new_page(viewport={"width": 360, "height": 740})
    page.goto(agent.create(cart())["continue_url"])
    expect(page.get_by_label("Ship to an address")).to_be_checked()
    page.get_by_label("Denver store").check()
    expect(page.locator("#address")).to_have_count(0)
    expect(page.locator(".total")).to_contain_text("$49.12")
    page.get_by_label("Ship to an address").check()
    expect(page.locator("#address")).to_be_visible()
    page.get_by_label("Austin locker").check()
    expect(page.locator(".total")).to_contain_text("$47.00")
    for label, value in {"Email": BUYER, "Last name": "Buyer", "Discount codes": "five, ten"}.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".total")).to_contain_text("$37.50")
    page.get_by_role("button", name="Order and pay").click()
    page.get_by_role("button", name="Pay $37.50").click()
    expect(page.locator("#pickup")).to_contain_text("2 Congress Ave")


def test_a_large_download_reaches_a_buyer_on_a_slow_line(agent):
    (link,), received = links(buy(agent, "film")), 0
    with urllib.request.urlopen(link) as reply:
        # This takes longer than a connection may wait for its client.
        while chunk := reply.read(1 << 20):
            received += len(chunk)
            time.sleep(0.6)
    assert received == FILM_BYTES


def test_a_download_works_until_it_expires_or_is_refunded(agent, mailpit):
    shop, order = agent.shop, buy(agent, "guide", "song", "gone")
    guide, song, gone = links(order)
    mail = mailpit.wait_for(BUYER, "is confirmed")["Text"]
    shown = mail + Page(order["permalink_url"]).html + json.dumps(agent.call("GET", f"/orders/{order['id']}"))
    assert guide in mail and "uploads" not in shown and "/moved" not in shown
    assert (Page(guide).html, Page(song).html) == ("%PDF the guide", "la" * 100_000)
    assert Page(song).headers["Content-Disposition"] == "attachment; filename*=UTF-8''Lied%20%C3%BC.mp3"
    assert Page(gone).status == 503 and alert_kinds(shop) == ["download_failing"]
    assert 'could not download "gone"' in shop.run("doctor", status=1)
    (shop.folder / "downloads/gone.pdf").write_text("found")
    assert Page(gone).html == "found" and alert_kinds(shop) == []

    assert Api(shop).act(order["id"], "refunds", {"lines": [{"id": "guide"}]})
    assert (Page(guide).status, links(order)) == (404, [song, gone])
    shop.environment |= later("+31d")
    shop.start()
    assert (Page(song).status, links(order)) == (404, [])


def test_a_test_purchase_at_a_public_shop_gets_no_file(agent):
    agent.shop.top = 'public_url = "https://shop.test"'
    agent.shop.start()
    page = buy(agent, "song")["permalink_url"].replace("https://shop.test", agent.shop.url)
    assert (Page(page).status, Page(f"{page}/download?file=1").status) == (200, 404)


def test_goods_with_no_file_wait_at_the_desk(agent, mailpit, browser):
    order, api = (
        buy(agent, "mug", "key", **{"fulfillment": pickup(selected_destination_id="denver")["fulfillment"]}),
        Api(agent.shop),
    )
    assert api.act(order["id"], "shipments") and api.state(order["id"]) == "to_deliver"
    assert "send you the digital goods" in Page(order["permalink_url"]).text
    page = Console(agent.shop, browser.new_page()).page
    page.goto(f"{agent.shop.url}/console/orders?state=to_deliver")
    page.get_by_role("link", name="1001").click()
    page.get_by_label("Link for the buyer").fill("https://keys.example/abc")
    page.get_by_role("button", name="Deliver", exact=True).click()
    assert "https://keys.example/abc" in mailpit.wait_for(BUYER, "digital goods")["Text"]
    assert api.state(order["id"]) == "shipped"

    alone = buy(agent, "key")["id"]
    agent.shop.run("orders", "deliver", alone)
    assert api.state(alone) == "delivered"
