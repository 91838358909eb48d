"""Buys a flight under AP2. In the folder of `counterfoil init --sandbox`: python flight.py URL CAP"""

import datetime
import json
import time
import uuid

from sandbox import AGENT, OUTDATED, SELLER, TASK, Json, Permission, call, checked, digest, finish, sign, stop

day = str(datetime.date.today() + datetime.timedelta(30))
journey = TASK.get("flight") or {"origin": "MAD", "destination": "LHR", "departure_date": day, "adults": 1}
item = "flight:{origin}-{destination}:{departure_date}:{adults}".format(**journey)
permission = Permission(item)


def pay(order: Json) -> Json:
    def envelope() -> dict[str, str]:
        """Says who is calling. For ASCII text alone, sorted and compact JSON is RFC 8785's form."""
        claims = {
            "iss": TASK["keys"]["agent_id"],
            "aud": SELLER,
            "iat": int(time.time()),
            "exp": int(time.time()) + 60,
            "jti": str(uuid.uuid4()),
            "operation": "create_checkout",
            "input_hash": digest(json.dumps(order, sort_keys=True, separators=(",", ":"))),
        }
        return {"Authorization": f"Bearer {sign(AGENT, 'request+jwt', claims)}"}

    reply = call(f"{SELLER}/v1/create_checkout", order, envelope)
    # A repeat of a call that has already paid is refused, and the refusal holds the sale.
    return dict(reply.get("error", {}).get("original", reply))


for _ in range(3):
    reply = call(f"{SELLER}/v1/search_flights", journey)
    if "error" in reply:
        break
    quote_jws = reply["quote"]["quote_jws"]
    quote = checked(quote_jws, item, reply["quote"]["total"])
    checkout, payment = permission.close(quote, quote_jws)
    order = {"quote_id": quote["id"], "merchant_id": quote["merchant"]["id"], "currency": quote["currency"]}
    reply = pay({**order, "mandate_ap2": {"checkout": checkout, "payment": payment}})
    if reply.get("error", {}).get("code") not in OUTDATED:
        break

if error := reply.get("error"):
    asks = error["code"] == "confirmation_required" or error.get("decline_code") == "authentication_required"
    stop(error["code"], error["message"], "needs_person" if asks else "not_bought")
finish(reply["order_id"], reply["receipt_jws"], quote)
