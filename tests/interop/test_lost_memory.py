"""A seller that has lost its memory stops selling, and one that has not goes on."""

import contextlib
import json
import shutil
import sqlite3

import pytest
from conftest import postgres_tool
from helpers import eventually, libfaketime
from listed_shop import outcome

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def copy(source, destination):
    """What sqlite3's .backup and .restore do."""
    with contextlib.closing(sqlite3.connect(source)) as a, contextlib.closing(sqlite3.connect(destination)) as b:
        a.backup(b)


def dump(shop):
    """It gives the function that puts the dump back."""
    saved, live = shop.folder / "dump", shop.folder / "data/counterfoil.db"
    if url := shop.environment.get("DATABASE_URL"):
        postgres_tool("pg_dump", "-Fc", "-f", saved, url)
        return lambda: postgres_tool("pg_restore", "--clean", "-d", url, saved)
    copy(live, saved)
    return lambda: copy(saved, live)


def assert_stopped(client, checkout, stripe, cause):
    assert outcome(client.complete(checkout, key="k")) == "store_unavailable"
    health = client.shop.health()
    assert (health["http"], len(stripe.charges())) == (503, 1) and cause in health["error"]["message"]


def test_a_rollback_while_serving_stops_the_seller(client, stripe):
    shop, checkout = client.shop, client.create()
    put_back = dump(shop)
    assert outcome(client.complete(checkout, key="k")) == "completed"
    put_back()
    assert shop.health()["http"] == 503
    assert_stopped(client, checkout, stripe, "restore --mark")
    shop.stop()
    assert "restore --mark" in shop.run("serve", status=2)
    shop.run("restore", "--mark")
    shop.start()
    assert outcome(client.complete(checkout, key="k")) == "quote_unavailable"
    assert client.buy()


def test_so_does_one_that_others_have_written_over(client, stripe):
    shop, checkout = client.shop, client.create()
    put_back = dump(shop)
    client.complete(checkout, key="k")
    put_back()
    for units in range(4):
        shop.run("stock", "set", "lamp", str(units))
    assert_stopped(client, checkout, stripe, "restore --mark")


def test_a_rollback_while_stopped_is_refused_by_whatever_moves_money(client):
    shop, order = client.shop, client.buy()
    put_back = dump(shop)
    client.buy()
    shop.stop()
    put_back()
    for command in (["serve"], ["refund", order]):
        assert "restore --mark" in shop.run(*command, status=2)
    shop.run("ledger", "verify")


@pytest.mark.parametrize("reconciled", [False, True])
def test_a_refund_that_the_backup_lacks_is_not_made_again(client, stripe, reconciled):
    shop, order = client.shop, client.buy()
    command = ["refund", order, "--amount", "4.00", "--id", "X"]
    shop.stop()
    put_back = dump(shop)
    stripe.faults.append("stored-400")
    shop.run(*command, status=1)
    said = shop.run(*command)
    put_back()
    assert "restore --mark" in shop.run(*command, status=2)
    shop.run("restore", "--mark")
    if reconciled:
        shop.run("reconcile")
    assert (shop.run(*command), len(stripe.objects["refunds"])) == (said, 1)


@on_sqlite
def test_an_old_copy_that_is_written_over_the_file_stops_the_seller(client, stripe):
    shop = client.shop
    shop.stop()
    shutil.copy(shop.folder / "data/counterfoil.db", shop.folder / "old.db")
    shop.start()
    while (shop.folder / "data/counterfoil.db").stat().st_size == (shop.folder / "old.db").stat().st_size:
        client.buy()
    checkout, sold = client.create(), len(stripe.charges())
    shutil.copy(shop.folder / "old.db", shop.folder / "data/counterfoil.db")
    assert outcome(client.complete(checkout)) == "store_unavailable"
    assert (shop.health()["http"], len(stripe.charges())) == (503, sold)


@on_sqlite
@pytest.mark.parametrize("name", ["counterfoil.db", "counterfoil.db-wal"])
@pytest.mark.parametrize("replaced", [False, True])
def test_a_file_that_is_deleted_or_replaced_stops_the_seller(client, stripe, name, replaced):
    shop, checkout = client.shop, client.create()
    client.buy()
    shutil.copy(shop.folder / "data" / name, shop.folder / "other")
    (shop.folder / "data" / name).unlink()
    if replaced:
        (shop.folder / "other").rename(shop.folder / "data" / name)
    assert_stopped(client, checkout, stripe, "deleted or replaced")
    assert (shop.folder / "data" / name).exists() == replaced


@on_sqlite
@pytest.mark.parametrize("emptied", [False, True])
def test_keys_without_their_store_do_not_start(client, emptied):
    shop, token = client.shop, client.shop.token()
    shop.stop()
    for file in shop.folder.glob("data/counterfoil.db*"):
        file.unlink()
    if emptied:
        (shop.folder / "data/counterfoil.db").touch()
    assert "counterfoil restore" in shop.run("serve", status=2)
    shop.run("restore", "--mark")
    assert shop.start().checkout(shop.anonymous_search(), token)["code"] == "mandate_expired"


@on_sqlite
def test_a_clean_stop_leaves_every_sale_in_the_main_file(client):
    shop = client.shop
    for sales in range(1, 13):
        client.buy()
        shop.stop()
        shutil.copy(shop.folder / "data/counterfoil.db", shop.folder / f"alone-{sales}.db")
        with contextlib.closing(sqlite3.connect(shop.folder / f"alone-{sales}.db")) as alone:
            assert alone.execute("SELECT count(*) FROM attempts WHERE state = 'paid'").fetchone() == (sales,)
        shop.start()


def test_writes_go_on_after_a_clock_that_was_sixty_days_ahead(client, stripe, receiver):
    shop, real = client.shop, client.shop.environment
    before = client.buy()
    shop.environment = {**real, "LD_PRELOAD": libfaketime(), "FAKETIME": "+60d", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    receiver.status = 503
    shop.start()
    ahead, held = client.buy(), client.create()
    stripe.faults.append({"status": "processing"})
    client.complete(held)
    shop.stop()

    shop.environment, receiver.status, stripe.objects["payment_intents"][-1]["status"] = real, 200, "succeeded"
    shop.start()
    after = client.buy()
    eventually(lambda: receiver.events(ahead) and outcome(client.read(held)) == "completed", seconds=20)
    assert len(shop.facts("clock.corrected")) == 1
    shop.run("ledger", "verify")

    def orders(*bound):
        lines = shop.run("ledger", "list", "--json", "--type", "checkout.completed", *bound).splitlines()
        return {json.loads(line)["facts"]["order_id"] for line in lines}

    assert orders("--from", shop.day) == {ahead} and orders("--until", shop.day) > {before, after}
