"""A shop on the Stripe stand-in, with a platform that it lists by API key, and a receiver for webhooks."""

import hashlib
import http.server
import json
import pathlib
import threading
import time
import uuid

from helpers import eventually, stripe_rail

PRODUCTS = "id,title,price,quantity\nmug,Mug,12.50,\nlamp,Lamp,149.00,1\n"
PROFILE = json.loads((pathlib.Path(__file__).parents[2] / "fixtures/platform.json").read_text())
NO_CAP = "9000000000000.00"
STRIPE_KEY = {"STRIPE_SECRET_KEY": "sk_test_key"}


def shop_tables(folder, stripe, receiver, currency="EUR", products=PRODUCTS):
    (folder / "products.csv").write_text(products)
    merchant = f'[merchant]\ncurrency = "{currency}"\norder_webhook = "{receiver.url}/merchant"\n'
    rest = '[catalog]\nproducts = "products.csv"\n[limits]\nrequests_per_second = 0\n'
    platform = listing(folder, "platform").replace(".00", "" if currency in ("JPY", "ISK", "UGX") else ".00")
    return merchant + rest + stripe_rail(stripe, timeout_seconds=10) + platform


def listing(folder, name, webhook=None):
    profile = json.loads(json.dumps(PROFILE))
    if webhook:
        profile["ucp"]["capabilities"]["dev.ucp.shopping.order"][0]["config"] = {"webhook_url": webhook}
    (folder / f"{name}.json").write_text(json.dumps(profile))
    return (
        f'[[platforms]]\nprofile_url = "https://{name}.test/"\nprofile_file = "{name}.json"\n'
        f'api_key_sha256 = "{hashlib.sha256(name.encode()).hexdigest()}"\nmax_amount_without_ap2 = "{NO_CAP}"\n'
    )


def cart(item="mug", quantity=1, **more):
    return {"line_items": [{"item": {"id": item}, "quantity": quantity}], **more}


def paying_with(token):
    credential = {"type": "token", "token": token}
    return {"payment": {"instruments": [{"id": "1", "handler_id": "stripe", "type": "card", "credential": credential}]}}


def total(checkout):
    return checkout["totals"][-1]["amount"]


def outcome(reply):
    """The seller's reason code, or else the checkout's first error's code, or else its status."""
    message = next((each for each in reply.get("messages", []) if each["type"] == "error"), reply)
    return message.get("refusal", {}).get("error", message).get("code") or reply["status"]


class Client:
    def __init__(self, shop, name="platform"):
        self.shop, self.headers = shop, {"UCP-Agent": f'profile="https://{name}.test/"', "X-API-Key": name}

    def call(self, method, path, body=None, key=None):
        headers = {**self.headers, "Idempotency-Key": key or str(uuid.uuid4())}
        sent = None if body is None else json.dumps(body).encode()
        return json.loads(self.shop.buyer.send(method, f"/ucp{path}", sent, headers)[1])

    def create(self, body=None, key=None):
        return self.call("POST", "/checkout-sessions", body or cart(), key)

    def read(self, checkout):
        return self.call("GET", f"/checkout-sessions/{checkout['id']}")

    def update(self, checkout, body, key=None):
        return self.call("PUT", f"/checkout-sessions/{checkout['id']}", body, key)

    def cancel(self, checkout):
        return self.call("POST", f"/checkout-sessions/{checkout['id']}/cancel")

    def complete(self, checkout, token="pm_card_visa", key=None, body=None):
        sent = paying_with(token) if body is None else body
        return self.call("POST", f"/checkout-sessions/{checkout['id']}/complete", sent, key)

    def buy(self, body=None):
        """The order's id."""
        assert "id" in (checkout := self.create(body)), checkout
        assert "order" in (bought := self.complete(checkout)), bought
        return bought["order"]["id"]

    def price(self, item):
        found = self.call("POST", "/catalog/product", {"id": item})
        return found["product"]["variants"][0]["price"]["amount"] if "product" in found else None

    def save_catalog(self, text, item, price):
        """Saves the file, and waits until the shop shows that price."""
        (self.shop.folder / "products.csv").write_text(text)
        eventually(lambda: self.price(item) == price, seconds=10)


class Receiver(http.server.ThreadingHTTPServer):
    """It answers with `status`, or with the path's own in `statuses`, but never under /hang."""

    request_queue_size, daemon_threads = 256, True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.status, self.profile = f"http://127.0.0.1:{self.server_address[1]}", 200, PROFILE
        self.taken, self.refused, self.texts, self.closing = [], [], [], threading.Event()
        # By path. `headers` has the last request's.
        self.statuses, self.headers = {}, {}
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def raw(self, order):
        return [text for text in self.texts if order in text]

    def events(self, order):
        return [body for _, body in self.taken if body.get("order_id") == order]


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.profile).encode())

    def do_POST(self):
        self.server.texts.append(text := self.rfile.read(int(self.headers["Content-Length"])).decode())
        body, status = json.loads(text), self.server.statuses.get(self.path, self.server.status)
        self.server.headers[self.path] = self.headers
        if self.path == "/hang":
            self.server.closing.wait()
            return
        (self.server.taken if status == 200 else self.server.refused).append((time.monotonic(), body))
        self.send_response(status)
        self.end_headers()
