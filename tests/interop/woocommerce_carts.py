"""The stand-in's carts: WooCommerce's Store API, with its rounding and its surprises."""

import dataclasses
import html
import re
from decimal import ROUND_HALF_DOWN, ROUND_HALF_UP, Decimal

STATES = {"DE": {"DE-BE": "Berlin", "DE-BY": "Bavaria"}, "US": {"TX": "Texas"}, "ES": {"M": "Madrid", "TF": "Tenerife"}}


class Refused(Exception):
    def __init__(self, status, code, message="Refused.", **data):
        self.status, self.body = status, {"code": code, "message": message, "data": {"status": status, **data}}


def rounded(amount, how=ROUND_HALF_UP):
    return int(Decimal(amount).quantize(1, how))


@dataclasses.dataclass
class Cart:
    shop: object
    items: list = dataclasses.field(default_factory=list)
    codes: list = dataclasses.field(default_factory=list)
    address: dict = dataclasses.field(default_factory=lambda: {"country": "DE"})
    rate: str = ""

    def add_item(self, body):
        product = self.shop.products.get(body["id"])
        if not product or product["status"] != "publish" or not product["regular_price"]:
            raise Refused(400, "woocommerce_rest_product_not_purchasable")
        parent = self.shop.products.get(product["parent_id"], {"attributes": []})
        named = {each["name"] for each in product["attributes"]} | {
            each["attribute"] for each in body.get("variation", [])
        }
        if any(each["name"] not in named for each in parent["attributes"]):
            raise Refused(400, "woocommerce_rest_missing_variation_data")
        slugs = {term["slug"] for each in parent["attributes"] for term in self.shop.terms.get(each.get("id"), [])}
        if any(each["value"].lower().replace(" ", "-") not in slugs for each in body.get("variation", [])):
            raise Refused(400, "woocommerce_rest_invalid_variation_data")
        line = {
            "id": body["id"],
            "quantity": body["quantity"],
            "item": body.get("item"),
            "variation": body.get("variation", []),
        }
        if self.is_short([*self.items, line]):
            raise Refused(
                400, "woocommerce_rest_product_partially_out_of_stock", html.escape(f'"{product["name"]}" is short.')
            )
        self.items.append(line)

    def is_short(self, lines):
        keepers = [self.shop.stock_keeper(line["id"]) for line in lines]
        return any(
            sum(line["quantity"] for line, other in zip(lines, keepers, strict=True) if other is keeper)
            > keeper["stock_quantity"] - self.shop.reserved(keeper)
            for keeper in keepers
            if keeper["manage_stock"]
        )

    def update_customer(self, body):
        address = body["shipping_address"]
        states = STATES.get(address["country"], {})
        checks = {
            "invalid_state": not states or address.get("state", "") in ("", *states, *states.values()),
            "invalid_postcode": address["country"] not in ("DE", "FR")
            or re.fullmatch(r"(\d{5})?", address["postcode"]),
        }
        for code in (code for code, holds in checks.items() if not holds):
            raise Refused(400, "rest_invalid_param", details={"shipping_address": {"code": code}})
        self.address = address

    def apply_coupon(self, body):
        code = body["code"].lower()
        coupon = self.shop.coupons.get(code)
        if not coupon or code in self.codes or len(self.shop.uses(code)) >= coupon.get("usage_limit", 10**9):
            raise Refused(400, "woocommerce_rest_cart_coupon_error")
        self.codes.append(code)

    def select_shipping_rate(self, body):
        """An unknown rate is no error, and the old choice stays."""
        if any(rate["rate_id"] == body["rate_id"] for rate in self.methods()):
            self.rate = body["rate_id"]

    def methods(self):
        zones = (zone for zone in self.shop.zones.values() if zone["country"] == self.address["country"])
        return next(zones, {"methods": []})["methods"]

    def percent(self, tax_class, country):
        rates = (each for each in self.shop.taxes.values() if (each["country"], each["class"]) == (country, tax_class))
        return Decimal(next(rates, {"rate": 0})["rate"])

    def net_and_tax(self, amount, percent):
        if self.shop.settings["prices_include_tax"] == "no":
            return rounded(amount), rounded(amount * percent / 100)
        tax = rounded(amount * percent / (100 + percent), ROUND_HALF_DOWN)
        return rounded(amount) - tax, tax

    def priced(self):
        """The first rate that ships is chosen unasked, and an address that no zone serves is no error."""
        products = [self.shop.products[line["id"]] for line in self.items]
        is_shipped = any(not product["virtual"] for product in products)
        methods = self.methods() if is_shipped else []
        ranked = sorted(methods, key=lambda each: (each["rate_id"] != self.rate, each["method_id"] == "local_pickup"))
        chosen = next(iter(ranked), None)
        country = "DE" if chosen and chosen["method_id"] == "local_pickup" else self.address["country"]
        off = sum(Decimal(self.shop.coupons[code]["amount"]) / 100 for code in self.codes)
        items, percents = [], []
        for line, product in zip(self.items, products, strict=True):
            percent, amount = (
                self.percent(product["tax_class"], country),
                100 * Decimal(product["price"]) * line["quantity"],
            )
            if self.shop.settings["prices_include_tax"] == "yes":
                amount = amount * (100 + percent) / (100 + self.percent(product["tax_class"], "DE"))
            figures = (*self.net_and_tax(amount, percent), *self.net_and_tax(amount - rounded(amount * off), percent))
            names = ("line_subtotal", "line_subtotal_tax", "line_total", "line_total_tax")
            items.append({**line, "totals": dict(zip(names, map(str, figures), strict=True))})
            percents.append(percent)
        rates = []
        for method in methods:
            price = rounded(100 * Decimal(method["cost"]))
            taxes = str(rounded(price * max(percents) / 100))
            rates.append({**method, "price": str(price), "taxes": taxes, "selected": method is chosen, "meta_data": []})
        shipping = next((each for each in rates if each["selected"]), {"price": None, "taxes": None})

        def total(name):
            return sum(int(item["totals"][name]) for item in items)

        saved = {"total_discount": "line_subtotal", "total_discount_tax": "line_subtotal_tax"}
        saved = {key: (total(name) - total(name.replace("sub", ""))) for key, name in saved.items()}
        tax = total("line_total_tax") + int(shipping["taxes"] or 0)
        return {
            "items": items,
            "coupons": [
                {"code": code, "totals": {key: str(amount // len(self.codes)) for key, amount in saved.items()}}
                for code in self.codes
            ],
            "needs_shipping": is_shipped,
            "shipping_rates": [{"package_id": 0, "shipping_rates": rates}] * is_shipped,
            "errors": [],
            "totals": {
                "currency_code": "EUR",
                "currency_minor_unit": 2,
                "total_fees": "0",
                "total_shipping": shipping["price"],
                "total_shipping_tax": shipping["taxes"],
                "total_tax": str(tax),
                "total_price": str(total("line_total") + int(shipping["price"] or 0) + tax),
                # Taxes of one name are merged, under the last one's rate.
                "tax_lines": [{"name": "VAT", "rate": f"{each}%"} for each in percents[-1:] if each],
            },
        }
