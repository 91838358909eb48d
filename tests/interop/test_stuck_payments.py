"""A reservation is released only when its payment can no longer succeed, and an operator can end one that is stuck."""

import json
import time

import pytest
from helpers import eventually
from listed_shop import cart, outcome
from stripe_stand_in import error


def stuck(shop):
    return [json.loads(line) for line in shop.run("payments", "list", "--json").splitlines()]


def test_a_payment_that_wants_action_is_cancelled_before_it_is_released(client, stripe):
    stripe.faults.append({"status": "requires_action"})
    assert outcome(client.complete(client.create())) == "payment_declined"
    assert stripe.objects["payment_intents"][0]["status"] == "canceled"


def test_one_that_cannot_be_cancelled_is_held_and_may_yet_pay(client, stripe):
    checkout, stripe.cancels = client.create(), False
    stripe.faults.append({"status": "requires_action"})
    assert outcome(client.complete(checkout)) == "payment_ambiguous"
    assert outcome(client.complete(checkout, "pm_another")) == "payment_ambiguous"
    stripe.objects["payment_intents"][0]["status"] = "succeeded"
    assert (outcome(client.complete(checkout, "pm_another")), len(stripe.posts)) == ("completed", 1)


def test_a_half_made_payment_is_looked_up_and_cancelled(client, stripe):
    checkout = client.create(cart("lamp"))
    stripe.faults.append("stored-500")
    assert outcome(client.complete(checkout, key="k")) == "payment_ambiguous"
    (intent,) = stripe.objects["payment_intents"]
    intent.update(status="requires_confirmation", amount_received=0)
    assert outcome(client.complete(checkout, key="k")) == "payment_declined"
    assert [each["status"] for each in stripe.objects["payment_intents"]] == ["canceled"]
    assert outcome(client.create(cart("lamp"))) == "ready_for_complete"
    assert time.time() < int(stripe.gets[-1]["created[lte]"]) < time.time() + 3 * 86400


def test_a_payment_that_cannot_be_looked_up_is_sent_again_only_under_its_key(client, stripe):
    checkout, stripe.listing = client.create(), False
    stripe.faults.append("stored-500")
    assert [outcome(client.complete(checkout, key="k")) for _ in range(2)] == ["payment_ambiguous"] * 2
    assert len({post["key"] for post in stripe.posts}) == len(stripe.charges()) == 1


def test_a_charge_for_another_amount_is_listed_refunded_and_released(client, stripe):
    shop, checkout = client.shop, client.create(cart("lamp"))
    assert stuck(shop) == []
    stripe.faults.append({"amount_received": 100})
    assert outcome(client.complete(checkout)) == "payment_ambiguous"
    (payment,), (intent,) = stuck(shop), stripe.charges()
    assert (payment["payment_intent"], payment["amount"]) == (intent["id"], 14900) and "EUR 1.00" in payment["reason"]
    assert f"payments resolve {payment['attempt_id']}" in shop.run("reconcile", status=1)

    stripe.faults.append({"status": "pending"})
    shop.run("payments", "resolve", intent["id"], status=1)
    assert outcome(client.create(cart("lamp"))) == "out_of_stock"
    stripe.objects["refunds"][0]["status"] = "succeeded"
    assert "refunded" in shop.run("payments", "resolve", payment["attempt_id"])
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [100]
    (ended,) = shop.facts("payment.abandoned")
    assert (ended["operation"], ended["refunded"]) == ("payments resolve", 100)
    assert (stuck(shop), outcome(client.read(checkout))) == ([], "ready_for_complete")
    shop.run("reconcile")


def test_resolving_never_frees_what_may_have_been_paid(client, stripe):
    shop, processing, lost = client.shop, client.create(), client.create()
    stripe.faults.extend([{"status": "processing"}, 500, 500])
    assert {outcome(client.complete(each)) for each in (processing, lost)} == {"payment_ambiguous"}
    shop.stop()
    first, second = (payment["quote_id"] for payment in stuck(shop))
    for name in (first, second):
        shop.run("payments", "resolve", name, status=1)
    assert (len(stuck(shop)), len(stripe.posts)) == (2, 3)

    stripe.objects["payment_intents"][0]["status"] = "succeeded"
    shop.sql("UPDATE attempts SET at = at - 25 * 3600000")
    assert "paid" in shop.run("payments", "resolve", first) and "released" in shop.run("payments", "resolve", second)
    assert [sale["quote_id"] for sale in shop.facts("checkout.completed")] == [first]
    assert (stuck(shop), len(stripe.posts)) == ([], 3)
    assert "payments list" in shop.run("payments", "resolve", "pi_unknown", status=2)


@pytest.mark.parametrize("members", [{"code": "parameter_unknown", "param": "error_on_requires_action"}, {}])
def test_the_sellers_own_fault_is_not_blamed_on_the_card(client, stripe, members):
    shop, checkout = client.shop, client.create()
    stripe.faults.append(error(400, "invalid_request_error", **members))
    refused = client.complete(checkout, key="k")
    assert outcome(refused) == "rail_unavailable" and "not your card" in refused["content"]
    assert members.get("param", "invalid_request_error") in shop.log() and shop.health()["status"] == "degraded"
    assert outcome(client.complete(checkout, key="k")) == "completed"
    eventually(lambda: shop.health()["status"] == "ok", seconds=5)


def test_a_bad_credential_is_still_a_decline(client, stripe):
    stripe.faults.append(error(400, "invalid_request_error", code="resource_missing", param="payment_method"))
    assert outcome(client.complete(client.create())) == "payment_declined"
    assert client.shop.health()["status"] == "ok"


def test_a_second_key_that_joined_a_payment_shares_its_decline(client, stripe):
    checkout = client.create()
    stripe.faults.append({"status": "processing"})
    assert [outcome(client.complete(checkout, key=key)) for key in "ab"] == ["payment_ambiguous"] * 2
    stripe.objects["payment_intents"][0]["status"] = "canceled"
    assert outcome(client.complete(checkout, key="a")) == "payment_declined"
    client.update(checkout, cart(quantity=8))
    assert (outcome(client.complete(checkout, key="b")), stripe.charges()) == ("payment_declined", [])


def test_a_payment_that_was_refunded_while_it_was_unknown_becomes_no_order(client, stripe):
    shop, checkout, stripe.listing = client.shop, client.create(cart("lamp")), False
    stripe.faults.append({"status": "processing"})
    assert outcome(client.complete(checkout, key="k")) == "payment_ambiguous"
    (intent,) = stripe.objects["payment_intents"]
    terms = {"payment_intent": intent["id"], "amount": 14900, "currency": "eur", "metadata": {}}
    refund = stripe.add("refunds", status="pending", **terms)
    intent["status"], stripe.listing = "succeeded", True
    assert "still pending" in shop.run("payments", "resolve", intent["id"], status=1)
    refund["status"] = "succeeded"
    assert "refunded" in shop.run("payments", "resolve", intent["id"])
    assert (shop.facts("checkout.completed"), outcome(client.create(cart("lamp")))) == ([], "ready_for_complete")
    shop.run("reconcile")
    assert (outcome(client.complete(checkout, key="k")), len(stripe.posts)) == ("payment_declined", 1)


def test_keys_that_join_a_payment_leave_room_and_keep_their_own_card(client, stripe):
    checkout = client.create()
    stripe.faults.append({"status": "processing"})
    client.complete(checkout)
    assert outcome(client.complete(checkout, "pm_another", key="other")) == "payment_ambiguous"
    for _ in range(260):
        client.complete(checkout)
    stripe.objects["payment_intents"][0]["status"] = "canceled"
    assert outcome(client.complete(checkout)) == "payment_declined"
    assert outcome(client.update(checkout, cart(quantity=2))) == "ready_for_complete"
    assert outcome(client.complete(checkout, "pm_another", key="other")) == "completed"
