"""What strangers can make a shop store, wait for or print, and what erasing may drop."""

import contextlib
import json
import pathlib
import re
import socket
import sqlite3
import statistics
import time

import pytest
from helpers import eventually
from listed_shop import Client, cart, listing, outcome
from person import ADDRESS, Page, addressed

NAMED = cart(buyer={"last_name": "Xanthippe"})


def stranger(shop, receiver):
    client = Client(shop)
    client.headers = {"UCP-Agent": f'profile="{receiver.url}/profile"'}
    return client


def stored(shop, what):
    return int(shop.sql(f"SELECT {what} FROM replies")[0])


def test_a_refusal_stores_at_most_four_kilobytes_and_still_replays(client, receiver):
    anyone = stranger(client.shop, receiver)
    checkout = anyone.create({"line_items": cart()["line_items"] * 500})
    first = anyone.complete(checkout, key="k", body={})
    assert anyone.complete(checkout, key="k", body={}) == first
    assert stored(client.shop, "max(length(reply))") <= 4096


def test_a_checkouts_stored_replies_are_bounded(client):
    large, small = {"line_items": cart()["line_items"] * 500}, client.create()
    checkout = client.create(large)
    for number in range(16):
        client.update(checkout, large, key=f"edit-{number}")
    assert stored(client.shop, "sum(length(reply))") < 600_000
    client.update(checkout, cart())
    assert len(client.update(checkout, large, key="edit-0")["line_items"]) == 1, "the old edit was made again"

    outcomes = [outcome(client.complete(small, body={})) for _ in range(270)]
    assert (outcomes[0], outcomes[-1]) == ("instrument_not_accepted", "rate_limited")
    assert stored(client.shop, "count(*)") < 280 and outcome(client.complete(small)) == "completed"


def test_a_large_cart_costs_a_stranger_more_of_the_allowance(client, receiver):
    shop = client.shop
    shop.tables = shop.tables.replace("requests_per_second = 0", "anonymous_per_minute = 100")
    anyone = stranger(shop.start(), receiver)
    outcomes = [outcome(anyone.create({"line_items": cart()["line_items"] * 500})) for _ in range(6)]
    assert outcomes[0] != "rate_limited" and outcomes[-1] == "rate_limited"


def test_a_hanging_platform_does_not_delay_the_merchant(client, receiver):
    shop = client.shop
    shop.tables += listing(shop.folder, "slow", webhook=f"{receiver.url}/hang")
    slow, sold_at = Client(shop.start(), "slow"), {}
    for _ in range(150):
        sold_at[slow.buy()] = time.monotonic()
    eventually(lambda: len(receiver.taken) >= 150)
    # The platform's time limit is 5 s, so one wait behind it shows.
    assert statistics.median(at - sold_at[body["order_id"]] for at, body in receiver.taken) < 2


def test_retries_are_spread_out(client, receiver):
    receiver.status = 503
    for _ in range(12):
        client.buy()
    eventually(lambda: len(receiver.refused) >= 12)
    client.shop.stop()
    client.shop.sql("UPDATE outbox SET tries = 11, due_at = 0")
    client.shop.start()
    eventually(lambda: client.shop.sql("SELECT min(tries) FROM outbox") == ["12"])
    assert int(client.shop.sql("SELECT max(due_at) - min(due_at) FROM outbox")[0]) > 60_000


@pytest.mark.parametrize("as_json", [False, True])
def test_a_caller_cannot_forge_a_log_line(shop, as_json):
    shop.environment = {"COUNTERFOIL_LOG": "warn"}
    shop.start(as_json)
    request = {"jsonrpc": "2.0", "id": "1\nFORGED \u202e\x9b", "method": "tools/call", "params": {"name": "none"}}
    shop.buyer.send("POST", "/mcp", json.dumps(request).encode())
    eventually(lambda: "FORGED" in shop.log(), seconds=5)
    assert not any(mark in shop.log() for mark in ("\nFORGED", "\u202e", "\x9b"))


def test_a_buyers_text_does_not_steer_the_terminal(client):
    name = "A\u202eB\x9b31m\u2028C"
    order = client.buy(cart(buyer={"last_name": name}))
    for options in ([], ["--json"]):
        shown = client.shop.run("orders", "show", order, *options)
        assert "31m" in shown and not any(mark in shown for mark in "\u202e\x9b\u2028")
    assert json.loads(shown)["buyer"]["last_name"] == name


def keeps_the_buyer(shop):
    return shop.sql("SELECT quote_id FROM sessions WHERE body LIKE '%Xanthippe%'") != []


def test_erasing_waits_for_the_merchants_webhook_and_an_open_dispute(client, stripe, receiver):
    shop, receiver.status = client.shop, 503
    order = client.buy(NAMED)
    assert "webhook" in shop.run("erase", order, status=1)
    receiver.status = 200
    eventually(lambda: receiver.events(order))
    stripe.add("disputes", payment_intent=stripe.charges()[0]["id"], amount=1, currency="eur", status="under_review")
    shop.run("reconcile")
    eventually(lambda: shop.health()["undelivered_webhooks"] == 0)
    assert "dispute" in shop.run("erase", order, status=1) and keeps_the_buyer(shop)
    assert "is erased" in shop.run("erase", order, "--force") and not keeps_the_buyer(shop)


def test_so_does_erasing_by_age(client, stripe, receiver):
    shop, disputed, plain = client.shop, client.buy(), client.buy()
    stripe.add("disputes", payment_intent=stripe.charges()[0]["id"], amount=1, currency="eur", status="under_review")
    shop.run("reconcile")
    eventually(lambda: shop.health()["undelivered_webhooks"] == 0)
    receiver.status = 503
    unheard = client.buy()
    shop.sql("UPDATE attempts SET at = at - 3 * 86400000")
    shop.tables += "[evidence]\nretain_days = 2\n"
    with contextlib.ExitStack() as held:
        if "DATABASE_URL" not in shop.environment:
            # A reader keeps SQLite from emptying its write-ahead log, which must not hide what is overdue.
            reader = held.enter_context(contextlib.closing(sqlite3.connect(shop.folder / "data/counterfoil.db")))
            reader.execute("BEGIN").execute("SELECT count(*) FROM attempts").fetchall()
        shop.start()
        eventually(lambda: shop.health()["overdue_erasures"] == 2, seconds=30)
    assert [facts["order_id"] for facts in shop.facts("evidence.erased")] == [plain]
    for order in (disputed, unheard):
        shop.run("dispute", "export", order)


def test_a_checkout_that_was_never_bought_can_be_erased(client):
    shop, cancelled, still_open = client.shop, client.create(NAMED), client.create(NAMED)
    client.cancel(cancelled)
    for name in (shop.facts("session.canceled")[0]["quote_id"], still_open["id"]):
        assert "is erased" in shop.run("erase", name)
    assert not keeps_the_buyer(shop) and shop.sql("SELECT id FROM replies WHERE reply LIKE '%Xanthippe%'") == []
    assert outcome(client.complete(still_open)) == "checkout_closed"


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_erasing_names_the_copies_that_it_does_not_reach(client):
    shop, order = client.shop, client.buy()
    eventually(lambda: shop.health()["undelivered_webhooks"] == 0)
    shop.run("backup", "saved")
    shop.stop()
    replaced = json.loads(shop.run("restore", "saved", "--json"))["replaced"]
    assert replaced in shop.run("erase", order)


def test_what_a_stranger_stores_counts_against_the_allowance(agent, stripe):
    shop, anyone = agent.shop, Client(agent.shop)
    shop.tables = shop.tables.replace("requests_per_second = 0", "anonymous_per_minute = 1200")
    anyone.headers = {"UCP-Agent": f'profile="{shop.start().url}/ucp/guest-profile"'}
    checkout = anyone.create({**addressed(), "line_items": cart()["line_items"] * 500})
    statuses = [Page(checkout["continue_url"]).submit(last_name=f"Name {number}").status for number in range(9)]
    assert (statuses[0], statuses[-1]) == (303, 429)
    sizes = sorted(map(int, shop.sql("SELECT length(body) FROM handoffs")))
    assert len(sizes) > 1 and sizes[-2] < 4096

    shop.start()
    long = {"street_address": "x" * 200, "extended_address": "y" * 200, "address_locality": "z" * 200}
    addresses = [{"id": str(number), **ADDRESS, **long} for number in range(10)]
    body = cart(fulfillment={"methods": [{"type": "shipping", "destinations": addresses}]})
    assert "rate_limited" in [outcome(anyone.create(body)) for _ in range(120)]


def test_long_pay_pages_that_nobody_reads_stay_within_the_memory_limit(agent):
    def peak_megabytes():
        status = pathlib.Path(f"/proc/{agent.shop.server.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024

    link = agent.create({**addressed(), "line_items": cart()["line_items"] * 500})["continue_url"]
    assert Page(link).status == 200
    before, (host, port) = peak_megabytes(), agent.shop.listen.split(":")
    with contextlib.ExitStack() as open_connections:
        visitors = [open_connections.enter_context(socket.create_connection((host, port), 60)) for _ in range(700)]
        for visitor in visitors:
            visitor.sendall(f"GET {link.removeprefix(agent.shop.url)} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
        assert {visitor.recv(12)[-3:] for visitor in visitors} <= {b"200", b"503"}
        assert peak_megabytes() - before < 128
    eventually(lambda: Page(link).status == 200)
