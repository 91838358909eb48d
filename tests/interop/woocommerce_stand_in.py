"""A stand-in for WooCommerce 10.9 with our plugin. test_woocommerce.py checks its surprises against a real shop's."""

import base64
import dataclasses
import datetime
import html
import http.server
import itertools
import json
import re
import threading
import time
import urllib.parse
import urllib.request
import uuid
from decimal import Decimal

from woocommerce_carts import STATES, Cart, Refused

KEY, SECRET = "admin", "application password"
SHOPS_ZONE = datetime.timezone(datetime.timedelta(hours=1))
ROUTES = []


def route(methods, pattern):
    def register(function):
        ROUTES.append((methods.split(), re.compile(pattern), function))
        return function

    return register


def now():
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S")


def entries(**values):
    return [{"key": key, "value": value} for key, value in values.items()]


def meta(order, key):
    return next((entry["value"] for entry in order["meta_data"] if entry["key"] == key), None)


def page(rows, query):
    size, offset = int(query.get("per_page", 10)), int(query.get("offset", 0))
    if size > 100:
        raise Refused(400, "rest_invalid_param")
    return rows[offset : offset + size]


class StandIn(http.server.ThreadingHTTPServer):
    request_queue_size, daemon_threads = 256, True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.lock, self.ids = (
            f"http://127.0.0.1:{self.server_address[1]}",
            threading.Lock(),
            itertools.count(10),
        )
        self.settings = {"prices_include_tax": "no", "tax_based_on": "shipping", "allowed_countries": "all"}
        self.settings |= {"price_num_decimals": "2", "checkout_page_id": "7", "feature_fulfillments_enabled": "yes"}
        self.products, self.orders, self.carts, self.coupons, self.taxes, self.zones = {}, {}, {}, {}, {}, {}
        self.seller, self.terms = "", {}
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    # The catalog and the settings.

    @route("GET POST", r"wc/v3/settings/\w+(/batch)?")
    def all_settings(self, call, _):
        self.settings |= {
            each["id"].removeprefix("woocommerce_"): each["value"] for each in call.body.get("update", [])
        }
        return [{"id": f"woocommerce_{name}", "value": value} for name, value in self.settings.items()]

    @route("GET", r"wc/v3/settings/\w+/woocommerce_(\w+)")
    def setting(self, _, name):
        return {"value": self.settings[name]}

    @route("GET", "index")
    def site(self, _):
        return {"name": "Test Shop", "timezone_string": "Europe/Berlin"}

    @route("GET", "wc/v3/data/countries")
    def countries(self, _):
        return [{"code": code, "states": [{"code": c, "name": n} for c, n in STATES[code].items()]} for code in STATES]

    @route("GET POST", "wc/v3/(taxes|shipping/zones)")
    def table(self, call, name):
        rows = self.taxes if name == "taxes" else self.zones
        if call.command == "GET":
            return list(rows.values())
        return rows.setdefault(number := next(self.ids), {"id": number, "methods": [], **call.body})

    @route("PUT POST", r"wc/v3/shipping/zones/(\d+)/(locations|methods)")
    def zone(self, call, number, part):
        zone, instance = self.zones[int(number)], next(self.ids)
        if part == "locations":
            zone["country"] = call.body[0]["code"]
        else:
            kind, settings = call.body["method_id"], call.body["settings"]
            method = {"rate_id": f"{kind}:{instance}", "method_id": kind, "name": settings["title"]}
            zone["methods"].append({**method, "cost": settings["cost"]})
        return {"instance_id": instance}

    @route("PUT", r"wc/v3/payment_gateways/(\w+)")
    def gateway(self, call, _):
        self.is_enabled = call.body["enabled"]
        self.seller = call.body.get("settings", {}).get("seller_url", self.seller)
        return {}

    @route("POST", "wc/v3/products/attributes")
    def attribute(self, call):
        return {"id": next(self.ids), **call.body}

    @route("GET POST", r"wc/v3/products/attributes/(\d+)/terms")
    def all_terms(self, call, number):
        self.terms.setdefault(int(number), []).extend([call.body] if call.body else [])
        return self.terms[int(number)]

    @route("POST", "wc/v3/coupons")
    def coupon(self, call):
        return self.coupons.setdefault(call.body["code"], call.body)

    @route("POST", r"wc/v3/products(?:/(\d+)/variations)?")
    def new_product(self, call, parent):
        product = {"id": next(self.ids), "parent_id": int(parent or 0), "type": "variation" if parent else "simple"}
        product |= {"status": "publish", "name": "", "virtual": False, "tax_class": "standard", "attributes": []}
        self.products[product["id"]] = product | {"manage_stock": False, "permalink": f"{self.url}/product/"}
        return self.product(call, product["id"])

    @route("GET PUT", r"wc/v3/products/(\d+)")
    def product(self, call, number):
        product = self.products[int(number)]
        if call.body:
            product |= call.body
            product |= {"price": product.get("sale_price") or product["regular_price"], "date_modified_gmt": now()}
        return self.shown(product)

    def shown(self, product):
        keeper, parent = self.stock_keeper(product["id"]), self.products.get(product["parent_id"], product)
        is_out = keeper["manage_stock"] and keeper["stock_quantity"] <= 0
        return product | {
            "name": html.escape(product["name"], quote=False),
            "sku": product.get("sku", parent.get("sku", "")),
            "manage_stock": keeper["manage_stock"] if keeper is product else "parent",
            "stock_quantity": keeper.get("stock_quantity"),
            "stock_status": "outofstock" if is_out else "instock",
        }

    @route("GET", r"wc/v3/(products|variations)|wc/v3/products/(\d+)/variations")
    def all_products(self, call, kind, parent):
        wanted = call.query.get("include", "").split(",")
        rows = (each for each in self.products.values() if bool(each["parent_id"]) != (kind == "products"))
        rows = (each for each in rows if not parent or each["parent_id"] == int(parent))
        rows = (each for each in rows if wanted == [""] or str(each["id"]) in wanted)
        return page(
            [self.shown(each) for each in rows if call.query.get("status") in (None, each["status"])], call.query
        )

    @route("GET", r"wc/store/v1/products/(\d+)")
    def public_product(self, _, number):
        """The price follows the shop's display setting, which is net."""
        cart = Cart(self, [{"id": int(number), "quantity": 1}])
        return {"prices": {"price": cart.priced()["items"][0]["totals"]["line_subtotal"]}}

    # Stock.

    def stock_keeper(self, number):
        product = self.products[number]
        parent = self.products.get(product["parent_id"])
        return parent if parent and parent["manage_stock"] and not product["manage_stock"] else product

    def reserved(self, keeper):
        held = (order for order in self.orders.values() if order["holds"] and order["status"] == "pending")
        lines = (line for order in held for line in order["line_items"])
        return sum(line["quantity"] for line in lines if self.stock_keeper(line["sold"]) is keeper)

    def move_stock(self, lines, sign):
        for line in (line for line in lines if line["sold"] in self.products):
            keeper = self.stock_keeper(line["sold"])
            keeper["stock_quantity"] = keeper.get("stock_quantity", 0) + sign * line["quantity"]
            keeper["date_modified_gmt"] = now()

    def uses(self, code):
        return [order for order in self.orders.values() if code in order["codes"] and order["status"] != "cancelled"]

    # Carts, and the shop's own checkout.

    def cart_of(self, call):
        if call.token not in self.carts:
            raise Refused(401, "woocommerce_rest_missing_nonce")
        return self.carts[call.token]

    @route("GET", "wc/store/v1/cart")
    def cart(self, call):
        token = call.token or call.headers.get("Cookie", "").removeprefix("session=")
        token = token if token in self.carts else uuid.uuid4().hex
        call.reply_headers["Cart-Token"] = token
        return self.carts.setdefault(token, Cart(self)).priced()

    @route("POST", r"wc/store/v1/cart/([\w-]+)")
    def change_cart(self, call, action, body=None):
        getattr(self.cart_of(call), action.replace("-", "_"))(body or call.body)
        return self.cart_of(call).priced()

    @route("POST", "wc/store/v1/batch")
    def batch(self, call):
        def answer(request):
            try:
                return {"status": 200, "body": self.change_cart(call, request["path"].split("/")[-1], request["body"])}
            except Refused as refusal:
                return {"status": refusal.status, "body": refusal.body}

        if len(call.body["requests"]) > 25:
            raise Refused(400, "rest_invalid_param")
        call.status = 207
        return {"responses": [answer(request) for request in call.body["requests"]]}

    def new_order(self, cart, status, **fields):
        lines = [
            {"id": next(self.ids), "sold": line["id"], "quantity": line["quantity"]}
            | {"meta_data": entries(_counterfoil_item=line.get("item"))}
            | {"product_id": parent or line["id"], "variation_id": line["id"] if parent else 0}
            for line in cart.items
            for parent in [self.products.get(line["id"], {}).get("parent_id")]
        ]
        known = dataclasses.replace(cart, items=[line for line in cart.items if line["id"] in self.products])
        number, total = next(self.ids), Decimal(known.priced()["totals"]["total_price"]) / 100
        order = {"id": number, "number": str(number), "status": "pending", "currency": "EUR", "total": f"{total:.2f}"}
        order |= {"line_items": lines, "refunds": [], "parcels": [], "meta_data": [], "codes": cart.codes}
        order |= {"date_paid_gmt": None, "holds": False, "has_stock": False, "transaction_id": "", **fields}
        self.orders[number] = order
        return self.set_status(order, status)

    @route("POST", "wc/store/v1/checkout")
    def checkout(self, call):
        """It prices the cart afresh. Our plugin's gateway is not on offer."""
        cart = self.cart_of(call)
        if call.body["payment_method"] != "bacs":
            raise Refused(400, "woocommerce_rest_checkout_payment_method_disabled")
        if not cart.items or cart.is_short(cart.items):
            raise Refused(409, "woocommerce_rest_product_partially_out_of_stock")
        cart.update_customer(call.body)
        campaign = call.body.get("extensions", {}).get("woocommerce/order-attribution", {})
        facts = entries(**{f"_wc_order_attribution_{name}": value for name, value in campaign.items()})
        order = self.new_order(cart, "on-hold", created_via="store-api", meta_data=facts)
        self.carts[call.token] = Cart(self)
        return {"order_id": order["id"]}

    # Orders. Nothing here is idempotent, and nothing looks at the stock.

    def set_status(self, order, status):
        takes_stock = status in ("on-hold", "processing", "completed")
        if status != "refunded" and takes_stock != order["has_stock"]:
            self.move_stock(order["line_items"], -1 if takes_stock else 1)
            order["has_stock"] = takes_stock
        if status in ("processing", "completed"):
            order["date_paid_gmt"] = order["date_paid_gmt"] or now()
        if status == "completed":
            order["date_completed_gmt"] = now()
        if status == "refunded" and (rest := self.refundable(order)):
            order["refunds"].insert(0, {"total": f"{-rest:.2f}", "line_items": [], "refunded_payment": False})
        order |= {"status": status, "date_modified_gmt": now()}
        return order

    def refundable(self, order):
        return Decimal(order["total"]) + sum(Decimal(refund["total"]) for refund in order["refunds"])

    @route("POST", "wc/v3/orders")
    def rest_order(self, call):
        lines = [{"id": line["product_id"], "quantity": line["quantity"]} for line in call.body["line_items"]]
        status = "processing" if call.body.get("set_paid") else call.body.get("status", "pending")
        return self.new_order(Cart(self, lines), status, created_via="rest-api")

    @route("GET", "wc/v3/orders")
    def all_orders(self, call):
        """Unknown filters are ignored, and a time is in UTC only with either its Z or dates_are_gmt."""
        query = call.query
        since = datetime.datetime.fromisoformat(query.get("modified_after", "1970-01-02T00:00:00Z"))
        since = since.astimezone(SHOPS_ZONE) if since.tzinfo else since
        since = since.replace(tzinfo=datetime.UTC if query.get("dates_are_gmt") else SHOPS_ZONE)
        tests = [
            lambda order: datetime.datetime.fromisoformat(order["date_modified_gmt"] + "Z") > since,
            lambda order: query.get("status", "any") == "any" or order["status"] in query["status"].split(","),
            lambda order: query.get("created_via") in (None, order["created_via"]),
            lambda order: query.get("product") in (None, *(str(line["product_id"]) for line in order["line_items"])),
        ]
        rows = [order for order in self.orders.values() if all(test(order) for test in tests)]
        rows.sort(key=lambda order: order["date_modified_gmt" if query.get("orderby") == "modified" else "id"])
        return page(rows if query.get("order") == "asc" else rows[::-1], query)

    @route("GET PUT DELETE", r"wc/v3/orders/(\d+)")
    def order(self, call, number):
        if not (order := self.orders.get(int(number))):
            raise Refused(404, "woocommerce_rest_shop_order_invalid_id")
        if call.command == "DELETE":
            return self.set_status(order, "trash")
        if call.body.get("set_paid") and order["status"] == "pending":
            # Calls that overlap each find the order unpaid, and each take the stock.
            self.lock.release()
            time.sleep(0.05)
            self.lock.acquire()
            self.set_status(order | {"has_stock": False} if order["has_stock"] else order, "processing")
        return self.set_status(order, call.body["status"]) if "status" in call.body else order

    @route("POST", r"wc/v3/orders/(\d+)/notes")
    def note(self, call, _):
        """A note does not move the order's date."""
        return call.body

    @route("GET POST", r"wc/v3/orders/(\d+)/refunds")
    def refunds(self, call, number):
        order = self.orders[int(number)]
        if call.command == "GET":
            return order["refunds"]
        if Decimal(call.body["amount"]) > self.refundable(order):
            raise Refused(500, "woocommerce_rest_cannot_create_order_refund")
        wanted = {line["id"]: line["quantity"] for line in call.body.get("line_items", [])}
        lines = [
            line | {"quantity": -wanted[line["id"]], "meta_data": entries(_refunded_item_id=str(line["id"]))}
            for line in order["line_items"]
            if line["id"] in wanted
        ]
        self.move_stock(lines, -1)
        refund = {"total": f"-{Decimal(call.body['amount']):.2f}", "line_items": lines}
        order["refunds"].insert(0, refund | {"refunded_payment": call.body.get("api_refund", True)})
        self.set_status(order, order["status"] if self.refundable(order) else "refunded")
        return order["refunds"][0]

    @route("GET POST", r"wc/v3/orders/(\d+)/fulfillments")
    def fulfillments(self, call, number):
        if self.settings["feature_fulfillments_enabled"] == "no":
            raise Refused(404, "rest_no_route")
        order = self.orders[int(number)]
        if call.body:
            order["parcels"].append({"id": next(self.ids), **call.body, "is_fulfilled": "1"})
            order["date_modified_gmt"] = now()
        return order["parcels"]

    # Our plugin.

    @route("GET", "wc-counterfoil/v1")
    def plugin(self, _):
        return {"namespace": "wc-counterfoil/v1"}

    @route("POST", "wc-counterfoil/v1/(check|hold|pay|release)")
    def plugin_step(self, call, step):
        body = call.body
        if not self.seller or body.get("seller") != self.seller:
            raise Refused(403, "counterfoil_seller", f"Enter {body.get('seller')} as the seller&#039;s URL")
        if step in ("check", "hold") and not self.is_enabled:
            raise Refused(403, "counterfoil_disabled")
        if step == "check":
            return {"ready": True}
        order = next((each for each in self.orders.values() if meta(each, "_counterfoil_key") == body["key"]), None)
        if step == "hold":
            order = order or self.hold(body)
            return {"id": order["id"], "total": order["total"]}
        if order and order["status"] != "trash" and not meta(order, "_counterfoil_paid"):
            if step == "pay":
                order["meta_data"] += entries(_counterfoil_paid=body["amount"], counterfoil_receipt=body["receipt"])
                order["transaction_id"] = body["payment_id"]
            if order["status"] == "pending":
                self.set_status(order, "processing" if step == "pay" else "cancelled")
        return {"items": [meta(line, "_counterfoil_item") for line in order["line_items"]] if order else []}

    def hold(self, body):
        cart, email = Cart(self, address=body["shipping"], rate=body["rate"]), body["billing"]["email"]
        for item in body["items"]:
            cart.add_item(item)
        for code in body["coupons"]:
            cart.apply_coupon({"code": code})
            uses = [order for order in self.uses(code) if order["billing"]["email"] == email]
            if len(uses) >= self.coupons[code].get("usage_limit_per_user", 10**9):
                raise Refused(409, "counterfoil_coupon")
        if Decimal(cart.priced()["totals"]["total_price"]) != 100 * Decimal(body["total"]):
            raise Refused(409, "counterfoil_total")
        facts = entries(
            _counterfoil_key=body["key"], _counterfoil_seller=self.seller, counterfoil_order_id=body["order_id"]
        )
        fields = {"billing": body["billing"], "shipping": body["shipping"], "meta_data": facts}
        return self.new_order(cart, "pending", created_via="counterfoil", holds=True, **fields)


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def respond(self):
        target = urllib.parse.urlsplit(self.path)
        self.query, self.token = dict(urllib.parse.parse_qsl(target.query)), self.headers["Cart-Token"]
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        self.status, self.reply_headers = 200, {"Content-Type": "application/json"}
        api = self.query.get("rest_route", "")[1:] or target.path.partition("/wp-json/")[2]
        api = "index" if target.path == "/wp-json/" else api
        try:
            if api:
                with self.server.lock:
                    text = json.dumps(self.call(api))
            else:
                text = self.show(target)
        except Refused as refusal:
            self.status, text = refusal.status, json.dumps(refusal.body)
        self.send_response(self.status)
        for name, value in {**self.reply_headers, "Content-Length": len(text.encode())}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def call(self, path):
        for methods, pattern, function in ROUTES:
            if self.command in methods and (found := pattern.fullmatch(path)):
                if not path.startswith("wc/store/") and path != "wc-counterfoil/v1":
                    self.check_login(path)
                return function(self.server, self, *found.groups())
        raise Refused(404, "rest_no_route")

    def check_login(self, path):
        """Over plain HTTP, a consumer key, a wrong password and no header all get the same answer."""
        given = self.headers.get("Authorization", "")
        if given.startswith("OAuth"):
            raise Refused(401, "woocommerce_rest_authentication_missing_parameter")
        if given != "Basic " + base64.b64encode(f"{KEY}:{SECRET}".encode()).decode():
            raise Refused(401, "woocommerce_rest_cannot_view" if path.startswith("wc/") else "counterfoil_key")

    def show(self, target):
        shop = self.server
        if target.path == "/.well-known/ucp":
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(f"{shop.seller}/.well-known/ucp").read().decode()
        self.reply_headers = {"Content-Type": "text/html"}
        if self.query.pop("page_id", None) == shop.settings["checkout_page_id"]:
            self.status = 301
            self.reply_headers["Location"] = f"{shop.url}/checkout/?{urllib.parse.urlencode(self.query)}"
        elif source := shop.carts.get(self.query.get("session")):
            # The visitor gets a copy of the cart, without its address.
            shop.carts[token := uuid.uuid4().hex] = Cart(shop, list(source.items), list(source.codes))
            self.reply_headers["Set-Cookie"] = f"session={token}"
        return "<!doctype html>"

    do_GET = do_POST = do_PUT = do_DELETE = respond
