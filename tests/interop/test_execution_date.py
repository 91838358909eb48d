"""`counterfoil verify` on a payment mandate that names its day."""

import json

import pytest
from chains import Mint, Sale, key
from test_differential import checkout


@pytest.mark.parametrize(
    ("day", "status", "words"),
    [
        ("2020-01-01", 1, "refuse (invalid_mandate): payment.execution_date"),
        ("2999-01-01", 0, "on 2999-01-01T00:00:00Z and no sooner"),
    ],
)
def test_a_window_that_has_closed_is_refused_and_a_later_day_is_named(shop, day, status, words):
    class Dated(Sale):
        def closed(self):
            buys, pays = super().closed()
            return buys, {**pays, "execution_date": day}

    mint = Mint(1)
    mint.limits = [{"type": "payment.execution_date", "not_after": day}]
    sale = Dated(checkout(mint), "shop")
    case = dict(zip(("checkout_chain", "payment_chain"), mint.pair("two-hop", sale)))
    case |= {"issuer_jwks": {"keys": [{**mint.authority.jwk, "kid": mint.authority.kid}]}, "now": mint.now}
    case |= {"expected_aud": sale.aud, "expected_nonce": sale.nonce}
    case |= {"seller_jwk": key("seller").jwk, "checkout_jwt": sale.jwt}
    (shop.folder / "case.json").write_text(json.dumps(case))
    assert words in shop.run("verify", "case.json", status=status)
