"""The real binary, killed, stopped and starved of its disk."""

import concurrent.futures
import contextlib
import http.client
import itertools
import json
import random
import resource
import socket
import sqlite3
import threading
import time

import pytest
from helpers import eventually, stripe_rail


@pytest.fixture
def tables(stripe):
    return "[limits]\nrequests_per_second = 0\n" + stripe_rail(stripe, timeout_seconds=3)


@pytest.fixture
def environment():
    return {"STRIPE_SECRET_KEY": "sk_test_key"}


@contextlib.contextmanager
def under_load(shops, token):
    """Buyers that repeat some failed calls and walk away from others. It yields the payments with a receipt."""
    stop, receipts = threading.Event(), set()

    def buyer(number):
        quote, chance = None, random.Random(number)
        while not stop.is_set():
            try:
                quote = quote or chance.choice(shops).anonymous_search(airlines=["IB"])
                reply = chance.choice(shops).checkout(quote, token)
                paid = reply.get("error", {}).get("original", reply).get("payment_intent")
            except (OSError, http.client.HTTPException, KeyError, json.JSONDecodeError):
                paid = time.sleep(0.02)
            if paid:
                receipts.add(paid["id"])
            if paid or chance.random() < 0.1:
                quote = None

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        buyers = [pool.submit(buyer, number) for number in range(6)]
        try:
            yield receipts
        finally:
            stop.set()
    for each in buyers:
        each.result()


def assert_books_agree(shop, stripe, receipts):
    ended = ("checkout.completed", "payment.declined", "payment.abandoned")
    eventually(lambda: len(shop.facts("checkout.authorized")) == sum(len(shop.facts(kind)) for kind in ended))
    sales = sorted((facts["payment_intent"], facts["quote_id"]) for facts in shop.facts("checkout.completed"))
    assert sales == sorted((charge["id"], charge["metadata"]["quote_id"]) for charge in stripe.charges())
    assert len({quote for _, quote in sales}) == len(sales)
    assert receipts <= {payment for payment, _ in sales}
    shop.run("ledger", "verify")
    shop.run("reconcile")


def test_fifty_kills_under_load_leave_the_books_in_agreement(shop, stripe):
    stripe.delay = 0.01
    with under_load([shop], shop.token()) as receipts:
        for pause in itertools.islice(itertools.cycle([0, 0.003, 0.011, 0.02, 0.037]), 50):
            eventually(lambda before=len(stripe.posts): len(stripe.posts) > before + 2)  # noqa: B008
            time.sleep(pause)
            shop.start()
    assert_books_agree(shop, stripe, receipts)
    assert any(facts.get("recovered") for facts in shop.facts("checkout.completed")), "no kill hit a payment in flight"


def test_neither_hanging_up_nor_sigterm_cuts_a_purchase_short(shop, stripe):
    stripe.faults.append("hold")
    body = json.dumps(
        {"quote_id": shop.anonymous_search()["id"], "merchant_id": "demo-travel-seller", "currency": "EUR"}
    )
    head = f"POST /v1/create_checkout HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {shop.token()}\r\n"
    with socket.create_connection(shop.listen.split(":")) as connection:
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        eventually(lambda: stripe.posts)
    shop.server.terminate()
    time.sleep(0.3)
    stripe.release.set()
    assert shop.server.wait() == 0
    assert len(shop.facts("checkout.completed")) == 1


@contextlib.contextmanager
def locked(shop):
    with contextlib.closing(sqlite3.connect(shop.folder / "data/counterfoil.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


@contextlib.contextmanager
def full(shop):
    resource.prlimit(shop.server.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    yield
    resource.prlimit(shop.server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@pytest.mark.parametrize("trouble", [locked, full])
def test_an_unwritable_store_charges_nothing_and_comes_back(shop, stripe, trouble):
    quote, in_flight, token = shop.anonymous_search(), shop.anonymous_search(), shop.token()
    stripe.faults.append("hold")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        unrecorded = pool.submit(shop.checkout, in_flight, token)
        eventually(lambda: stripe.posts)
        with trouble(shop):
            stripe.release.set()
            assert unrecorded.result()["code"] == "payment_ambiguous"
            assert shop.checkout(quote, token)["code"] == "store_unavailable"
            assert shop.post("search_flights", shop.search)["error"]["code"] == "store_unavailable"
            assert shop.buyer.send("GET", "/health")[0] == 503
            assert len(stripe.charges()) == 1
    assert shop.checkout(quote, token)["code"] == "ok"
    assert_books_agree(shop, stripe, set())
    assert len(stripe.charges()) == 2 and shop.buyer.get("/health")["status"] == "ok"
