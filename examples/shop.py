"""Buys in a shop under AP2. In the folder of `counterfoil init --shop --sandbox`: python shop.py URL CAP PRODUCT"""

import sys
import uuid

from sandbox import Json, Permission, call, refuse, verified

seller, cap, product = sys.argv[1:]
permission = Permission(product, "EUR", int(cap))


def post(path: str, body: Json, status: str) -> Json:
    headers = {"UCP-Agent": f'profile="{seller}/ucp/guest-profile/ap2"', "Idempotency-Key": str(uuid.uuid4())}
    reply = call(f"{seller}/ucp/checkout-sessions{path}", body, headers)
    if reply.get("status") != status:
        refuse(reply["messages"][0].get("refusal") or reply["messages"][0])
    return reply


address = {"street_address": "Calle Mayor 1", "address_locality": "Madrid", "postal_code": "28013"}
method = {"destinations": [{**address, "address_country": "ES"}], "groups": [{"selected_option_id": "standard"}]}
cart = {
    "line_items": [{"item": {"id": product}, "quantity": 1}],
    "buyer": {"email": "buyer@example.com", "last_name": "Buyer"},
    "fulfillment": {"methods": [method]},
}
checkout = post("", cart, "ready_for_complete")

checkout_mandate, payment_mandate = permission.close(seller, checkout["ap2"]["checkout_jwt"])
credential = {"type": "ap2_payment_mandate", "token": payment_mandate}
instrument = {"id": "card-1", "handler_id": "simulation", "type": "card", "credential": credential}
body = {"ap2": {"checkout_mandate": checkout_mandate}, "payment": {"instruments": [instrument]}}
order = post(f"/{checkout['id']}/complete", body, "completed")["order"]
print("Bought", order["id"], "for", verified(seller, order["receipt_jws"])["amount"])
