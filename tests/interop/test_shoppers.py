"""Whole purchases as shoppers make them in Chromium, with and without JavaScript, and their withdrawals."""

import json
import os
import re

import pytest
from desk import Api, Console
from listed_shop import total
from mailpit import TARGET
from new_shop import FROM_EXPORT, NewShop
from person import BUYER, OWNER, Page, addressed
from playwright.sync_api import expect
from ucp_platform import Platform

PRODUCTS = """id,item_group_id,title,size,price,quantity,availability,requires_shipping,tax_class
mug,,Blue mug,,12.50,,in_stock,true,
tea,,Green tea,,8.90,,preorder,true,reduced
shirt-s,shirt,Shirt,S,20.00,5,in_stock,true,
shirt-m,shirt,Shirt,M,22.00,0,out_of_stock,true,
ebook,,Tea guide,,5.00,,in_stock,false,reduced
"""
MERCHANT = """[merchant]
name = "Teehaus"
legal_name = "Teehaus Beispiel GmbH"
address = "Musterweg 2, 10115 Berlin"
email = "service@shop.example"
vat_id = "DE000000000"
timezone = "Europe/Berlin"
withdrawal_days = 14"""
TABLES = """
[[taxes]]
country = "DE"
percent = 19
[[taxes]]
country = "DE"
class = "reduced"
percent = 7
[[taxes]]
country = "FR"
percent = 20
[[taxes]]
country = "US"
region = "NY"
percent = 8.875
[[shipping]]
id = "air"
title = "Air mail"
price = "20.00"
countries = ["US"]
[[notices]]
type = "legal_guarantee"
language = "de"
text = "Mindestens zwei Jahre Gewährleistung."
[[notices]]
type = "legal_guarantee"
language = "en"
text = "At least two years of legal guarantee."
"""
AXE = TARGET / "node/node_modules/axe-core/axe.min.js"


@pytest.fixture
def rail():
    return "simulation"


@pytest.fixture
def shop(agent):
    (agent.shop.folder / "products.csv").write_text(PRODUCTS)
    agent.shop.tables = agent.shop.tables.replace("[merchant]", MERCHANT) + TABLES
    return agent.shop.start()


def visitor(browser, locale="en-US", script=True, width=360):
    return browser.new_page(viewport={"width": width, "height": 740}, locale=locale, java_script_enabled=script)


def fill(page, **values):
    for name, value in values.items():
        control = page.locator(f"#{name}")
        control.select_option(value) if page.locator(f"select#{name}").count() else control.fill(value)
        control.blur()


def look(page, name, script=True):
    """Checks a page's width and accessibility. With COUNTERFOIL_PICTURES set to a folder, it saves a picture there."""
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    if script:
        page.evaluate(AXE.read_text())
        faults = page.evaluate("axe.run()")["violations"]
        assert [each for each in faults if each["impact"] in ("serious", "critical")] == []
    if folder := os.environ.get("COUNTERFOIL_PICTURES"):
        page.screenshot(path=f"{folder}/{name}-{width}{'' if script else '-plain'}.png", full_page=True)


def look_at_mail(page, mail, name, script):
    page.goto("about:blank")
    page.set_content(mail["HTML"])
    look(page, name, script)


def pay(page):
    page.locator("#pay").click()
    page.locator("[value=pay]").click()
    page.wait_for_url("**/shop/order/*")


def is_calm(page):
    return page.locator("[role=alert], .problem").count() == 0


@pytest.mark.parametrize("script, width", [(True, 360), (False, 360), (True, 1280)])
def test_a_german_buys_withdraws_and_is_refunded(shop, browser, mailpit, script, width):
    page = visitor(browser, "de-DE", script, width)
    page.goto(f"{shop.url}/shop/buy/mug%3A2%2Ctea:1")
    expect(page.locator("#outlook")).to_contain_text("Versandkosten kommen hinzu")
    assert not page.locator("#pay").count()
    fill(page, email=BUYER, first_name="Jörg", last_name="Käufer", address_country="DE")
    fill(page, street_address="Marienplatz 1", postal_code="80331", address_locality="München", code="welcome10")
    if not script:
        page.get_by_role("button", name="Weiter").click()
    page.get_by_label("Standard").check()
    if not script:
        page.locator("#option").get_by_role("button", name="Aktualisieren").click()
    expect(page.locator(".total dd")).to_have_text("35,41\xa0€")
    for words in "inkl. 19\xa0% MwSt.", "inkl. 7\xa0% MwSt.", "Vorbestellung", "sparen Sie 3,39", "Gewährleistung":
        expect(page.locator("#summary")).to_contain_text(words)
    expect(page.locator("#agreement a")).to_have_text(["AGB", "Widerrufsrecht"])
    expect(page.locator("#pay")).to_have_text("Zahlungspflichtig bestellen")
    assert is_calm(page) and "legal guarantee" not in page.content()
    look(page, "de-checkout", script)
    pay(page)
    look(page, "de-order", script)
    order_page, confirmation = page.url, mailpit.wait_for(BUYER, "ist bestätigt")
    for words in "Bestellung 1001", "Vorbestellung", "Code WELCOME10", "Versand: Standard", "MwSt.", "Gewährleistung":
        assert words in confirmation["Text"] and words in confirmation["HTML"]
    assert all(part in confirmation["Text"] for part in ("Jörg Käufer", "Deutschland", "/terms", "DE000000000"))

    page.get_by_role("link", name="Vertrag widerrufen").click()
    page.get_by_label("Ihr Name").fill("Jörg Käufer")
    look(page, "de-withdrawal", script)
    page.get_by_role("button", name="Widerruf bestätigen").click()
    expect(page.locator("h1")).to_have_text("Widerruf eingegangen")
    receipt = mailpit.wait_for(BUYER, "Ihr Widerruf")
    assert re.search(r"um \d\d:\d\d.*2 × Blue mug.*Jörg Käufer", receipt["Text"], re.DOTALL)  # noqa: RUF001
    assert mailpit.wait_for(OWNER, "withdrawn from order 1001") and not shop.facts("payment.refunded")
    assert [facts["units"] for facts in shop.facts("order.withdrawn")] == [3]
    assert not Api(shop).ship("1001", 1, "HELD") and "Lieferschein" in Api(shop).page("/console/orders/1001/slip").text

    desk = Console(shop, page)
    page.get_by_role("link", name="Withdrawn 1").click()
    page.get_by_role("link", name="1001").click()
    look(page, "desk-withdrawal", script)
    assert desk.act("1001", "Refund", "Refund these") and desk.state("1001") == "refunded"
    page.goto(order_page)
    expect(page.locator("#refunds")).to_contain_text(re.compile("Blue mug.*35,41"))
    assert "Vertrag widerrufen" not in page.content() and Page(f"{order_page}/withdraw").location == order_page
    assert [facts["units"] for facts in shop.facts("stock.returned")] == [3]
    assert receipt["ReplyTo"][0]["Address"] == "service@shop.example"
    look(page, "de-refunded", script)
    look_at_mail(page, confirmation, "de-confirmation", script)
    look_at_mail(page, receipt, "de-acknowledgement", script)


@pytest.mark.parametrize("script, width", [(True, 1280), (False, 1280), (True, 360)])
def test_an_american_sees_the_tax_before_any_pay_button(shop, browser, mailpit, script, width):
    shop.tables = shop.tables.replace("include_tax = true", "include_tax = false").replace('"EUR"', '"USD"')
    page = visitor(browser, "en-US", script, width)
    page.goto(f"{shop.start().url}/shop/buy/shirt:1")
    fill(page, email=BUYER, last_name="Buyer", street_address="1 Main St", address_locality="New York")
    fill(page, item_0="shirt-s", address_country="US")
    if not script:
        page.get_by_role("button", name="Continue").click()
    expect(page.locator("#outlook")).to_have_text("Tax is added once we have your full address.")
    expect(page.locator("#address label")).to_contain_text(["Town or city", "State", "ZIP code"])
    assert is_calm(page) and not page.locator("#pay").count()
    look(page, "en-incomplete", script)
    fill(page, address_region="NY", postal_code="10001")
    if not script:
        page.get_by_role("button", name="Continue").click()
    expect(page.locator(".totals")).to_contain_text(re.compile(r"Tax 8.875%\s*\$3.55\s*Total\s*\$43.55"))
    assert is_calm(page)
    look(page, "en-checkout", script)
    page.locator("#pay").click()
    look(page, "en-test-payment", script)
    page.get_by_role("button", name="Pay $43.55").click()
    assert Api(shop).act(
        "1001",
        "shipments",
        {"carrier": "UPS", "tracking_url": "https://ups.example/?n=AB12", "tracking_number": "AB12"},
    )
    shop.run("orders", "track", "1001", "--tracking-number", "777")
    page.reload()
    expect(page.locator(".parcel")).to_contain_text("Shirt (S)")
    expect(page.get_by_role("link", name="Track your parcel")).to_have_attribute("href", "https://ups.example/?n=777")
    look(page, "en-order", script)
    for path in f"{page.url}/withdraw", f"{shop.url}/shop/withdrawal", f"{shop.url}/shop/none":
        page.goto(path)
        look(page, f"en-{path.split('/')[-1]}", script)
    confirmation = mailpit.wait_for(BUYER, "is confirmed")
    assert "New York, NY 10001" in confirmation["Text"]
    look_at_mail(page, confirmation, "en-confirmation", script)
    look_at_mail(page, mailpit.wait_for(BUYER, "on its way"), "en-shipped", script)


def test_a_download_is_bought_with_the_keyboard_alone(shop, browser, mailpit):
    page = visitor(browser)

    def tab_to(selector):
        for _ in range(30):
            if page.locator(f"{selector}:focus").count():
                return page.keyboard
            page.keyboard.press("Tab")
        pytest.fail(f"the keyboard does not reach {selector}")

    page.goto(f"{shop.url}/shop/buy/ebook:1")
    tab_to("#email").type(BUYER)
    tab_to("#billing_country").type("Germany")
    expect(page.locator("#pay")).to_be_visible()
    assert Page(page.url).submit(email=BUYER, billing_country="DE").submit().status == 422
    tab_to("#consent").press("Space")
    look(page, "en-download")
    tab_to("#pay").press("Enter")
    page.wait_for_url("**/test")
    tab_to("[value=pay]").press("Enter")
    expect(page.locator("h1")).to_have_text("Paid")
    assert "Withdraw from contract" not in page.content() and Page(f"{page.url}/withdraw").status == 409
    assert "lose your right to withdraw" in mailpit.wait_for(BUYER, "is confirmed")["Text"]


@pytest.mark.parametrize("script", [True, False])
def test_edits_survive_and_the_changes_of_others_are_named(agent, shop, browser, script):
    checkout, page = agent.create(addressed()), visitor(browser, script=script)
    page.goto(checkout["continue_url"])
    look(page, "en-masked", script)
    fill(page, guess="10115")
    page.locator("#unmask").click()
    fill(page, street_address="Richtige Str. 7", quantity_0="3")
    page.locator("#quantity_0").press("Enter")
    expect(page.locator(".total dd")).to_have_text("€42.40")

    def decline():
        page.locator("#pay").click()
        agent.update(checkout, addressed())
        page.get_by_role("button", name="Decline").click()
        expect(page.get_by_role("alert")).to_contain_text("declined")

    def back():
        page.locator("#pay").click()
        page.wait_for_url("**/test")
        page.go_back()

    for step in page.reload, decline, back, lambda: page.goto(checkout["continue_url"]):
        step()
        expect(page.locator("#street_address")).to_have_value("Richtige Str. 7")
        expect(page.locator("#quantity_0")).to_have_value("3")
    assert is_calm(page) and agent.read(checkout) == checkout
    assert "Richtige" not in Page(checkout["continue_url"]).html

    agent.save_catalog(PRODUCTS.replace("12.50", "13.00"), "mug", 1300)
    agent.update(checkout, addressed(quantity=2, option="express", street_address="Anderer Weg 9"))
    page.locator("#pay").click()
    expect(page.locator("#changes li")).to_have_text(
        [
            "The quantity of Blue mug changed from 3 to 2.",
            "Your agent has sent other details. We have kept the ones that you entered.",
            "The price of Blue mug changed from €12.50 to €13.00.",
            "Shipping changed from Standard, 3 to 5 days (€4.90) to Express, next day (€12.00).",
            "The total changed from €42.40 to €38.00.",
        ]
    )
    look(page, "en-changes", script)
    pay(page)
    assert "Richtige Str. 7" in shop.run("orders", "show", "1001") and total(agent.read(checkout)) == 3800
    assert not page.context.cookies()


def test_a_price_rise_is_named_on_opening_and_beside_the_persons_own_edit(agent, shop):
    url = agent.create(addressed())["continue_url"]
    shown = Page(url)
    agent.save_catalog(PRODUCTS.replace("12.50", "14.00"), "mug", 1400)
    for page in Page(url), shown.submit("", code="WELCOME10"), shown.submit(option="express"):
        assert "price of Blue mug changed from €12.50 to €14.00" in page.text and "Shipping changed" not in page.text


def test_a_press_that_began_before_the_total_changed_does_not_pay(agent, shop, browser):
    page = visitor(browser)
    page.goto(agent.create(addressed())["continue_url"])
    page.locator("#quantity_0").fill("5")
    page.locator("#pay").click(delay=1000)
    expect(page.get_by_role("status")).to_contain_text("Your total is now €67.40")


def test_the_agents_details_give_way_only_to_those_that_the_person_entered(agent, shop):
    def after(wanted, typed, update):
        checkout = agent.create(wanted)
        page = Page(checkout["continue_url"])
        page = (page.unmasked() if "fulfillment" in wanted else page).submit("", **typed)
        agent.update(checkout, update)
        return page.submit("")

    moved = addressed(street_address="Neue Str. 5")
    page = after(addressed(), {"phone_number": "+49123"}, moved)
    assert re.search("Beispielweg 1.* to .*N•••", page.text) and 'value="+49123"' in page.html
    only_email = {"line_items": moved["line_items"], "buyer": moved["buyer"]}
    page = after(only_email, {"address_country": "DE", "street_address": "Eigene Str. 7"}, moved)
    assert 'value="Eigene Str. 7"' in page.html and "Neue" not in page.html
    renamed = json.loads(json.dumps(addressed()).replace("home", "work"))
    assert "has changed" not in after(addressed(), {"postal_code": "10117"}, renamed).text
    express = addressed(option="express")
    assert "from Express, next day (€12.00) to Standard" in after(express, {"address_country": "FR"}, express).text


def test_goods_that_cannot_be_bought_have_no_pay_button(agent, shop):
    wanted = addressed("shirt-m", first_name="Only", last_name="Here") | {"buyer": {"email": BUYER}}
    checkout = agent.update(agent.create(addressed()), wanted)
    sold_out = Page(checkout["continue_url"])
    assert 'id="pay"' not in sold_out.html + sold_out.submit("", item_0="shirt-s", quantity_0=0).html
    assert 'name="first_name" type="text" value="Only"' in sold_out.html and "Recipient" not in sold_out.text
    assert sold_out.submit("", item_0="shirt-s", first_name="Other").submit().followed().submit("", outcome="pay")
    assert re.search(r"Shirt \(S\).*Ship to: +Other, Here", shop.run("orders", "show", "1001"), re.DOTALL)

    ended = agent.create(addressed())
    agent.cancel(ended)
    again = re.search(r'href="(.*?/shop/buy/.*?)"', Page(ended["continue_url"]).html)[1]
    assert "Blue mug" in Page(again).followed().text


@pytest.mark.parametrize("rail", ["stripe"])
def test_a_withdrawal_is_recorded_once_and_staff_can_close_it(agent, shop):
    api, order = Api(shop), agent.buy(addressed(quantity=3))
    url = agent.call("GET", f"/orders/{order}")["permalink_url"]
    assert api.ship(order, 3, "ALL") and api.deliver(order) and "until the end of" in Page(url).text

    def withdraw(units, earlier, name="Buyer"):
        return Page(f"{url}/withdraw", f"name={name}&quantity_0={units}&earlier={earlier}").status

    assert [withdraw(1, 0, ""), withdraw(4, 0), withdraw(1, 0), withdraw(1, 0), withdraw(1, 1)] == [422, 409] + [
        303
    ] * 3
    assert [facts["units"] for facts in shop.facts("order.withdrawn")] == [1, 1]
    assert api.refund(order, 1) and api.state(order) == "withdrawn" and shop.run("erase", order, status=1)
    shop.run("orders", "close-withdrawal", order)
    assert api.state(order) == "delivered" and not api.act(order, "withdrawal/close")
    assert "have closed this withdrawal" in Page(url).text and withdraw(2, 2) == 409
    shop.run("erase", order, "--force")
    assert [each["name"] for each in api.get(f"/orders/{order}")["withdrawals"]] == ["", ""]


@pytest.mark.parametrize("rail", ["stripe"])
def test_an_agent_learns_the_terms_and_passes_on_its_persons_consent(agent, shop):
    with Platform() as platform:
        platform.extensions.append("buyer_consent")
        billed = {"instruments": [{"billing_address": {"address_country": "DE"}}]}
        wanted = {
            "line_items": [{"item": {"id": "ebook"}, "quantity": 1}],
            "buyer": {"email": BUYER},
            "payment": billed,
        }
        checkout = platform.discover(shop.url).call("create_checkout", arguments=wanted)
        platform.shutdown()
    shown = {each["code"] for each in checkout["messages"] if each.get("presentation") == "disclosure"}
    assert shown == {each["type"] for each in checkout["policies"]} and len(shown) == 2
    assert checkout["status"] == "requires_escalation" and "14 days" in json.dumps(checkout["policies"])
    ((purpose, consent),) = checkout["buyer"]["consent"].items()
    assert not consent["granted"]

    own = agent.create(wanted)
    assert agent.complete(own)["status"] != "completed"
    agent.update(
        own, wanted | {"buyer": {"email": BUYER, "consent": {purpose: {"granted": True, "source": "platform"}}}}
    )
    assert 'name="consent" required>' in Page(own["continue_url"]).html
    assert "14 days" in json.dumps(own) and "14 days" not in json.dumps(agent.read(own))
    assert agent.complete(agent.update(own, wanted))["status"] == "completed"


def test_init_turns_withdrawal_on_in_the_eu_and_doctor_lists_what_is_missing(tmp_path):
    def advice(*flags):
        (folder := tmp_path / flags[-1]).mkdir()
        shop = NewShop(folder, *flags)
        findings = json.loads(shop.run("doctor", "--json", status=1))["findings"]
        return shop.config.read_text(), " ".join(each["remedy"] for each in findings if each["check"] == "law")

    config, missing = advice(*FROM_EXPORT)
    assert "\nwithdrawal_days = 14" in config and '\nlanguage = "de"' in config
    assert all(
        key in missing for key in ("legal_name", "withdrawal_policy", "legal_notice", "[mail]", "legal_guarantee")
    )
    config, missing = advice(*(each.replace("DE", "US") for each in FROM_EXPORT), "--timezone", "UTC")
    assert "\nwithdrawal_days" not in config and not missing
