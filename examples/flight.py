"""Buys a flight under AP2. In the folder of `counterfoil init --sandbox`: python flight.py URL CAP"""

import datetime
import json
import sys
import time
import uuid

from sandbox import AGENT, Permission, call, digest, sign, verified

seller, cap = sys.argv[1:]
day = str(datetime.date.today() + datetime.timedelta(30))
# A flight's item id is its route, its day and the number of adults.
permission = Permission(f"flight:MAD-LHR:{day}:1", "EUR", int(cap))

quote = call(f"{seller}/v1/search_flights", {"origin": "MAD", "destination": "LHR", "departure_date": day})["quote"]
checkout, payment = permission.close(seller, quote["quote_jws"])
order = {
    "quote_id": quote["id"],
    "merchant_id": verified(seller, quote["quote_jws"])["merchant"]["id"],
    "currency": quote["currency"],
    "mandate_ap2": {"checkout": checkout, "payment": payment},
}
# The envelope says who is calling. For ASCII text alone, sorted and compact JSON is RFC 8785's form.
envelope = {
    "iss": "spiffe://buyer.sandbox.test/agent",
    "aud": seller,
    "iat": int(time.time()),
    "exp": int(time.time()) + 60,
    "jti": str(uuid.uuid4()),
    "operation": "create_checkout",
    "input_hash": digest(json.dumps(order, sort_keys=True, separators=(",", ":"))),
}
sale = call(f"{seller}/v1/create_checkout", order, {"Authorization": f"Bearer {sign(AGENT, 'request+jwt', envelope)}"})
print("Bought", sale["order_id"], "for", verified(seller, sale["receipt_jws"])["amount"])
