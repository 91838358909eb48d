"""Random orders, refunded in random steps: each tax must come back to the cent."""

import collections
import csv
import io
import json
import random
from decimal import Decimal

import pytest
from conftest import Shop
from desk import Api
from listed_shop import Client, listing, paying_with, total

PAYMENT = json.loads(json.dumps(paying_with("card")).replace("stripe", "simulation"))
QUEBEC = {"street_address": "1 Rue", "address_locality": "Laval", "address_region": "QC", "postal_code": "H7A 0A1"}
RATES = """Country code,State code,Postcode / ZIP,City,Rate %,Tax name,Priority,Compound,Shipping,Tax class
CA,,,,5,GST,1,0,1,
CA,QC,,,9.975,QST,2,0,0,
CA,QC,H7*,,1.5,Levy,3,1,1,
CA,,,,5,GST,1,0,1,books
"""


def tables(chance, is_included):
    def price():
        return f"{chance.choice([0, 3, 400])}.{chance.randint(1, 99):02}"

    rows = "".join(f"{number},Thing,{price()},{chance.choice(['', 'books'])},{number < 4}\n" for number in range(6))
    codes = {"PART": "percent = 13", "SOME": 'amount = "0.77"', "SHIP": "free_shipping = true"}
    text = f'[catalog]\nproducts = "products.csv"\nprices_include_tax = {str(is_included).lower()}\n'
    text += '[limits]\nrequests_per_second = 0\n[[shipping]]\nid = "post"\ntitle = "Post"\nprice = "7.93"\n'
    text += "".join(f'[[discounts]]\ncode = "{code}"\ncombines = true\n{what}\n' for code, what in codes.items())
    return "id,title,price,tax_class,requires_shipping\n" + rows, text


def steps(chance, checkout):
    """Refunds of each unit, of the shipping and of a plain amount, shuffled, and then of whatever is left."""
    units = [
        {"lines": [{"id": line["id"], "quantity": 1}]}
        for line in checkout["line_items"]
        for _ in range(line["quantity"])
    ]
    some = units + [{"shipping": True}] + [{"amount": chance.randint(1, total(checkout))}] * chance.randint(0, 1)
    return chance.sample(some, len(some))


@pytest.mark.parametrize("is_included", [False, True])
def test_refunding_everything_in_any_order_returns_exactly_what_was_paid(tmp_path, is_included):
    chance = random.Random(35)
    products, text = tables(chance, is_included)
    (tmp_path / "products.csv").write_text(products)
    (tmp_path / "rates.csv").write_text(RATES)
    shop = Shop(tmp_path, text + listing(tmp_path, "platform"), {})
    shop.top = 'tax_rates = "rates.csv"'
    try:
        agent, api, paid = Client(shop.start()), Api(shop), {}
        for _ in range(25):
            lines = [
                {"item": {"id": str(n)}, "quantity": chance.randint(1, 3)} for n in [0, *chance.sample(range(1, 6), 2)]
            ]
            codes = chance.sample(["PART", "SOME", "SHIP"], chance.randint(0, 3))
            to = {"methods": [{"destinations": [QUEBEC | {"address_country": "CA"}]}]}
            checkout = agent.create({"line_items": lines, "fulfillment": to, "discounts": {"codes": codes}})
            assert sum(each["amount"] for each in checkout["totals"][:-1]) == total(checkout)
            order = agent.complete(checkout, body=PAYMENT)["order"]["id"]
            refunds = steps(chance, checkout)
            for refund in refunds:
                api.act(order, "refunds", refund)
            if any("amount" in refund for refund in refunds):
                api.act(order, "refunds")
            paid[order] = api.get(f"/orders/{order}")
            assert sum(each["amount"] for each in paid[order]["reversals"]) == total(checkout), refunds
        rows = list(csv.DictReader(io.StringIO(shop.run("orders", "export"))))
    finally:
        shop.kill()

    sold, left = collections.Counter(), collections.Counter()
    for row in rows:
        for column in ("net", "tax", "gross", "stacked_net"):
            left[row["order_id"], row["tax_name"], column] += Decimal(row[column] or 0)
        sold[row["order_id"], row["tax_name"]] += 100 * Decimal(row["tax"]) * (row["type"] == "sale")
    assert {key: sum for key, sum in left.items() if sum} == {}
    charged = {(order, tax["name"]): tax["tax"] for order, sale in paid.items() for tax in sale["taxes"] if tax["tax"]}
    assert +sold == charged and {name for _, name in charged} == {"GST", "QST", "Levy"}
