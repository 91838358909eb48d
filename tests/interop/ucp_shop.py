"""A shop that ships worldwide, and a listed platform in each release, as fixtures."""

import pytest
from ucp_platform import APRIL, AUGUST, Platform

PRODUCTS = "id,title,price,quantity\nmug,Blue mug,10.00,\ntea,Green tea,5.00,\nlamp/é,Lamp,20.00,1\n"
HOME = {"street_address": "1 Main St", "address_locality": "Denver", "address_region": "CO", "postal_code": "80202"}
HOME |= {"address_country": "US", "first_name": "Test", "last_name": "Buyer"}
TABLES = """
[catalog]
products = "products.csv"
[[shipping]]
id = "standard"
title = "Standard"
price = "4.00"
[[shipping]]
id = "express"
title = "Express"
price = "9.00"
[[discounts]]
code = "TEN"
percent = 10
[[taxes]]
percent = 0
[[taxes]]
country = "US"
region = "CO"
percent = 10
[[taxes]]
country = "ES"
percent = 21
[[taxes]]
country = "ES"
region = "CN"
percent = 0
[[taxes]]
country = "IT"
region = "25"
percent = 20
"""


@pytest.fixture(params=[AUGUST, APRIL])
def server(request):
    with Platform() as server:
        server.release, server.with_ap2 = request.param, False
        yield server
        server.shutdown()


@pytest.fixture
def more_tables():
    return "[checkout]\npay_page = true\n"


@pytest.fixture
def tables(server, tmp_path, more_tables):
    (tmp_path / "products.csv").write_text(PRODUCTS)
    return (
        f'{TABLES}[[platforms]]\nprofile_url = "{server.profile_url}"\nmax_amount_without_ap2 = 500.00\n{more_tables}'
    )


@pytest.fixture
def platform(server, shop):
    return server.discover(shop.url)


def lines(*items, **quantities):
    return [{"item": {"id": item}, "quantity": quantities.get(item, 1)} for item in items]


def shipping(**method):
    return {"methods": [method]}


def wanted(*items, **address):
    """A checkout that lacks nothing, unless `address` spoils it."""
    to = {name: value for name, value in (HOME | address).items() if value is not None}
    how = shipping(destinations=[to], groups=[{"selected_option_id": "standard"}])
    return {"line_items": lines(*items or ["mug"]), "buyer": {"email": "buyer@example.com"}, "fulfillment": how}


def said(reply):
    """Each message's type and code, and the last part of its path."""
    return [(each["type"], each["code"], each.get("path", "").split(".")[-1]) for each in reply.get("messages", [])]
