"""Several real instances on one PostgreSQL, which is moved to, crashed and reached over TLS."""

import concurrent.futures
import contextlib
import json
import pathlib
import shutil
import subprocess
import time

import pytest
from conftest import Shop, cluster_command
from helpers import eventually, stripe_rail
from test_failures import assert_books_agree, under_load


def buy(shop, quote, mandates):
    return shop.buyer.call("create_checkout", shop.buyer.checkout_input(mandates, quote["quote_jws"]))[1]


@pytest.fixture
def cluster():
    folder = pathlib.Path(cluster_command("start"))
    yield folder
    cluster_command("remove", folder)


@pytest.fixture
def url(cluster):
    return (cluster / "url").read_text().strip()


@pytest.fixture
def tables(stripe):
    return "[limits]\nrequests_per_second = 0\n" + stripe_rail(stripe, timeout_seconds=2)


@pytest.fixture
def environment():
    return {"STRIPE_SECRET_KEY": "sk_test_key"}


@pytest.fixture
def shops(tmp_path, tables, environment, url):
    """Three instances of one seller, which all find the database empty at once."""
    shops = [Shop(tmp_path / name, tables, {**environment, "DATABASE_URL": url}) for name in "abc"]
    first = shops[0]
    first.folder.mkdir()
    first.run("init")
    for shop in shops:
        shop.top = 'public_url = "https://shop.test"\nledger.access = "public"'
        shop.authority, shop.key = first.authority, first.key
        if shop is not first:
            shutil.copytree(first.folder, shop.folder, ignore=shutil.ignore_patterns("instance.pem"))
    with contextlib.ExitStack() as stack, concurrent.futures.ThreadPoolExecutor() as pool:
        for shop in shops:
            stack.callback(shop.kill)
        for shop in pool.map(Shop.start, shops):
            shop.buyer.audience = "https://shop.test"
        yield shops


def test_three_instances_are_one_seller(shops, stripe):
    first, second, third = shops
    _, found = first.buyer.call("search_flights", first.search)
    quote = found["quote"]
    key_url = found["evidence"]["signer"]["key_url"].removeprefix("https://shop.test")
    assert key_url.endswith(third.buyer.get(key_url)["instance_id"])
    assert third.buyer.sellers_claims(quote["quote_jws"], "quote+jwt")["total"] == quote["total"]
    sale = buy(second, quote, first.mandates(quote["total"]))
    assert sale["evidence"]["signer"]["kid"] != found["evidence"]["signer"]["kid"]

    for turn in range(10):
        quotes = [shop.anonymous_search() for shop in shops] if turn % 2 else [first.anonymous_search()] * 3
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(buy, shops, quotes, [first.mandates(10**6)] * 3))
        assert len(stripe.charges()) == turn + 2
    assert_books_agree(first, stripe, set())
    assert len({entry["signer"] for entry in third.buyer.audited_ledger()}) == 3


def test_the_books_agree_after_an_instance_is_killed_and_postgres_crashes(shops, stripe, cluster):
    def let_some_through():
        before = len(stripe.posts)
        eventually(lambda: len(stripe.posts) > before + 20)

    stripe.delay = 0.02
    with under_load(shops, shops[0].token()) as receipts:
        for victim in (1, 2, 1):
            let_some_through()
            shops[victim].start()
            let_some_through()
            cluster_command("crash", cluster)
            assert shops[0].buyer.send("GET", "/health")[0] == 503
            assert b"counterfoil_store_up 0" in shops[0].buyer.send("GET", "/metrics")[1]
            cluster_command("resume", cluster)
        let_some_through()
        shops[2].kill()
        let_some_through()
    assert_books_agree(shops[0], stripe, receipts)
    assert shops[0].buyer.get("/health")["status"] == "ok"
    assert any(facts.get("recovered") for facts in shops[0].facts("checkout.completed"))


def test_only_one_instance_recovers_a_payment(shops, stripe):
    stripe.faults.extend([500, 500, "hold"])
    assert shops[0].checkout(shops[0].anonymous_search(), shops[0].token())["code"] == "payment_ambiguous"
    eventually(lambda: len(stripe.posts) == 3)
    time.sleep(1.5)
    stripe.release.set()
    assert_books_agree(shops[0], stripe, set())
    assert len(stripe.posts) == 3


def test_a_store_moves_whole_and_the_source_never_serves_again(shop, stripe, url):
    quote, mandates = shop.anonymous_search(), shop.mandates(10**6)
    sale = buy(shop, quote, mandates)
    shop.run("refund", sale["order_id"], "--amount", "1.00", "--id", "late")
    shop.run("ledger", "verify", "--save-checkpoint", "before")
    root = json.loads(shop.run("ledger", "verify", "--json"))["root"]
    assert "stop it first" in shop.run("migrate", "--to", url, status=2)
    shop.kill()

    on_sqlite, on_postgres = shop.environment, {**shop.environment, "DATABASE_URL": url}
    assert "PLANTED" not in shop.run("migrate", "--to", "postgres://me:PLANTED@127.0.0.1:1/none", status=2)
    shop.environment = on_postgres
    assert "never moved" in shop.run("serve", status=2)
    shop.environment = on_sqlite
    assert json.loads(shop.run("migrate", "--to", url, "--json"))["root"] == root
    assert "DATABASE_URL" in shop.run("serve", status=2)
    (shop.folder / "data/uses-postgresql").unlink()
    assert "retired" in shop.run("serve", status=2)
    assert "moved already" in shop.run("migrate", "--to", url, status=2)

    shop.environment = on_postgres
    shop.start()
    assert buy(shop, shop.anonymous_search(), mandates)["error"]["code"] == "mandate_consumed"
    assert shop.checkout(shop.anonymous_search(), token := shop.token())["code"] == "ok"
    shop.run("ledger", "verify", "--since", "before")
    (shop.folder / "case.json").write_text(shop.run("dispute", "export", sale["order_id"]))
    assert "was refunded" in shop.run("dispute", "verify", "case.json")
    assert_books_agree(shop, stripe, set())

    shop.kill()
    assert "reconcile" in shop.run("restore", "--mark")
    assert shop.start().checkout(shop.anonymous_search(), token)["code"] == "mandate_expired"


def test_a_database_that_has_forgotten_is_not_sold_from(shops, cluster, url):
    shop, token = shops[0], shops[0].token()
    # A running instance may see the sale, and would then refuse the last quote too.
    shops[1].kill()
    cluster_command("crash", cluster)
    subprocess.run(["cp", "-a", cluster / "data", cluster / "replica"], check=True)
    cluster_command("resume", cluster)
    eventually(lambda: shop.buyer.send("GET", "/health")[0] == 200)
    quote = shop.anonymous_search()
    assert shop.checkout(quote, token)["code"] == "ok"

    cluster_command("crash", cluster)
    shutil.rmtree(cluster / "data")
    (cluster / "replica").rename(cluster / "data")
    cluster_command("resume", cluster)
    assert shop.checkout(shops[1].start().anonymous_search(), token)["code"] == "store_unavailable"
    assert shop.buyer.send("GET", "/health")[0] == 503
    shop.run("restore", "--mark")
    assert shop.start().checkout(shop.anonymous_search(), token)["code"] == "mandate_expired"

    shop.kill()
    shop.environment = {**shop.environment, "DATABASE_URL": url.removesuffix("postgres") + "template1"}
    assert "has served before" in shop.run("serve", status=2)


def test_tls_is_verified(tmp_path, cluster, url):
    def certify(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.crt", *options]
        subprocess.run(command, cwd=cluster / "data", check=True, capture_output=True)
        shutil.chown(cluster / f"data/{name}.key", cluster.owner())
        return cluster / f"data/{name}.crt"

    ours, other = certify("authority"), certify("other")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    certify("server", "-CA", "authority.crt", "-CAkey", "authority.key", *leaf)
    cluster_command("crash", cluster)
    (cluster / "data/postgresql.auto.conf").write_text("ssl = on\n")
    (cluster / "data/pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 trust\n")
    cluster_command("resume", cluster)

    shop = Shop(tmp_path, "", {"DATABASE_URL": f"{url}?sslmode=verify-full&sslrootcert={ours}"})
    try:
        assert shop.start().anonymous_search()["id"]
    finally:
        shop.kill()
    for wrong in (
        f"{url}?sslrootcert={other}",
        f"{url}?sslmode=require",
        f"{url.replace('127.0.0.1', 'localhost')}?sslrootcert={ours}",
    ):
        shop.environment = {"DATABASE_URL": wrong}
        assert "certificate" in shop.run("serve", status=2)
