"""`counterfoil verify` on pairs whose verdict depends on a date, a rounded total or the merchant's policy."""

import json
import subprocess

import pytest
from buyer import unb64
from chains import Mint, Sale, key
from conftest import BINARY
from test_differential import checkout


def verify(mint, sale, **more):
    case = dict(zip(("checkout_chain", "payment_chain"), mint.pair("two-hop", sale)))
    case |= {"issuer_jwks": {"keys": [{**mint.authority.jwk, "kid": mint.authority.kid}]}, "now": mint.now}
    case |= {"expected_aud": sale.aud, "expected_nonce": sale.nonce}
    case |= {"seller_jwk": key("seller").jwk, "checkout_jwt": sale.jwt, **more}
    ran = subprocess.run([BINARY, "verify", "-"], input=json.dumps(case), text=True, capture_output=True)
    return ran.returncode, ran.stdout + ran.stderr


@pytest.mark.parametrize(
    ("day", "status", "words"),
    [
        ("2020-01-01", 1, "refuse (invalid_mandate): payment.execution_date"),
        ("2999-01-01", 0, "on 2999-01-01T00:00:00Z and no sooner"),
    ],
)
def test_a_window_that_has_closed_is_refused_and_a_later_day_is_named(day, status, words):
    class Dated(Sale):
        def closed(self):
            buys, pays = super().closed()
            return buys, {**pays, "execution_date": day}

    mint = Mint(1)
    mint.limits = [{"type": "payment.execution_date", "not_after": day}]
    found, said = verify(mint, Dated(checkout(mint), "shop"))
    assert found == status and words in said


@pytest.mark.parametrize(("kind", "status"), [("rounding", 0), ("unexplained", 1)])
def test_an_intent_takes_a_total_that_was_rounded_down(kind, status):
    mint = Mint(1)
    mint.limits = [{"type": "counterfoil.intent", "intent": {"intent_id": "i", "purpose": "purchase", "version": 1}}]
    header, claims = (json.loads(unb64(part)) for part in checkout(mint).split(".")[:2])
    subtotal, total = claims["totals"]
    claims["totals"] = [subtotal, {"type": kind, "amount": -4}, total | {"amount": total["amount"] - 4}]
    found, said = verify(mint, Sale(key("seller").sign(header, claims), "shop"))
    assert found == status, said


@pytest.mark.parametrize("is_refundable", [True, False])
def test_an_intent_that_wants_refunds_is_judged_by_the_merchants_policy(is_refundable):
    intent = {"natural_language_description": "A mug", "intent_expiry": "2999-01-01", "requires_refundability": True}
    mint = Mint(1)
    mint.limits = [{"type": "counterfoil.intent", "intent": intent | {"user_cart_confirmation_required": False}}]
    found, said = verify(mint, Sale(checkout(mint), "shop"), merchant_refundable=is_refundable)
    assert found == (not is_refundable), said
