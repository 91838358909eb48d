"""The one list of what needs a person: what gets on it, who shows it, and what ends by itself."""

import http.server
import json
import threading
import time

import pytest
from desk import Api, CommandLine
from helpers import alert_kinds, alerts, eventually, later
from listed_shop import Client
from person import BUYER, OWNER, PRODUCTS, Page, addressed, authorize, deliver, open_stripe_page
from test_stripe_edges import dispute


@pytest.fixture
def environment(database):
    return database


def mails_about(mailpit, words):
    return [each for each in mailpit.inbox(OWNER) if words in each["Subject"]]


def test_a_canceled_orders_refund_is_on_every_reader_and_is_retried_until_it_is_made(agent, stripe, mailpit):
    shop, order = agent.shop, agent.buy(addressed())
    stripe.refusals["POST /v1/refunds"] = 429
    assert not Api(shop).cancel(order)

    shop.run("reconcile", status=1)
    (alert,) = alerts(shop)
    assert (alert["kind"], alert["amount"], alert["order_id"]) == ("refund_owed", 1740, order)
    assert Api(shop).get("/alerts")["alerts"] == [alert]
    for command in ("alerts", "reconcile"):
        assert alert["title"] in shop.run(command, status=1)
    eventually(lambda: (shop.health()["status"], shop.health()["alerts"]) == ("degraded", 1))
    assert alert["title"] in Api(shop).page("/console").text
    assert order in mailpit.wait_for(OWNER, alert["title"])["Text"]

    shop.start()
    assert alerts(shop) == [alert]
    stripe.refusals.clear()
    eventually(lambda: alerts(shop) == [])
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [1740]
    assert len(mails_about(mailpit, alert["title"])) == 1
    shop.run("reconcile")


def test_a_refund_that_fails_later_stays_listed_with_its_sum_until_it_is_dismissed(agent, stripe):
    shop, order = agent.shop, agent.buy(addressed(quantity=2))
    api = Api(shop)
    assert api.ship(order, 2, "PARCEL") and api.refund(order, 1)
    (refund,) = stripe.objects["refunds"]
    refund["status"] = "failed"
    deliver(shop, stripe.checkout.announce("refund.failed", refund))
    for _ in range(2):
        assert "A refund of EUR 12.50 is owed" in shop.run("reconcile", status=1)
    assert "The buyer is owed EUR 12.50" in api.page(f"/console/orders/{order}").text

    (alert,) = alerts(shop)
    assert api.send("POST", "/alerts/dismiss", {"id": "another"})[0] == 404
    shop.run("alerts", "dismiss", alert["id"])
    assert (alerts(shop), len(shop.facts("alert.dismissed"))) == ([], 1)
    shop.run("reconcile")


def test_a_refund_with_no_answer_is_listed_and_sent_again_once(agent, stripe):
    shop, order = agent.shop, agent.buy(addressed(quantity=2))
    assert CommandLine(shop).ship(order, 2, "PARCEL")
    stripe.refusals["POST /v1/refunds"] = 503
    assert not Api(shop).refund(order, 1)
    assert "A refund of EUR 12.50 is owed" in shop.run("reconcile", status=1)
    stripe.refusals.clear()
    eventually(lambda: stripe.objects["refunds"] and alerts(shop) == [])
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [1250]


def test_a_page_that_stripe_will_not_open_is_listed_with_the_reason(agent, stripe, mailpit):
    shop, checkout = agent.shop, agent.create(addressed())
    stripe.refusals["POST /v1/checkout/sessions"] = 401
    for _ in range(11):
        assert "/pay/" not in (Page(checkout["continue_url"]).submit().location or "")
    eventually(lambda: shop.health()["status"] == "degraded", seconds=10)
    (alert,) = alerts(shop)
    for said in (alert["message"], shop.log(), mailpit.wait_for(OWNER, "Payments are failing")["Text"]):
        assert "may not do this" in said and "req_of_the_stand_in" in said and stripe.account["id"] not in said

    stripe.refusals.clear()
    assert "/shop/order/" in Page(authorize(open_stripe_page(checkout))).location
    eventually(lambda: alerts(shop) == [], seconds=10)


def test_pages_that_never_opened_do_not_lock_the_buyer_out(agent, stripe):
    checkout, stripe.refusals["POST /v1/checkout/sessions"] = agent.create(addressed()), 403
    for _ in range(10):
        Page(checkout["continue_url"]).submit()
    stripe.refusals.clear()
    assert open_stripe_page(checkout).startswith(stripe.url)


@pytest.mark.parametrize("refused", ["POST .*/cancel", "GET /v1/checkout/sessions"])
def test_an_authorization_that_is_left_open_is_listed_until_it_ends(agent, stripe, refused):
    shop, checkout = agent.shop, agent.create(addressed())
    page = open_stripe_page(checkout)
    shop.stop()
    back, stripe.refusals[refused] = authorize(page), 403
    if "cancel" in refused:
        (shop.folder / "products.csv").write_text(PRODUCTS.replace("12.50,", "12.50,0"))
    shop.start()
    Page(back)
    eventually(lambda: shop.health()["status"] == "degraded", seconds=30)
    assert "EUR 17.40" in shop.run("reconcile", status=1) and "authorization_open" in alert_kinds(shop)
    stripe.refusals.clear()
    eventually(lambda: Page(back) and alerts(shop) == [])
    assert stripe.objects["payment_intents"][0]["status"] == ("canceled" if "cancel" in refused else "succeeded")


def test_a_poll_that_keeps_failing_is_listed(agent, stripe):
    shop = agent.shop
    agent.buy(addressed())
    stripe.refusals["GET /v1/disputes"] = 500
    shop.tables = shop.tables.replace("poll_seconds = 0", "poll_seconds = 1")
    shop.start()
    eventually(lambda: shop.health()["status"] == "degraded", seconds=30)
    assert set(alert_kinds(shop)) == {"poll_failing"}
    stripe.refusals.clear()
    eventually(lambda: not any("refunds and disputes" in each["title"] for each in alerts(shop)))


def test_undelivered_webhooks_and_mail_are_listed_until_they_arrive(agent, receiver, mailpit):
    shop, receiver.status = agent.shop, 503
    mailpit.stop()
    agent.buy(addressed())
    eventually(lambda: set(alert_kinds(shop)) == {"webhook_undelivered", "mail_undelivered"})
    receiver.status = 200
    mailpit.start()
    eventually(lambda: alerts(shop) == [])
    assert len(mailpit.inbox(BUYER)) == 1


def test_a_feed_that_is_down_is_mailed_once(agent, mailpit):
    class Feed(http.server.BaseHTTPRequestHandler):
        status, tries = 200, 0

        def do_GET(self):
            Feed.tries += Feed.status != 200
            self.send_response(Feed.status)
            self.end_headers()
            self.wfile.write(PRODUCTS.encode())

        def log_message(self, *_):
            pass

    shop = agent.shop
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Feed) as feed:
        threading.Thread(target=feed.serve_forever, args=[0.05], daemon=True).start()
        source = f'products = "http://127.0.0.1:{feed.server_port}/"\nrefresh_seconds = 1'
        shop.tables = shop.tables.replace('products = "products.csv"', source)
        shop.start()
        Feed.status = 503
        eventually(lambda: Feed.tries >= 7)
        eventually(lambda: mailpit.inbox(OWNER))
        assert (len(mailpit.inbox(OWNER)), alert_kinds(shop)) == (1, ["catalog_unreadable"])
        Feed.status = 200
        eventually(lambda: alerts(shop) == [])
        feed.shutdown()


def test_the_server_reconciles_by_itself_once_a_day(agent, stripe):
    shop, order = agent.shop, agent.buy(addressed())
    time.sleep(6)
    stripe.objects["payment_intents"].clear()
    shop.environment |= later("+25h")
    shop.start()
    eventually(lambda: alert_kinds(shop) == ["order_without_payment"], seconds=40)
    assert alerts(shop)[0]["order_id"] == order


def test_another_sellers_payments_and_a_refunded_stray_raise_no_alarm(agent, stripe, tmp_path):
    shop = agent.shop
    agent.buy(addressed())
    ours = stripe.charges()[0]
    (tmp_path / "other").mkdir()
    other = shop.copy_without_data(tmp_path / "other")
    other.environment.pop("DATABASE_URL", None)
    try:
        Client(other.start()).buy(addressed())
    finally:
        other.kill()
    shop.run("reconcile")

    metadata = json.loads(json.dumps(ours["metadata"]).replace(ours["metadata"]["quote_id"][-12:], "0" * 12))
    metadata["attempt_id"] = metadata["attempt_id"][:-12] + "0" * 12
    terms = {"amount": 900, "currency": "eur"}
    stray = stripe.add("payment_intents", status="succeeded", amount_received=900, metadata=metadata, **terms)
    assert stray["id"] in shop.run("reconcile", status=1)
    stripe.add("refunds", payment_intent=stray["id"], status="succeeded", metadata={}, **terms)
    shop.run("restore", "--mark")
    shop.run("reconcile")


def test_a_canceled_orders_refund_is_retried_during_an_inquiry_and_after_a_dismissed_failure(agent, stripe):
    shop, order = agent.shop, agent.buy(addressed())
    stripe.faults.append({"status": "failed"})
    shop.run("refund", order, "--amount", "1.00", "--id", "small", status=1)
    shop.run("alerts", "dismiss", alerts(shop)[0]["id"])
    deliver(shop, stripe.checkout.announce("charge.dispute.created", dispute(stripe, "warning_needs_response")))
    stripe.refusals["POST /v1/refunds"] = 403
    assert not Api(shop).cancel(order)
    assert [(alert["kind"], alert["amount"]) for alert in alerts(shop)] == [("refund_owed", 1740)]
    stripe.refusals.clear()
    eventually(lambda: len(stripe.objects["refunds"]) == 2 and alerts(shop) == [])


def test_a_refund_that_the_merchant_has_made_in_another_way_is_not_retried(agent, stripe):
    shop, api = agent.shop, Api(agent.shop)
    dismissed, by_hand, left_alone = (agent.buy(addressed()) for _ in range(3))
    stripe.refusals["POST /v1/refunds"] = 429
    assert not api.cancel(dismissed)
    shop.run("alerts", "dismiss", alerts(shop)[0]["id"])
    stripe.refusals["POST /v1/refunds"] = 503
    assert not api.act(by_hand, "refunds", {"amount": 300})
    terms = {"amount": 300, "currency": "eur", "status": "succeeded", "metadata": {}}
    stripe.add("refunds", payment_intent=stripe.charges()[1]["id"], **terms)
    time.sleep(3)
    assert not api.act(left_alone, "refunds", {"amount": 200})
    stripe.refusals.clear()
    eventually(lambda: stripe.objects["refunds"][-1]["amount"] == 200 and len(alerts(shop)) == 1)
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [300, 200]
    assert "Stripe's dashboard" in alerts(shop)[0]["message"]
