"""A shop with its pay page and its mail on, and a person who posts its forms without a browser."""

import html
import http.client
import re
import urllib.parse

from listed_shop import NO_CAP, cart, listing
from stripe_checkout_stand_in import signature

PRODUCTS = "id,title,price,quantity\nmug,Blue mug,12.50,\nlamp,Brass desk lamp,149.00,1\n"
BUYER, OWNER = "buyer@example.com", "owner@shop.example"
ADDRESS = {
    "street_address": "Beispielweg 1",
    "postal_code": "10115",
    "address_locality": "Berlin",
    "address_country": "DE",
}
TABLES = f"""
[catalog]
products = "products.csv"
prices_include_tax = true
[checkout]
pay_page = true
[mail]
from = "orders@shop.example"
notify = "{OWNER}"
[limits]
requests_per_second = 0
[[shipping]]
id = "standard"
title = "Standard, 3 to 5 days"
price = "4.90"
countries = ["DE", "FR"]
[[shipping]]
id = "express"
title = "Express, next day"
price = "12.00"
countries = ["DE"]
[[shipping]]
id = "collect"
title = "Collect at a parcel shop"
price = "0"
countries = ["DE"]
[[discounts]]
code = "WELCOME10"
percent = 10
[[discounts]]
code = "GIFT"
percent = 100
[[links]]
type = "terms_of_service"
url = "https://shop.example/terms"
[[links]]
type = "privacy_policy"
url = "https://shop.example/privacy"
"""


def pay_page_tables(folder, receiver):
    (folder / "products.csv").write_text(PRODUCTS)
    merchant = f'[merchant]\ncurrency = "EUR"\norder_webhook = "{receiver.url}/merchant"\n'
    platform = listing(folder, "platform", webhook=f"{receiver.url}/platform")
    return merchant + TABLES + platform.replace(NO_CAP, "200.00") + f'max_daily_amount = "{NO_CAP}"\n'


def addressed(item="mug", quantity=1, option="standard", email=BUYER, **address):
    """A checkout that lacks nothing but its payment."""
    method = {
        "type": "shipping",
        "destinations": [{"id": "home", **ADDRESS, **address}],
        "selected_destination_id": "home",
        "groups": [{"selected_option_id": option}],
    }
    return cart(item, quantity, buyer={"email": email, "last_name": "Buyer"}, fulfillment={"methods": [method]})


class Page:
    """One request, whose redirect is not followed."""

    def __init__(self, url, body=None, headers=None):
        self.url, target = url, urllib.parse.urlsplit(url)
        connection = http.client.HTTPConnection(target.netloc, timeout=60)
        connection.request(
            "GET" if body is None else "POST", f"{target.path}?{target.query}".rstrip("?"), body, headers or {}
        )
        with connection.getresponse() as reply:
            self.status, self.headers, self.html = reply.status, reply.headers, reply.read().decode()
        connection.close()
        self.text, self.location = html.unescape(re.sub("<[^>]*>", "", self.html)), self.headers["Location"]

    def followed(self):
        return Page(urllib.parse.urljoin(self.url, self.location)) if self.location else self

    def submit(self, path="/pay", headers=None, **fields):
        hidden = dict(re.findall(r'type="hidden" name="(.*?)" value="(.*?)"', self.html))
        assert "<form" in self.html, self.text
        url = self.url.split("?")[0].removesuffix("/pay")
        return Page(url + path, urllib.parse.urlencode({**hidden, **fields}), headers)

    def unmasked(self, guess=BUYER):
        return self.submit("", guess=guess)


def open_stripe_page(checkout, **fields):
    opened = Page(checkout["continue_url"]).submit(**fields)
    assert opened.status == 303, opened.text
    return opened.location


def authorize(stripe_page):
    """Pays there, and gives the success URL, which nobody has visited yet."""
    return Page(stripe_page, "").location


def deliver(shop, event, header=None):
    headers = {"Stripe-Signature": signature(event) if header is None else header}
    return Page(f"{shop.url}/webhooks/stripe", event, headers).status
