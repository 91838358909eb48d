"""A WooCommerce shop as its staff and its shoppers use it. It works on the stand-in and on a real, disposable shop."""

import base64
import http.client
import http.cookies
import json
import urllib.parse
import uuid

SHOPPER = {"first_name": "Own", "last_name": "Shopper", "address_1": "Beispielweg 1", "email": "shopper@example.com"}
BERLIN = {"city": "Berlin", "postcode": "10115", "country": "DE", "state": ""}
RATES = [("DE", "19", "standard"), ("DE", "7", "reduced-rate"), ("FR", "20", "standard"), ("FR", "5.5", "reduced-rate")]


class WooCommerce:
    def __init__(self, url, key, secret):
        self.url, self.address = url, urllib.parse.urlsplit(url).netloc
        self.keys = {"WOOCOMMERCE_KEY": key, "WOOCOMMERCE_SECRET": secret}
        self.login = {"Authorization": "Basic " + base64.b64encode(f"{key}:{secret}".encode()).decode()}

    def send(self, method, path, body=None, headers=None):
        """The status, the body and the headers of the reply."""
        connection = http.client.HTTPConnection(self.address, timeout=120)
        headers = {"Content-Type": "application/json", **(self.login if headers is None else headers)}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        with connection.getresponse() as reply:
            text = reply.read()
        connection.close()
        return (
            reply.status,
            json.loads(text) if "json" in reply.headers.get("Content-Type", "") else text,
            reply.headers,
        )

    def rest(self, route, body=None, method=None):
        status, reply, _ = self.send(method or ("GET" if body is None else "POST"), f"/wp-json/wc/v3/{route}", body)
        assert status < 300, (route, reply)
        return reply

    def store(self, token, route, body=None):
        method = "GET" if body is None else "POST"
        return self.send(method, f"/wp-json/wc/store/v1/{route}", body, {"Cart-Token": token})[:2]

    def new_cart(self):
        return self.send("GET", "/wp-json/wc/store/v1/cart", headers={})[2]["Cart-Token"]

    def set(self, group, **values):
        update = [{"id": f"woocommerce_{name}", "value": value} for name, value in values.items()]
        self.rest(f"settings/{group}/batch", {"update": update})

    def seed(self):
        """Empties the shop, and gives it the taxes and shipping of a German shop that also ships to France."""
        address = {"store_address": "Ladenweg 9", "store_city": "Berlin", "store_postcode": "10115"}
        self.set("general", calc_taxes="yes", currency="EUR", default_country="DE:DE-BE", **address)
        for route in ("taxes", "orders", "products"):
            while ids := [each["id"] for each in self.rest(f"{route}?per_page=100&_fields=id")]:
                self.rest(f"{route}/batch", {"delete": ids})
        for zone in (each for each in self.rest("shipping/zones") if each["id"]):
            self.rest(f"shipping/zones/{zone['id']}?force=true", method="DELETE")
        for country, rate, tax_class in RATES:
            self.rest("taxes", {"country": country, "rate": rate, "class": tax_class, "name": "VAT", "shipping": True})
        self.rates = {}
        for country, methods in {
            "DE": {"Pickup": "0", "Standard": "4.12", "Express": "10"},
            "FR": {"Abroad": "8"},
        }.items():
            zone = f"shipping/zones/{self.rest('shipping/zones', {'name': country})['id']}"
            self.rest(f"{zone}/locations", [{"code": country, "type": "country"}], "PUT")
            for order, (title, cost) in enumerate(methods.items()):
                kind = "local_pickup" if title == "Pickup" else "flat_rate"
                method = {"method_id": kind, "order": order, "settings": {"title": title, "cost": cost}}
                self.rates[title] = f"{kind}:{self.rest(f'{zone}/methods', method)['instance_id']}"
        self.rest("payment_gateways/bacs", {"enabled": True}, "PUT")
        return self

    def trust(self, seller, enabled=True):
        self.rest("payment_gateways/counterfoil", {"enabled": enabled, "settings": {"seller_url": seller}}, "PUT")

    def product(self, name="Blue mug", price="9.99", stock=100, **more):
        counted = {"manage_stock": True, "stock_quantity": stock}
        return str(self.rest("products", {"name": name, "regular_price": price, **counted, **more})["id"])

    def shirt(self, stock):
        """The ids of a shirt and of its two sizes. The sizes come in any color, and share one stock and one SKU."""
        color = self.rest("products/attributes", {"name": f"Color {uuid.uuid4().hex[:6]}"})
        for name, slug in (("Red", "red"), ("Dark blue", "navy")):
            self.rest(f"products/attributes/{color['id']}/terms", {"name": name, "slug": slug})
        attributes = [{"name": "Size", "options": ["S", "M"]}, {**color, "options": ["Red", "Dark blue"]}]
        attributes = [{**each, "variation": True} for each in attributes]
        shirt = self.product("Shirt", "", stock, type="variable", attributes=attributes, sku=uuid.uuid4().hex)
        sizes = [{"regular_price": "20", "attributes": [{"name": "Size", "option": size}]} for size in "SM"]
        return [shirt, *(str(self.rest(f"products/{shirt}/variations", size)["id"]) for size in sizes)]

    def coupon(self, percent=10, **more):
        code = uuid.uuid4().hex[:8]
        self.rest("coupons", {"code": code, "discount_type": "percent", "amount": str(percent), **more})
        return code

    def left(self, item):
        return self.rest(f"products/{item}")["stock_quantity"]

    def orders(self, item, status="any"):
        """Oldest first."""
        return self.rest(f"orders?product={item}&status={status}&per_page=100&orderby=id&order=asc")

    def paid_orders(self, item):
        return [order for order in self.orders(item) if order["date_paid_gmt"]]

    def shoppers_cart(self, item):
        token = self.new_cart()
        self.store(token, "cart/add-item", {"id": int(item), "quantity": 1})
        return token

    def check_out(self, token, rate=None, **more):
        """Orders a cart at the shop's own checkout, to be paid by bank transfer."""
        address = {**SHOPPER, **BERLIN}
        if rate:
            self.store(token, "cart/update-customer", {"shipping_address": BERLIN})
            self.store(token, "cart/select-shipping-rate", {"package_id": 0, "rate_id": rate})
        order = {"billing_address": address, "shipping_address": address, "payment_method": "bacs"}
        return self.store(token, "checkout", {**order, **more})

    def visit(self, link):
        """Follows a link as a browser does. Gives the cart's token, and the attribution that its script sends."""
        cookies = http.cookies.SimpleCookie()
        for _ in range(5):
            target = urllib.parse.urlsplit(link)
            jar = {"Cookie": "; ".join(f"{name}={each.coded_value}" for name, each in cookies.items())}
            status, _, headers = self.send("GET", f"{target.path}?{target.query}", headers=jar)
            for line in headers.get_all("Set-Cookie", []):
                cookies.load(line)
            if status == 200:
                break
            link = headers["Location"]
        assert target.path == "/checkout/", link
        jar = {"Cookie": "; ".join(f"{name}={each.coded_value}" for name, each in cookies.items())}
        token = self.send("GET", "/wp-json/wc/store/v1/cart", headers=jar)[2]["Cart-Token"]
        campaign = {name: value for name, value in urllib.parse.parse_qsl(target.query) if name.startswith("utm_")}
        return token, {"woocommerce/order-attribution": {"source_type": "utm", **campaign}}

    def refund(self, order, amount, **more):
        return self.rest(f"orders/{order['id']}/refunds", {"amount": amount, **more})

    def set_status(self, order, status):
        return self.rest(f"orders/{order['id']}", {"status": status}, "PUT")

    def ship(self, order, units, number):
        facts = {"_items": [{"item_id": order["line_items"][0]["id"], "qty": units}], "_tracking_number": number}
        facts = [{"key": key, "value": value} for key, value in {**facts, "_shipment_provider": "dhl"}.items()]
        self.rest(
            f"orders/{order['id']}/fulfillments", {"status": "fulfilled", "is_fulfilled": True, "meta_data": facts}
        )


def meta(order, key):
    return next((entry["value"] for entry in order["meta_data"] if entry["key"] == key), None)
