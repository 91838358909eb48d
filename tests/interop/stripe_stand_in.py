"""The part of Stripe's API that the seller uses, made as awkward as Stripe is, with faults on demand.

By default the account has Managed Payments on, a rate limit, and lists full of other programs' objects. Whatever the
SDK allows to be null is null, a token's errors have no code, and events are thin. A parameter that the SDK lacks is
refused.
"""

import collections
import contextlib
import http.server
import json
import re
import threading
import time
import urllib.parse
import uuid

from stripe_checkout_stand_in import Checkout
from stripe_types import sdk, unknown_parameter

DECLINES = {
    "pm_card_visa_chargeDeclined": "generic_decline",
    "pm_card_authenticationRequired": "authentication_required",
}
TOKEN, CARD_TOKEN = "payment_method_data[shared_payment_granted_token]", "card[token]"
PREFIXES = {"payment_intents": "pi", "refunds": "re", "disputes": "dp", "sessions": "cs_test"}
PREFIXES |= {"webhook_endpoints": "we", "granted_tokens": "spt", "payment_methods": "pm"}
# More than one page.
OTHERS = 130


def error(status, kind, **members):
    return status, {"error": {"type": kind, "message": "From the stand-in.", **members}}


def nested(form, name):
    """The fields under `name`, as the objects that they stand for."""
    tree = {}
    for field, value in form.items():
        first, *steps = field.replace("]", "").split("[")
        if first == name and steps:
            branch = tree
            for step in steps[:-1]:
                branch = branch.setdefault(step, {})
            branch[steps[-1]] = value
    return tree


class StripeStandIn(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.lock = f"http://127.0.0.1:{self.server_address[1]}", threading.Lock()
        self.objects, self.clock_error = {path: [] for path in PREFIXES}, 0
        self.account = {"id": f"acct_{uuid.uuid4().hex[:16]}", "charges_enabled": True}
        # Other programs' objects, which are listed beside those in `objects`.
        self.others = {path: [] for path in PREFIXES}
        self.add_others(OTHERS, seconds_apart=600)
        # Calls a second, the times of the last second's, and the method and path of every call.
        self.rate_limit, self.recent, self.calls = 100, collections.deque(), []
        # By a pattern for "METHOD path", the status that such calls are refused with.
        self.refusals, self.has_managed_payments, self.minimum = {}, True, 0
        self.keys, self.posts, self.delay, self.listing = {}, [], 0, True
        # One for each coming POST: a status or an `error` to answer unstored, "drop", "stored-400",
        # "stored-500", "hold", or members to override.
        self.faults, self.release = collections.deque(), threading.Event()
        # Whether payments can be cancelled, each GET's query, and one event for each coming GET to fail after.
        self.cancels, self.gets, self.slow_failures = True, [], collections.deque()
        # One event for each coming GET to answer after, with what it found before.
        self.slow_answers = collections.deque()
        self.checkout = Checkout(self)

    def handle_error(self, *_):
        """A client that was killed is no news."""

    @contextlib.contextmanager
    def another_account(self):
        """Meanwhile, the key is for an empty account. It gives that account's payments."""
        first = self.account, self.objects, self.keys
        self.account, self.objects = {**self.account, "id": "acct_another"}, {path: [] for path in PREFIXES}
        self.keys = {}
        yield self.objects["payment_intents"]
        self.account, self.objects, self.keys = first

    def charges(self):
        return [intent for intent in self.objects["payment_intents"] if intent["status"] == "succeeded"]

    def new(self, path, **members):
        made = {"id": f"{PREFIXES[path]}_{uuid.uuid4().hex}", "object": path[:-1], "created": int(time.time())}
        return {**dict.fromkeys(sdk()["nullable"].get(path, [])), **made, **members}

    def add(self, path, **members):
        self.objects[path].append(made := self.new(path, **members))
        return made

    def add_others(self, count, seconds_apart=0, paths=("payment_intents", "refunds", "disputes")):
        for path, number in ((path, number) for path in paths for number in reversed(range(count))):
            common = {"amount": 700, "currency": "eur", "created": int(time.time()) - number * seconds_apart}
            theirs = {
                "payment_intents": {"status": "succeeded", "amount_received": 700, "metadata": {"attempt_id": "7"}},
                "refunds": {"payment_intent": None if number % 2 else "pi_theirs"},
                "disputes": {"status": "needs_response", "metadata": {}},
            }
            self.others[path].append(self.new(path, **common, **theirs[path]))

    def find(self, path, name):
        return {each["id"]: each for each in self.others[path] + self.objects[path]}[name]

    def reads(self, path=""):
        return sum(call.startswith(f"GET /v1/{path}") for call in self.calls)

    def admit(self, method, path, names, version):
        """The error that Stripe would answer with before it looks at the request's meaning."""
        with self.lock:
            self.calls.append(f"{method} {path}")
            while self.recent and self.recent[0] < time.monotonic() - 1:
                self.recent.popleft()
            if len(self.recent) >= self.rate_limit:
                return error(429, "invalid_request_error", code="rate_limit")
            self.recent.append(time.monotonic())
        for pattern, status in list(self.refusals.items()):
            if re.search(pattern, f"{method} {path}"):
                refusal = f"The key sk_test_***key may not do this on the account '{self.account.get('id')}'."
                return error(status, "api_error" if status >= 500 else "invalid_request_error", message=refusal)
        if name := unknown_parameter(method, path, names, version):
            return error(400, "invalid_request_error", code="parameter_unknown", param=name)
        return None

    def token_error(self, name, amount, currency):
        """Stripe's words for a shared payment token that cannot pay. A token that was never granted here always can."""
        token = next((each for each in self.objects["granted_tokens"] if each["id"] == name), None)
        if not token:
            return None
        if token.get("is_held"):
            return f"The shared payment token {name} is in use by another payment."
        if token["deactivated_reason"] or token["usage_limits"]["currency"] != currency:
            return "This cannot be paid."
        if amount > token["usage_limits"]["max_amount"]:
            return "The requested amount is greater than the remaining amount."
        token["deactivated_reason"] = "consumed"
        return None

    def grant(self, max_amount=10**6, currency="eur", **members):
        limits = {"max_amount": max_amount, "currency": currency, "expires_at": None}
        return self.add("granted_tokens", **{"usage_limits": limits, "deactivated_reason": None, **members})

    def expire(self, name, _=None):
        session = self.find("sessions", name)
        if session["status"] != "open":
            return error(400, "invalid_request_error")
        session.update(status="expired", url=None)
        self.checkout.announce("checkout.session.expired", session)
        return 200, session

    def capture(self, name, form=None):
        intent, fault = self.find("payment_intents", name), self.faults.popleft() if self.faults else None
        if isinstance(fault, int):
            return error(fault, "api_error")
        if intent["status"] != "requires_capture":
            return error(400, "invalid_request_error", code="payment_intent_unexpected_state", payment_intent=intent)
        intent.update(status="succeeded", amount_received=intent["amount"], amount_capturable=0)
        intent["metadata"] = {**intent.get("metadata", {}), **nested(form or {}, "metadata")}
        self.checkout.announce("payment_intent.succeeded", intent)
        return error(500, "api_error") if fault == "stored-500" else (200, intent)

    def cancel(self, name, _=None):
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
        evidence = nested(form, "evidence")
        if dispute["status"].startswith("appeal_") and set(evidence) - {"appeal"}:
            return error(400, "invalid_request_error", message="Only evidence[appeal] can be changed.")
        dispute["evidence"] = {**(dispute.get("evidence") or {}), **evidence}
        if form.get("submit") != "false":
            dispute["status"] = "under_review"
        return 200, dispute

    def create(self, path, form):
        metadata = nested(form, "metadata")
        if not form:
            return error(400, "invalid_request_error", code="parameter_missing")
        if path == "sessions":
            if self.has_managed_payments and form.get("managed_payments[enabled]") != "false":
                why = "allowed_payment_method_types cannot be used with Managed Payments, which this account has on."
                return error(400, "invalid_request_error", message=why)
            if int(form["line_items[0][price_data][unit_amount]"]) < self.minimum:
                return error(400, "invalid_request_error", code="amount_too_small")
            made = self.checkout.open(form, metadata, nested(form, "payment_intent_data"))
            return (200, made) if made else error(400, "invalid_request_error", code="parameter_invalid")
        if path == "granted_tokens":
            return 200, self.grant(int(form["usage_limits[max_amount]"]), form["usage_limits[currency]"])
        if path == "payment_methods":
            if form[CARD_TOKEN] == "tok_used":
                return error(400, "invalid_request_error", code="token_already_used")
            return 200, self.add(path, token=form[CARD_TOKEN])
        if path == "refunds":
            intent = self.find("payment_intents", form["payment_intent"])
            if intent["status"] != "succeeded":
                return error(400, "invalid_request_error", code="payment_intent_unexpected_state")
            standing = [each for each in self.objects[path] if each["status"] not in ("failed", "canceled")]
            refunded = sum(each["amount"] for each in standing if each["payment_intent"] == intent["id"])
            amount = int(form.get("amount", intent["amount"] - refunded))
            if not 0 < amount <= intent["amount"] - refunded:
                return error(400, "invalid_request_error", code="charge_already_refunded")
            common = {"amount": amount, "currency": intent["currency"], "metadata": metadata}
            return 200, self.add(path, payment_intent=intent["id"], status="succeeded", **common)

        method, amount = form.get("payment_method") or form.get(TOKEN), int(form["amount"])
        if any(name.startswith("payment_method_types") for name in form) or not form["currency"].islower():
            return error(400, "invalid_request_error", code="parameter_unknown")
        if method == "pm_of_a_customer" and "customer" not in form:
            return error(400, "invalid_request_error", code="parameter_missing", param="payment_method")
        if method == "pm_missing":
            return error(400, "invalid_request_error", code="resource_missing")
        if amount < self.minimum:
            return error(400, "invalid_request_error", code="amount_too_small", param="amount")
        if why := self.token_error(method, amount, form["currency"]):
            return error(400, "invalid_request_error", message=why)
        common = {"amount": amount, "currency": form["currency"], "metadata": metadata, "client_secret": "pi_secret"}
        common |= {"description": form.get("description"), "shipping": nested(form, "shipping") or None}
        if method == "pm_card_authenticationRequired" and form.get("error_on_requires_action") != "true":
            return 200, self.add(path, status="requires_action", amount_received=0, **common)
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
        for name, value in {"Content-Type": "application/json", "Request-Id": "req_of_the_stand_in", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def do_GET(self):
        self.answer(self.get)

    def do_POST(self):
        self.answer(self.post)

    def answer(self, handle):
        try:
            handle()
        except KeyError:
            self.reply(*error(404, "invalid_request_error", code="resource_missing"))

    def get(self):
        url = urllib.parse.urlparse(self.path)
        if not url.path.startswith("/v1/"):
            return self.reply(200, self.server.checkout.page(url.path), Content_Type="text/html")
        if self.headers["Authorization"].endswith("_expired"):
            return self.reply(*error(401, "invalid_request_error"))
        query = dict(urllib.parse.parse_qsl(url.query))
        if refusal := self.server.admit("GET", url.path, query, self.headers["Stripe-Version"]):
            return self.reply(*refusal)
        if url.path == "/v1/account":
            return self.reply(200, self.server.account)
        path, *wanted = re.sub("/(checkout|shared_payment)/", "/", url.path).split("/")[2:]
        found = sorted(self.server.others[path] + self.server.objects[path], key=lambda each: each["created"])[::-1]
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
        found = [each for each in found if query.get("status") in (None, each.get("status"))]
        if "starting_after" in query:
            found = found[[each["id"] for each in found].index(query["starting_after"]) + 1 :]
        limit = int(query.get("limit", 10))
        self.reply(200, {"object": "list", "url": url.path, "data": found[:limit], "has_more": len(found) > limit})

    def post(self):
        stripe, key = self.server, self.headers["Idempotency-Key"] or uuid.uuid4()
        length = int(self.headers["Content-Length"] or 0)
        body = self.rfile.read(length).decode()
        if self.path.startswith("/pay/"):
            return self.reply(303, "", Location=stripe.checkout.pay(self.path.removeprefix("/pay/")))
        if len(body) < length or not self.headers["Authorization"].startswith(("Bearer sk_", "Bearer rkcs_")):
            return self.reply(*error(401, "invalid_request_error"))
        form, (*_, name, last) = dict(urllib.parse.parse_qsl(body)), self.path.split("/")
        if refusal := stripe.admit("POST", self.path, form, self.headers["Stripe-Version"]):
            return self.reply(*refusal)
        if name == "disputes":
            return self.reply(*stripe.answer_dispute(last, form))
        if last in ("cancel", "capture", "expire"):
            with stripe.lock:
                return self.reply(*getattr(stripe, last)(name, form))
        with stripe.lock:
            stripe.posts.append({**form, "key": key, "version": self.headers["Stripe-Version"]})
            # The empty requests with which `doctor` probes a key's permissions meet no fault.
            fault, earlier = stripe.faults.popleft() if stripe.faults and form else None, stripe.keys.get(key)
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
                    status, made = stripe.create(last, form)
                made.update(fault if isinstance(fault, dict) else {})
            time.sleep(stripe.delay)
            stripe.keys[key]["reply"] = error(500, "api_error") if fault == "stored-500" else (status, json.dumps(made))
        if fault != "drop":
            status, made = stripe.keys[key]["reply"]
            advice = {"Stripe_Should_Retry": "false"} if status == 500 else {}
            self.reply(status, made, Idempotent_Replayed=str(bool(earlier)).lower(), **advice)
