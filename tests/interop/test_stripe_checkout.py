"""Stripe Checkout and Stripe's events, against the stand-in and on each database."""

import datetime
import json
import re
import time

import pytest
import stripe as library
from helpers import eventually
from listed_shop import outcome
from person import BUYER, OWNER, Page, addressed, authorize, deliver, open_stripe_page
from stripe_checkout_stand_in import WEBHOOK_SECRET, signature
from stripe_stand_in import TOKEN
from stripe_types import sdk


@pytest.fixture
def environment(database):
    return database


def statuses(stripe, path="payment_intents"):
    return [each["status"] for each in stripe.objects[path]]


def sell(agent, stripe):
    """The order's page, and its payment."""
    order = Page(authorize(open_stripe_page(agent.create(addressed())))).location
    return order, stripe.charges()[-1]["id"]


def test_stripes_own_library_reads_the_stand_ins_objects_and_signatures(agent, stripe):
    client = library.StripeClient("sk_test_key", base_addresses={"api": stripe.url}, max_network_retries=0)
    stripe.checkout.sends_snapshots = True
    sell(agent, stripe)
    session = client.v1.checkout.sessions.retrieve(stripe.objects["sessions"][0]["id"])
    assert isinstance(session, library.checkout.Session)
    assert (session.status, session.amount_total, session.customer_email) == ("complete", 1740, None)
    opened = Page(agent.create(addressed())["continue_url"]).unmasked().submit()
    assert opened.status == 303 and stripe.objects["sessions"][1]["customer_email"] == BUYER
    assert client.v1.payment_intents.retrieve(session.payment_intent).amount_received == 1740
    with pytest.raises(library.InvalidRequestError):
        client.v1.checkout.sessions.expire(session.id)
    with pytest.raises(library.InvalidRequestError):
        client.v1.payment_intents.capture(session.payment_intent)

    events = [client.construct_event(body, signature(body), WEBHOOK_SECRET) for body in stripe.checkout.events]
    assert [(type(event.data.object), event.data.object.status) for event in events] == [
        (library.PaymentIntent, "requires_capture"),
        (library.checkout.Session, "complete"),
        (library.PaymentIntent, "succeeded"),
    ]
    body = stripe.checkout.events[0]
    for header in (signature(body, "whsec_other"), signature(body, age=301)):
        with pytest.raises(library.SignatureVerificationError):
            client.construct_event(body, header, WEBHOOK_SECRET)
    stripe.checkout.sends_snapshots = False
    thin = stripe.checkout.announce("payment_intent.succeeded", stripe.charges()[0])
    notification = client.parse_event_notification(thin, signature(thin), WEBHOOK_SECRET)
    assert notification.related_object.id == session.payment_intent


def test_the_stand_in_refuses_a_parameter_that_the_sdk_of_its_api_version_lacks(stripe):
    stable, preview = sdk()["version"], sdk(is_preview=True)["version"]
    assert (stable, preview) == ("2026-12-16.endive", "2026-09-30.preview")
    for path, name, version, is_known in (
        ("/v1/checkout/sessions", "line_items[0][price_data][currency]", stable, True),
        ("/v1/checkout/sessions", "line_items[0][prize]", stable, False),
        ("/v1/checkout/sessions", "mode[x]", stable, False),
        ("/v1/payment_intents", TOKEN, stable, False),
        ("/v1/payment_intents", TOKEN, preview, True),
        ("/v1/payment_intents", "payment_method_data[card][token]", preview, False),
        ("/v1/disputes/dp_1", "evidence[appeal][card][reason_for_filing]", stable, True),
    ):
        refusal = stripe.admit("POST", path, [name], version)
        assert (refusal and refusal[1]["error"]["param"]) == (None if is_known else name)


def test_an_event_or_the_poll_finishes_a_sale_whose_payer_never_came_back(agent, stripe):
    heard, unheard = agent.create(addressed()), agent.create(addressed())
    authorize(open_stripe_page(heard))
    assert [deliver(agent.shop, event) for event in 2 * stripe.checkout.events[::-1]] in ([200] * 4, [200] * 6)
    eventually(lambda: agent.read(heard)["status"] == "completed")
    authorize(open_stripe_page(unheard))
    agent.shop.start()
    eventually(lambda: agent.read(unheard)["status"] == "completed")
    assert statuses(stripe) == ["succeeded"] * 2 and len(agent.shop.facts("checkout.completed")) == 2
    agent.shop.run("reconcile")


def test_a_false_event_and_a_visit_with_no_payment_change_nothing(agent, stripe):
    _, payment = sell(agent, stripe)
    checkout, shop = agent.create(addressed()), agent.shop
    open_stripe_page(checkout)
    refund = stripe.add("refunds", payment_intent=payment, amount=100, currency="eur", status="succeeded")
    event, session = stripe.checkout.announce("refund.created", refund), stripe.objects["sessions"][-1]
    ledger = shop.run("ledger", "list")

    forged = ["", "t=1", "v1=00", signature(event, "whsec_other"), signature(event + b" ")]
    for header in (*forged, signature(event, age=330), signature(event, age=-330)):
        assert deliver(shop, event, header) == 400
    oversized = event + b" " * 262_144
    assert deliver(shop, oversized) == 413
    untrue = stripe.checkout.announce("checkout.session.completed", {**session, "status": "complete"})
    assert deliver(shop, untrue) == 200
    assert "You have not paid yet" in Page(session["success_url"]).followed().text
    assert Page(session["success_url"] + "/test", "outcome=pay").status == 404
    assert (shop.run("ledger", "list"), agent.read(checkout)) == (ledger, checkout)

    assert deliver(shop, event) == 200
    assert [facts["amount"] for facts in shop.facts("payment.refunded")] == [100]


def test_waiting_holds_no_stock_and_the_loser_is_released(agent, stripe):
    pages = [open_stripe_page(agent.create(addressed("lamp"))) for _ in range(2)]
    first, second = (Page(authorize(page)).followed() for page in pages)
    assert "/shop/order/" in first.url and "sold out" in second.text and "canceled the hold" in second.text
    assert statuses(stripe) == ["succeeded", "canceled"]


def test_a_page_ends_when_the_agent_changes_or_cancels_the_checkout(agent, stripe):
    changed, canceled = agent.create(addressed()), agent.create(addressed())
    pages = [open_stripe_page(checkout) for checkout in (changed, canceled)]
    agent.update(changed, addressed(street_address="Anderer Weg 9"))
    agent.cancel(canceled)
    assert "changed before it was paid" in Page(authorize(pages[0])).followed().text
    eventually(lambda: statuses(stripe, "sessions")[1] == "expired")
    assert set(statuses(stripe)) <= {"canceled"} and agent.shop.facts("checkout.completed") == []


def test_a_checkout_has_one_open_page_and_few_an_hour(agent, stripe):
    checkout = agent.create(addressed())
    assert open_stripe_page(checkout) == open_stripe_page(checkout)
    for number in range(9):
        open_stripe_page(checkout, first_name=f"Name {number}")
    assert statuses(stripe, "sessions") == ["expired"] * 9 + ["open"]
    refused = Page(checkout["continue_url"]).submit(first_name="Eleventh")
    assert (refused.status, len(stripe.objects["sessions"])) == (429, 10) and "Too many tries" in refused.text
    assert open_stripe_page(checkout, first_name="Name 8") == stripe.objects["sessions"][-1]["url"]
    assert outcome(agent.complete(checkout)) == "completed"


@pytest.mark.parametrize("faults", [[503, 503], ["stored-500"]])
def test_a_capture_that_fails_or_is_not_answered_is_finished_once(agent, stripe, faults):
    checkout = agent.create(addressed())
    page = open_stripe_page(checkout)
    stripe.faults.extend(faults)
    Page(authorize(page))
    eventually(lambda: agent.read(checkout)["status"] == "completed")
    assert statuses(stripe) == ["succeeded"] and len(agent.shop.facts("checkout.completed")) == 1


def test_a_stripe_that_is_down_is_said_so_and_can_be_tried_again(agent, stripe):
    checkout = agent.create(addressed())
    stripe.faults.append(503)
    assert "We cannot take payments right now" in Page(open_stripe_page(checkout)).followed().text
    assert "/shop/order/" in Page(authorize(open_stripe_page(checkout))).location


def test_refunds_and_disputes_are_recorded_as_they_happen(agent, stripe, mailpit):
    (order, payment), shop = sell(agent, stripe), agent.shop
    refund = stripe.add("refunds", payment_intent=payment, amount=500, currency="eur", status="pending")
    created = stripe.checkout.announce("refund.created", refund)
    refund["status"] = "succeeded"
    events = [stripe.checkout.announce("refund.updated", refund), created, created]
    assert [deliver(shop, event) for event in events] == [200] * 3
    assert [facts["amount"] for facts in shop.facts("payment.refunded")] == [500]
    assert re.search(r"Paid back.*€5\.00", Page(order).text)
    assert order in mailpit.wait_for(BUYER, "Your refund of €5.00")["Text"]

    dispute = stripe.add("disputes", payment_intent=payment, amount=1240, currency="eur", status="needs_response")
    event, stripe.listing = stripe.checkout.announce("charge.dispute.created", dispute), False
    assert deliver(shop, event) == 503
    stripe.listing = True
    assert deliver(shop, event) == 200
    mailpit.wait_for(OWNER, "Open dispute over EUR 12.40")

    reports = [json.loads(shop.run("reconcile", "--json"))["recorded"] for _ in range(2)]
    assert [sorted(each["id"] for each in report) for report in reports] == [[dispute["id"], refund["id"]], []]

    dispute["status"] = "prevented"
    shop.tables = shop.tables.replace("poll_seconds = 0", "poll_seconds = 1")
    shop.start()
    mailpit.wait_for(OWNER, "Closed dispute")


def test_reconcile_leaves_out_the_accounts_other_sales(agent, stripe):
    sell(agent, stripe)
    other = stripe.add("payment_intents", status="succeeded", amount=5, amount_received=5, currency="eur")
    stripe.add("refunds", payment_intent=other["id"], amount=5, currency="eur", status="succeeded")
    assert json.loads(agent.shop.run("reconcile", "--json"))["missing_from_ledger"] == []
    assert other["id"] in agent.shop.run("reconcile", "--all", status=1)
    stripe.objects["refunds"].clear()
    other["metadata"] = {**stripe.charges()[0]["metadata"], "attempt_id": "att_lost"}
    assert other["id"] in agent.shop.run("reconcile", status=1)


def test_reconcile_misses_no_payment_that_a_person_began_before_its_window(agent, stripe):
    back = authorize(open_stripe_page(agent.create(addressed())))
    since = stripe.objects["payment_intents"][0]["created"] + 1
    eventually(lambda: time.time() > since)
    assert "/shop/order/" in Page(back).location
    start = datetime.datetime.fromtimestamp(since, datetime.UTC).isoformat()
    assert json.loads(agent.shop.run("reconcile", "--from", start, "--json"))["missing_from_rail"] == []


def test_a_payment_that_stripe_cannot_confirm_hides_the_pay_button(agent, stripe):
    checkout = agent.create(addressed())
    shown, page = Page(checkout["continue_url"]), open_stripe_page(checkout)
    assert all('id="pay"' in Page(checkout["continue_url"]).html for _ in range(8))
    stripe.listing = False
    assert "Do not pay again" in Page(authorize(page)).text
    assert "Being paid" in Page(checkout["continue_url"]).text and "Nothing was charged" not in shown.submit().text


def test_stripes_page_is_in_the_persons_language(agent, stripe):
    Page(agent.create(addressed())["continue_url"]).submit(headers={"Accept-Language": "de-AT"})
    assert stripe.posts[-1]["locale"] == "de"
