"""Buys in a shop under AP2. In the folder of `counterfoil init --shop --sandbox`: python shop.py URL CAP PRODUCT"""

import sys
import uuid

from sandbox import OUTDATED, SELLER, TASK, Json, Permission, call, checked, finish, stop, total

item = TASK.get("item") or sys.argv[3]
permission = Permission(item)
address = {"street_address": "Calle Mayor 1", "address_locality": "Madrid", "postal_code": "28013"}
method = {"destinations": [{**address, "address_country": "ES"}], "groups": [{"selected_option_id": "standard"}]}
cart = {
    "line_items": [{"item": {"id": item}, "quantity": TASK["quantity"]}],
    "buyer": {"email": "buyer@example.com", "last_name": "Buyer"},
    "fulfillment": {"methods": [method]},
}


def post(path: str, body: Json) -> Json:
    headers = {"UCP-Agent": f'profile="{SELLER}/ucp/guest-profile/ap2"', "Idempotency-Key": str(uuid.uuid4())}
    return call(f"{SELLER}/ucp/checkout-sessions{path}", body, lambda: headers)


def error_of(reply: Json) -> Json:
    """A checkout has its errors in messages, and the one about this call has the whole refusal."""
    messages = [message for message in reply.get("messages", []) if message["type"] == "error"]
    refusals = [each["error"] for each in [reply, *(m.get("refusal", {}) for m in messages)] if "error" in each]
    errors = refusals + [{"code": message["code"], "message": message["content"]} for message in messages]
    return dict(errors[0]) if errors else {"code": reply["status"], "message": "The shop gave no reason."}


for _ in range(3):
    reply = post("", cart)
    if reply.get("status") != "ready_for_complete":
        break
    checkout_jwt = reply["ap2"]["checkout_jwt"]
    checkout = checked(checkout_jwt, item, total(reply))
    checkout_mandate, payment_mandate = permission.close(checkout, checkout_jwt)
    credential = {"type": "ap2_payment_mandate", "token": payment_mandate}
    instrument = {"id": "card-1", "handler_id": "simulation", "type": "card", "credential": credential}
    body = {"ap2": {"checkout_mandate": checkout_mandate}, "payment": {"instruments": [instrument]}}
    reply = post(f"/{checkout['id']}/complete", body)
    if error_of(reply)["code"] not in OUTDATED:
        break

if reply.get("status") != "completed":
    outcome = "needs_person" if reply.get("status") == "requires_escalation" else "not_bought"
    stop(error_of(reply)["code"], error_of(reply)["message"], outcome, reply.get("continue_url"))
finish(reply["order"]["id"], reply["order"]["receipt_jws"], checkout)
