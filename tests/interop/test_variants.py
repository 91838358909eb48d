"""Variants, sale prices and tax by rate, as a platform meets them. Every reply is held to UCP's schemas."""

import json

import pytest
from ucp_shop import lines, platform, server, wanted  # noqa: F401

PRODUCTS = """id,title,description,price,sale_price,item_group_id,color,size,quantity,product_type,brand,gtin,tax_class
armour,Under Armour socks 50 pack,Blue is not among the colours,30.00,,,,,,Apparel > Socks,,,
dear,Harbour hoodie,,80.00,,,Blue,,,Apparel > Hoodies,,,
a3,Anchor hoodie,,45.00,,anchor,Red,L,,Apparel > Hoodies,Keel,,
a1,Anchor hoodie,,45.00,,anchor,Blue,S,0,Apparel > Hoodies,Keel,,
book,Knots,"<p style=""color:blue"">Red</p>",10.00,,,,,,Books,,9780306406157,Reduced rate
a2,Anchor hoodie,,45.00,39.00,anchor,Blue,L,,Apparel > Hoodies,Keel,,
"""
TABLES = """
[catalog]
products = "products.csv"
[[shipping]]
id = "standard"
title = "Standard"
price = "4.90"
[[taxes]]
percent = 19
[[taxes]]
percent = 7
class = "reduced-rate"
"""


@pytest.fixture
def tables(server, tmp_path):
    (tmp_path / "products.csv").write_text(PRODUCTS)
    server.with_ap2 = False
    return f'{TABLES}[[platforms]]\nprofile_url = "{server.profile_url}"\nmax_amount_without_ap2 = 500.00\n'


def ids(items):
    return [each["id"] for each in items]


def test_a_search_leads_with_what_was_asked_for(platform):
    def search(query, **filters):
        return platform.call("search_catalog", arguments={"query": query, "filters": filters})["products"]

    assert ids(search("blue hoodie")) == ["anchor", "dear"] and ids(search("under armour"))[0] == "armour"
    found = search("blue hoodie under 50")
    assert ids(found) == ["anchor"]
    assert ids(found[0]["variants"]) == ["a2", "a1", "a3"]
    featured = found[0]["variants"][0]
    assert (featured["price"]["amount"], featured["list_price"]["amount"]) == (3900, 4500)
    assert (found[0]["metadata"], found[0]["list_price_range"]["min"]["amount"]) == ({"brand": "Keel"}, 4500)
    assert ids(search("red hoodies")[0]["variants"])[0] == "a3"
    assert ids(search("", categories=["hoodies", "Books"], price={"max": 4000})) == ["anchor", "book"]
    assert search("9780306406157")[0]["variants"][0]["barcodes"][0]["value"] == "9780306406157"


def test_a_product_is_looked_up_and_narrowed(platform):
    (product,) = platform.call("lookup_catalog", arguments={"ids": ["a1", "anchor"]})["products"]
    assert [(each["id"], each["inputs"]) for each in product["variants"]] == [
        ("a3", [{"id": "anchor", "match": "featured"}]),
        ("a1", [{"id": "a1", "match": "exact"}]),
    ]

    def get(name, preferences=(), **options):
        selected = [{"name": name, "label": label} for name, label in options.items()]
        arguments = {"id": name, "selected": selected, "preferences": list(preferences)}
        return platform.call("get_product", arguments=arguments)["product"]

    assert ids(get("a1")["variants"])[0] == "a1"
    blue = get("anchor", color="blue")
    assert (ids(blue["variants"]), blue["selected"]) == (["a2", "a1"], [{"name": "Color", "label": "Blue"}])
    assert blue["options"][1]["values"] == [
        {"label": "L", "exists": True, "available": True},
        {"label": "S", "exists": True, "available": False},
    ]
    assert ids(get("anchor", ["Color", "Size"], Color="Red", Size="S")["variants"]) == ["a3"]
    assert ids(get("anchor", ["Size", "Color"], Color="Red", Size="S")["variants"]) == ["a1"]


def test_an_order_names_its_variant_and_keeps_its_tax_by_rate(shop, platform):
    refused = platform.call("create_checkout", arguments={"line_items": lines("anchor")})
    assert "name one of its variants" in refused["messages"][0]["content"]
    checkout = platform.call("create_checkout", arguments=wanted("a2", "book"))
    assert checkout["line_items"][0]["item"] == {"id": "a2", "price": 3900, "title": "Anchor hoodie (Blue, L)"}
    order = platform.call("complete_checkout", checkout["id"], platform.completion(None, "tok_visa"))["order"]["id"]
    assert json.loads(shop.run("orders", "show", order, "--json"))["taxes"] == [
        {"percent": "19", "tax": 815, "taxable": 4290},
        {"percent": "7", "tax": 77, "taxable": 1100},
    ]
