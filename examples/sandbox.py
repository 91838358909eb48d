"""What both buyers need: HTTP, the seller's signature, and AP2 mandates under the keys of `init --sandbox`."""

import base64
import hashlib
import json
import pathlib
import secrets
import sys
import time
import urllib.error
import urllib.request
from typing import Any, NoReturn

from jwcrypto import jwk, jws

Json = dict[str, Any]
AUTHORITY, AGENT = (jwk.JWK.from_pem(pathlib.Path(f"sandbox/{n}.pem").read_bytes()) for n in ("authority", "buyer"))


def refuse(reply: Json) -> NoReturn:
    error = reply.get("error", reply)
    sys.exit(f"Refused: {error['code']}. {error.get('message') or error['content']}")


def call(url: str, body: Json | None = None, headers: dict[str, str] | None = None) -> Json:
    data, headers = json.dumps(body).encode() if body else None, {"Content-Type": "application/json", **(headers or {})}
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as reply:
            return dict(json.load(reply))
    except urllib.error.HTTPError as refusal:
        refuse(json.load(refusal))


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def digest(text: str) -> str:
    return base64url(hashlib.sha256(text.encode()).digest())


def sign(key: jwk.JWK, typ: str, claims: Json) -> str:
    token = jws.JWS(json.dumps(claims).encode())
    token.add_signature(key, protected={"alg": "ES256", "typ": typ, "kid": key.thumbprint()})
    return str(token.serialize(compact=True))


def verified(seller: str, jwt: str) -> Json:
    """The claims, if one of the seller's published keys signed them."""
    token = jws.JWS()
    token.deserialize(jwt, jwk.JWKSet.from_json(json.dumps(call(f"{seller}/.well-known/jwks.json"))), "ES256")
    return dict(json.loads(token.payload))


def segment(key: jwk.JWK, typ: str, claims: Json, mandate: Json) -> str:
    disclosure = base64url(json.dumps([secrets.token_urlsafe(), mandate]).encode())
    return f"{sign(key, typ, {**claims, 'delegate_payload': [{'...': digest(disclosure)}]})}~{disclosure}~"


class Permission:
    """What the person allows: one item, up to a cap. It is signed from their request, before the seller is asked."""

    def __init__(self, item: str, currency: str, cap: int) -> None:
        self.item, self.currency = item, currency
        wanted = {"id": "1", "quantity": 1, "acceptable_items": [{"id": item, "title": item}]}
        self.may_buy = self.authorize("mandate.checkout.open.1", {"type": "checkout.line_items", "items": [wanted]})
        self.may_pay = self.authorize(
            "mandate.payment.open.1",
            {"type": "payment.amount_range", "currency": currency, "max": cap},
            {"type": "payment.reference", "conditional_transaction_id": digest(self.may_buy)},
        )

    @staticmethod
    def authorize(vct: str, *constraints: Json) -> str:
        now, holder = int(time.time()), {"jwk": AGENT.export_public(as_dict=True)}
        mandate = {"vct": vct, "iat": now, "exp": now + 600, "cnf": holder, "constraints": constraints}
        return segment(AUTHORITY, "example+sd-jwt", {"iss": "https://authority.sandbox.test"}, mandate)

    def close(self, seller: str, checkout_jwt: str) -> list[str]:
        """The checkout's chain and the payment's, if the seller has signed exactly what was asked for."""
        checkout = verified(seller, checkout_jwt)
        offered = [(line["item"]["id"], line["quantity"]) for line in checkout["line_items"]]
        if offered != [(self.item, 1)] or checkout["currency"] != self.currency:
            asked, got = f"{self.item} in {self.currency}", f"{offered} in {checkout['currency']}"
            refuse({"code": "quote_mismatch", "message": f"The request was for {asked}, and the seller offers {got}."})

        def extend(root: str, mandate: Json) -> str:
            claims = {"iat": int(time.time()), "aud": seller, "nonce": checkout["id"], "sd_hash": digest(root)}
            return f"{root}~{segment(AGENT, 'kb+sd-jwt', claims, mandate)}"

        buys = {"vct": "mandate.checkout.1", "checkout_jwt": checkout_jwt, "checkout_hash": digest(checkout_jwt)}
        pays = {
            "vct": "mandate.payment.1",
            "transaction_id": digest(checkout_jwt),
            "payee": checkout["merchant"],
            "payment_amount": {"amount": checkout["totals"][-1]["amount"], "currency": self.currency},
            "payment_instrument": {"type": "card", "id": "card-1"},
        }
        return [extend(self.may_buy, buys), extend(self.may_pay, pays)]
