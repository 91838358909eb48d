"""Stripe as it really behaves: tokens that fail with no code, shared accounts, a rate limit and a read allowance."""

import concurrent.futures
import threading
import time

import pytest
from desk import Api
from helpers import alert_kinds, alerts, eventually, later
from listed_shop import cart, outcome
from person import ADDRESS, BUYER, OWNER, Page, addressed, authorize, deliver, open_stripe_page
from stripe_stand_in import TOKEN, error

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.fixture
def environment(database):
    return database


def poll_often(shop):
    shop.tables = shop.tables.replace("poll_seconds = 0", "poll_seconds = 1")
    shop.start()


def dispute(stripe, status="needs_response", **members):
    (charge,) = stripe.charges()
    terms = {"payment_intent": charge["id"], "amount": charge["amount"], "currency": "eur", "reason": "fraudulent"}
    details = {"due_by": int(time.time()) + 7 * 86400}
    return stripe.add("disputes", status=status, evidence_details=details, **terms, **members)


@on_sqlite
def test_the_pay_page_opens_on_an_account_with_managed_payments(agent, stripe):
    stripe.has_managed_payments = True
    assert "/shop/order/" in Page(authorize(open_stripe_page(agent.create(addressed())))).location


@on_sqlite
@pytest.mark.parametrize(
    ("members", "code"),
    [
        ({"deactivated_reason": "expired"}, "shared_token_expired"),
        ({"deactivated_reason": "revoked"}, "shared_token_revoked"),
        ({"deactivated_reason": "consumed"}, "shared_token_spent"),
        ({"max_amount": 1249}, "shared_token_over_limit"),
        ({"currency": "usd"}, "shared_token_wrong_currency"),
        ({"is_held": True}, "shared_token_unusable"),
    ],
)
def test_a_token_that_cannot_pay_is_a_decline_and_no_fault_of_the_sellers(client, stripe, members, code):
    checkout = client.create()
    refused = client.complete(checkout, stripe.grant(**members)["id"])
    assert outcome(refused) == "payment_declined" and code in str(refused)
    assert (client.shop.health()["status"], alerts(client.shop)) == ("ok", [])
    assert outcome(client.complete(checkout, stripe.grant()["id"])) == "completed"


@on_sqlite
def test_a_token_may_be_backed_by_link(client, stripe):
    shop = client.shop
    shop.tables = shop.tables.replace("[rail]", '[rail]\nbusiness_profile = "profile_1"')
    assert '"type":"link"' in Page(f"{shop.start().url}/.well-known/ucp").html
    client.complete(client.create(), stripe.grant()["id"])
    (sent,) = stripe.posts
    assert TOKEN in sent and "link" in sent.values()


@on_sqlite
def test_a_payment_that_needs_3d_secure_is_cancelled_with_no_special_parameter(client, stripe):
    assert outcome(client.complete(client.create(), "pm_card_authenticationRequired")) != "completed"
    assert stripe.objects["payment_intents"][-1]["status"] == "canceled"
    assert not any("error_on_requires_action" in sent for sent in stripe.posts)


@on_sqlite
def test_a_total_under_the_accounts_minimum_is_no_fault_of_the_sellers(agent, stripe):
    stripe.minimum = 2000
    assert "total_not_payable" in str(agent.complete(agent.create(addressed())))
    assert (
        "cannot be paid by card" in Page(agent.create(addressed())["continue_url"]).submit().followed().followed().text
    )
    assert agent.shop.health()["status"] == "ok"


@on_sqlite
def test_a_key_of_a_claimable_sandbox_is_a_test_key(client):
    client.shop.environment["STRIPE_SECRET_KEY"] = "rkcs_test_key"
    client.shop.start()
    client.buy()
    assert client.shop.facts("checkout.completed")[0]["rail"] == "stripe-test"


@on_sqlite
def test_each_payment_names_its_seller_its_order_and_its_address(agent, stripe):
    orders = [agent.buy(addressed(quantity=2))]
    checkout = agent.create(addressed(quantity=2))
    Page(authorize(open_stripe_page(checkout)))
    orders.append(agent.read(checkout)["order"]["id"])
    assert [charge["metadata"]["order_id"] for charge in stripe.charges()] == orders
    for charge in stripe.charges():
        assert charge["metadata"]["seller"] and "Blue mug" in charge["description"]
        assert charge["shipping"]["address"]["line1"] == ADDRESS["street_address"]


def test_a_payment_in_doubt_is_never_sent_to_another_account(client, stripe):
    shop, checkout = client.shop, client.create(cart("lamp"))
    stripe.faults.extend(["drop", "drop"])
    assert outcome(client.complete(checkout, key="k")) == "payment_ambiguous"
    shop.stop()
    with stripe.another_account() as other:
        shop.start()
        assert outcome(client.complete(checkout, key="k")) == "payment_ambiguous"
        shop.stop()
        shop.sql("UPDATE attempts SET at = at - 25 * 3600000")
        shop.run("payments", "resolve", alerts(shop)[0]["attempt_id"], status=1)
        assert "put that account's key back" in shop.run("reconcile", status=1)
        assert other == []
    shop.sql("UPDATE attempts SET at = at + 25 * 3600000")
    shop.start()
    assert (outcome(client.complete(checkout, key="k")), len(stripe.charges())) == ("completed", 1)


def test_an_authorization_in_another_account_stays_listed(agent, stripe):
    shop, page = agent.shop, open_stripe_page(agent.create(addressed()))
    shop.stop()
    authorize(page)
    with stripe.another_account():
        shop.start()
        eventually(lambda: shop.health()["status"] == "degraded", seconds=30)
        assert alert_kinds(shop) == ["authorization_open"]
        shop.stop()
    shop.start()
    eventually(lambda: stripe.charges() and alerts(shop) == [])


def test_a_page_that_was_captured_and_refunded_at_stripe_becomes_no_order(agent, stripe, mailpit, receiver):
    shop, page = agent.shop, open_stripe_page(agent.create(addressed()))
    shop.stop()
    back = authorize(page)
    (intent,) = stripe.objects["payment_intents"]
    stripe.capture(intent["id"])
    stripe.add("refunds", payment_intent=intent["id"], amount=1740, currency="eur", status="succeeded", metadata={})
    shop.start()
    eventually(lambda: "Confirming" not in Page(back).text)
    assert (shop.facts("checkout.completed"), mailpit.inbox(BUYER), receiver.taken) == ([], [], [])
    shop.run("reconcile")


def test_objects_that_cannot_be_read_hide_no_chargeback(agent, stripe):
    order = agent.buy(addressed())
    stripe.add("refunds", status=None, metadata=None, amount=5, currency="eur", payment_intent="pi_theirs")
    stripe.add("disputes", amount="many")
    dispute(stripe)
    poll_often(agent.shop)
    eventually(lambda: Api(agent.shop).state(order) == "disputed", seconds=20)
    assert not Api(agent.shop).ship(order, 1, "PARCEL")


@on_sqlite
@pytest.mark.parametrize("sends_snapshots", [False, True])
def test_thin_events_and_snapshots_are_both_acted_on(agent, stripe, sends_snapshots):
    order, stripe.checkout.sends_snapshots = agent.buy(addressed()), sends_snapshots
    assert deliver(agent.shop, stripe.checkout.announce("charge.dispute.created", dispute(stripe))) == 200
    assert Api(agent.shop).state(order) == "disputed"


def test_an_appeal_reopens_a_lost_dispute_and_takes_only_the_appeals_evidence(agent, stripe, mailpit):
    shop, order = agent.shop, agent.buy(addressed())
    case = dispute(stripe, "lost")
    deliver(shop, stripe.checkout.announce("charge.dispute.closed", case))
    case["status"] = "appeal_needs_response"
    deliver(shop, stripe.checkout.announce("charge.dispute.updated", case))
    assert Api(shop).state(order) == "disputed"
    eventually(lambda: sum("ispute" in each["Subject"] for each in mailpit.inbox(OWNER)) == 2)
    assert Api(shop).stage(order) and list(case["evidence"]) == ["appeal"]


@on_sqlite
def test_visits_to_the_return_address_cannot_use_up_the_rate_limit(agent, stripe):
    open_stripe_page(agent.create(addressed()))
    back, done = stripe.objects["sessions"][0]["success_url"], threading.Event()

    def visit():
        visits = 0
        while not done.is_set() or visits < 60:
            visits += bool(Page(back))
        return visits

    started = time.monotonic()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        visitors = [pool.submit(visit) for _ in range(4)]
        outcomes = {outcome(agent.complete(agent.create(addressed()))) for _ in range(10)}
        done.set()
        assert sum(each.result() for each in visitors) >= 240
    assert outcomes == {"completed"}
    assert stripe.reads("checkout/sessions/") < 8 + 2 * (time.monotonic() - started)


def test_recovery_and_the_first_poll_read_a_few_pages_of_a_large_account(client, stripe):
    shop, checkout = client.shop, client.create()
    client.buy()
    stripe.add_others(3000, paths=("payment_intents",))
    stripe.add_others(3000, seconds_apart=600, paths=("refunds",))
    stripe.faults.extend([500, 500])
    stripe.calls.clear()
    assert outcome(client.complete(checkout, key="k")) == "payment_ambiguous"
    assert outcome(client.complete(checkout, key="k")) == "completed"
    assert stripe.reads("payment_intents") <= 10
    shop.tables = shop.tables.replace("[rail]", "[rail]\npoll_seconds = 2")
    shop.start()
    eventually(lambda: stripe.reads("disputes"))
    assert stripe.reads("refunds") <= 10


@on_sqlite
def test_a_paid_page_is_found_without_reading_each_unpaid_one(agent, stripe):
    shop = agent.shop
    for _ in range(60):
        open_stripe_page(agent.create(addressed()))
    last = open_stripe_page(agent.create(addressed()))
    shop.stop()
    authorize(last)
    time.sleep(5)
    stripe.calls.clear()
    shop.start()
    eventually(stripe.charges)
    before_capture = stripe.calls[: next(at for at, call in enumerate(stripe.calls) if call.endswith("/capture"))]
    assert len(before_capture) < 30


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_idle_instances_stay_within_the_smallest_read_allowance(client, stripe, tmp_path):
    shop = client.shop
    client.buy()
    (tmp_path / "second").mkdir()
    second, speed, seconds = shop.copy_without_data(tmp_path / "second"), 300, 20
    second.top = f'data_dir = "{shop.folder}/data"'
    try:
        for instance in (shop, second):
            instance.environment = {**instance.environment, **later(f"+0 x{speed}")}
            instance.start()
        eventually(lambda: stripe.reads("disputes"))
        stripe.calls.clear()
        time.sleep(seconds)
        reads = stripe.reads()
    finally:
        second.kill()
    assert stripe.reads("disputes") > 2
    assert reads * (30 * 86400) / (speed * seconds) < 10_000


@on_sqlite
def test_a_key_that_may_not_read_its_account_can_be_replaced(client, stripe):
    shop, stripe.refusals["GET /v1/account"] = client.shop, 403
    named, stripe.account["id"] = stripe.account["id"], "unnamed"
    shop.start()
    order, stripe.account["id"] = client.buy(), named
    shop.run("refund", order)


@on_sqlite
def test_a_visitor_cannot_make_payments_look_broken(agent, stripe):
    stripe.faults.append(error(400, "invalid_request_error", code="email_invalid", param="customer_email"))
    assert "/shop/order/" in Page(authorize(open_stripe_page(agent.create(addressed())))).location
    stripe.faults.append(429)
    assert not Page(agent.create(addressed())["continue_url"]).submit().location.startswith(stripe.url)
    assert alerts(agent.shop) == []
