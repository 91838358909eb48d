"""A person finishes an agent's checkout, in Chromium."""

import json
import re

import pytest
from helpers import eventually
from listed_shop import cart, total
from person import ADDRESS, BUYER, OWNER, PRODUCTS, Page, addressed
from playwright.sync_api import expect
from ucp_platform import Platform

MARKUP = '"><img id=planted src=x>'


def heading(page):
    return page.get_by_role("heading", level=1)


def give_details(page):
    page.get_by_label("Email").fill(BUYER)
    page.get_by_label("Country").select_option("DE")
    for name in ("street_address", "postal_code", "address_locality"):
        page.locator(f"#{name}").fill(ADDRESS[name])


@pytest.mark.parametrize("rail", ["simulation", "stripe"])
def test_an_unlisted_agent_builds_a_checkout_and_a_person_pays_for_it(agent, ucp, phone, mailpit, stripe, rail):
    shop = agent.shop
    business = ["--business", shop.url]
    checkout = ucp("checkout", "create", *business, "--input", json.dumps(cart(quantity=2)))["result"]
    assert checkout["status"] in ("incomplete", "requires_escalation")

    phone.goto(checkout["continue_url"])
    give_details(phone)
    phone.locator("#continue").click()
    phone.get_by_label("Express").check()
    phone.get_by_label("Discount code").fill("welcome10")
    phone.get_by_label("Discount code").press("Enter")
    expect(phone.locator(".total dd")).to_have_text("€34.50")
    assert phone.locator("main").bounding_box()["width"] <= 360
    phone.locator("#pay").click()
    phone.get_by_role("button", name=re.compile("Pay (€34.50|3450 eur)")).click()
    expect(heading(phone)).to_have_text("Paid")
    assert BUYER not in phone.content() and ADDRESS["street_address"] not in phone.content()

    bought = ucp("checkout", "get", checkout["id"], *business)["result"]
    assert (bought["status"], total(bought), bought["order"]["permalink_url"]) == ("completed", 3450, phone.url)
    assert [charge["amount_received"] for charge in stripe.charges()] == [3450] * (rail == "stripe")
    letter = mailpit.wait_for(BUYER, "is confirmed")
    assert all(part in letter[form] for form in ("Text", "HTML") for part in (phone.url, "€34.50", "Blue mug"))
    mailpit.wait_for(OWNER, "New order of EUR 34.50")
    (sale,) = shop.facts("checkout.completed")
    assert (sale["mandate_format"], sale["no_mandate"]) == ("person", True)
    shop.run("ledger", "verify")


@pytest.mark.parametrize("rail", ["simulation"])
def test_a_person_pays_where_ap2_was_negotiated_and_the_platform_hears(agent, phone):
    with Platform() as platform:
        checkout = platform.discover(agent.shop.url).call("create_checkout", arguments=addressed())
        phone.goto(checkout["continue_url"])
        phone.locator("#pay").click()
        expect(heading(phone)).to_have_text("Test payment")
        phone.get_by_role("button", name="Decline").click()
        expect(phone.get_by_role("alert")).to_contain_text("Your payment was declined")
        phone.locator("#pay").click()
        phone.get_by_role("button", name="Pay €17.40").click()
        expect(heading(phone)).to_have_text("Paid")

        bought = platform.call("get_checkout", checkout["id"])
        assert bought["status"] == "completed" and "continue_url" not in bought
        eventually(lambda: platform.webhooks)
        assert [order["id"] for order in platform.verified_orders()] == [bought["order"]["id"]]
        platform.shutdown()
    assert [sale["no_mandate"] for sale in agent.shop.facts("checkout.completed")] == [True]
    (agent.shop.folder / "dispute.json").write_text(agent.shop.run("dispute", "export", bought["order"]["id"]))
    assert "no mandate" in agent.shop.run("dispute", "verify", "dispute.json")


def unmask(phone):
    phone.get_by_label("postal code or email").fill(BUYER)
    phone.get_by_role("button", name="Show the details").click()


def test_a_draft_never_changes_what_the_platform_completes(agent, phone, stripe):
    checkout = agent.create(addressed())
    phone.goto(checkout["continue_url"])
    unmask(phone)
    phone.get_by_label("Quantity of Blue mug").fill("3")
    phone.get_by_label("Street and number").fill(MARKUP)
    phone.get_by_role("button", name="Update").last.click()
    expect(phone.get_by_label("Street and number")).to_have_value(MARKUP)
    assert phone.locator("#planted").count() == 0
    phone.locator("#pay").click()
    expect(phone.get_by_role("button")).to_have_text("Pay 4240 eur")

    assert agent.read(checkout) == checkout
    order = agent.complete(checkout)["order"]["id"]
    assert MARKUP not in agent.shop.run("orders", "show", order)
    phone.goto(stripe.checkout.pay(stripe.objects["sessions"][0]["id"]))
    expect(phone.get_by_role("alert")).to_contain_text("This order was paid already")
    assert [charge["amount"] for charge in stripe.charges()] == [1740]
    assert "requires_capture" not in [intent["status"] for intent in stripe.objects["payment_intents"]]


def test_a_change_by_the_agent_or_the_catalog_is_seen_before_paying(agent, phone, stripe):
    checkout = agent.create(addressed())
    phone.goto(checkout["continue_url"])
    agent.update(checkout, addressed(street_address="Anderer Weg 9"))
    phone.locator("#pay").click()
    expect(phone.get_by_role("alert")).to_contain_text(re.compile("changed your details from .*B•••.* to .*A•••"))
    unmask(phone)
    expect(phone.get_by_label("Street and number")).to_have_value("Anderer Weg 9")

    agent.save_catalog(PRODUCTS.replace("12.50", "13.00"), "mug", 1300)
    phone.locator("#pay").click()
    expect(phone.get_by_role("status")).to_contain_text("Your total is now €17.90")
    assert stripe.objects["sessions"] == []
    phone.locator("#pay").click()
    expect(phone.get_by_role("button")).to_have_text("Pay 1790 eur")


def test_a_post_from_another_site_changes_nothing(agent, phone, stripe, receiver):
    checkout = agent.create(addressed())
    phone.goto(checkout["continue_url"])
    version, ledger = phone.locator("[name=version]").input_value(), agent.shop.run("ledger", "list")
    form = f'<form method=post action="{phone.url}/pay"><button name=version value="{version}">Win</button></form>'
    phone.route(f"{receiver.url}/", lambda route: route.fulfill(content_type="text/html", body=form))
    phone.goto(receiver.url)
    phone.get_by_role("button").click()
    expect(heading(phone)).to_have_text("Nothing was changed")
    assert Page(checkout["continue_url"]).submit(headers={"Origin": "https://elsewhere.example"}).status == 403
    assert (stripe.objects["sessions"], agent.shop.run("ledger", "list")) == ([], ledger)


def test_every_control_has_a_name_and_a_problem_points_at_its_own(agent, phone):
    phone.goto(agent.create(addressed("lamp"))["continue_url"])
    unmask(phone)
    phone.get_by_label("Quantity of Brass desk lamp").fill("2")
    phone.get_by_label("Email").fill("nobody@nowhere")
    phone.locator("#pay").click()
    links = [link.get_attribute("href") for link in phone.get_by_role("alert").get_by_role("link").all()]
    assert sorted(links) == ["#email", "#quantity_0"]
    for link in links:
        expect(phone.locator(link)).to_have_accessible_description(re.compile(r"\w"))
    for control in phone.locator("input:not([type=hidden]), select, button:visible:not([aria-hidden]), a").all():
        expect(control).to_have_accessible_name(re.compile(r"\w"))
    expect(phone.get_by_role("link", name="Terms of service")).to_have_attribute("href", "https://shop.example/terms")


def test_what_an_agent_cannot_finish_leads_to_the_page(agent):
    over_the_cap, challenged = agent.create(addressed(quantity=20)), agent.create(addressed())
    for reply in (agent.complete(over_the_cap), agent.complete(challenged, "pm_card_authenticationRequired")):
        assert reply["status"] == agent.read(reply)["status"] == "requires_escalation"
        assert any(message.get("severity", "").startswith("requires_buyer_") for message in reply["messages"])
        assert Page(reply["continue_url"]).submit().status == 303


def test_a_bad_or_ended_link_gets_a_page(agent):
    checkout = agent.create(addressed())
    shown = Page(checkout["continue_url"])
    for path in ("checkout/x", "checkout/%ff", "order/x", "payment/x", "payment/x/test", "checkout/", "other"):
        page = Page(f"{agent.shop.url}/shop/{path}")
        assert (page.status, page.headers.get_content_type()) == (404, "text/html"), path
    agent.cancel(checkout)
    assert "Canceled or expired" in Page(shown.url).text and shown.submit().status == 409


def test_an_existing_shop_has_no_form_until_it_opts_in(agent, stripe):
    shown = Page(agent.create(addressed())["continue_url"])
    agent.shop.tables = agent.shop.tables.replace("pay_page = true", "")
    agent.shop.start()
    assert "<form" not in Page(shown.url).html
    assert (shown.submit().status, stripe.objects["sessions"]) == (404, [])


def test_a_mistyped_code_is_pointed_out_before_paying(agent, phone, stripe):
    phone.goto(agent.create(addressed())["continue_url"])
    phone.get_by_label("Discount code").fill("WELCOME1O")
    phone.locator("#pay").click()
    expect(phone.get_by_label("Discount code")).to_have_accessible_description(re.compile("is not known"))
    assert stripe.objects["sessions"] == []


def test_what_the_agent_gave_for_the_parcel_survives_the_form(agent, phone):
    wanted = addressed(first_name="Test", last_name="Recipient", phone_number="+111")
    wanted["buyer"]["phone_number"] = "+222"
    checkout = agent.create(wanted)
    phone.goto(checkout["continue_url"])
    phone.locator("#pay").click()
    phone.get_by_role("button").click()
    expect(heading(phone)).to_have_text("Paid")
    assert agent.read(checkout)["fulfillment"] == checkout["fulfillment"]
