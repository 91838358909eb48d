"""The real Medusa, from its makers' packages, with a region that includes tax and one that adds it."""

import json
import pathlib
import shutil
import subprocess
import urllib.error
import urllib.request
import uuid

from buyer import DIRECT
from helpers import eventually
from mailpit import PATH, TARGET, free_address

STAFF = {"email": "staff@shop.example", "password": "of the tests"}


class Medusa:
    def __init__(self, folder, database_url, address=None):
        self.folder, self.address, self.server = folder, address or free_address(), None
        self.url, self.admin_headers = f"http://{self.address}", {}
        self.environment = {"PATH": PATH, "HOME": str(folder), "DATABASE_URL": database_url}
        self.environment |= {"MEDUSA_DISABLE_TELEMETRY": "true", "NODE_ENV": "production"}

    def command(self, *arguments):
        with (self.folder / "log").open("a") as log:
            program = [shutil.which("node", path=PATH), "node_modules/@medusajs/cli/cli.js", *arguments]
            return subprocess.Popen(program, cwd=self.folder, env=self.environment, stdout=log, stderr=log)

    def start(self):
        shutil.copy(pathlib.Path(__file__).parents[1] / "medusa/medusa-config.js", self.folder)
        shutil.copy(TARGET / "medusa/package.json", self.folder)
        (self.folder / "node_modules").symlink_to(TARGET / "medusa/node_modules")
        for step in (["db:migrate"], ["user", "-e", STAFF["email"], "-p", STAFF["password"]]):
            assert self.command(*step).wait() == 0, (self.folder / "log").read_text()[-3000:]
        host, port = self.address.split(":")
        self.server = self.command("start", "-H", host, "-p", port)
        eventually(self.sign_in, seconds=240)
        self.seed()
        return self

    def stop(self):
        if self.server:
            self.server.kill()
            self.server.wait()

    def send(self, path, body=None, method=None):
        """The status and the reply. A path under /store is called as a storefront would."""
        keys = {"x-publishable-api-key": self.publishable_key} if path.startswith("/store") else self.admin_headers
        data, headers = (
            None if body is None else json.dumps(body).encode(),
            {"Content-Type": "application/json", **keys},
        )
        try:
            with DIRECT.open(
                urllib.request.Request(self.url + path, data, headers, method=method), timeout=120
            ) as reply:
                return reply.status, json.load(reply)
        except urllib.error.HTTPError as refusal:
            return refusal.code, json.load(refusal)

    def call(self, path, body=None, method=None):
        status, reply = self.send(path, body, method)
        assert status == 200, (path, reply)
        return reply

    def make(self, kind, **body):
        return next(iter(self.call(f"/admin/{kind}", body).values()))

    def sign_in(self):
        try:
            self.admin_headers = {"Authorization": f"Bearer {self.call('/auth/user/emailpass', STAFF)['token']}"}
        except urllib.error.URLError:
            return False
        return True

    def seed(self):
        self.secret_key = self.make("api-keys", title="Counterfoil", type="secret")["token"]
        key, (store,) = self.make("api-keys", title="Agents", type="publishable"), self.call("/admin/stores")["stores"]
        self.publishable_key, self.channel = key["token"], store["default_sales_channel_id"]
        self.make(f"api-keys/{key['id']}/sales-channels", add=[self.channel])
        currencies = [{"currency_code": "eur", "is_default": True, "is_tax_inclusive": True}, {"currency_code": "usd"}]
        self.make(f"stores/{store['id']}", supported_currencies=currencies)
        self.regions = {}
        for currency, country, percent in (("eur", "de", 19), ("usd", "us", 8.25)):
            terms = {"currency_code": currency, "countries": [country], "is_tax_inclusive": currency == "eur"}
            self.regions[currency] = self.make(
                "regions", name=currency, payment_providers=["pp_system_default"] * (currency == "eur"), **terms
            )["id"]
            rate = {"name": "Tax", "code": "tax", "rate": percent}
            self.make("tax-regions", country_code=country, provider_id="tp_system", default_tax_rate=rate)
        self.seed_shipping()
        method = {"type": "percentage", "target_type": "items", "allocation": "across", "value": 10}
        common = {"type": "standard", "status": "active"}
        self.make("promotions", code="TEN", application_method=method, **common)
        self.make("promotions", code="ONCE", application_method=method, limit=1, **common)
        self.make(
            "promotions",
            code="POST",
            application_method={**method, "target_type": "shipping_methods", "value": 100},
            **common,
        )

    def seed_shipping(self):
        address = {"address_1": "Hafenweg 1", "postal_code": "20095", "city": "Hamburg", "country_code": "de"}
        self.location = self.make("stock-locations", name="Warehouse", address=address)["id"]
        place = f"stock-locations/{self.location}"
        self.make(f"{place}/sales-channels", add=[self.channel])
        self.make(f"{place}/fulfillment-providers", add=["manual_manual"])
        (ways,) = self.make(f"{place}/fulfillment-sets?fields=*fulfillment_sets", name="Post", type="shipping")[
            "fulfillment_sets"
        ]
        zones = [{"type": "country", "country_code": country} for country in ("de", "us")]
        (zone,) = self.make(f"fulfillment-sets/{ways['id']}/service-zones", name="All", geo_zones=zones)[
            "service_zones"
        ]
        self.profile = self.make("shipping-profiles", name="Parcels", type="default")["id"]
        common = {"service_zone_id": zone["id"], "shipping_profile_id": self.profile, "provider_id": "manual_manual"}
        self.options = {
            name: self.make(
                "shipping-options",
                name=name,
                price_type="flat",
                prices=prices(price),
                type={"label": name, "code": name},
                **common,
            )["id"]
            for name, price in (("Standard", 4.9), ("Express", 12))
        }

    def pickup_option(self, name):
        sets = f"stock-locations/{self.location}/fulfillment-sets?fields=*fulfillment_sets"
        (ways,) = (
            each for each in self.make(sets, name=name, type="pickup")["fulfillment_sets"] if each["name"] == name
        )
        zones = [{"type": "country", "country_code": "de"}]
        (zone,) = self.make(f"fulfillment-sets/{ways['id']}/service-zones", name=name, geo_zones=zones)["service_zones"]
        common = {"service_zone_id": zone["id"], "shipping_profile_id": self.profile, "provider_id": "manual_manual"}
        kind = {"label": name, "code": "pickup"}
        return self.make("shipping-options", name=name, price_type="flat", prices=prices(0), type=kind, **common)["id"]

    def product(self, title="Blue mug", price=12.49, stock=100, is_shipped=True):
        """A new product of two sizes. It gives the id of the first."""
        variants = [
            {
                "title": size,
                "sku": uuid.uuid4().hex,
                "options": {"Size": size},
                "prices": prices(price),
                "manage_inventory": is_shipped,
            }
            for size in "SL"
        ]
        made = self.make(
            "products?fields=*variants,*variants.inventory_items",
            title=title,
            handle=uuid.uuid4().hex,
            status="published",
            options=[{"title": "Size", "values": ["S", "L"]}],
            variants=variants,
            sales_channels=[{"id": self.channel}],
            **({"shipping_profile_id": self.profile} if is_shipped else {}),
        )
        variant = next(each for each in made["variants"] if each["title"] == "S")
        for item in variant["inventory_items"]:
            self.make(
                f"inventory-items/{item['inventory_item_id']}/location-levels",
                location_id=self.location,
                stocked_quantity=stock,
            )
        return variant["id"]

    def orders(self, item):
        fields = (
            "*items,*shipping_address,*payment_collections.payments.refunds,metadata,total,email,status,payment_status"
        )
        listed = self.call("/admin/orders?limit=1000&fields=id,*items")["orders"]
        ours = [order["id"] for order in listed if any(line["variant_id"] == item for line in order["items"])]
        return [self.call(f"/admin/orders/{name}?fields={fields}")["order"] for name in ours]

    def paid_orders(self, item):
        return [order for order in self.orders(item) if order["payment_status"] == "captured"]

    def left(self, item):
        return self.call(f"/store/product-variants/{item}?fields=manage_inventory,inventory_quantity")["variant"][
            "inventory_quantity"
        ]

    def storefront_cart(self, item):
        """One that only lacks completing."""
        body = {
            "region_id": self.regions["eur"],
            "items": [{"variant_id": item, "quantity": 1}],
            "email": "a@example.com",
        }
        cart = self.call("/store/carts", {**body, "shipping_address": {"country_code": "de"}})["cart"]["id"]
        self.call(f"/store/carts/{cart}/shipping-methods", {"option_id": self.options["Standard"]})
        collection = self.call("/store/payment-collections", {"cart_id": cart})["payment_collection"]["id"]
        self.call(f"/store/payment-collections/{collection}/payment-sessions", {"provider_id": "pp_system_default"})
        return cart

    def add_line(self, order, variant, unit_price=0):
        """One unit. It gives the order as it then is."""
        edit, line = (
            f"/admin/order-edits/{order['id']}",
            {"variant_id": variant, "quantity": 1, "unit_price": unit_price},
        )
        self.call("/admin/order-edits", {"order_id": order["id"]})
        self.call(f"{edit}/items", {"items": [line]})
        for step in ("request", "confirm"):
            self.call(f"{edit}/{step}", {})
        return next(each for each in self.orders(variant) if each["id"] == order["id"])

    def ship(self, order, units, number, lines=None):
        path = f"/admin/orders/{order['id']}/fulfillments"
        items = [{"id": line["id"], "quantity": units} for line in lines or order["items"][:1]]
        made = self.call(f"{path}?fields=*fulfillments", {"items": items, "location_id": self.location})["order"][
            "fulfillments"
        ]
        path += "/" + next(each["id"] for each in made if not each["shipped_at"])
        self.call(
            f"{path}/shipments",
            {"items": items, "labels": [{"tracking_number": number, "tracking_url": "#", "label_url": "#"}]},
        )
        return path

    def refund(self, order, amount):
        self.call(f"/admin/payments/{order['payment_collections'][0]['payments'][0]['id']}/refund", {"amount": amount})


def prices(amount):
    return [{"currency_code": currency, "amount": amount} for currency in ("eur", "usd")]
