import concurrent.futures
import contextlib
import json
import sqlite3

import pytest
import stripe as library
from helpers import eventually, stripe_rail
from stripe_stand_in import OTHERS, TOKEN


@pytest.fixture
def tables(stripe):
    return stripe_rail(stripe, timeout_seconds=10)


@pytest.fixture
def environment():
    return {"STRIPE_SECRET_KEY": "sk_test_key"}


def unresolved(shop):
    return shop.buyer.get("/health")["unresolved_payments"]


def test_stripes_own_library_works_against_the_stand_in(stripe):
    client = library.StripeClient("sk_test_key", base_addresses={"api": stripe.url}, max_network_retries=0).v1
    charge = {"amount": 500, "currency": "eur", "confirm": True, "payment_method": "pm_card_visa"}

    def create(key, **changes):
        return client.payment_intents.create({**charge, **changes}, {"idempotency_key": key})

    first = create("a")
    assert (first.status, create("a").id) == ("succeeded", first.id)
    with pytest.raises(library.IdempotencyError):
        create("a", amount=501)
    with pytest.raises(library.CardError):
        create("b", payment_method="pm_card_visa_chargeDeclined")

    stripe.faults.extend(["drop", "hold"])
    with pytest.raises(library.APIConnectionError):
        create("c")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        held = pool.submit(create, "d")
        eventually(lambda: "d" in stripe.keys)
        with pytest.raises(library.StripeError) as clash:
            create("d")
        stripe.release.set()
    assert (clash.value.http_status, held.result().status, len(stripe.charges())) == (409, "succeeded", 3)
    assert client.refunds.create({"payment_intent": first.id}).amount == 500
    assert len(list(client.payment_intents.list({"limit": 50}).auto_paging_iter())) == OTHERS + 4


def test_the_instrument_picks_the_credential(shop, stripe):
    quote = shop.anonymous_search()
    reply = shop.checkout(quote, shop.token("--instrument", "my-wallet"))
    assert reply["settlement"] == {
        "rail": "stripe-test",
        "outcome": "captured",
        "payment_status": "succeeded",
        "charged": True,
    }
    (sent,) = stripe.posts
    assert (sent["payment_method"], sent["amount"], sent["version"]) == (
        "pm_card_visa",
        str(quote["total"]),
        "2026-12-16.endive",
    )
    assert (sent["metadata[quote_id]"], sent["key"]) == (quote["id"], f"{quote['id']}-1")
    assert "pi_secret" not in json.dumps(reply) + shop.run("ledger", "export")

    assert shop.checkout(shop.anonymous_search(), shop.token("--instrument", "spt_1"))["code"] == "ok"
    assert stripe.posts[-1][TOKEN] == "spt_1"
    for instrument in ("pm_card_visa_chargeDeclined", "pm_card_authenticationRequired", "pm_missing"):
        assert (
            shop.checkout(shop.anonymous_search(), shop.token("--instrument", instrument))["code"] == "payment_declined"
        )


@pytest.mark.parametrize(
    ("faults", "first", "repeat", "posts"),
    [
        (["drop"], "ok", "mandate_consumed", 2),
        ([429, 409], "ok", "mandate_consumed", 3),
        ([503], "ok", "mandate_consumed", 2),
        (["drop", "drop"], "payment_ambiguous", "ok", 2),
        (["drop", 401], "payment_ambiguous", "ok", 2),
        ([500, 400], "payment_ambiguous", "ok", 2),
        ([409, 429, 429, 401], "payment_ambiguous", "ok", 4),
        (["stored-500"], "payment_ambiguous", "ok", 1),
        ([401], "rail_unavailable", "ok", 1),
        ([429, 429, 429], "rail_unavailable", "ok", 3),
    ],
)
def test_any_fault_ends_in_one_charge(shop, stripe, faults, first, repeat, posts):
    quote, token = shop.anonymous_search(), shop.token()
    stripe.faults.extend(faults)
    assert (shop.checkout(quote, token)["code"], len(stripe.posts)) == (first, posts)
    assert shop.checkout(quote, token)["code"] == repeat
    assert len(stripe.charges()) == len(shop.facts("checkout.completed")) == 1


def test_only_succeeded_for_the_exact_amount_is_paid(shop, stripe):
    token = shop.token()
    stripe.faults.extend(
        [{"status": "requires_action"}, {"status": "processing"}, {"amount_received": 1}, {"currency": "usd"}]
    )
    codes = [shop.checkout(shop.anonymous_search(), token)["code"] for _ in range(4)]
    assert codes == ["payment_declined"] + 3 * ["payment_ambiguous"]

    stripe.objects["payment_intents"][1]["status"] = "succeeded"
    eventually(lambda: unresolved(shop) == 2)
    (sale,) = shop.facts("checkout.completed")
    assert sale["recovered"] and shop.buyer.get("/health")["status"] == "degraded"


def test_after_a_day_a_payment_is_looked_up_and_never_resent(shop, stripe):
    token, charged, lost = shop.token(), shop.anonymous_search(), shop.anonymous_search()
    stripe.faults.extend(["drop", "drop", 503, 503])
    assert {shop.checkout(quote, token)["code"] for quote in (charged, lost)} == {"payment_ambiguous"}
    shop.kill()
    with contextlib.closing(sqlite3.connect(shop.folder / "data/counterfoil.db")) as database, database:
        database.execute("UPDATE attempts SET at = at - 25 * 3600000, lease_until = 0")
    stripe.keys.clear()
    shop.start()
    eventually(lambda: unresolved(shop) == 0)
    assert len(stripe.posts) == 4
    assert [sale["quote_id"] for sale in shop.facts("checkout.completed")] == [charged["id"]]
    assert [facts["quote_id"] for facts in shop.facts("payment.abandoned")] == [lost["id"]]


def test_refunds_repeat_safely_and_never_pass_what_was_paid(shop, stripe):
    quote = shop.anonymous_search()
    sale = shop.checkout(quote, shop.token())
    part = ["refund", sale["order_id"], "--amount", "10.00", "--id", "ticket-1"]
    stripe.faults.append("drop")
    assert "same command again" in shop.run(*part, status=1)
    stripe.keys.clear()
    assert shop.run(*part) == shop.run(*part)
    assert "another --id" in shop.run("refund", quote["id"], "--amount", "0.05", "--id", "ticket-1", status=1)
    assert "left to refund" in shop.run(
        "refund", quote["id"], "--amount", f"{quote['total'] / 100:.2f}", "--id", "2", status=1
    )
    assert shop.run("refund", sale["payment_intent"]["id"]) == shop.run("refund", quote["id"])
    amounts = [1000, quote["total"] - 1000]
    assert [each["amount"] for each in stripe.objects["refunds"]] == amounts
    assert [facts["amount"] for facts in shop.facts("payment.refunded")] == amounts


def test_reconcile_records_reversals_and_lists_what_either_side_lacks(shop, stripe):
    token = shop.token()
    first, second = (shop.checkout(shop.anonymous_search(), token)["payment_intent"]["id"] for _ in range(2))
    shop.run("refund", first, "--amount", "1.00", "--id", "ours")
    refund = stripe.add("refunds", payment_intent=first, amount=700, currency="eur", status="succeeded")
    stripe.add("disputes", payment_intent=second, amount=900, currency="eur", status="needs_response")
    assert [len(json.loads(shop.run("reconcile", "--json"))["recorded"]) for _ in range(2)] == [2, 0]
    assert [facts["amount"] for facts in shop.facts("payment.refunded") + shop.facts("payment.disputed")] == [
        100,
        700,
        900,
    ]

    refund["status"] = "failed"
    stray = stripe.add("payment_intents", status="succeeded", amount=5, amount_received=5, currency="eur")
    del stripe.objects["payment_intents"][1]
    assert stray["id"] not in shop.run("reconcile", status=1)
    report = shop.run("reconcile", "--all", status=1)
    assert f"Missing from the ledger: {stray['id']}" in report and f"Missing from the rail: {second}" in report
    assert len(shop.facts("refund.reversed")) == 1


def test_a_live_key_starts_only_a_seller_that_is_fit_for_it(shop):
    invented = shop.anonymous_search()
    shop.kill()
    shop.environment.update(STRIPE_SECRET_KEY="sk_live_key", SERPAPI_API_KEY="key")
    assert all(fault in shop.run("serve", status=2) for fault in ("Fixture fares", "order_webhook"))
    base = shop.tables
    shop.tables = base + '[fares]\nsource = "serpapi"\n[[buyers]]\ndomain = "buyer.sandbox.test"\n'
    shop.write_config()
    assert all(fault in shop.run("serve", status=2) for fault in ("fixture_fallback", "Sandbox keys"))

    shop.tables = base + '[fares]\nsource = "none"\n[merchant]\nname = "Flights"\n'
    shop.top = 'public_url = "https://shop.test"'
    assert shop.start().checkout(invented, shop.token("--instrument", "pm_1"))["code"] == "quote_unavailable"


def test_a_refund_that_never_reached_stripe_holds_nothing_or_is_listed(shop, stripe):
    token = shop.token()
    shop.run("buy", "--mandate", "token", "--token", token)
    (payment,) = (facts["payment_intent"] for facts in shop.facts("checkout.completed"))
    stripe.faults.extend([401, 500])
    assert "Not refunded" in shop.run("refund", payment, status=1)
    assert "same command again" in shop.run("refund", payment, "--amount", "1.00", "--id", "a", status=1)
    assert f'counterfoil refund {payment} --id "a"' in shop.run("reconcile", status=1)
    shop.run("refund", payment, "--id", "a")
    shop.run("refund", payment)

    stripe.objects["refunds"][0].update(status="failed", created=stripe.objects["refunds"][0]["created"] - 30 * 86400)
    assert "Recorded the refund" in shop.run("reconcile", "--from", shop.day, status=1)
    assert "EUR 1.00 is left" in shop.run("refund", payment, status=1)
