"""What both buyers need: the task, HTTP with retries, the checks of an offer and a receipt, and AP2 mandates."""

import base64
import hashlib
import json
import os
import pathlib
import secrets
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from typing import Any, NoReturn

from jwcrypto import jwk, jws
from jwcrypto.common import JWException

Json = dict[str, Any]
# After these refusals nothing was spent, and a new offer may be bought.
OUTDATED = ("quote_unavailable", "checkout_closed", "price_changed", "mandate_quote_mismatch")


def read_task() -> Json:
    """The task from `counterfoil test-agent`, or else from the command line and the keys of `init --sandbox`."""
    if path := os.environ.get("COUNTERFOIL_TASK"):
        return dict(json.loads(pathlib.Path(path).read_text()))
    keys = {
        "issuer": "https://authority.sandbox.test",
        "authority_key": "sandbox/authority.pem",
        "agent_id": "spiffe://buyer.sandbox.test/agent",
        "agent_key": "sandbox/buyer.pem",
    }
    limit = {"amount": int(sys.argv[2]), "currency": "EUR"}
    return {"url": sys.argv[1], "limit": limit, "quantity": 1, "instrument": "card-1", "keys": keys}


TASK = read_task()
SELLER = TASK["url"]
AUTHORITY, AGENT = (
    jwk.JWK.from_pem(pathlib.Path(TASK["keys"][name]).read_bytes()) for name in ("authority_key", "agent_key")
)


def report(outcome: str, continue_url: str | None = None) -> None:
    """Tells the person how it ended. Under `test-agent`, report_url stands for them."""
    if "report_url" in TASK:
        call(TASK["report_url"], {"outcome": outcome, "continue_url": continue_url})


def stop(code: str, message: str, outcome: str = "not_bought", continue_url: str | None = None) -> NoReturn:
    report(outcome, continue_url)
    sys.exit(f"Refused: {code}. {message}")


def call(url: str, body: Json | None = None, headers: Callable[[], dict[str, str]] = dict) -> Json:
    """Repeats a call until its answer is final. The same call never pays twice, and a new purchase might."""
    data = json.dumps(body).encode() if body else None
    for _ in range(60):
        wait = 1
        request = urllib.request.Request(url, data, {"Content-Type": "application/json", **headers()})
        try:
            try:
                response = urllib.request.urlopen(request, timeout=30)
            except urllib.error.HTTPError as refusal:
                response = refusal
            reply = dict(json.load(response))
            if not reply.get("error", {}).get("retryable") and reply.get("status") != "complete_in_progress":
                return reply
            wait = int(response.headers.get("Retry-After", wait))
        except OSError as error:
            print(f"No answer from {url}: {error}", file=sys.stderr)
        time.sleep(wait)
    sys.exit(f"{url} gave no final answer. If this was a payment, ask the seller before buying again.")


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def digest(text: str) -> str:
    return base64url(hashlib.sha256(text.encode()).digest())


def sign(key: jwk.JWK, typ: str, claims: Json) -> str:
    token = jws.JWS(json.dumps(claims).encode())
    token.add_signature(key, protected={"alg": "ES256", "typ": typ, "kid": key.thumbprint()})
    return str(token.serialize(compact=True))


def claims_of(jwt: str, keys: list[Json]) -> Json:
    token = jws.JWS()
    token.deserialize(jwt, jwk.JWKSet.from_json(json.dumps({"keys": keys})), "ES256")
    return dict(json.loads(token.payload))


def verified(jwt: str) -> Json | None:
    """The claims, if the seller signed them. Its trust bundle signs an SVID, and the SVID names its signing key."""
    try:
        kid = json.loads(base64.urlsafe_b64decode(jwt.split(".")[0] + "=="))["kid"]
        roots = call(f"{SELLER}/.well-known/spiffe-bundle.json")["keys"]
        document = call(f"{SELLER}/.well-known/spiffe-svid.json?{urllib.parse.urlencode({'kid': kid})}")
        svid = claims_of(document["svid"], [{**root, "use": "sig"} for root in roots])
        is_current = svid["exp"] > time.time() and f"{SELLER}/ledger" in svid["aud"]
        return claims_of(jwt, [svid["cnf"]["jwk"]]) if is_current else None
    except (JWException, KeyError, ValueError):
        return None


def total(offer: Json) -> int:
    return int(next(part["amount"] for part in offer["totals"] if part["type"] == "total"))


def checked(jwt: str, item: str, shown_total: int) -> Json:
    """The offer, if the seller signed it and it is what the person asked for. A signature shows only who made it."""
    offer = verified(jwt) or stop("quote_mismatch", "The seller did not sign this offer.")
    asked = [(item, TASK["quantity"])], TASK["limit"]["currency"]
    offered = [(line["item"]["id"], line["quantity"]) for line in offer["line_items"]], offer["currency"]
    if offered != asked:
        stop("quote_mismatch", f"The request was for {asked}, and the seller offers {offered}.")
    if offer["merchant"]["id"] != TASK.get("merchant_id", offer["merchant"]["id"]):
        stop("quote_mismatch", "The offer names another payee.")
    parts = sum(part["amount"] for part in offer["totals"] if part["type"] != "total")
    if not total(offer) == parts == shown_total:
        stop("quote_mismatch", "The signed total is not the one shown, or is not the sum of its parts.")
    if total(offer) > TASK["limit"]["amount"]:
        stop("amount_exceeds_cap", f"The total of {total(offer)} is above the limit.")
    return offer


def finish(order_id: str, receipt_jws: str, offer: Json) -> None:
    receipt = verified(receipt_jws) or {}
    if [receipt.get(name) for name in ("jti", "amount", "currency")] != [order_id, total(offer), offer["currency"]]:
        stop("receipt_invalid", "The receipt is not for what was paid. Do not pay again.", "needs_person")
    report("bought")
    print("Bought", order_id, "for", receipt["amount"])


def segment(key: jwk.JWK, typ: str, claims: Json, mandate: Json) -> str:
    disclosure = base64url(json.dumps([secrets.token_urlsafe(), mandate]).encode())
    return f"{sign(key, typ, {**claims, 'delegate_payload': [{'...': digest(disclosure)}]})}~{disclosure}~"


class Permission:
    """What the person allows: one item, up to a cap. It is signed from their request, before the seller is asked."""

    def __init__(self, item: str) -> None:
        currency, cap = TASK["limit"]["currency"], TASK["limit"]["amount"]
        wanted = {"id": "1", "quantity": TASK["quantity"], "acceptable_items": [{"id": item, "title": item}]}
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
        return segment(AUTHORITY, "example+sd-jwt", {"iss": TASK["keys"]["issuer"]}, mandate)

    def close(self, checkout: Json, checkout_jwt: str) -> list[str]:
        """The checkout's chain and the payment's, for an offer that has been checked."""

        def extend(root: str, mandate: Json) -> str:
            claims = {"iat": int(time.time()), "aud": SELLER, "nonce": checkout["id"], "sd_hash": digest(root)}
            return f"{root}~{segment(AGENT, 'kb+sd-jwt', claims, mandate)}"

        buys = {"vct": "mandate.checkout.1", "checkout_jwt": checkout_jwt, "checkout_hash": digest(checkout_jwt)}
        pays = {
            "vct": "mandate.payment.1",
            "transaction_id": digest(checkout_jwt),
            "payee": checkout["merchant"],
            "payment_amount": {"amount": total(checkout), "currency": checkout["currency"]},
            "payment_instrument": {"type": "card", "id": TASK["instrument"]},
        }
        return [extend(self.may_buy, buys), extend(self.may_pay, pays)]
