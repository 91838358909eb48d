"""A shop in front of the real Medusa. All these tests share one, so they run in one worker."""

import concurrent.futures
import decimal
import json
import subprocess
import threading
import time

import pytest
from ap2_shop import listing as ap2_listing
from backend_proxy import Proxy
from bank import completion
from chains import Mint, Sale, key
from conftest import BINARY, Shop, postgres_tool
from desk import Api
from helpers import eventually, libfaketime, stripe_rail
from listed_shop import STRIPE_KEY, Client, cart, listing, outcome, total
from medusa import Medusa
from new_shop import NewShop
from person import BUYER, Page, addressed, authorize, open_stripe_page

pytestmark = pytest.mark.xdist_group("medusa")
PLACES = {"eur": {}, "usd": {"address_country": "US", "address_region": "TX", "postal_code": "78701"}}


@pytest.fixture(scope="module")
def medusa(tmp_path_factory, shared_cluster):
    postgres_tool("psql", shared_cluster, "-c", "CREATE DATABASE medusa")
    server = Medusa(tmp_path_factory.mktemp("medusa"), shared_cluster.removesuffix("postgres") + "medusa")
    try:
        yield server.start()
    finally:
        server.stop()


@pytest.fixture
def proxy(medusa):
    with Proxy(medusa) as server:
        yield server


@pytest.fixture
def currency():
    return "eur"


@pytest.fixture
def stock():
    return 100


@pytest.fixture
def item(medusa, stock):
    return medusa.product(stock=stock)


def keys(medusa):
    return {"MEDUSA_SECRET_KEY": medusa.secret_key, "MEDUSA_PUBLISHABLE_KEY": medusa.publishable_key}


@pytest.fixture
def agent(tmp_path, medusa, proxy, item, currency, stripe, receiver, mailpit, request):
    (tmp_path / "provider.json").write_text(json.dumps({"keys": [key("authority").jwk]}))
    tables = f"""
[merchant]
currency = "{currency.upper()}"
[backend]
kind = "medusa"
url = "{proxy.url}"
region_id = "{medusa.regions[currency]}"
poll_seconds = 1
timeout_seconds = 8
pricings_per_minute = 3
[checkout]
pay_page = true
[mail]
from = "orders@shop.example"
[[authorities]]
issuer = "https://provider.test"
jwks_file = "provider.json"
revocation = "none"
"""
    tables += (
        stripe_rail(stripe, 10)
        + listing(tmp_path, "platform", f"{receiver.url}/platform")
        + ap2_listing(tmp_path, "ap2")
    )
    database = request.getfixturevalue("database") if "database" in request.fixturenames else {}
    shop = Shop(tmp_path, tables, {**STRIPE_KEY, **keys(medusa), "SMTP_URL": f"smtp://{mailpit.smtp}", **database})
    try:
        yield Client(shop.start())
    finally:
        shop.kill()


@pytest.fixture
def wanted(medusa, item, currency):
    def body(quantity=1, code=None, option="Standard"):
        codes = {"discounts": {"codes": [code]}} if code else {}
        return {**addressed(item, quantity, medusa.options[option], **PLACES[currency]), **codes}

    return body


def cents(amount):
    return int((100 * round(decimal.Decimal(amount), 9)).to_integral_value(decimal.ROUND_HALF_UP))


def paid(medusa, item, count=1):
    eventually(lambda: len(medusa.paid_orders(item)) >= count)
    return medusa.paid_orders(item)


@pytest.mark.parametrize(("currency", "totals"), [("eur", [1739, 3862, 2498]), ("usd", [1882, 4181, 2704])])
def test_each_way_to_pay_becomes_one_paid_order(agent, medusa, item, wanted, stripe, totals):
    ap2 = Client(agent.shop, "ap2")
    sale = Sale(ap2.create(wanted())["ap2"]["checkout_jwt"], agent.shop.url, "spt_1")
    assert outcome(ap2.complete(sale.claims, body=completion(Mint().pair("direct", sale)))) == "completed"
    agent.buy(wanted(3, "ten"))
    assert "/shop/order/" in Page(authorize(open_stripe_page(agent.create(wanted(2, "POST"))))).location

    assert [charge["amount"] for charge in stripe.charges()] == totals
    there = {order["metadata"]["counterfoil_payment_id"]: order for order in paid(medusa, item, 3)}
    for here in Api(agent.shop).get("/orders")["orders"]:
        order = there.pop(here["payment_intent"])
        assert (cents(order["total"]), order["email"], order["shipping_address"]["address_1"]) == (
            here["amount"],
            BUYER,
            "Beispielweg 1",
        )
        assert [order["metadata"][f"counterfoil_{name}"] for name in ("order_id", "receipt")] == [
            here["order_id"],
            here["receipt_jws"],
        ]
        assert [rate["tax"] for rate in here["taxes"]] == [here["tax"]] and here["tax"] > 0
    assert (there, len(medusa.orders(item)), medusa.left(item)) == ({}, 3, 94)
    eventually(lambda: agent.shop.sql("SELECT count(*) FROM bookings WHERE body LIKE '%\"placed\"%'") == ["3"])
    assert "3 order(s) agree between the ledger and Medusa" in agent.shop.run("reconcile")


def test_what_staff_do_there_is_done_here_once(agent, medusa, item, wanted, stripe, receiver, mailpit):
    api, shop, here = Api(agent.shop), agent.shop, agent.buy(wanted(3))
    (order,) = paid(medusa, item)
    assert not api.act(here, "shipments") and not api.cancel(here)
    assert "refund it there" in shop.run("refund", here, status=1)

    parcel = medusa.ship(order, 2, "FROM-MEDUSA")
    eventually(lambda: any("FROM-MEDUSA" in text for text in receiver.raw(here)))
    assert agent.call("GET", f"/orders/{here}")["line_items"][0]["quantity"] == {"fulfilled": 2, "total": 3}
    medusa.call(f"{parcel}/mark-as-delivered", {})
    eventually(lambda: shop.facts("order.delivered"))

    medusa.refund(order, 5)
    mailpit.wait_for(BUYER, "Your refund of €5.00")
    # One that was made at Stripe first, and is then written down there.
    stripe.add(
        "refunds", payment_intent=stripe.charges()[0]["id"], amount=300, currency="eur", status="succeeded", metadata={}
    )
    assert "has had EUR 8.00 refunded" in shop.run("reconcile", status=1)
    medusa.refund(order, 3)
    medusa.refund(order, 1)
    eventually(lambda: len(stripe.objects["refunds"]) == 3)

    shop.start()
    shop.run("reconcile")
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [500, 300, 100]
    assert [facts["operator"] for facts in shop.facts("order.shipped")] == ["Medusa"]


@pytest.mark.parametrize("fault", [500, 429], ids=["unanswered", "not taken"])
def test_a_refund_that_staff_then_make_at_stripe_is_not_sent_again(agent, medusa, item, wanted, stripe, fault):
    shop, _ = agent.shop, agent.buy(wanted())
    ((order,), (charge,)) = paid(medusa, item), stripe.charges()
    stripe.faults.extend([fault] * 100)
    medusa.refund(order, 3)
    eventually(lambda: shop.health()["backend"]["orders_out_of_step"] == 1)
    stripe.add("refunds", payment_intent=charge["id"], amount=300, currency="eur", status="succeeded", metadata={})
    eventually(lambda: shop.health()["backend"]["orders_out_of_step"] == 0)
    stripe.faults.clear()
    medusa.refund(order, 1)
    eventually(lambda: stripe.objects["refunds"][-1]["amount"] == 100)
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [300, 100]


def test_a_refund_that_stripe_refuses_is_not_pressed_and_holds_no_parcel_back(agent, medusa, item, wanted, stripe):
    shop, _ = agent.shop, agent.buy(wanted())
    (order,) = paid(medusa, item)
    stripe.faults.extend(["stored-400"] * 100)
    medusa.refund(order, 3)
    eventually(lambda: shop.health()["backend"]["orders_out_of_step"] == 1)
    eventually(lambda: int(shop.sql("SELECT due_at FROM bookings")[0]) / 1000 > time.time() + 600)
    stripe.faults.clear()
    medusa.ship(order, 1, "LATER")
    eventually(lambda: shop.facts("order.shipped") and shop.facts("payment.refunded"))


def test_a_parcel_of_goods_that_staff_added_is_no_difference(agent, medusa, item, wanted, stripe):
    agent.buy(wanted())
    (order,), gift = paid(medusa, item), medusa.product("Gift", 0)
    order = medusa.add_line(order, gift)
    medusa.ship(order, 1, "GIFT", [line for line in order["items"] if line["variant_id"] == gift])
    medusa.refund(order, 1)
    eventually(lambda: agent.shop.facts("payment.refunded"))
    assert "1 order(s) agree" in agent.shop.run("reconcile") and agent.shop.facts("order.shipped") == []


def test_a_parcel_with_more_of_an_item_than_was_bought_ships_what_was(agent, medusa, item, wanted):
    agent.buy(wanted())
    (order,) = paid(medusa, item)
    order = medusa.add_line(order, item)
    assert len(order["items"]) == 2
    medusa.ship(order, 1, "BOTH", order["items"])
    eventually(lambda: [facts["units"] for facts in agent.shop.facts("order.shipped")] == [1])


def test_a_first_poll_that_comes_hours_after_a_sale_misses_no_refund(agent, medusa, item, wanted, stripe):
    shop, _ = agent.shop, agent.buy(wanted())
    (order,) = paid(medusa, item)
    eventually(lambda: shop.sql("SELECT count(*) FROM bookings WHERE due_at IS NULL") == ["1"])
    shop.stop()
    shop.sql("UPDATE bookings SET due_at = NULL")
    assert len(shop.sql("DELETE FROM settings WHERE name = 'bookings_read_to' RETURNING name")) == 1
    medusa.refund(order, 2)
    shop.environment |= {"LD_PRELOAD": libfaketime(), "FAKETIME": "+2h", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    shop.start()
    eventually(lambda: [refund["amount"] for refund in stripe.objects["refunds"]] == [200])


def test_a_banks_inquiry_holds_no_refund_back(agent, medusa, item, wanted, stripe):
    agent.buy(wanted())
    ((order,), (charge,)) = paid(medusa, item), stripe.charges()
    terms = {"payment_intent": charge["id"], "amount": charge["amount"], "currency": "eur"}
    stripe.add("disputes", status="warning_needs_response", **terms)
    agent.shop.run("reconcile")
    medusa.refund(order, 2)
    eventually(lambda: [refund["amount"] for refund in stripe.objects["refunds"]] == [200])


def test_a_cancellation_there_refunds_the_rest(agent, medusa, item, wanted, stripe, mailpit):
    here = agent.buy(wanted())
    (order,) = paid(medusa, item)
    agent.shop.top = 'public_url = "https://moved.example"'
    agent.shop.start()
    stripe.faults.append("drop")
    medusa.refund(order, 2)
    eventually(lambda: stripe.objects["refunds"])
    medusa.call(f"/admin/orders/{order['id']}/cancel", {})
    eventually(lambda: Api(agent.shop).state(here) == "canceled")
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [200, 1539]
    mailpit.wait_for(BUYER, "cancel")


@pytest.mark.parametrize("stock", [3])
def test_agents_and_the_storefront_race_for_the_last_three(agent, medusa, item, wanted, stripe):
    checkouts, carts = [agent.create(wanted()) for _ in range(3)], [medusa.storefront_cart(item) for _ in range(2)]
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        ours = [pool.submit(agent.complete, checkout) for checkout in checkouts + checkouts[:1]]
        theirs = [pool.submit(medusa.send, f"/store/carts/{each}/complete", {}) for each in carts]
    assert {outcome(each.result()) for each in ours} <= {
        "completed",
        "out_of_stock",
        "checkout_in_progress",
        "checkout_closed",
    }
    assert len(stripe.charges()) + [each.result()[0] for each in theirs].count(200) == 3
    assert (len(paid(medusa, item, len(stripe.charges()))), medusa.left(item)) == (len(stripe.charges()), 0)
    assert outcome(agent.create(wanted())) == "out_of_stock"


@pytest.mark.parametrize("stock", [1])
def test_a_decline_frees_the_hold_and_a_new_price_is_shown_first(agent, medusa, item, wanted, stripe):
    checkout = agent.create(wanted())
    assert outcome(agent.complete(checkout, "pm_card_visa_chargeDeclined")) == "payment_declined"
    ((order,), left) = medusa.orders(item), medusa.left(item)
    assert (order["status"], left) == ("canceled", 1)
    medusa.call(
        f"/admin/products/{order['items'][0]['product_id']}/variants/{item}",
        {"prices": [{"currency_code": "eur", "amount": 20}]},
    )
    changed = agent.complete(checkout)
    assert (outcome(changed), total(changed), stripe.charges()) == ("price_changed", 2490, [])
    assert outcome(agent.complete(checkout)) == "completed" and cents(paid(medusa, item)[0]["total"]) == 2490


def test_browsing_never_reaches_medusa_and_strangers_have_a_ration(agent, medusa, proxy, item, wanted):
    checkout = agent.create(wanted(code="ONCE"))
    assert (total(checkout), checkout["messages"][0]["code"]) == (1739, "discount_code_not_applicable")
    options = checkout["fulfillment"]["methods"][0]["groups"][0]["options"]
    assert sorted((each["title"], each["totals"][-1]["amount"]) for each in options) == [
        ("Express", 1200),
        ("Standard", 490),
    ]
    proxy.steps.clear()
    assert agent.call("POST", "/catalog/search", {"query": "blue mug"})["products"] and agent.price(item) == 1249
    assert total(agent.read(checkout)) == total(agent.update(checkout, wanted(code="ONCE"))) == 1739
    assert set(proxy.steps) <= {"GET /admin/orders"}

    stranger = Client(agent.shop)
    stranger.headers = {"UCP-Agent": f'profile="{agent.shop.url}/ucp/guest-profile"'}
    assert [outcome(stranger.create(cart(item, quantity))) == "rate_limited" for quantity in (1, 2, 3, 4, 1)] == [
        False
    ] * 3 + [True, False]
    assert outcome(agent.create(wanted(5))) == "ready_for_complete"
    assert outcome(agent.create(addressed(item, address_country="FR"))) == "address_undeliverable"


def test_while_medusa_is_down_nothing_is_charged_and_what_was_paid_is_delivered_later(
    agent, medusa, proxy, item, wanted, stripe
):
    shop, waiting = agent.shop, agent.create(wanted())
    proxy.traps["POST /admin/orders/*"] = lambda: setattr(proxy, "is_down", True)
    agent.buy(wanted())
    eventually(lambda: shop.health()["backend"]["orders_out_of_step"] == 1)
    for _ in range(2):
        assert (shop.health()["status"], agent.price(item)) == ("degraded", 1249)
        eventually(lambda: "502" in shop.health()["backend"].get("outage", ""))
        for refused in (agent.create(wanted(2)), agent.complete(waiting)):
            assert outcome(refused) == "backend_unavailable" and '"retryable": true' in json.dumps(refused)
        shop.start()
    assert "not compared" in shop.run("reconcile", status=1) and len(stripe.charges()) == 1

    proxy.is_down = False
    assert len(paid(medusa, item)) == 1
    eventually(lambda: shop.health()["status"] == "ok")


@pytest.mark.usefixtures("database")
@pytest.mark.parametrize(("fault", "database"), [("lost reply", "sqlite"), ("kill", "postgres")], indirect=["database"])
def test_a_fault_after_each_step(agent, medusa, proxy, item, wanted, stripe, fault):
    shop, sprung = agent.shop, threading.Event()

    def spring():
        if fault == "kill":
            shop.kill()
        sprung.set()

    def attempt(card):
        try:
            return outcome(agent.complete(agent.create(wanted(code="TEN")), card))
        except OSError:
            return "killed"

    writes = {}
    for card, last in (("pm_card_visa", "mark-as-paid"), ("pm_card_visa_chargeDeclined", "cancel")):
        proxy.steps.clear()
        attempt(card)
        eventually(lambda last=last: any(step.endswith(last) for step in proxy.steps))
        writes = {step: card for step in proxy.steps if "/admin" in step and not step.startswith("GET")} | writes
    assert len(writes) == 10
    for step, card in {
        **writes,
        "GET /admin/orders/*": "pm_card_visa",
        "GET /admin/draft-orders/*": "pm_card_visa",
    }.items():
        sprung.clear()
        proxy.traps[step] = spring
        attempt(card)
        assert sprung.wait(60), step
        if fault == "kill":
            shop.start()
    if fault == "kill":
        stripe.faults.append("hold")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            sent = len(stripe.posts)
            pool.submit(attempt, "pm_card_visa")
            eventually(lambda: len(stripe.posts) > sent)
            shop.kill()
            stripe.release.set()
        shop.start()

    unfinished = "SELECT count(*) FROM bookings WHERE body NOT LIKE '%\"placed\"%' AND body NOT LIKE '%\"released\"%'"
    eventually(lambda: shop.sql(unfinished) == ["0"], seconds=180)
    standing = [order for order in medusa.orders(item) if order["status"] != "canceled"]
    assert sorted(order["metadata"]["counterfoil_payment_id"] for order in standing) == sorted(
        charge["id"] for charge in stripe.charges()
    )
    assert {
        (order["payment_status"], sum(len(each["payments"]) for each in order["payment_collections"]))
        for order in standing
    } == {("captured", 1)}
    assert (medusa.left(item), len(standing) > 4) == (100 - len(standing), True)
    assert [
        each
        for each in medusa.call("/admin/draft-orders?fields=id,metadata")["draft_orders"]
        if shop.url in str(each["metadata"])
    ] == []
    shop.run("reconcile")


def test_init_writes_it_and_a_start_reports_what_is_wrong(tmp_path, medusa):
    def run(*arguments, **changes):
        ran = subprocess.run(
            [BINARY, *arguments], cwd=tmp_path, env=keys(medusa) | changes, text=True, capture_output=True, timeout=60
        )
        return ran.returncode, ran.stdout + ran.stderr

    status, said = run("init", "--shop", "--medusa", medusa.url)
    assert status == 2 and medusa.regions["usd"] in said
    assert run("init", "--shop", "--medusa", medusa.url, "--region", "usd")[0] == 0
    config = tmp_path / "counterfoil.toml"
    config.write_text(config.read_text().replace(":8787", ":0"))
    for name in keys(medusa):
        status, said = run("serve", **{name: "sk_wrong"})
        assert status == 2 and name in said
    config.write_text(config.read_text().replace('"USD"', '"EUR"'))
    assert "sells in USD" in run("serve")[1] and "sells in USD" in run("doctor")[1]
    config.write_text(config.read_text().replace('"EUR"', '"USD"'))
    medusa.product("Sample", 1)
    assert run("stock", "list")[0] == 0 and "Medusa takes both keys" in run("doctor")[1]


@pytest.mark.parametrize(("flags", "words"), [([], "without a mandate"), (["--sandbox"], "under AP2")])
def test_buy_pays_in_a_new_shop_in_front_of_medusa(tmp_path, medusa, item, flags, words):
    with NewShop(tmp_path, "--shop", "--medusa", medusa.url, "--region", "eur", *flags, **keys(medusa)) as shop:
        assert words in shop.start().run("buy", "--item", item) and len(paid(medusa, item)) == 1


def test_buy_works_in_front_of_medusa(agent, medusa, item):
    checkout = json.loads(agent.shop.run("buy", "--item", item, "--pay", "person", "--json"))
    assert checkout["fulfillment"]["methods"][0]["groups"][0]["selected_option_id"].startswith("so_")


@pytest.mark.parametrize(("currency", "totals"), [("eur", [1369, 777]), ("usd", [1482, 841])])
def test_automatic_promotions_and_goods_that_are_not_shipped(agent, medusa, item, wanted, stripe, totals, request):
    download = medusa.product("Pattern", 7.77, is_shipped=False)
    agent.shop.start()
    for target, percent in (("items", 10), ("shipping_methods", 50)):
        method = {"type": "percentage", "target_type": target, "allocation": "across", "value": percent}
        made = medusa.make(
            "promotions",
            code=item + target,
            type="standard",
            status="active",
            is_automatic=True,
            application_method=method,
        )
        request.addfinalizer(lambda made=made: medusa.call(f"/admin/promotions/{made['id']}", None, "DELETE"))
    checkout = agent.create(wanted())
    assert [(each["automatic"], "code" in each) for each in checkout["discounts"]["applied"]] == [(True, False)]
    assert outcome(agent.complete(checkout)) == "completed"
    medusa.make(
        f"products/{medusa.call(f'/store/product-variants/{download}')['variant']['product_id']}", discountable=False
    )
    assert outcome(agent.create(cart(download))) == "missing"
    (home,) = checkout["fulfillment"]["methods"][0]["destinations"]
    instrument = {"id": "1", "handler_id": "stripe", "type": "card", "billing_address": home}
    agent.buy(cart(download, payment={"instruments": [instrument]}))
    assert (
        [charge["amount"] for charge in stripe.charges()]
        == [cents(paid(medusa, each)[0]["total"]) for each in (item, download)]
        == totals
    )

    method = {"type": "percentage", "target_type": "order", "allocation": "across", "value": 5}
    campaign = {"name": item, "campaign_identifier": item, "budget": {"type": "usage", "limit": 1}}
    terms = {"type": "standard", "status": "active", "is_automatic": True, "application_method": method}
    limited = medusa.make("promotions", code=f"{item}limited", campaign=campaign, **terms)
    request.addfinalizer(lambda: medusa.call(f"/admin/promotions/{limited['id']}", None, "DELETE"))
    agent.shop.start()
    assert "only on the shop's own site" in json.dumps(agent.create(wanted()))


def test_a_refund_of_another_payment_on_the_order_is_not_paid_again(agent, medusa, item, wanted, stripe):
    agent.buy(wanted())
    (order,) = paid(medusa, item)
    medusa.add_line(order, item, unit_price=10)
    fields = f"/admin/orders/{order['id']}?fields=*payment_collections,*payment_collections.payments"
    (added,) = (each for each in medusa.call(fields)["order"]["payment_collections"] if not each["payments"])
    medusa.call(f"/admin/payment-collections/{added['id']}/mark-as-paid", {"order_id": order["id"]})
    agent.shop.run("reconcile")

    payments = {each["id"]: each["payments"][0]["id"] for each in medusa.call(fields)["order"]["payment_collections"]}
    medusa.call(f"/admin/payments/{payments.pop(added['id'])}/refund", {"amount": 10})
    medusa.call(f"/admin/payments/{payments.popitem()[1]}/refund", {"amount": 1})
    eventually(lambda: 100 in [refund["amount"] for refund in stripe.objects["refunds"]])
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [100]


@pytest.mark.parametrize("currency", ["usd"])
def test_a_region_without_automatic_taxes_sells_nothing(agent, medusa, wanted, request):
    region = f"regions/{medusa.regions['usd']}"
    medusa.make(region, automatic_taxes=False)
    request.addfinalizer(lambda: medusa.make(region, automatic_taxes=True))
    assert outcome(agent.create(wanted())) != "ready_for_complete"
    agent.shop.stop()
    assert "automatic taxes" in agent.shop.run("serve", status=2)


def test_a_promotion_with_a_minimum_spend_is_carried_into_the_order(agent, medusa, item, wanted, stripe):
    method = {"type": "percentage", "target_type": "items", "allocation": "across", "value": 10}
    rules = [{"attribute": "item_total", "operator": "gte", "values": ["20"]}]
    medusa.make("promotions", code="SPEND", type="standard", status="active", application_method=method, rules=rules)
    assert outcome(agent.complete(agent.create(wanted(3, "SPEND")))) == "completed"
    assert [stripe.charges()[0]["amount"], cents(paid(medusa, item)[0]["total"])] == [3862] * 2


def test_a_pickup_is_sold_as_a_pickup_and_not_as_delivery(agent, medusa, item, wanted, request):
    pickup = medusa.pickup_option("Hamburg shop")
    request.addfinalizer(lambda: medusa.call(f"/admin/shipping-options/{pickup}", None, "DELETE"))
    shipped = agent.create(wanted())["fulfillment"]
    assert sorted(each["title"] for each in shipped["methods"][0]["groups"][0]["options"]) == ["Express", "Standard"]
    assert shipped["available_methods"][0]["description"] == "Hamburg shop"

    checkout = agent.create(wanted() | {"fulfillment": {"methods": [{"type": "pickup"}]}})
    (method,) = checkout["fulfillment"]["methods"]
    assert (method["selected_destination_id"], method["destinations"][0]["address"]["address_country"]) == (
        pickup,
        "DE",
    )
    assert outcome(agent.complete(checkout)) == "completed"
    (order,) = paid(medusa, item)
    assert (cents(order["total"]), order["shipping_address"]["city"]) == (total(checkout), "Hamburg")


def test_strangers_carts_do_not_stop_a_person_who_is_paying(agent, item, wanted):
    checkout, stranger = agent.create(wanted()), Client(agent.shop)
    stranger.headers = {"UCP-Agent": f'profile="{agent.shop.url}/ucp/guest-profile"'}
    assert [outcome(stranger.create(cart(item, quantity))) for quantity in range(1, 5)][-1] == "rate_limited"
    page = Page(checkout["continue_url"]).submit("", guess=checkout["buyer"]["email"])
    for code in ("20095", "50667", "80331"):
        repriced = page.submit("", address_country="DE", postal_code=code)
        assert repriced.status == 200 and code in repriced.html
