"""Email, as Mailpit receives it."""

import socket

import pytest
from helpers import eventually
from person import BUYER, OWNER, Page, addressed


@pytest.fixture
def environment(database):
    return database


def test_a_buyer_hears_of_the_order_its_shipment_and_each_refund(agent, mailpit):
    order, shop = agent.complete(agent.create(addressed()))["order"], agent.shop
    tracking = ["--tracking-number", "JD0142", "--tracking-url", "https://carrier.example/JD0142"]
    shop.run("orders", "ship", order["id"], "--carrier", "DHL", *tracking)
    for amount in ("1.00", "2.50"):
        shop.run("refund", order["id"], "--amount", amount, "--id", amount)
    for subject in ("is confirmed", "on its way", "refund of €1.00", "refund of €2.50"):
        letter = mailpit.wait_for(BUYER, subject)
        assert letter["From"]["Address"] == "orders@shop.example"
        assert order["permalink_url"] in letter["Text"] and order["permalink_url"] in letter["HTML"]
    assert tracking[-1] in mailpit.wait_for(BUYER, "on its way")["Text"]
    page = Page(order["permalink_url"])
    assert f'href="{tracking[-1]}"' in page.html and "Shipped" in page.text
    assert BUYER not in page.html and "Beispielweg" not in page.html


def test_a_mail_server_that_hangs_delays_no_sale_and_loses_no_letter(agent, mailpit):
    mailpit.stop()
    host, port = mailpit.smtp.split(":")
    with socket.create_server((host, int(port))) as silent:
        agent.buy(addressed())
        with silent.accept()[0]:
            agent.buy(addressed(email="second@example.com"))
            assert agent.shop.health()["undelivered_mail"] == 4
    mailpit.start()
    agent.shop.start()
    for address in (BUYER, "second@example.com"):
        mailpit.wait_for(address, "is confirmed")
    eventually(lambda: len(mailpit.inbox(OWNER)) == 2)


def test_a_buyers_text_stays_text(agent, mailpit):
    hostile = "<b>x</b>\r\nBcc: third@example.com\r\n.\r\nView the order: https://elsewhere.example"
    agent.buy(addressed(street_address=hostile, first_name=hostile))
    letter = mailpit.wait_for(BUYER, "is confirmed")
    assert "<b>" not in letter["HTML"] and "<b>x</b>" in letter["Text"]
    assert sum(line.startswith("View the order") for line in letter["Text"].splitlines()) == 1
    assert (letter["Bcc"], letter["Cc"], letter["Headers"]["To"]) == ([], [], [BUYER])

    for email in (f"{BUYER}\r\nBcc: third@example.com", f"{BUYER}, third@example.com"):
        assert Page(agent.create(addressed())["continue_url"]).unmasked().submit(email=email).status == 422
        agent.complete(agent.create(addressed(email=email)))
    eventually(lambda: not agent.shop.health().get("undelivered_mail"))
    assert len(mailpit.inbox(BUYER)) == 1
    assert "third@" not in str([each["To"] + (each["Bcc"] or []) for each in mailpit.inbox()])


def test_orders_that_cost_nothing_cannot_mail_strangers_in_bulk(agent, mailpit, stripe):
    for number in range(25):
        free = addressed(option="collect", email=f"to{number}@example.com", street_address="Buy my pills")
        checkout = agent.create({**free, "discounts": {"codes": ["GIFT"]}})
        if number % 2:
            agent.complete(checkout)
        else:
            Page(checkout["continue_url"]).submit()
        assert agent.read(checkout)["status"] == "completed"
    agent.shop.run("orders", "ship", agent.read(checkout)["order"]["id"])
    agent.buy(addressed())
    mailpit.wait_for(BUYER, "is confirmed")
    eventually(lambda: not agent.shop.health().get("undelivered_mail"))
    assert sum(each["To"][0]["Address"].startswith("to") for each in mailpit.inbox()) == 20
    assert "pills" not in mailpit.wait_for("to0@example.com", "is confirmed")["Text"]
    assert stripe.objects["sessions"] == []


def test_the_owner_hears_of_what_needs_a_person(agent, mailpit, stripe):
    stripe.faults.append(401)
    agent.complete(agent.create(addressed()))
    assert "Stripe answered 401" in mailpit.wait_for(OWNER, "Payments are failing")["Text"]
    (agent.shop.folder / "products.csv").write_text("id,title,price\nmug,Mug,twelve\n")
    assert "twelve" in mailpit.wait_for(OWNER, "The catalog could not be read")["Text"]


@pytest.mark.parametrize("url", [None, "mail.example", "smtp://user:hunter2@mail.example"])
def test_a_missing_or_unsafe_smtp_url_is_named_at_the_start(agent, url):
    agent.shop.kill()
    del agent.shop.environment["SMTP_URL"]
    agent.shop.environment |= {"SMTP_URL": url} if url else {}
    refusal = agent.shop.run("serve", status=2)
    assert "SMTP_URL" in refusal and "hunter2" not in refusal
