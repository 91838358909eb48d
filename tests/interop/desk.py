"""The order desk's three faces behind one set of verbs. Each gives whether the action was taken."""

import json
import subprocess
import uuid

from conftest import BINARY
from person import Page
from playwright.sync_api import expect


def token(shop, *scopes, subject="clerk"):
    return shop.run("token", "--subject", subject, *(f"--scope={scope}" for scope in scopes)).strip()


class Api:
    def __init__(self, shop):
        self.shop, self.token = shop, token(shop, "desk")

    def send(self, method, path, body=None, key=None):
        headers = {"Authorization": f"Bearer {self.token}", "Idempotency-Key": key or str(uuid.uuid4())}
        sent = None if body is None else json.dumps(body).encode()
        status, reply = self.shop.buyer.send(method, f"/admin{path}", sent, headers)
        return status, json.loads(reply)

    def get(self, path):
        status, reply = self.send("GET", path)
        assert status == 200, reply
        return reply

    def page(self, path):
        """A page of the console, as this operator sees it."""
        return Page(self.shop.url + path, headers={"Authorization": f"Bearer {self.token}"})

    def act(self, order, path, body=None):
        return self.send("POST", f"/orders/{order}/{path}", body or {})[0] == 200

    def ship(self, order, units, number):
        return self.act(order, "shipments", {"lines": [{"id": "mug", "quantity": units}], "tracking_number": number})

    def track(self, order, number):
        return self.act(order, "shipments/shipment_1/tracking", {"tracking_number": number})

    def deliver(self, order):
        return self.act(order, "shipments/shipment_1/delivery")

    def refund(self, order, units, unshipped=False):
        kind = {"shipped": False} if unshipped else {}
        return self.act(order, "refunds", {"lines": [{"id": "mug", "quantity": units}], "restock": True, **kind})

    def cancel(self, order):
        return self.act(order, "cancel")

    def stage(self, order):
        return self.act(order, "dispute-evidence")

    def state(self, order):
        return self.get(f"/orders/{order}")["state"]


class CommandLine:
    def __init__(self, shop):
        self.shop = shop

    def act(self, *arguments):
        environment = {**self.shop.environment, "COUNTERFOIL_OPERATOR": "clerk"}
        ran = subprocess.run([BINARY, *arguments], cwd=self.shop.folder, env=environment, capture_output=True)
        assert ran.returncode in (0, 1), ran.stderr
        return ran.returncode == 0

    def ship(self, order, units, number):
        return self.act("orders", "ship", order, f"--line=mug={units}", "--tracking-number", number)

    def track(self, order, number):
        return self.act("orders", "track", order, "--shipment", "shipment_1", "--tracking-number", number)

    def deliver(self, order):
        return self.act("orders", "deliver", order, "--shipment", "shipment_1")

    def refund(self, order, units, unshipped=False):
        kind = ["--unshipped"] * unshipped
        return self.act("refund", order, f"--line=mug={units}", "--restock", "--id", str(uuid.uuid4()), *kind)

    def cancel(self, order):
        return self.act("orders", "cancel", order)

    def stage(self, order):
        return self.act("dispute", "stage", order)

    def state(self, order):
        return json.loads(self.shop.run("orders", "show", order, "--json"))["state"]


class Console:
    def __init__(self, shop, page):
        self.shop, self.page = shop, page
        page.goto(f"{shop.url}/console/orders")
        page.get_by_label("Operator token").fill(token(shop, "desk"))
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("h1").first).to_have_text("Orders")

    def open(self, order):
        self.page.goto(f"{self.shop.url}/console/orders/{order}")

    def act(self, order, form, button, fields=None):
        self.open(order)
        form = self.page.locator(f"form[aria-label='{form}']").first
        if not form.count():
            return False
        folded = form.locator("xpath=parent::details[not(@open)]/summary")
        if folded.count():
            folded.click()
        for label, value in (fields or {}).items():
            form.get_by_label(label).check() if value is True else form.get_by_label(label).fill(str(value))
        form.get_by_role("button", name=button).click()
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.page.viewport_size["width"]
        return self.page.locator(".good[role=status]").count() == 1

    def ship(self, order, units, number):
        return self.act(order, "Ship", "Ship", {"Blue mug": units, "Tracking number": number})

    def track(self, order, number):
        return self.act(order, "Tracking", "Save", {"Tracking number": number})

    def deliver(self, order):
        return self.act(order, "Delivery", "Mark as delivered")

    def refund(self, order, units, unshipped=False):
        kind = {"no longer ship": True} if unshipped else {}
        return self.act(order, "Refund", "Refund these", {"Blue mug": units, "back on sale": True, **kind})

    def cancel(self, order):
        return self.act(order, "Cancel", "Cancel the order")

    def stage(self, order):
        return self.act(order, "Dispute", "Stage the evidence")

    def state(self, order):
        self.open(order)
        return self.page.inner_text("#state").lower().split(",")[0].replace(" ", "_")
