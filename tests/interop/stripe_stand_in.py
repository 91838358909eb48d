"""The part of Stripe's API that the seller uses, with its idempotency rules and with faults on demand."""

import collections
import http.server
import json
import threading
import time
import urllib.parse
import uuid

from stripe_checkout_stand_in import Checkout

DECLINES = {
    "pm_card_visa_chargeDeclined": "generic_decline",
    "pm_card_authenticationRequired": "authentication_required",
}
TOKEN, CARD_TOKEN = "payment_method_data[shared_payment_granted_token]", "payment_method_data[card][token]"


def error(status, kind, **members):
    return status, {"error": {"type": kind, "message": "From the stand-in.", **members}}


class StripeStandIn(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.lock = f"http://127.0.0.1:{self.server_address[1]}", threading.Lock()
        paths = ("payment_intents", "refunds", "disputes", "sessions", "webhook_endpoints", "granted_tokens")
        self.objects, self.account, self.clock_error = {path: [] for path in paths}, {"charges_enabled": True}, 0
        self.keys, self.posts, self.delay, self.listing = {}, [], 0, True
        # One for each coming POST: a status or an `error` to answer unstored, "drop", "stored-400",
        # "stored-500", "hold", or members to override.
        self.faults, self.release = collections.deque(), threading.Event()
        # Whether payments can be cancelled, each GET's query, and one event for each coming GET to fail after.
        self.cancels, self.gets, self.slow_failures = True, [], collections.deque()
        # One event for each coming GET to answer after, with what it found before.
        self.slow_answers = collections.deque()
        # The path and the parameters of every request that has any.
        self.checkout, self.parameters = Checkout(self), []

    def handle_error(self, *_):
        """A client that was killed is no news."""

    def charges(self):
        return [intent for intent in self.objects["payment_intents"] if intent["status"] == "succeeded"]

    def add(self, path, **members):
        prefix = {"payment_intents": "pi", "refunds": "re", "disputes": "dp", "sessions": "cs_test"}
        prefix = {**prefix, "webhook_endpoints": "we", "granted_tokens": "spt"}[path]
        made = {"id": f"{prefix}_{uuid.uuid4().hex}", "object": path[:-1], "created": int(time.time()), **members}
        self.objects[path].append(made)
        return made

    def find(self, path, name):
        return next(each for each in self.objects[path] if each["id"] == name)

    def expire(self, name):
        session = self.find("sessions", name)
        if session["status"] != "open":
            return error(400, "invalid_request_error")
        session.update(status="expired", url=None)
        self.checkout.announce("checkout.session.expired", session)
        return 200, session

    def capture(self, name):
        intent, fault = self.find("payment_intents", name), self.faults.popleft() if self.faults else None
        if isinstance(fault, int):
            return error(fault, "api_error")
        if intent["status"] != "requires_capture":
            return error(400, "invalid_request_error", code="payment_intent_unexpected_state", payment_intent=intent)
        intent.update(status="succeeded", amount_received=intent["amount"], amount_capturable=0)
        self.checkout.announce("payment_intent.succeeded", intent)
        return error(500, "api_error") if fault == "stored-500" else (200, intent)

    def cancel(self, name):
        intent = self.find("payment_intents", name)
        if not self.cancels:
            return error(503, "api_error")
        if not intent["status"].startswith("requires_"):
            return error(400, "invalid_request_error", code="payment_intent_unexpected_state", payment_intent=intent)
        intent["status"] = "canceled"
        self.checkout.announce("payment_intent.canceled", intent)
        return 200, intent

    def answer_dispute(self, name, form):
        """Unless it is told not to, Stripe sends the evidence to the bank."""
        dispute = self.find("disputes", name)
        dispute["evidence"] = {key[9:-1]: value for key, value in form.items() if key.startswith("evidence[")}
        if form.get("submit") != "false":
            dispute["status"] = "under_review"
        return 200, dispute

    def create(self, path, form, version):
        metadata = {name[9:-1]: value for name, value in form.items() if name.startswith("metadata[")}
        if path == "sessions":
            made = self.checkout.open(form, metadata)
            return (200, made) if made else error(400, "invalid_request_error", code="parameter_invalid")
        if path == "granted_tokens":
            return (200, self.add(path)) if version.endswith(".preview") else error(404, "invalid_request_error")
        if path == "refunds":
            (intent,) = [each for each in self.charges() if each["id"] == form["payment_intent"]]
            standing = [each for each in self.objects[path] if each["status"] not in ("failed", "canceled")]
            refunded = sum(each["amount"] for each in standing if each["payment_intent"] == intent["id"])
            amount = int(form.get("amount", intent["amount"] - refunded))
            if not 0 < amount <= intent["amount"] - refunded:
                return error(400, "invalid_request_error", code="charge_already_refunded")
            common = {"amount": amount, "currency": intent["currency"], "metadata": metadata}
            return 200, self.add(path, payment_intent=intent["id"], status="succeeded", **common)

        method, amount = form.get("payment_method") or form.get(TOKEN) or form.get(CARD_TOKEN), int(form["amount"])
        if any(name.startswith("payment_method_types") for name in form) or not form["currency"].islower():
            return error(400, "invalid_request_error", code="parameter_unknown")
        if method == "pm_of_a_customer" and "customer" not in form:
            return error(400, "invalid_request_error", code="parameter_missing", param="payment_method")
        if method == "pm_missing" or (TOKEN in form and not version.endswith(".preview")):
            return error(400, "invalid_request_error", code="resource_missing")
        common = {"amount": amount, "currency": form["currency"], "metadata": metadata, "client_secret": "pi_secret"}
        if method in DECLINES:
            fault = {"type": "card_error", "code": "card_declined", "decline_code": DECLINES[method]}
            intent = self.add(path, status="requires_payment_method", last_payment_error=fault, **common)
            return 402, {"error": {**fault, "message": "Declined.", "payment_intent": intent}}
        if form.get("capture_method") == "manual":
            return 200, self.add(path, status="requires_capture", amount_received=0, latest_charge="ch_1", **common)
        status = "succeeded" if form.get("confirm", "").lower() == "true" else "requires_confirmation"
        return 200, self.add(path, status=status, amount_received=amount, latest_charge="ch_1", **common)


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def date_time_string(self, timestamp=None):
        return super().date_time_string(time.time() + self.server.clock_error)

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def do_GET(self):
        url = urllib.parse.urlparse(self.path)
        if not url.path.startswith("/v1/"):
            return self.reply(200, self.server.checkout.page(url.path), Content_Type="text/html")
        if self.headers["Authorization"].endswith("_expired"):
            return self.reply(*error(401, "invalid_request_error"))
        if url.path == "/v1/account":
            return self.reply(200, self.server.account)
        query = dict(urllib.parse.parse_qsl(url.query))
        path, *wanted = url.path.replace("/checkout/", "/").split("/")[2:]
        self.server.parameters.append(("GET", url.path, query))
        found = self.server.objects[path][::-1]
        self.server.gets.append(query)
        if self.server.slow_failures:
            self.server.slow_failures.popleft().wait()
            return self.reply(*error(503, "api_error"))
        if self.server.slow_answers:
            self.server.slow_answers.popleft().wait()
        if not self.server.listing:
            return self.reply(*error(503, "api_error"))
        if wanted:
            return self.reply(200, self.server.find(path, wanted[0]))
        found = [each for each in found if each["created"] >= int(query.get("created[gte]", 0))]
        found = [each for each in found if each["created"] <= int(query.get("created[lte]", each["created"]))]
        found = [each for each in found if query.get("payment_intent") in (None, each.get("payment_intent"))]
        if "starting_after" in query:
            found = found[[each["id"] for each in found].index(query["starting_after"]) + 1 :]
        limit = int(query.get("limit", 10))
        self.reply(200, {"object": "list", "url": url.path, "data": found[:limit], "has_more": len(found) > limit})

    def do_POST(self):
        stripe, key = self.server, self.headers["Idempotency-Key"] or uuid.uuid4()
        length = int(self.headers["Content-Length"] or 0)
        body = self.rfile.read(length).decode()
        if self.path.startswith("/pay/"):
            return self.reply(303, "", Location=stripe.checkout.pay(self.path.removeprefix("/pay/")))
        if len(body) < length or not self.headers["Authorization"].startswith("Bearer sk_"):
            return self.reply(*error(401, "invalid_request_error"))
        form, (*_, name, last) = dict(urllib.parse.parse_qsl(body)), self.path.split("/")
        stripe.parameters.append(("POST", self.path, form))
        if name == "disputes":
            return self.reply(*stripe.answer_dispute(last, form))
        if last in ("cancel", "capture", "expire"):
            with stripe.lock:
                return self.reply(*getattr(stripe, last)(name))
        with stripe.lock:
            stripe.posts.append({**form, "key": key, "version": self.headers["Stripe-Version"]})
            fault, earlier = stripe.faults.popleft() if stripe.faults else None, stripe.keys.get(key)
            if not earlier and not isinstance(fault, int | tuple):
                stripe.keys[key] = {"request": (self.path, body)}
        if isinstance(fault, tuple):
            return self.reply(*fault)
        if isinstance(fault, int):
            return self.reply(*error(fault, "api_error" if fault >= 500 else "invalid_request_error"))
        if earlier and earlier["request"] != (self.path, body):
            return self.reply(*error(400, "idempotency_error"))
        if earlier and "reply" not in earlier:
            return self.reply(*error(409, "idempotency_error", code="idempotency_key_in_use"))
        if not earlier:
            if fault == "hold":
                stripe.release.wait()
            with stripe.lock:
                if fault == "stored-400":
                    status, made = error(400, "invalid_request_error", code="balance_insufficient")
                else:
                    status, made = stripe.create(last, form, self.headers["Stripe-Version"])
                made.update(fault if isinstance(fault, dict) else {})
            time.sleep(stripe.delay)
            stripe.keys[key]["reply"] = error(500, "api_error") if fault == "stored-500" else (status, json.dumps(made))
        if fault != "drop":
            status, made = stripe.keys[key]["reply"]
            advice = {"Stripe_Should_Retry": "false"} if status == 500 else {}
            self.reply(status, made, Idempotent_Replayed=str(bool(earlier)).lower(), **advice)
