"""What release 0.1 left unfinished, a later one finishes. `fixtures/releases/README.md` describes the store."""

import json
import os
import pathlib
import re
import shutil

import pytest
from conftest import Shop, postgres_tool
from desk import Api
from helpers import eventually
from jwcrypto import jwk
from listed_shop import PRODUCTS, Client, cart, listing, outcome, paying_with

FROZEN = pathlib.Path(__file__).parents[2] / "fixtures/releases/0.1-in-flight"
CENTURY = 100 * 365 * 86400


def seller(folder, receiver, environment):
    tables = f'[catalog]\nproducts = "products.csv"\nsession_seconds = {CENTURY}\n{listing(folder, "platform")}'
    shop = Shop(folder, f'{tables}[merchant]\norder_webhook = "{receiver.url}"\n', environment)
    shop.top, shop.day = 'public_url = "https://shop.example"\nledger.access = "public"', "2099-06-01"
    shop.search["departure_date"] = shop.day
    return shop


def started(shop):
    shop.start().buyer.audience = "https://shop.example"
    return Client(shop)


def holds(now, then):
    """Whether all that release 0.1 said is still said. Objects may have gained members."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def card(token):
    return json.loads(json.dumps(paying_with(token)).replace("stripe", "simulation"))


@pytest.mark.skipif(os.environ.get("COUNTERFOIL_FREEZE") != "in-flight", reason="it only writes the fixture")
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_freeze(tmp_path, receiver, database, monkeypatch):
    (tmp_path / "products.csv").write_text(PRODUCTS)
    shop, receiver.status = seller(tmp_path, receiver, {}), 503
    client, root = started(shop), shop.authority.root
    monkeypatch.setattr(shop.authority, "root", lambda content: root({**content, "exp": content["exp"] + CENTURY}))
    roots = shop.mandates(10**6)
    purchase = shop.buyer.checkout_input(roots, shop.anonymous_search()["quote_jws"])
    sale = shop.buyer.call("create_checkout", purchase)[1]
    token, declined = shop.token("--instrument", "sim_decline", "--ttl", str(CENTURY)), shop.anonymous_search()
    shop.checkout(declined, token)
    order = client.complete(client.create(), body=card("any"))["order"]["id"]
    shop.run("refund", order, "--amount", "400", "--id", "part")
    papers = {"roots": roots, "purchase": purchase, "sale": sale, "token": token, "declined": declined, "order": order}
    papers |= {"shown": shop.run("orders", "show", order, "--json"), "key": shop.key.export(as_dict=True)}
    papers["open"] = client.create(cart(discounts={"codes": ["none"]}), key="kept")
    papers["refused"] = client.complete(papers["open"], key="refused", body={})
    papers["paying"] = client.complete(client.create(cart("lamp")), key="paying", body=card("sim_timeout"))
    papers["authority"] = shop.authority.key.export(as_dict=True)
    shop.stop()
    shop.sql("VACUUM")
    shutil.copytree(tmp_path / "data", FROZEN / "data")
    (FROZEN / "papers.json").write_text(json.dumps(papers, indent=2) + "\n")
    shop.run("migrate", "--to", database["DATABASE_URL"])
    dump = postgres_tool("pg_dump", "--no-owner", database["DATABASE_URL"])
    (FROZEN / "postgres.sql").write_text(re.sub(r"(?m)^(--.*|\\(un)?restrict.*|)\n", "", dump))


def test_it_is_finished_and_what_was_spent_stays_spent(tmp_path, receiver, database, request):
    shutil.copytree(FROZEN / "data", tmp_path / "data")
    (tmp_path / "products.csv").write_text(PRODUCTS)
    shop, papers = seller(tmp_path, receiver, database), json.loads((FROZEN / "papers.json").read_text())
    request.addfinalizer(shop.kill)
    shop.key, shop.authority.key = jwk.JWK(**papers["key"]), jwk.JWK(**papers["authority"])
    if database:
        (tmp_path / "data/counterfoil.db").unlink()
        postgres_tool("psql", database["DATABASE_URL"], "-v", "ON_ERROR_STOP=1", "-f", FROZEN / "postgres.sql")
    # Replies are kept for two days, and this store is older.
    shop.sql(f"UPDATE replies SET purge_at = purge_at + {CENTURY * 1000}")
    client, buy = started(shop), lambda arguments: shop.buyer.call("create_checkout", arguments)[1]["error"]

    assert buy(papers["purchase"])["original"] == papers["sale"]
    again = shop.buyer.checkout_input(papers["roots"], shop.anonymous_search()["quote_jws"])
    assert buy(again)["code"] == "mandate_consumed"
    assert shop.checkout(papers["declined"], papers["token"])["code"] == "payment_declined"
    assert len(shop.facts("payment.declined")) == 1
    shown, listed = json.loads(papers["shown"]), Api(shop).get("/orders")["orders"]
    assert papers["sale"]["order_id"] in [each["order_id"] for each in listed]
    assert holds(next(each for each in listed if each["order_id"] == papers["order"]), shown)
    assert holds(json.loads(shop.run("orders", "show", papers["order"], "--json")), shown)
    assert "EUR 8.50 is refunded" in shop.run("refund", papers["order"])

    assert client.create(cart(discounts={"codes": ["none"]}), key="kept") == papers["open"]
    assert client.read(papers["open"]) == {**papers["open"], "payment": {"instruments": []}}
    assert client.complete(papers["open"], key="refused", body={}) == papers["refused"]
    assert client.complete(papers["open"], body=card("any"))["status"] == "completed"
    eventually(lambda: outcome(client.read(papers["paying"])) == "completed")
    assert outcome(client.complete(papers["paying"], key="paying", body=card("sim_timeout"))) == "completed"
    assert outcome(client.create(cart("lamp"))) == "out_of_stock"

    eventually(lambda: len(receiver.events(papers["order"])) == 3)
    assert [len(event["reversals"]) for event in receiver.events(papers["order"])] == [0, 1, 2]
    (tmp_path / "case.json").write_text(shop.run("dispute", "export", papers["sale"]["order_id"]))
    shop.run("dispute", "verify", "case.json")
    shop.run("ledger", "verify")
