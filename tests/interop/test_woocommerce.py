"""A shop in front of WooCommerce.

These tests use a stand-in. To run them against a real shop, which they empty, set WOOCOMMERCE_TEST_URL, WOOCOMMERCE_KEY
and WOOCOMMERCE_SECRET. That shop needs the time zone Europe/Berlin, its fulfillments feature, and our plugin.
"""

import concurrent.futures
import contextlib
import datetime
import decimal
import json
import os
import subprocess
import threading
import time
import uuid
import zipfile

import pytest
from ap2_shop import listing as ap2_listing
from backend_proxy import Proxy
from bank import completion
from chains import Mint, Sale, key
from conftest import BINARY, Shop
from desk import Api
from helpers import alerts, eventually, stripe_rail
from listed_shop import STRIPE_KEY, Client, cart, listing, outcome, total
from mailpit import free_address
from new_shop import NewShop
from person import BUYER, Page, addressed, authorize, open_stripe_page
from test_architecture import ROOT
from woocommerce import BERLIN, WooCommerce, meta
from woocommerce_stand_in import KEY, SECRET, StandIn

pytestmark = pytest.mark.xdist_group("woocommerce")
PARIS = {"address_country": "FR", "postal_code": "75001", "address_locality": "Paris"}
DECLINED = "pm_card_visa_chargeDeclined"


@pytest.fixture(scope="module")
def woo():
    if url := os.environ.get("WOOCOMMERCE_TEST_URL"):
        yield WooCommerce(url, os.environ["WOOCOMMERCE_KEY"], os.environ["WOOCOMMERCE_SECRET"]).seed()
        return
    with StandIn() as server:
        yield WooCommerce(server.url, KEY, SECRET).seed()


@pytest.fixture
def proxy(woo):
    with Proxy(woo) as server:
        yield server


@pytest.fixture
def included():
    return "yes"


@pytest.fixture
def item(woo, included):
    woo.set("tax", prices_include_tax=included)
    return woo.product()


@pytest.fixture
def start(tmp_path, woo, proxy, item, stripe, receiver, mailpit, request):
    """Starts a seller, once the test has made its products. It gives a listed platform's client."""
    (tmp_path / "provider.json").write_text(json.dumps({"keys": [key("authority").jwk]}))
    database = request.getfixturevalue("database") if "database" in request.fixturenames else {}
    shop = Shop(tmp_path, "", {**STRIPE_KEY, **woo.keys, "SMTP_URL": f"smtp://{mailpit.smtp}", **database})
    shop.listen, shop.complete_config = free_address(), lambda text: text
    request.addfinalizer(shop.kill)

    def start(plugin=True):
        shop.tables = f"""
[merchant]
currency = "EUR"
[limits]
requests_per_second = 0
[backend]
kind = "woocommerce"
url = "{proxy.url}"
plugin = {json.dumps(plugin)}
poll_seconds = 1
timeout_seconds = 8
pricings_per_minute = 3
{listing(tmp_path, "platform", f"{receiver.url}/platform")}"""
        if plugin:
            woo.trust(f"http://{shop.listen}")
            shop.tables += '[checkout]\npay_page = true\n[mail]\nfrom = "orders@shop.example"\n'
            shop.tables += '[[authorities]]\nissuer = "https://provider.test"\njwks_file = "provider.json"\n'
            shop.tables += 'revocation = "none"\n' + stripe_rail(stripe, 10) + ap2_listing(tmp_path, "ap2")
        else:
            shop.complete_config = lambda text: f'listen = "{shop.listen}"\n{shop.tables}'
        return Client(shop.start())

    return start


@pytest.fixture
def wanted(woo, item):
    def body(quantity=1, *codes, option="Standard", item=item, **address):
        return {**addressed(item, quantity, woo.rates[option], **address), "discounts": {"codes": list(codes)}}

    return body


def cents(amount):
    return int(100 * decimal.Decimal(amount))


def paid(woo, item, count=1):
    eventually(lambda: len(woo.paid_orders(item)) >= count)
    return woo.paid_orders(item)


def refunds(stripe):
    return [refund["amount"] for refund in stripe.objects["refunds"]]


def all_at_once(*calls):
    with concurrent.futures.ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


@pytest.mark.parametrize(("included", "totals"), [("yes", [1489, 3187, 2975]), ("no", [1679, 3699, 3358])])
def test_each_way_to_pay_becomes_one_paid_order(start, woo, item, wanted, stripe, mailpit, totals):
    agent = start()
    ap2 = Client(agent.shop, "ap2")
    sale = Sale(ap2.create(wanted())["ap2"]["checkout_jwt"], agent.shop.url, "spt_1")
    assert outcome(ap2.complete(sale.claims, body=completion(Mint().pair("direct", sale)))) == "completed"
    agent.buy(wanted(3, woo.coupon().upper()))
    abroad = agent.create(wanted(2, option="Abroad", **PARIS))
    assert "/shop/order/" in Page(authorize(open_stripe_page(abroad))).location

    assert [charge["amount"] for charge in stripe.charges()] == totals
    there = {order["transaction_id"]: order for order in paid(woo, item, 3)}
    for here in Api(agent.shop).get("/orders")["orders"]:
        order = there.pop(here["payment_intent"])
        assert (cents(order["total"]), order["status"]) == (here["amount"], "processing")
        assert (order["billing"]["email"], order["shipping"]["address_1"]) == (BUYER, "Beispielweg 1")
        assert meta(order, "counterfoil_order_id") == here["order_id"]
        assert meta(order, "counterfoil_receipt") == here["receipt_jws"]
        assert [(rate["percent"] in ("19", "20"), rate["tax"]) for rate in here["taxes"]] == [(True, here["tax"])]
    assert (there, len(woo.orders(item)), woo.left(item)) == ({}, 3, 94)
    eventually(lambda: agent.shop.sql("SELECT count(*) FROM bookings WHERE body LIKE '%\"placed\"%'") == ["3"])
    assert "3 order(s) agree between the ledger and WooCommerce" in agent.shop.run("reconcile")
    assert f"WooCommerce, as order {order['id']}" in agent.shop.run("orders", "show", here["order_id"])
    assert mailpit.inbox(BUYER) == []
    assert woo.send("GET", "/.well-known/ucp", headers={})[1] == json.loads(
        Page(f"{agent.shop.url}/.well-known/ucp").html
    )


@pytest.mark.parametrize(("included", "due"), [("yes", 4088), ("no", 4772)])
def test_a_hand_over_becomes_one_paid_order(start, woo, item, wanted, stripe, due):
    _, small, _ = woo.shirt(5)
    agent, body = start(plugin=False), wanted(2, woo.coupon())
    body["line_items"].append({"item": {"id": f"{small}_Dark-blue"}, "quantity": 1})
    checkout = agent.create(body)
    assert (checkout["status"], total(checkout), checkout["ucp"]["payment_handlers"]) == (
        "requires_escalation",
        due,
        {},
    )
    assert outcome(agent.complete(checkout)) == "mandate_required"
    links = [Page(checkout["continue_url"]).location for _ in range(3)]
    assert woo.orders(item) == [] and checkout["continue_url"].split("/")[-1] not in links[0]

    token, attribution = woo.visit(links[0])
    assert woo.check_out(woo.shoppers_cart(woo.product()), extensions=attribution)[0] == 200
    assert woo.check_out(token, woo.rates["Standard"], extensions=attribution)[0] == 200
    (order,) = woo.orders(item)
    eventually(lambda: agent.read(checkout)["status"] == "completed")
    assert [message["code"] for message in agent.read(checkout)["messages"]] == ["ordered_at_shop"]
    woo.set_status(order, "processing")
    eventually(lambda: agent.read(checkout)["messages"][0]["code"] == "paid_at_shop")
    bought = agent.read(checkout)
    assert (cents(order["total"]), bought["order"]["label"], "buyer" in bought) == (due, order["number"], False)
    page = Page(bought["order"]["permalink_url"]).text
    assert f"Order {order['number']}" in page and "test" not in page.lower()

    woo.set_status(order, "completed")
    assert "the 1 order(s)" in agent.shop.start().run("reconcile")
    (placed,), (settled,) = (agent.shop.facts(f"shop_order.{step}") for step in ("placed", "paid"))
    assert [(each["amount"], each["no_mandate"]) for each in (placed, settled)] == [(due, True)] * 2
    assert stripe.charges() == [] and agent.shop.run("ledger", "verify")


def test_what_staff_do_there_is_done_here_once(start, woo, item, wanted, stripe, receiver):
    agent = start()
    shop, here = agent.shop, agent.buy(wanted(4))
    (order,) = paid(woo, item)
    assert not Api(shop).act(here, "shipments") and "refund it there" in shop.run("refund", here, status=1)
    woo.ship(order, 2, "FROM-WOO")
    eventually(lambda: any("FROM-WOO" in text for text in receiver.raw(here)))
    woo.refund(order, "9.99", line_items=[{"id": order["line_items"][0]["id"], "quantity": 1, "refund_total": 9.99}])
    woo.refund(order, "1.00", api_refund=False)
    eventually(lambda: sum(refunds(stripe)) == 1099)
    woo.set_status(order, "completed")
    eventually(lambda: [facts["units"] for facts in shop.facts("order.shipped")] == [2, 1])
    shop.start()
    woo.set_status(order, "refunded")
    eventually(lambda: sum(refunds(stripe)) == cents(order["total"]))
    eventually(lambda: any('"refund"' in text for text in receiver.raw(here)))
    eventually(lambda: [facts["amount"] for facts in shop.facts("payment.refunded")] == refunds(stripe))
    assert len(shop.facts("order.shipped")) == 2
    shop.run("reconcile")


def test_a_cancellation_there_refunds_the_rest(start, woo, item, wanted, stripe, mailpit):
    agent = start()
    here, (order,) = agent.buy(wanted()), paid(woo, item)
    woo.set_status(order, "cancelled")
    eventually(lambda: Api(agent.shop).state(here) == "canceled" and refunds(stripe) == [1489])
    mailpit.wait_for(BUYER, "cancel")


def test_a_held_order_that_staff_trash_is_refunded(start, woo, item, wanted, stripe):
    agent = start()
    stripe.faults.append("hold")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(agent.buy, wanted())
        eventually(lambda: stripe.posts)
        woo.rest(f"orders/{woo.orders(item)[0]['id']}", method="DELETE")
        stripe.release.set()
    eventually(lambda: refunds(stripe) == [1489])


def test_agents_and_the_shops_own_checkout_race_for_the_last_three(start, woo, wanted, stripe):
    items = [woo.product(stock=3) for _ in range(20)]
    agent, sold_to_agents = start(), 0
    for round, item in enumerate(items):
        checkouts, carts = (
            [agent.create(wanted(item=item)) for _ in range(3)],
            [woo.shoppers_cart(item) for _ in range(3)],
        )
        # Either side gets a head start in turn, so that each meets the other's every step.
        lead = 0.04 * (round - 10)
        ours = [
            lambda each=each, lead=lead: time.sleep(max(0, lead)) or outcome(agent.complete(each)) for each in checkouts
        ]
        theirs = [lambda each=each, lead=lead: time.sleep(max(0, -lead)) or woo.check_out(each)[0] for each in carts]
        results = all_at_once(*ours, *theirs)
        assert set(results[:3]) <= {"completed", "out_of_stock"}
        assert results.count("completed") + results.count(200) == 3, (round, results)
        assert len(paid(woo, item, results.count("completed"))) == results.count("completed")
        eventually(lambda item=item: woo.left(item) == 0)
        sold_to_agents += results.count("completed")
    assert 0 < len(stripe.charges()) == sold_to_agents < 60


def test_a_decline_frees_the_hold_and_a_new_price_is_shown_first(start, woo, wanted, stripe):
    last = woo.product(stock=1)
    agent = start()
    checkout = agent.create(wanted(item=last))
    assert outcome(agent.complete(checkout, DECLINED)) == "payment_declined"
    assert ([order["status"] for order in woo.orders(last)], woo.left(last)) == (["cancelled"], 1)
    woo.rest(f"products/{last}", {"regular_price": "20"}, "PUT")
    changed = agent.complete(checkout)
    assert (outcome(changed), total(changed), stripe.charges()) == ("price_changed", 2490, [])
    assert outcome(agent.complete(checkout)) == "completed" and cents(paid(woo, last)[0]["total"]) == 2490
    eventually(lambda: outcome(agent.create(wanted(item=last))) == "out_of_stock")


def test_products_are_sold_as_woocommerce_means_them(start, woo, item, wanted):
    shirt, small, medium = woo.shirt(3)
    book = woo.product("Knots & ropes", "24.00", tax_class="reduced-rate", sale_price="21.40")
    film = woo.product("Film", "5.00", virtual=True)
    unsold = [woo.product(status="draft"), woo.product(catalog_visibility="hidden"), woo.product(post_password="x")]
    agent = start()
    (found,) = agent.call("POST", "/catalog/lookup", {"ids": [shirt, *unsold]})["products"]
    assert agent.call("POST", "/catalog/product", {"id": book})["product"]["title"] == "Knots & ropes"
    assert found["id"] == shirt and agent.price(book) == 2140

    def with_lines(*lines):
        return wanted() | {"line_items": [{"item": {"id": name}, "quantity": units} for name, units in lines]}

    assert outcome(agent.create(with_lines((f"{small}_Red", 2), (f"{medium}_Red", 2)))) == "out_of_stock"
    here = agent.buy(with_lines((f"{small}_Red", 1), (book, 1), (f"{small}_Dark-blue", 1), (book, 2)))
    assert (cents(paid(woo, shirt)[0]["total"]), woo.left(shirt)) == (4000 + 6420 + 490, 1)
    (order,) = (each for each in Api(agent.shop).get("/orders")["orders"] if each["order_id"] == here)
    assert sorted((rate["percent"], rate["tax"]) for rate in order["taxes"]) == [("19", 716), ("7", 420)]

    pickup = agent.create(wanted() | {"fulfillment": {"methods": [{"type": "pickup"}]}})
    assert (total(pickup), outcome(agent.complete(pickup))) == (999, "completed")
    assert not paid(woo, item)[0]["billing"]["postcode"]
    digital = agent.create(cart(film, buyer={"email": BUYER}))
    assert (outcome(digital), digital["messages"][0]["path"].endswith("address_country")) == ("missing", True)


def test_a_product_that_cannot_be_read_is_named_and_the_others_are_sold(start, woo, proxy, item):
    rows = [woo.rest(f"products/{item}"), {"id": 987654, "name": ["no", "text"]}]
    proxy.meddle = lambda request: "/wc/v3/products?" in request.path and (200, json.dumps(rows).encode())
    agent = start()
    assert agent.price(item) == 999 and "987654 cannot be read" in Api(agent.shop).page("/health").html


def test_what_woocommerce_passes_in_silence_is_an_error_here(start, woo, item, wanted):
    agent = start()
    unknown_rate = addressed(item, option="flat_rate:0")
    for body, code, part in [
        (wanted(address_country="US", address_region="TX", postal_code="78701"), "address_undeliverable", "country"),
        (wanted(address_country="ES", postal_code="38001"), "missing", "address_region"),
        (unknown_rate, "invalid", "selected_option_id"),
        (addressed(item, option=None), "missing", "selected_option_id"),
    ]:
        checkout = agent.create(body)
        assert (outcome(checkout), total(checkout) < 1100) == (code, True) and part in checkout["messages"][0]["path"]
    assert total(agent.create(wanted(address_region="BE", option="Express"))) == 999 + 1190
    assert [each["code"] for each in agent.create(wanted(1, "nonsense"))["messages"]] == ["discount_code_invalid"]


def test_a_limited_code_is_used_no_more_than_it_may_be(start, woo, item, wanted, stripe):
    agent, once, once_each = start(), woo.coupon(usage_limit=1), woo.coupon(usage_limit_per_user=1)
    checkouts = [agent.create(wanted(1, once)) for _ in range(3)]
    results = all_at_once(*(lambda each=each: outcome(agent.complete(each)) for each in checkouts))
    assert results.count("completed") == 1 and set(results) <= {"completed", "price_changed", "checkout_incomplete"}
    agent.buy(wanted(1, once_each))
    paid(woo, item, 2)
    assert outcome(agent.complete(agent.create(wanted(1, once_each)))) == "checkout_incomplete"
    assert (len(stripe.charges()), len(woo.orders(item))) == (2, 2)


def test_the_plugin_obeys_only_its_seller_and_does_each_step_once(woo, item):
    def call(step, headers=None, **body):
        return woo.send("POST", f"/wp-json/wc-counterfoil/v1/{step}", {**order, **body}, headers)[:2]

    woo.trust("https://seller.example")
    address = {**BERLIN, "email": BUYER}
    order = {"seller": "https://seller.example", "key": uuid.uuid4().hex, "order_id": "ord_1", "coupons": []}
    order |= {"items": [{"item": item, "id": int(item), "quantity": 1, "variation": []}], "rate": woo.rates["Standard"]}
    order |= {"billing": address, "shipping": address, "total": "14.89", "currency": "EUR", "amount": "14.89"}
    order |= {"payment_id": "pi_1", "receipt": "a.b.c", "livemode": False}
    assert [call("hold", headers={})[0], call("hold", seller="https://other.example")[0]] == [401, 403]
    assert call("hold", total="14.88")[1]["code"] == "counterfoil_total" and woo.orders(item) == []
    for step in ("hold", "pay", "release"):
        assert [status for status, _ in all_at_once(*[lambda step=step: call(step)] * 3)] == [200] * 3
    assert ([each["status"] for each in woo.orders(item)], woo.left(item)) == (["processing"], 99)
    assert woo.check_out(woo.shoppers_cart(item), payment_method="counterfoil")[0] == 400
    woo.trust("https://seller.example", enabled=False)
    assert [call(step, key=uuid.uuid4().hex)[0] for step in ("hold", "release")] == [403, 200]


def test_browsing_never_reaches_woocommerce_and_strangers_have_a_ration(start, proxy, item, wanted):
    agent = start()
    checkout = agent.create(wanted())
    proxy.steps.clear()
    assert agent.call("POST", "/catalog/search", {"query": "blue mugs"})["products"] and agent.price(item) == 999
    assert total(agent.read(checkout)) == 1489 and not any(
        "batch" in step or "products" in step for step in proxy.steps
    )
    stranger = Client(agent.shop)
    stranger.headers = {"UCP-Agent": f'profile="{agent.shop.url}/ucp/guest-profile"'}
    refused = [outcome(stranger.create(cart(item, quantity))) == "rate_limited" for quantity in (1, 2, 3, 4, 1)]
    assert refused == [False] * 3 + [True, False]


def test_while_woocommerce_is_down_or_slow_nothing_is_charged(start, woo, proxy, item, wanted, stripe):
    agent = start()
    shop, waiting = agent.shop, agent.create(wanted())
    proxy.is_down = True
    for _ in range(2):
        eventually(lambda: any("502" in alert["message"] for alert in alerts(shop)))
        assert (shop.health()["status"], agent.price(item)) == ("degraded", 999)
        assert {outcome(agent.create(wanted(2))), outcome(agent.complete(waiting))} == {"backend_unavailable"}
        shop.start()
    assert "not compared" in shop.run("reconcile", status=1)

    proxy.is_down = False
    proxy.traps["POST /wp-json/wc-counterfoil/v1/hold"] = lambda: time.sleep(9)
    assert (outcome(agent.complete(agent.create(wanted()))), stripe.charges()) == ("backend_unavailable", [])
    eventually(lambda: [order["status"] for order in woo.orders(item)] == ["cancelled"])
    eventually(lambda: shop.health()["status"] == "ok")


@pytest.mark.usefixtures("database")
@pytest.mark.parametrize(("fault", "database"), [("lost reply", "sqlite"), ("kill", "postgres")], indirect=["database"])
def test_a_fault_after_each_step(start, woo, proxy, item, wanted, stripe, fault):
    agent, sprung, units = start(), threading.Event(), iter(range(1, 13))
    shop = agent.shop

    def spring():
        if fault == "kill":
            shop.kill()
        sprung.set()

    def attempt(card="pm_card_visa"):
        with contextlib.suppress(OSError, KeyError):
            agent.complete(agent.create(wanted(next(units), option="Express")), card)

    def after(step, act):
        sprung.clear()
        proxy.traps[step.replace(" ", " /wp-json/")] = spring
        act()
        assert sprung.wait(60), step
        if fault == "kill":
            shop.start()

    for step in ("POST wc/store/v1/batch", "POST wc/store/v1/cart/select-shipping-rate", "POST wc-counterfoil/v1/hold"):
        after(step, attempt)
    after("POST wc-counterfoil/v1/release", lambda: attempt(DECLINED))
    for step in ("POST wc-counterfoil/v1/pay", "GET wc/v3/products", "GET wc/v3/orders/*"):
        after(step, attempt)
    if fault == "kill":
        stripe.faults.append("hold")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            sent = len(stripe.posts)
            pool.submit(attempt)
            eventually(lambda: len(stripe.posts) > sent)
            shop.kill()
            stripe.release.set()
        shop.start()
    unfinished = "SELECT count(*) FROM bookings WHERE body NOT LIKE '%\"placed\"%' AND body NOT LIKE '%\"released\"%'"
    eventually(lambda: shop.sql(unfinished) == ["0"], seconds=180)

    orders = woo.paid_orders(item)
    for order, step in zip(orders, ("GET wc/v3/orders", "GET wc/v3/orders/*/fulfillments"), strict=False):
        after(step, lambda order=order: woo.refund(order, "2.00"))
    stripe.faults.append("drop")
    woo.refund(orders[2], "2.00")
    eventually(lambda: len(shop.facts("payment.refunded")) == 3, seconds=180)
    assert sorted(order["transaction_id"] for order in orders) == sorted(charge["id"] for charge in stripe.charges())
    assert refunds(stripe) == [200] * 3 and {order["status"] for order in woo.orders(item)} == {
        "processing",
        "cancelled",
    }
    left = 100 - sum(order["line_items"][0]["quantity"] for order in orders)
    assert (
        woo.left(item) == left
        and woo.store(woo.new_cart(), "cart/add-item", {"id": int(item), "quantity": left})[0] < 300
    )
    shop.run("reconcile")


def without_the_header(request):
    del request.headers["Authorization"]


@pytest.mark.parametrize(
    ("meddle", "keys", "cause"),
    [
        (without_the_header, {}, "removes the Authorization header"),
        (lambda request: (404, b"<html>") if "/wp-json/" in request.path else None, {}, "no pretty permalinks"),
        (lambda _: (403, b"<html>Blocked"), {}, "a firewall"),
        (lambda _: (401, b'{"code": "rest_disabled", "message": "No API"}'), {}, "a security plugin"),
        (lambda _: (404, b'{"code": "rest_no_route"}'), {}, "no active WooCommerce"),
        (lambda _: None, {"WOOCOMMERCE_SECRET": "wrong"}, "make a new key"),
        (lambda _: None, {"WOOCOMMERCE_KEY": "ck_1"}, "only over https"),
    ],
)
def test_a_shop_that_cannot_be_reached_is_told_why(tmp_path, woo, proxy, meddle, keys, cause):
    proxy.meddle = meddle
    command = [BINARY, "init", "--shop", "--woocommerce", proxy.url]
    ran = subprocess.run(command, cwd=tmp_path, env=woo.keys | keys, text=True, capture_output=True)
    assert ran.returncode == 2 and cause in ran.stderr, ran.stderr


def test_a_new_user_gets_to_a_first_order(tmp_path, woo, proxy, item):
    with NewShop(tmp_path, "--shop", "--woocommerce", woo.url, **woo.keys) as shop:
        assert 'timezone = "Europe/Berlin"' in shop.start().config.read_text()
        assert f"Enter {shop.url} as the seller's URL" in shop.run("doctor", status=1)
        woo.trust(shop.url)
        assert "WooCommerce takes both keys" in shop.run("doctor", status=1)
        assert total(shop.buy("--item", item)) == cents(paid(woo, item)[0]["total"])

    (folder := tmp_path / "no plugin").mkdir()
    proxy.meddle = lambda request: (404, b'{"code": "rest_no_route"}') if "wc-counterfoil" in request.path else None
    with NewShop(folder, "--shop", "--woocommerce", proxy.url, **woo.keys) as shop:
        link = shop.start().buy("--item", item)["continue_url"]
        assert woo.store(woo.visit(Page(link).location)[0], "cart")[1]["items"][0]["id"] == int(item)
        assert "buyers pay at the shop's own checkout" in shop.run("doctor", status=(0, 1))


def test_one_command_zips_the_plugin(tmp_path):
    environment = {**os.environ, "CARGO_TARGET_DIR": str(tmp_path)}
    made = subprocess.check_output([ROOT / "integrations/woocommerce/zip"], env=environment, text=True)
    assert {"counterfoil/counterfoil.php", "counterfoil/src/Orders.php"} < set(zipfile.ZipFile(made.strip()).namelist())


def test_the_shop_has_the_surprises_that_the_back_end_guards_against(woo, item):
    shirt, small, _ = woo.shirt(5)
    variation, product = woo.rest(f"products/{shirt}/variations?orderby=id&order=asc")[0], woo.rest(f"products/{shirt}")
    assert (variation["sku"], variation["manage_stock"], len(variation["attributes"])) == (product["sku"], "parent", 1)
    assert woo.send("GET", "/wp-json/wc/v3/products?per_page=101")[0] == 400
    token = woo.shoppers_cart(item)
    assert woo.store(token, f"products/{item}")[1]["prices"]["price"] == "839"
    assert woo.store(token, "cart/add-item", {"id": int(small), "quantity": 1})[0] == 400
    assert (woo.store("bad", "cart")[1]["items"], woo.store("bad", "cart/apply-coupon", {"code": "x"})[0]) == ([], 401)
    assert woo.store(token, "cart/update-customer", {"shipping_address": BERLIN | {"state": "BE"}})[0] == 400
    status, unchosen = woo.store(token, "cart/select-shipping-rate", {"package_id": 0, "rate_id": "flat_rate:0"})
    selected = [rate["name"] for rate in unchosen["shipping_rates"][0]["shipping_rates"] if rate["selected"]]
    assert (status, selected) == (200, ["Standard"])
    unserved = {"shipping_address": {"country": "US", "state": "TX", "postcode": "78701"}}
    status, unserved = woo.store(token, "cart/update-customer", unserved)
    assert (status, unserved["errors"], unserved["shipping_rates"][0]["shipping_rates"]) == (200, [], [])
    woo.rest(f"products/{item}", {"regular_price": "11.00"}, "PUT")
    assert woo.rest(f"orders/{woo.check_out(token, woo.rates['Standard'])[1]['order_id']}")["total"] == "15.90"

    last = woo.product(stock=1)
    lines = {"line_items": [{"product_id": int(last), "quantity": 1}]}
    pending = woo.rest("orders", lines)
    assert woo.store(woo.new_cart(), "cart/add-item", {"id": int(last), "quantity": 1})[0] < 300
    order, *_ = (woo.rest("orders", lines | {"set_paid": True}) for _ in range(3))
    assert woo.left(last) == -2
    woo.set_status(pending, "cancelled")
    assert woo.rest(f"orders/{pending['id']}", {"set_paid": True}, "PUT")["status"] == "cancelled"
    assert woo.rest("orders", {"line_items": [{"product_id": 999999, "quantity": 1}]})["total"] == "0.00"
    assert len(woo.rest(f"orders?product={last}&transaction_id=none&meta_key=none")) == 4

    assert [woo.refund(order, "1.00", api_refund=False)["refunded_payment"] for _ in range(2)] == [False] * 2
    assert (
        woo.send("POST", f"/wp-json/wc/v3/orders/{order['id']}/refunds", {"amount": "99", "api_refund": False})[0]
        == 500
    )
    line = {"id": order["line_items"][0]["id"], "quantity": 1, "refund_total": 1}
    woo.refund(order, "1.00", api_refund=False, line_items=[line])
    totals = [cents(refund["total"]) for refund in woo.set_status(order, "refunded")["refunds"]]
    assert (woo.left(last), len(totals), sum(totals)) == (-1, 4, -cents(order["total"]))

    def has_changes(minutes, suffix):
        since = datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=minutes)
        return bool(woo.rest(f"orders?modified_after={since:%Y-%m-%dT%H:%M:%S}{suffix}"))

    assert [has_changes(30, ""), has_changes(30, "Z")] == [True, False]
    assert [has_changes(-30, "Z&dates_are_gmt=true"), has_changes(-30, "Z")] == [False, True]
