"""A refund is paid once, and one that does not go through is never lost."""

import concurrent.futures
import json
import shlex
import threading

import pytest
from helpers import eventually, libfaketime
from stripe_stand_in import error


def reversals(shop, order):
    return json.loads(shop.run("orders", "show", order, "--json"))["reversals"]


def test_a_slow_terminal_does_not_undo_a_refund_that_another_made(client, stripe):
    shop, order, failure = client.shop, client.buy(), threading.Event()
    command = ["refund", order, "--amount", "4.00", "--id", "X"]
    stripe.slow_failures.append(failure)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        slow = pool.submit(shop.run, *command)
        eventually(lambda: stripe.gets)
        said = shop.run(*command)
        failure.set()
        assert slow.result() == said == shop.run(*command)
    assert (len(stripe.objects["refunds"]), shop.facts("refund.reversed")) == (1, [])


def test_nor_one_that_another_is_still_sending(client, stripe):
    shop, order, failure = client.shop, client.buy(), threading.Event()
    command = ["refund", order, "--amount", "4.00", "--id", "X"]
    stripe.slow_failures.append(failure)
    stripe.faults.append("drop")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        slow = pool.submit(shop.run, *command, status=1)
        eventually(lambda: stripe.gets)
        shop.run(*command, status=1)
        failure.set()
        assert "unknown" in slow.result()
    shop.run(*command)
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [400]


@pytest.mark.parametrize(("end", "teller"), [("failed", "reconcile"), ("canceled", "refund")])
def test_a_pending_refund_is_shown_and_its_failure_is_told(client, stripe, receiver, end, teller):
    shop, order = client.shop, client.buy()
    command = ["refund", order, "--amount", "4.00", "--id", "X"]
    stripe.faults.append({"status": "pending"})
    shop.run(*command)
    (refund,) = stripe.objects["refunds"]
    pending = {"id": refund["id"], "kind": "refund", "state": "pending", "amount": 400, "tax": 0}
    assert reversals(shop, order) == [pending]
    assert refund["id"] in shop.run("orders", "show", order)
    assert [each["status"] for each in client.call("GET", f"/orders/{order}")["adjustments"]] == ["pending"]
    assert "never reached" not in shop.run("reconcile")

    refund["status"] = end
    assert refund["id"] in shop.run(*(command if teller == "refund" else [teller]), status=1)
    assert [facts["reversal_id"] for facts in shop.facts("refund.failed")] == [refund["id"]]
    eventually(lambda: receiver.events(order))
    eventually(lambda: [each["state"] for each in receiver.events(order)[-1]["reversals"]] == ["void"], seconds=10)
    shop.run("reconcile", status=1)
    assert "--retry" in shop.run(*command, status=1) and len(stripe.objects["refunds"]) == 1
    assert shop.run(*command, "--retry") == shop.run(*command, "--retry")
    shop.run("reconcile")
    assert [each["state"] for each in reversals(shop, order)] == ["void", "done"]


def test_the_advised_command_makes_that_very_refund(client, stripe):
    shop, order = client.shop, client.buy()
    stripe.faults.append(500)
    shop.run("refund", order, "--amount", "4.00", "--id", "it's $HOME", status=1)
    advice = shlex.split(shop.run("reconcile", status=1).split("run: counterfoil ")[1].splitlines()[0])
    assert advice[2:] == ["--id", "it's $HOME", "--amount", "4.00"]
    shop.run(*advice)
    assert [refund["amount"] for refund in stripe.objects["refunds"]] == [400]


@pytest.mark.parametrize("status", ["warning_needs_response", "warning_under_review", "prevented"])
def test_an_inquiry_or_a_prevented_dispute_blocks_no_refund(client, stripe, status):
    shop, order = client.shop, client.buy()
    stripe.add("disputes", payment_intent=stripe.charges()[0]["id"], amount=1250, currency="eur", status=status)
    shop.run("reconcile")
    assert "pending" not in [each["status"] for each in client.call("GET", f"/orders/{order}")["adjustments"]]
    assert "EUR 12.50 is refunded" in shop.run("refund", order)


def test_an_inquiry_that_becomes_a_chargeback_does(client, stripe):
    shop, order = client.shop, client.buy()
    common = {"payment_intent": stripe.charges()[0]["id"], "amount": 1250, "currency": "eur"}
    dispute = stripe.add("disputes", status="warning_needs_response", **common)
    shop.run("reconcile")
    dispute["status"] = "needs_response"
    assert "chargeback" in shop.run("reconcile")
    assert "left to refund" in shop.run("refund", order, status=1)


def test_a_refund_whose_refusal_the_rail_has_stored_is_sent_under_a_new_key(client, stripe):
    shop, order = client.shop, client.buy()
    command = ["refund", order, "--amount", "4.00", "--id", "X"]
    stripe.faults.append("stored-400")
    assert "Not refunded" in shop.run(*command, status=1)
    assert shop.run(*command) == shop.run(*command)
    _, refused, replayed, made = (post["key"] for post in stripe.posts)
    assert refused == replayed != made and len(stripe.objects["refunds"]) == 1


def test_one_that_it_has_not_stored_keeps_its_key_for_the_sake_of_a_slow_terminal(client, stripe):
    shop, order, listed = client.shop, client.buy(), threading.Event()
    command = ["refund", order, "--amount", "4.00", "--id", "X"]
    stripe.slow_answers.append(listed)
    stripe.faults.append(error(400, "invalid_request_error", code="balance_insufficient"))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        slow = pool.submit(shop.run, *command)
        eventually(lambda: not stripe.slow_answers)
        shop.run(*command, status=1)
        said = shop.run(*command)
        listed.set()
        assert (slow.result(), len(stripe.objects["refunds"])) == (said, 1)


def test_a_failed_refund_is_due_until_one_made_since_makes_up_for_it(client, stripe):
    shop, order = client.shop, client.buy()
    shop.stop()

    def state():
        return json.loads(shop.run("orders", "show", order, "--json"))["state"]

    terms = {"payment_intent": stripe.charges()[0]["id"], "currency": "eur", "metadata": {}}
    for amount in ("1.00", "2.00"):
        shop.run("refund", order, "--amount", amount, "--id", amount)
    stripe.add("refunds", amount=300, status="succeeded", **terms)
    shop.run("reconcile")
    shop.environment |= {"LD_PRELOAD": libfaketime(), "FAKETIME": "+3h", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    shop.run("refund", order, "--amount", "3.00", "--id", "unrelated")
    for refund in stripe.objects["refunds"][:2]:
        refund["status"] = "failed"
    shop.run("reconcile", status=1)
    assert state() == "refund_due"
    shop.run("refund", order, "--amount", "2.00", "--id", "2.00", "--retry")
    assert state() == "refund_due"

    # The merchant makes up for a failure before we have heard of it: in the dashboard, and then here.
    for status in ("failed", "succeeded"):
        stripe.add("refunds", amount=100, status=status, **terms)
    shop.run("reconcile")
    assert state() == "to_ship"
    stripe.objects["refunds"][-1]["status"] = "failed"
    shop.run("refund", order, "--amount", "1.00", "--id", "again")
    assert (state(), len(shop.facts("refund.reversed"))) == ("to_ship", 3)


def test_a_dispute_file_tells_of_a_refund_that_is_under_way_or_has_failed(client, stripe):
    shop, order = client.shop, client.buy()
    stripe.faults.append({"status": "pending"})
    shop.run("refund", order, "--amount", "4.00", "--id", "X")
    (refund,) = stripe.objects["refunds"]
    assert f"{refund['id']} of EUR 4.00 was under way" in shop.run("dispute", "export", order, "--format", "html")
    refund["status"] = "failed"
    shop.run("reconcile", status=1)
    said = shop.run("dispute", "export", order, "--format", "html")
    assert "was found to have failed" in said and f"chargeback {refund['id']}" not in said
