"""A UCP platform written from contracts/ucp.md alone: it serves a profile, signs its requests and takes webhooks."""

import base64
import hashlib
import http.server
import json
import re
import threading
import time
import urllib.parse
import uuid

import rfc8785
from buyer import Buyer, b64, header_of, new_key, public, unb64
from jwcrypto import jwk, jws

AUGUST, APRIL = "2026-08-25", "2026-04-08"
AP2 = {AUGUST: "dev.ucp.common.payment.ap2_mandate", APRIL: "dev.ucp.shopping.ap2_mandate"}
KEYS = {AUGUST: "keys", APRIL: "signing_keys"}
ES256 = jws.JWA.signing_alg("ES256")
# Each tool's REST route, and the kind of document that it answers with.
OPERATIONS = {
    "create_checkout": ("POST", "/checkout-sessions", "checkout"),
    "get_checkout": ("GET", "/checkout-sessions/{}", "checkout"),
    "update_checkout": ("PUT", "/checkout-sessions/{}", "checkout"),
    "complete_checkout": ("POST", "/checkout-sessions/{}/complete", "checkout"),
    "cancel_checkout": ("POST", "/checkout-sessions/{}/cancel", "checkout"),
    "create_cart": ("POST", "/carts", "cart"),
    "get_cart": ("GET", "/carts/{}", "cart"),
    "update_cart": ("PUT", "/carts/{}", "cart"),
    "cancel_cart": ("POST", "/carts/{}/cancel", "cart"),
    "get_order": ("GET", "/orders/{}", "order"),
    "search_catalog": ("POST", "/catalog/search", "search"),
    "lookup_catalog": ("POST", "/catalog/lookup", "lookup"),
    "get_product": ("POST", "/catalog/product", "product"),
}


def content_digest(body):
    return f"sha-256=:{base64.b64encode(hashlib.sha256(body).digest()).decode()}:"


def signature_base(fields, parameters):
    lines = [f'"{name}": {value}' for name, value in fields.items()]
    return "\n".join([*lines, f'"@signature-params": {parameters}']).encode()


def reattached(checkout):
    """merchant_authorization with its payload put back, which is one of the two forms of checkout_jwt."""
    header, signature = checkout["ap2"]["merchant_authorization"].split("..")
    payload = rfc8785.dumps({name: value for name, value in checkout.items() if name != "ap2"})
    return f"{header}.{b64(payload)}.{signature}"


class Platform(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.authority = f"127.0.0.1:{self.server_address[1]}"
        self.profile_url, self.key = f"http://{self.authority}/.well-known/ucp", new_key()
        self.release, self.with_ap2, self.transport, self.signs = AUGUST, True, "rest", True
        self.extensions, self.webhook_status = ["fulfillment", "discount"], 200
        self.webhooks, self.documents, self.kid = [], [], "platform-1"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def profile(self):
        names = ["cart", "checkout", "order", "catalog.search", "catalog.lookup", *self.extensions]
        names = [f"dev.ucp.shopping.{name}" for name in names] + [AP2[self.release]] * self.with_ap2
        capabilities = {name: [{"version": self.release}] for name in names}
        capabilities["dev.ucp.shopping.order"][0]["config"] = {"webhook_url": f"http://{self.authority}/orders"}
        keys = [{**public(self.key), "kid": "platform-1"}, {"kty": "OKP", "crv": "Ed25519", "x": "", "kid": "other"}]
        return {"ucp": {"version": self.release, "capabilities": capabilities}, KEYS[self.release]: keys}

    def discover(self, url):
        self.buyer = Buyer(url, self.key)
        profile = self.buyer.get("/.well-known/ucp")
        if profile["ucp"]["version"] != self.release:
            profile = self.buyer.get(profile["ucp"]["supported_versions"][self.release].removeprefix(url))
        self.documents.append(("profile", profile))
        self.shop_keys = {key["kid"]: jwk.JWK(**key) for key in profile[KEYS[self.release]]}
        self.endpoints = {
            each["transport"]: each["endpoint"] for each in profile["ucp"]["services"]["dev.ucp.shopping"]
        }
        self.handlers = {name: handler for name, (handler,) in profile["ucp"]["payment_handlers"].items()}
        (self.handler_id,) = (handler["id"] for name, handler in self.handlers.items() if ".counterfoil." in name)
        return self

    def send(self, method, url, body, key, tamper=lambda fields: fields):
        """The status and the JSON of one signed request. `tamper` changes what is signed."""
        target = urllib.parse.urlsplit(url)
        headers = {"ucp-agent": f'profile="{self.profile_url}"', "idempotency-key": key}
        if body:
            headers |= {"content-digest": content_digest(body), "content-type": "application/json"}
        if self.signs:
            fields = tamper({"@method": method, "@authority": target.netloc, "@path": target.path, **headers})
            parameters = f'({" ".join(map(json.dumps, fields))});created={int(time.time())};keyid="{self.kid}"'
            signature = base64.b64encode(ES256.sign(self.key, signature_base(fields, parameters))).decode()
            headers |= {name: value for name, value in fields.items() if name in headers}
            headers |= {"signature-input": f"sig1={parameters}", "signature": f"sig1=:{signature}:"}
        status, reply = self.buyer.send(method, target.path, body, headers)
        return status, json.loads(reply)

    def call(self, tool, name=None, arguments=None, key=None):
        (method, path, kind), key = OPERATIONS[tool], key or str(uuid.uuid4())
        if self.transport == "rest":
            body = None if arguments is None else json.dumps(arguments).encode()
            status, reply = self.send(method, self.endpoints["rest"] + path.format(name), body, key)
        else:
            meta = {"ucp-agent": {"profile": self.profile_url}, "idempotency-key": key}
            sent = {"meta": meta, "id": name, kind if kind in ("checkout", "cart") else "catalog": arguments}
            params = {"name": tool, "arguments": {name: value for name, value in sent.items() if value is not None}}
            request = {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": "tools/call", "params": params}
            status, reply = self.send("POST", self.endpoints["mcp"], json.dumps(request).encode(), key)
            reply = reply["result"]["structuredContent"] if "result" in reply else reply
        assert status in (200, 201), reply
        self.documents.append(("error" if reply["ucp"].get("status") == "error" else kind, reply))
        if kind == "checkout" and "id" in reply and self.with_ap2:
            self.shops_claims(reattached(reply))
        return reply

    def shops_claims(self, compact):
        signed, signature = compact.rsplit(".", 1)
        ES256.verify(self.shop_keys[header_of(compact)["kid"]], signed.encode(), unb64(signature))
        return json.loads(unb64(signed.split(".")[1]))

    def completion(self, checkout_mandate, token):
        credential = {"type": "ap2_payment_mandate" if checkout_mandate else "token", "token": token}
        instrument = {"id": "1", "handler_id": self.handler_id, "type": "card", "credential": credential}
        ap2 = {"ap2": {"checkout_mandate": checkout_mandate}} if checkout_mandate else {}
        return {"payment": {"instruments": [instrument]}, **ap2}

    def verified_orders(self):
        """The body of each webhook so far, after checking its digest and its signature."""
        orders = []
        for headers, body in list(self.webhooks):
            parameters = headers["signature-input"].removeprefix("sig1=")
            covered, kid = re.fullmatch(r'\((.*)\);created=\d+;keyid="(.*)"', parameters).groups()
            derived = {"@method": "POST", "@authority": self.authority, "@path": "/orders"}
            fields = {name: derived.get(name) or headers[name] for name in re.findall(r'"(.*?)"', covered)}
            assert {*derived, "content-digest", "webhook-id", "webhook-timestamp", "ucp-agent"} <= set(fields)
            assert fields["content-digest"] == content_digest(body)
            signature = base64.b64decode(headers["signature"].removeprefix("sig1=").strip(":"))
            ES256.verify(self.shop_keys[kid], signature_base(fields, parameters), signature)
            orders.append(json.loads(body))
        return orders


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.answer(json.dumps(self.server.profile()).encode())

    def do_POST(self):
        self.server.webhooks.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.answer(b"", self.server.webhook_status)
