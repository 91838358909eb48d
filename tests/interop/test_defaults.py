"""A shop that has set only what it must: it sells no unit twice, charges no wrong tax, and shows no private data."""

import base64
import datetime
import json
import os
import pty
import re
import shutil
import subprocess
import time

import pytest
from conftest import BINARY
from desk import Api, Console, token
from helpers import eventually, later, stripe_rail
from listed_shop import NO_CAP, STRIPE_KEY, Client, cart, listing, outcome, total
from new_shop import EXPORT, FROM_EXPORT, NewShop
from person import ADDRESS, BUYER, Page, addressed
from plain_shop import with_line
from releases import card

MUGS = "id,title,price,quantity\nmug,Mug,11.90,3\n"
LEAST = """
[catalog]
products = "export.csv"
prices_include_tax = true
[[shipping]]
id = "standard"
title = "Standard"
price = "0"
countries = ["DE"]
[[taxes]]
country = "DE"
percent = 19
"""
LINKS = "".join(
    f'[[links]]\ntype = "{kind}"\nurl = "https://shop.test/{kind}"\n' for kind in ("terms_of_service", "privacy_policy")
)
PRIVATE = [BUYER, "Beispielweg", "10115", "Berlin", "+4930123456"]


class Seller(NewShop):
    def set(self, table, *lines):
        for line in lines:
            text = re.sub(rf"(?m)^{line.split()[0]} = .*\n", "", self.config.read_text())
            self.config.write_text(with_line(text, table, line) if table else f"{line}\n{text}")

    def sell(self, products=MUGS):
        (self.folder / "export.csv").write_text(products)
        self.config.write_text(self.config.read_text().replace('\nlanguage = "de"', '\nlanguage = "en"'))
        return Client(self.start())

    def export_in(self, days, products):
        self.environment |= later(f"+{days}d")
        (self.folder / "export.csv").write_text(products)
        os.utime(self.folder / "export.csv", (time.time() + days * 86400,) * 2)
        return Client(self.start())

    def ship_anywhere(self):
        self.edit('countries = ["DE"]', "")

    def left(self):
        return [json.loads(line)["left"] for line in self.run("stock", "list", "--json").splitlines()]

    def refusal(self):
        self.kill()
        return self.run("serve", status=2)

    def guest(self):
        client = Client(self)
        client.headers = {"UCP-Agent": f'profile="{self.url}/ucp/guest-profile"'}
        return client

    def use_stripe(self, stripe):
        self.set("rail", *stripe_rail(stripe, 10).splitlines()[1:])
        self.environment |= STRIPE_KEY

    def go_live(self, stripe, receiver):
        self.use_stripe(stripe)
        self.set("", 'public_url = "https://shop.test"')
        self.set("merchant", 'name = "Mugs"', 'timezone = "Europe/Berlin"', f'order_webhook = "{receiver.url}"')
        self.add(LINKS)
        self.environment["STRIPE_SECRET_KEY"] = "sk_live_key"


@pytest.fixture(params=["built-in", "init"])
def shop(request, tmp_path):
    with Seller(tmp_path, *FROM_EXPORT) as shop:
        if request.param == "built-in":
            shop.config.write_text(f'listen = "{shop.listen}"\n{LEAST}')
        yield shop


@pytest.fixture
def listed(shop):
    """The same shop, with a platform that may buy on its own word."""
    shop.add(listing(shop.folder, "platform"))
    return shop


def buy(client, body=None):
    return client.complete(client.create(body or addressed()), body=card("any"))


def test_a_sale_is_subtracted_from_every_export_until_it_is_entered(listed, phone):
    assert outcome(buy(listed.sell(), addressed(quantity=2))) == "completed"
    # The storefront has sold the third mug, and has never heard of the other two.
    assert outcome(listed.export_in(9, MUGS.replace(",3", ",2")).create(addressed())) == "out_of_stock"
    assert "yet to subtract 2 sold here" in listed.run("stock", "list")

    Console(listed, phone)
    phone.goto(f"{listed.url}/console/stock")
    assert "The catalog is from" in phone.inner_text("main")
    phone.get_by_role("button", name="I have entered these orders").click()
    assert "not entered" not in listed.run("stock", "list") and listed.left() == [0]
    listed.export_in(11, MUGS.replace(",3", ",6"))
    assert listed.left() == [6]


def test_a_figure_from_before_the_orders_were_entered_never_restocks(listed):
    buy(listed.sell(), addressed(quantity=2))
    listed.export_in(1, MUGS.replace(",3", ",2"))
    listed.run("stock", "entered")
    listed.export_in(5, MUGS.replace("11.90,3", "12.90,2"))
    assert listed.left() == [0]


def test_a_figure_that_outlasts_the_lag_allows_for_the_orders_entered_before_it(listed):
    buy(listed.sell(), addressed(quantity=2))
    listed.run("stock", "entered")
    for days, left in ((0, 0), (2, 1)):
        listed.export_in(days, MUGS.replace(",3", ",1"))
        assert listed.left() == [left]


def test_an_export_from_before_a_sale_does_not_undo_it(listed, receiver):
    listed.set("merchant", f'order_webhook = "{receiver.url}"')
    order = buy(listed.sell(MUGS.replace(",3", ",5")), addressed(quantity=4))["order"]["id"]
    eventually(lambda: receiver.events(order) and listed.health()["undelivered_webhooks"] == 0)
    listed.sell(MUGS.replace(",3", ",4"))
    assert listed.left() == [0]


def test_quantity_counts_the_units_on_hand(listed):
    buy(listed.sell(MUGS.replace(",3", ",5")), addressed(quantity=3))
    assert "3 unit(s)" in listed.run("stock", "entered")
    listed.export_in(2, MUGS.replace(",3", ",2"))
    assert listed.left() == [2]
    listed.set("catalog", 'stock = "ever_offered"')
    assert "delete that line" in listed.refusal().lower()


def test_tracked_stock_with_no_figure_is_none_until_the_inventory_is_given(listed):
    export = re.sub(r"shopify,\d,", "shopify,", EXPORT.replace("Variant Inventory Qty,", ""))
    assert outcome(listed.sell(export).create(addressed("scarf-red"))) == "out_of_stock"
    rows = "Handle,Option1 Value,Location,Available (not editable)\n"
    rows += "scarf,Red,A,2\nscarf,Red,B,4\nscarf,Red,C,-1\nscarf,Grey,A,not stocked\n"
    (listed.folder / "inventory.csv").write_text(rows)
    listed.set("catalog", 'inventory = "inventory.csv"')
    listed.start()
    assert listed.left() == [5, 0]


def test_test_orders_and_real_ones_never_share_a_store(listed, stripe, receiver):
    buy(listed.sell(), addressed(quantity=3))
    listed.go_live(stripe, receiver)
    assert "counterfoil archive" in listed.refusal()
    listed.run("archive")
    assert outcome(Client(listed.start()).complete(Client(listed).create(addressed()), "spt_1")) == "completed"
    assert [row["sales"] for row in json.loads(listed.run("report", "--json"))["totals"]] == [1190]
    assert listed.left() == [2]
    listed.kill()
    assert "real payments" in listed.run("archive", status=2)
    listed.environment |= STRIPE_KEY
    listed.set("rail", "public_test_payments = true")
    assert "real sales" in listed.refusal()


def test_an_unshipped_order_is_not_erased(listed):
    order = buy(listed.sell())["order"]["id"]
    assert order in listed.run("customer", "erase", BUYER, status=(1, 2), with_errors=True)
    listed.run("orders", "ship", order)


def test_nothing_is_sold_where_no_tax_rule_applies(listed):
    french = addressed(address_country="FR", postal_code="75001")
    assert outcome(listed.sell().create(addressed(address_country="KP"))) == "address_undeliverable"
    listed.ship_anywhere()
    assert outcome(listed.sell().create(french)) == "address_undeliverable"
    listed.add('[[taxes]]\ncountry = "FR"\npercent = 0')
    assert outcome(buy(listed.sell(), french)) == "completed"
    listed.add('[[taxes]]\ncountry = "EU"\npercent = 20')
    assert "EU is not a country" in listed.refusal()


def test_a_download_is_taxed_where_its_buyer_is(listed, phone):
    listed.add('[[taxes]]\ncountry = "FR"\npercent = 5.5')
    listed.set("checkout", "pay_page = true")
    listed.config.write_text(listed.config.read_text().replace("\nwithdrawal_days", "\n# withdrawal_days"))
    client = listed.sell("id,title,price,requires_shipping\npdf,Pattern,5.90,false\n")
    wanted = cart("pdf", buyer={"email": BUYER})
    unplaced = client.create(wanted)
    assert (outcome(unplaced), outcome(client.complete(unplaced, body=card("any")))) == (
        "missing",
        "checkout_incomplete",
    )
    for country, expected in (("US", "address_undeliverable"), ("FR", "completed")):
        instrument = {"id": "1", "handler_id": "simulation", "type": "card"}
        instrument["billing_address"] = {"address_country": country}
        checkout = client.create({**wanted, "payment": {"instruments": [instrument]}})
        assert outcome(checkout if country == "US" else client.complete(checkout, body=card("any"))) == expected

    # The card that pays decides, and the agent is shown its tax first.
    checkout, paying = client.create({**wanted, "payment": {"instruments": [instrument]}}), card("any")
    paying["payment"]["instruments"][0]["billing_address"] = {"address_country": "DE"}
    assert outcome(client.complete(checkout, body=paying)) == "price_changed"
    assert outcome(client.update(checkout, wanted)) == "ready_for_complete"
    assert "continue_url" in listed.buy("--pay", "person")

    phone.goto(unplaced["continue_url"])
    phone.get_by_label("Country").select_option("DE")
    for button in ("Continue", "Order and pay", "Pay €5.90"):
        phone.get_by_role("button", name=button).first.click()
    rows = json.loads(listed.run("report", "--json"))["rows"]
    assert sorted((row["country"], row["sales_tax"]) for row in rows) == [("DE", 94), ("FR", 31)]


def test_a_tax_class_never_takes_the_standard_rate(listed):
    client = listed.sell("id,title,price,tax_class\nbook,Book,10.70,reduced-rate\nbread,Bread,2.00,zero-rate\n")
    assert outcome(client.create(addressed("book"))) == "address_undeliverable"
    assert "reduced-rate" in listed.run("doctor", status=1)
    listed.add('[[taxes]]\ncountry = "DE"\nclass = "reduced-rate"\npercent = 7')
    client = Client(listed.start())
    orders = [buy(client, addressed(item))["order"]["id"] for item in ("book", "bread")]
    assert [json.loads(listed.run("orders", "show", each, "--json"))["tax"] for each in orders] == [70, 0]


@pytest.mark.parametrize(
    ("rules", "fault"),
    [
        ('country = "US"\npercent = 0\n[[taxes]]\ncountry = "US"\nregion = "NY"\npercent = 8', "parts of US"),
        ("percent = 19", "tax exports"),
    ],
)
def test_doctor_finds_each_place_with_a_wrong_tax_or_none(shop, rules, fault):
    shop.ship_anywhere()
    shop.add(f'[[taxes]]\ncountry = "DE"\nclass = "clothing"\npercent = 19\n[[taxes]]\n{rules}')
    shop.sell("id,title,price,tax_class\nhat,Hat,9.00,clothing\n")
    assert re.search(f"fault +tax .*{fault}", shop.run("doctor", status=1))


def test_a_zip_code_must_be_in_its_state(listed):
    listed.ship_anywhere()
    listed.add('[[taxes]]\ncountry = "US"\npercent = 0\n[[taxes]]\ncountry = "US"\nregion = "NY"\npercent = 8')
    client = listed.sell()
    to = [addressed(address_country="US", postal_code="10001", address_region=state) for state in ("OR", "NJ", "NY")]
    assert [outcome(client.create(each)) for each in to] == ["invalid", "invalid", "ready_for_complete"]


def test_whether_prices_include_tax_must_be_said(shop):
    shop.edit("prices_include_tax = true", "")
    assert "add prices_include_tax = true" in shop.refusal()


def test_days_are_those_of_the_shops_time_zone(listed):
    listed.set("merchant", 'timezone = "Europe/Berlin"')
    terms = "percent = 10\non_sale_items = true\nonce_per_customer = false"
    for code, day in (("OLD", "2039-12-31"), ("LATE", "2040-01-01T01:00:00+01:00")):
        listed.add(f'[[discounts]]\ncode = "{code}"\n{terms}\nlast_day = {day}')
    shift = datetime.datetime(2039, 12, 31, 23, 30, 5, tzinfo=datetime.UTC) - datetime.datetime.now(datetime.UTC)
    listed.environment |= later(f"+{int(shift.total_seconds())}")
    shutil.rmtree(listed.folder / "data")
    client = listed.sell()
    assert [total(client.create({**addressed(), "discounts": {"codes": [code]}})) for code in ("OLD", "LATE")] == [
        1190,
        1071,
    ]
    order = buy(client)["order"]["id"]
    sale = "id,title,price,sale_price,sale_price_effective_date\nmug,Mug,11.90,5.00,2039-12-01/2039-12-31\n"
    assert total(listed.sell(sale).create(addressed())) == 1190
    assert "No money moved" in listed.run("report", "--to", "2039-12-31")
    assert "11.90" in listed.run("report", "--from", "2040-01-01")
    assert order in listed.run("orders", "list", "--from", "2040-01-01")
    api = Api(listed)
    assert api.get("/orders?to=2039-12-31")["orders"] == []
    assert re.search(r"2040-01-01 00:3\d CET", api.page(f"/console/orders/{order}").text)
    assert "January 1, 2040" in api.page(f"/console/orders/{order}/slip").text


@pytest.mark.parametrize(
    "column, value",
    [("shipping", "DE:::89.00 EUR"), ("Price / Germany", "79.00"), ("Included / Germany", "false")],
)
def test_an_unread_column_that_bears_on_a_sale_takes_its_row_off_sale(listed, column, value):
    header, *rows = EXPORT.splitlines() if "/" in column else ["id,title,price", "scarf-red,A,1"]
    other = "hat,Hat,Size,M,hat,,,deny,9.00,TRUE,active" if "/" in column else "hat,Hat,1"
    products = f"{header},{column}\n{rows[0]},{value}\n{other},\n"
    assert outcome(listed.sell(products).create(addressed("scarf-red"))) == "item_unavailable"
    listed.set("catalog", f'ignore_columns = ["{column}"]')
    assert outcome(listed.sell(products).create(addressed("scarf-red"))) == "ready_for_complete"


def test_limits_on_an_orders_size_are_kept(listed):
    client = listed.sell("id,title,price,minimum_order_quantity\nmug,Mug,1.00,100\n")
    assert [outcome(client.create(addressed(quantity=n))) for n in (1, 100)] == [
        "quantity_not_allowed",
        "ready_for_complete",
    ]


def test_a_german_woocommerce_export_is_read_like_an_english_one(listed):
    rows = [
        "ID,Typ,Artikelnummer,Name,Veröffentlicht,Vorrätig?,Nur einzeln verkaufen?,Regulärer Preis,Angebotspreis,"
        '"Datum, an dem Angebotspreis beginnt"',
        "1,simple,mug,Tasse,1,1,1,10.00,5.00,2999-01-01",
        "2,simple,draft,Entwurf,-1,1,0,10.00,,",
        "3,simple,private,Privat,0,1,0,10.00,,",
        "4,simple,gone,Weg,1,0,0,10.00,,\n",
    ]
    client = listed.sell("\n".join(rows))
    ends = [outcome(client.create(addressed(item))) for item in ("draft", "private", "gone")]
    assert ends == ["item_unavailable", "item_unavailable", "out_of_stock"]
    assert (total(client.create(addressed())), outcome(client.create(addressed(quantity=50)))) == (
        1000,
        "quantity_not_allowed",
    )


def test_a_data_folder_that_is_put_back_charges_nobody_twice(listed, stripe):
    listed.use_stripe(stripe)
    client = listed.sell()
    checkout = client.create(addressed())
    listed.stop()
    shutil.copytree(listed.folder / "data", listed.folder / "copy")
    assert outcome(Client(listed.start()).complete(checkout)) == "completed"
    listed.stop()
    shutil.rmtree(listed.folder / "data")
    (listed.folder / "copy").rename(listed.folder / "data")
    assert outcome(Client(listed.start()).complete(checkout)) != "completed" and len(stripe.charges()) == 1


def test_a_restored_backup_does_not_sell_the_same_units_again(listed):
    client = listed.sell()
    listed.run("backup", "backup.tar")
    order = buy(client, addressed(quantity=3))["order"]["id"]
    listed.stop()
    assert order in listed.run("restore", "backup.tar", status=(0, 1), with_errors=True)
    assert outcome(Client(listed.start()).create(addressed())) == "out_of_stock"


def test_a_refund_of_a_partly_shipped_line_must_say_which_units(listed):
    order = buy(listed.sell(), addressed(quantity=2))["order"]["id"]
    listed.run("orders", "ship", order, "--line=mug=1")
    command = ["refund", order, "--line=mug=1", "--restock", "--id=back"]
    assert "--shipped or --unshipped" in listed.run(*command, status=1)
    assert not Api(listed).refund(order, 1)
    listed.run(*command, "--shipped")
    listed.run("orders", "ship", order)


def test_an_order_needs_a_buyer_an_address_and_a_way_to_ship(listed):
    client = listed.sell()
    nameless = {**addressed(), "buyer": {"email": BUYER}}
    for lacking in (addressed(email=None), nameless, addressed(postal_code=None)):
        assert outcome(buy(client, lacking)) == "checkout_incomplete"
    listed.config.write_text(re.sub(r"(?s)\[\[shipping\]\].*?(?=\[\[taxes)", "", listed.config.read_text()))
    assert outcome(buy(listed.sell())) == "checkout_incomplete"
    assert "no way to ship" in listed.run("doctor", status=1)


def test_a_live_key_is_refused_with_everything_that_is_missing(listed, stripe):
    listed.use_stripe(stripe)
    listed.environment["STRIPE_SECRET_KEY"] = "sk_live_key"
    refusal = listed.refusal()
    for missing in ("My Shop", "terms of service", "privacy policy", "hear of a sale", "public_url is on loopback"):
        assert missing in refusal


def test_the_samples_are_never_sold_for_real_money(tmp_path, stripe, receiver):
    with Seller(tmp_path, "--shop") as shop:
        shop.drop_sandbox()
        shop.go_live(stripe, receiver)
        assert all(sample in shop.refusal() for sample in ("sample products", "WELCOME10"))
    (tmp_path / "counterfoil.toml").unlink()
    (tmp_path / "products.csv").write_text(MUGS)
    assert "--from" in shop.run("init", "--shop", status=2)


def test_test_payments_at_a_public_url_need_a_setting(shop):
    shop.set("", 'public_url = "https://shop.test"')
    assert "public_test_payments = true" in shop.refusal()


def test_a_platform_has_a_daily_cap(listed):
    listed.edit(NO_CAP, "12.00")
    listed.set("checkout", "pay_page = true")
    client = listed.sell("id,title,price\nmug,Mug,11.90\n")
    ends = [buy(client) for _ in range(6)]
    assert [each["status"] for each in ends] == ["completed"] * 5 + ["requires_escalation"]
    assert Page(ends[-1]["continue_url"]).submit().status == 303
    listed.environment |= later("+1d")
    assert outcome(buy(Client(listed.start()))) == "completed"


def test_a_catalog_that_cannot_be_read_is_sold_from_for_only_a_day(listed):
    clock = listed.folder / "clock"
    clock.write_text("+0")
    faked = {**later(""), "FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_NO_CACHE": "1"}
    listed.environment |= {name: value for name, value in faked.items() if value}
    client = listed.sell()
    (listed.folder / "export.csv").unlink()
    eventually(lambda: listed.sql("SELECT id FROM faults"))
    assert outcome(buy(client)) == "completed"
    clock.write_text("+25h")
    assert outcome(client.create(addressed())) == "backend_unavailable"


def test_an_unlisted_agent_is_told_only_the_details_that_it_sent(shop, receiver):
    shop.sell()
    agent = shop.guest()
    checkout = agent.create(cart(buyer={"last_name": "Buyer"}))
    typed = {**ADDRESS, "email": BUYER, "phone_number": "+4930123456", "last_name": "Buyer", "option": "standard"}
    page = Page(checkout["continue_url"]).submit("", **typed).submit(**typed)
    Page(page.location, "outcome=pay").followed()
    paid = agent.read(checkout)
    assert (paid["status"], paid["buyer"], total(paid)) == ("completed", {"last_name": "Buyer"}, 1190)
    told = json.dumps([paid, agent.complete(checkout, body=card("any")), agent.cancel(checkout)])
    assert [each for each in PRIVATE if each in told] == []
    assert all(each in shop.run("orders", "show", paid["order"]["id"]) for each in PRIVATE)


def test_a_webhook_has_what_a_person_typed_only_while_its_platform_is_listed(shop, receiver):
    unlisted = shop.config.read_text()
    shop.add(listing(shop.folder, "platform", webhook=f"{receiver.url}/platform"))
    shop.set("checkout", "pay_page = true")
    client = shop.sell()
    checkout, typed = client.create(), {**ADDRESS, "email": BUYER, "last_name": "Buyer", "option": "standard"}
    Page(Page(checkout["continue_url"]).submit("", **typed).submit(**typed).location, "outcome=pay").followed()
    paid = client.read(checkout)
    eventually(lambda: receiver.texts and shop.health()["undelivered_webhooks"] == 0)
    assert paid["buyer"]["email"] == BUYER and "Beispielweg" in receiver.texts[0]
    shop.config.write_text(unlisted)
    shop.start().run("orders", "ship", paid["order"]["id"])
    eventually(lambda: len(receiver.texts) == 2)
    assert [each for each in PRIVATE if each in receiver.texts[1]] == []


def test_a_checkouts_link_masks_the_details_until_one_is_guessed(shop, phone):
    shop.sell()
    agent = shop.guest()
    checkout = agent.create(addressed(phone_number="+4930123456"))
    page = Page(checkout["continue_url"])
    for shown in (page, page.unmasked("99999"), page.submit("", unmasked="x"), page.submit("", replace="yes")):
        assert [each for each in PRIVATE if each in shown.html] == []
    for guess in ("10115", " Buyer@Example.com"):
        assert all(each in page.unmasked(guess).html for each in PRIVATE)

    phone.goto(checkout["continue_url"])
    phone.get_by_label("postal code or email").fill("10115")
    phone.get_by_role("button", name="Show the details").click()
    phone.get_by_label("Street and number").fill("Neuer Weg 2")
    phone.get_by_role("button", name="Update").last.click()
    assert phone.get_by_label("Street and number").input_value() == "Neuer Weg 2"

    assert "no tries left" in [page.unmasked(f"9999{digit}") for digit in range(4)][-1].text
    assert BUYER not in page.unmasked("10115").html
    Page(page.submit(email="stranger@example.com", street_address="Elsewhere 1").location, "outcome=pay").followed()
    shown = shop.run("orders", "show", agent.read(checkout)["order"]["id"])
    assert all(each in shown for each in PRIVATE) and "stranger" not in shown


def test_an_email_that_a_visitor_adds_is_not_sent_the_masked_address(listed, mailpit):
    listed.set("checkout", "pay_page = true")
    listed.add('[mail]\nfrom = "orders@shop.test"')
    listed.environment["SMTP_URL"] = f"smtp://{mailpit.smtp}"
    page = Page(listed.sell().create(addressed(email=None))["continue_url"])
    Page(page.submit(email=BUYER).location, "outcome=pay").followed()
    assert "Beispielweg" not in json.dumps(mailpit.wait_for(BUYER, "is confirmed"))


def test_business_data_is_closed(shop):
    shop.sell()
    assert [Page(shop.url + path).status for path in ("/ledger", "/metrics")] == [401, 401]
    assert "Operator token" in Page(f"{shop.url}/console", headers={"Accept": "text/html"}).followed().text
    header, row = Page(f"{shop.url}/feed.tsv").html.splitlines()
    assert "quantity" not in header and "3" not in row.split("\t") and "in_stock" in row
    bearer = {"Authorization": f"Bearer {token(shop, 'ledger:read')}"}
    assert [Page(shop.url + path, headers=bearer).status for path in ("/ledger", "/metrics")] == [200, 200]
    # A browser would keep sending a password after Sign out.
    basic = {"Authorization": "Basic " + base64.b64encode(f":{token(shop, 'desk')}".encode()).decode()}
    ledger, console = (Page(shop.url + path, headers=basic) for path in ("/ledger", "/console/orders"))
    assert (ledger.status, console.status) == (200, 401) and "Basic" not in str(console.headers)


def test_customers_behind_a_local_proxy_each_have_their_own_limits(shop):
    shop.set("", 'public_url = "https://shop.test"')
    shop.set("rail", "public_test_payments = true")
    shop.sell("id,title,price\nmug,Mug,11.90\n")
    agent = shop.guest()
    agent.headers = {"UCP-Agent": 'profile="https://shop.test/ucp/guest-profile"'}

    def create(address):
        agent.headers["X-Forwarded-For"] = address
        return agent.create(addressed())

    for number in range(25):
        link = create(f"192.0.2.{number}")["continue_url"].replace("https://shop.test", shop.url)
        assert Page(link).submit(headers={"X-Forwarded-For": f"192.0.2.{number}"}).status == 303
    eventually(lambda: any("One client may make 300" in json.dumps(create("192.0.2.99")) for _ in range(50)))
    assert all("id" in create(f"198.51.100.{number}") for number in range(100))


def test_a_code_keeps_off_vouchers_and_sale_prices_and_is_used_once(listed):
    listed.add('[[discounts]]\ncode = "TEN"\npercent = 10')
    assert all(key in listed.refusal() for key in ("on_sale_items", "once_per_customer"))
    listed.add("on_sale_items = false\nonce_per_customer = true")
    client = listed.sell("id,title,price,sale_price\nmug,Mug,10,\nsale,Cup,20,10\ngift,Gift voucher,50,\n")
    coded = [{**addressed(item), "discounts": {"codes": ["TEN"]}} for item in ("gift", "sale", "mug", "mug")]
    assert [total(buy(client, each)) for each in coded] == [5000, 1000, 900, 1000]
    listed.run("customer", "erase", BUYER, "--force")
    assert total(client.create(coded[-1])) == 900


def test_a_refund_is_written_like_a_price_and_a_shop_refunds(listed):
    order = buy(listed.sell())["order"]["id"]
    assert '"10.00" for EUR 10.00' in listed.run("refund", order, "--amount", "10", "--id", "a", status=2)
    assert "EUR 10.00 is refunded" in listed.run("refund", order, "--amount", "10.00", "--id", "a")
    assert re.search(r'"refundable":\s*true', listed.run("dispute", "export", order))


def test_a_platform_that_signs_its_own_mandates_needs_a_cap(listed):
    listed.edit(f'max_amount_without_ap2 = "{NO_CAP}"', "signs_mandates = true")
    assert "max_daily_amount" in listed.refusal()


def test_a_shop_is_a_retailer_in_which_a_person_can_pay(shop):
    shop.sell()
    assert "Order and pay" in Page(shop.guest().create(addressed())["continue_url"]).text
    assert "Travel" not in Page(f"{shop.url}/.well-known/ucp").html + Page(shop.url).html
    assert "/v1/search_flights" not in Page(f"{shop.url}/openapi.json").html


def test_init_writes_no_figure_that_it_was_not_given(tmp_path):
    (tmp_path / "export.csv").write_text(EXPORT)
    command = [BINARY, "init", "shop", "--shop", "--from", "export.csv"]
    refused = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, stdin=subprocess.DEVNULL)
    assert all(flag in refused.stderr for flag in ("--currency", "--country", "--tax-percent", "--shipping-price"))
    assert (refused.returncode, os.listdir(tmp_path)) == (2, ["export.csv"])

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"gbp\nUnited Kingdom\n20\n3.50\n")
    said = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, stdin=terminal, check=True).stdout
    written = (tmp_path / "shop/counterfoil.toml").read_text()
    for line in ('currency = "GBP"', 'countries = ["GB"]', "percent = 20", '"3.50"', '\ntimezone = "Europe/London"'):
        assert line in written
    assert not re.search(r"fares|flight|quotes|guests|sandbox|\n\[\[discounts", written) and "include the tax" in said
