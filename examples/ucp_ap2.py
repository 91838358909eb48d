"""Buys from a sandbox shop under AP2 mandates. Run it in the shop's folder, with the shop's URL and a product's id."""

import base64
import hashlib
import json
import pathlib
import secrets
import sys
import time
import urllib.request
import uuid
from typing import Any

from jwcrypto import jwk, jws

Json = dict[str, Any]
SHOP, PRODUCT = sys.argv[1:]
AUTHORITY = jwk.JWK.from_pem(pathlib.Path("sandbox/authority.pem").read_bytes())


def post(path: str, body: Json) -> Json:
    headers = {
        "UCP-Agent": 'profile="https://platform.sandbox.test/.well-known/ucp"',
        "X-API-Key": pathlib.Path("sandbox/platform.key").read_text(),
        "Idempotency-Key": str(uuid.uuid4()),
    }
    with urllib.request.urlopen(
        urllib.request.Request(f"{SHOP}/ucp{path}", json.dumps(body).encode(), headers)
    ) as reply:
        answer: Json = json.load(reply)
    return answer


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def digest(text: str) -> str:
    return base64url(hashlib.sha256(text.encode()).digest())


def direct_mandate(content: Json) -> str:
    """The authority itself approves this very checkout, so the chain has no hop."""
    disclosure = base64url(json.dumps([secrets.token_urlsafe(), {**content, "iat": int(time.time())}]).encode())
    token = jws.JWS(json.dumps({"delegate_payload": [{"...": digest(disclosure)}]}).encode())
    token.add_signature(AUTHORITY, protected={"alg": "ES256", "kid": AUTHORITY.thumbprint()})
    return f"{token.serialize(compact=True)}~{disclosure}~"


address = {"first_name": "Test", "last_name": "Buyer", "street_address": "Calle Mayor 1", "address_locality": "Madrid"}
address |= {"postal_code": "28013", "address_country": "ES"}
checkout = post(
    "/checkout-sessions",
    {
        "line_items": [{"item": {"id": PRODUCT}, "quantity": 1}],
        "buyer": {"email": "buyer@example.com"},
        "fulfillment": {"methods": [{"destinations": [address], "groups": [{"selected_option_id": "standard"}]}]},
    },
)
if checkout.get("status") != "ready_for_complete":
    sys.exit(f"The checkout is not ready: {checkout['messages']}")
if "ap2" not in checkout:
    sys.exit("AP2 was not negotiated. Add its capability to sandbox/platform.json, and restart the shop.")

checkout_jwt = checkout["ap2"]["checkout_jwt"]
what = {"vct": "mandate.checkout.1", "checkout_jwt": checkout_jwt, "checkout_hash": digest(checkout_jwt)}
how = {
    "vct": "mandate.payment.1",
    "transaction_id": digest(checkout_jwt),
    "payee": checkout["merchant"],
    "payment_amount": {"amount": checkout["totals"][-1]["amount"], "currency": checkout["currency"]},
    "payment_instrument": {"type": "card", "id": "card-1"},
}
credential = {"type": "card", "token": direct_mandate(how)}
done = post(
    f"/checkout-sessions/{checkout['id']}/complete",
    {
        "ap2": {"checkout_mandate": direct_mandate(what)},
        "payment": {
            "instruments": [{"id": "card-1", "handler_id": "simulation", "type": "card", "credential": credential}]
        },
    },
)
print(done["status"], done.get("order", {}).get("id") or done["messages"])
