"""The stand-in's Checkout: its sessions, the page where a person pays, and signed events."""

import hashlib
import hmac
import json
import time
import uuid

WEBHOOK_SECRET = "whsec_of_the_stand_in"


def signature(body, secret=WEBHOOK_SECRET, age=0):
    """Stripe-Signature. A stale secret's signature comes first, as it may while a secret is being rolled."""
    now = int(time.time()) - age
    tags = [hmac.new(key.encode(), b"%d.%s" % (now, body), hashlib.sha256) for key in ("whsec_stale", secret)]
    return ",".join([f"t={now}", *(f"v1={tag.hexdigest()}" for tag in tags)])


class Checkout:
    def __init__(self, stripe):
        # Events are only kept. A test delivers them, in the order that it likes.
        self.stripe, self.events, self.forms = stripe, [], {}
        self.sends_snapshots = False

    def announce(self, kind, about):
        event = {"id": f"evt_{uuid.uuid4().hex}", "object": "event", "type": kind, "created": int(time.time())}
        if self.sends_snapshots:
            event["data"] = {"object": about}
        else:
            related = {"id": about["id"], "type": about["object"], "url": "/v1/nowhere"}
            event |= {"object": "v2.core.event", "type": f"v1.{kind}", "related_object": related}
        self.events.append(json.dumps(event, indent=2).encode())
        return self.events[-1]

    def open(self, form, metadata, for_payment):
        """The session, or None for a request that Stripe's documentation rules out."""
        price = "line_items[0][price_data]"
        if form["mode"] != "payment" or not 1800 <= int(form["expires_at"]) - time.time() <= 86400:
            return None
        session = self.stripe.add(
            "sessions",
            object="checkout.session",
            mode="payment",
            status="open",
            payment_status="unpaid",
            payment_intent=None,
            amount_total=int(form[f"{price}[unit_amount]"]) * int(form["line_items[0][quantity]"]),
            currency=form[f"{price}[currency]"],
            expires_at=int(form["expires_at"]),
            metadata=metadata,
            **{name: form.get(name) for name in ("client_reference_id", "customer_email", "success_url", "cancel_url")},
        )
        session["url"], self.forms[session["id"]] = f"{self.stripe.url}/pay/{session['id']}", for_payment
        return session

    def page(self, path):
        if not path.startswith("/pay/"):
            return ""
        session = self.stripe.find("sessions", path.removeprefix("/pay/"))
        pay = f"<form method=post><button>Pay {session['amount_total']} {session['currency']}</button></form>"
        return f"<title>Stand-in</title>{pay * (session['status'] == 'open')}<a href='{session['cancel_url']}'>Back</a>"

    def pay(self, name):
        """Authorizes the card if the session is still open, and gives the URL that the payer goes on to."""
        with self.stripe.lock:
            session, form = self.stripe.find("sessions", name), self.forms[name]
            if session["status"] != "open":
                return session["cancel_url"]
            amount, is_manual = session["amount_total"], form.get("capture_method") == "manual"
            intent = self.stripe.add(
                "payment_intents",
                status="requires_capture" if is_manual else "succeeded",
                amount=amount,
                amount_capturable=amount * is_manual,
                amount_received=amount * (not is_manual),
                currency=session["currency"],
                latest_charge="ch_1",
                metadata=form.get("metadata", {}),
                shipping=form.get("shipping"),
                description=form.get("description"),
            )
            session.update(status="complete", url=None, payment_intent=intent["id"])
            self.announce("payment_intent.amount_capturable_updated", intent)
            self.announce("checkout.session.completed", session)
            return session["success_url"]
