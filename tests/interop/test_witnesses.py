"""Two real witnesses, against a seller that rewrites its ledger or loses part of it."""

import base64
import hashlib
import json
import shutil
import socket
import time

import pytest
from helpers import eventually
from listed_shop import Receiver


def log_key(shop):
    return json.loads(shop.run("keys", "list", "--json"))["checkpoint_vkey"]


def write_policy(shop, pair, threshold="all", log=None):
    lines = [f"log {log}"] * bool(log) + [f"witness {each.name} {each.key}" for each in pair]
    (shop.folder / "policy").write_text("\n".join([*lines, f"group both {threshold} w1 w2", "quorum both\n"]))


@pytest.fixture
def seller(shop, pair):
    shop.tables = "[ledger]\nwitness_seconds = 1\n" + "".join(witness.table() for witness in pair)
    for witness in pair:
        witness.learn(log_key(shop))
    write_policy(shop, pair, log=log_key(shop))
    return shop.start()


def buy(shop):
    return shop.checkout(shop.anonymous_search(), shop.token())


def behind(shop):
    return [witness["behind"] for witness in shop.health()["witnesses"]]


def keep_a_copy(shop):
    """Gives what puts the whole data folder back, as it is now."""
    shop.stop()
    shutil.copytree(shop.folder / "data", shop.folder / "copy")
    shop.start()

    def put_back():
        shop.stop()
        shutil.rmtree(shop.folder / "data")
        shutil.copytree(shop.folder / "copy", shop.folder / "data")

    return put_back


def test_a_ledger_and_a_dispute_file_meet_the_quorum_and_a_witness_that_hangs_delays_no_sale(seller, pair):
    first = buy(seller)
    for place in ([], ["--url", seller.url]):
        assert "w1 and w2 had cosigned all" in seller.run("ledger", "verify", "--policy", "policy", *place)
    (seller.folder / "export").write_text(seller.run("ledger", "export", "--policy", "policy"))
    seller.run("ledger", "verify", "--file", "export", "--policy", "policy")
    assert seller.buyer.text("/ledger/checkpoint/witnessed").count("— witness.example/w") == 2

    pair[1].stop()
    with socket.create_server(("127.0.0.1", int(pair[1].address.split(":")[1]))):
        second = buy(seller)
        eventually(lambda: seller.health()["status"] == "degraded")
        assert buy(seller)["code"] == "ok"
    eventually(lambda: behind(seller)[0] == 0 < behind(seller)[1])
    assert f'witness_behind_entries{{witness="witness.example/w2"}} {behind(seller)[1]}' in seller.buyer.text(
        "/metrics"
    )

    for sale, status, words in ((first, 0, "existed by"), (second, 1, "only by w1")):
        (seller.folder / "case").write_text(seller.run("dispute", "export", sale["order_id"]))
        assert words in seller.run("dispute", "verify", "case", "--policy", "policy", status=status)
    write_policy(seller, pair, "any")
    seller.run("dispute", "verify", "case", "--policy", "policy")
    assert "names no log" in seller.run("ledger", "verify", "--policy", "policy")

    pair[1].start()
    eventually(lambda: (behind(seller), seller.health()["status"]) == ([0, 0], "ok"))


def test_a_history_that_is_rewritten_with_the_sellers_own_keys_fails_only_the_policy(seller):
    buy(seller)
    put_back, honest = keep_a_copy(seller), seller.tables
    buy(seller)
    put_back()
    seller.tables = ""
    assert [buy(seller.start())["code"] for _ in range(2)] == ["ok"] * 2
    seller.run("ledger", "verify", "--url", seller.url)
    assert "no witness" in seller.run("ledger", "verify", "--url", seller.url, "--policy", "policy", status=1)

    # Nor can it get them to sign, though it is now the longer one.
    seller.tables = honest
    seller.stop()
    seller.write_config()
    assert "rolled back" in seller.run("serve", status=2)


def test_a_store_that_was_put_back_by_hand_sells_nothing_until_it_is_marked(seller, pair):
    early = buy(seller)
    seller.run("ledger", "verify", "--save-checkpoint", "early")
    put_back, old_key = keep_a_copy(seller), log_key(seller)
    buy(seller)
    put_back()
    assert "restore --mark" in seller.run("serve", status=2)

    # With both witnesses away it cannot know, but stops as soon as one is back, and stays stopped.
    shutil.rmtree(seller.folder / "data")
    shutil.copytree(seller.folder / "copy", seller.folder / "data")
    for witness in pair:
        witness.stop()
    seller.start()
    token = seller.token()
    pair[0].start()
    eventually(lambda: seller.health()["http"] == 503)
    assert seller.post("search_flights", seller.search, token)["error"]["code"] == "store_unavailable"
    seller.kill()
    pair[0].stop()
    assert "rolled back" in seller.run("serve", status=2)

    new_key = json.loads(seller.run("restore", "--mark", "--json"))["checkpoint_vkey"]
    (facts,) = seller.facts("store.restored")
    assert [facts["previous_origin"], facts["origin"]] == [key.split("+")[0] for key in (old_key, new_key)]
    for witness in pair:
        witness.learn(new_key)
    assert seller.start().anonymous_search()
    eventually(lambda: behind(seller) == [0, 0])
    (seller.folder / "case").write_text(seller.run("dispute", "export", early["order_id"]))
    seller.run("dispute", "verify", "case", "--policy", "policy")
    said = seller.run("ledger", "verify", "--policy", "policy", status=1)
    assert "store.restored" in said and f"log {new_key}" in said
    write_policy(seller, pair, log=new_key)
    seller.run("ledger", "verify", "--policy", "policy", "--since", "early")
    seller.run("dispute", "verify", "case", "--policy", "policy")


def test_a_copy_from_before_a_restore_sells_nothing(seller):
    buy(seller)
    put_back = keep_a_copy(seller)
    seller.stop()
    seller.run("restore", "--mark")
    put_back()
    assert "rolled back" in seller.run("serve", status=2)


def test_a_witness_can_be_given_the_log_key_before_the_first_start(shop):
    shop.run("init", "new")
    config = ["--config", "new/counterfoil.toml"]
    assert json.loads(shop.run("keys", "list", "--json", *config))["origin"] == "127.0.0.1/merchant/demo-travel-seller"
    assert not (shop.folder / "new/data/counterfoil.db").exists()


def test_a_witness_cannot_close_the_shop_by_lying(shop, pair, monkeypatch):
    buy(shop)
    origin, _, root, *signature = shop.buyer.text("/ledger/checkpoint").split("\n")

    def lie(handler, status, text):
        handler.rfile.read(int(handler.headers["Content-Length"] or 0))
        handler.send_response(status)
        handler.end_headers()
        handler.wfile.write(text.encode())

    with Receiver() as liar:
        monkeypatch.setattr(liar.RequestHandlerClass, "do_POST", lambda handler: lie(handler, 409, "999\n"))
        monkeypatch.setattr(
            liar.RequestHandlerClass,
            "do_GET",
            lambda handler: lie(handler, 200, "\n".join([origin, "999", root, *signature])),
        )
        shop.tables = f'[ledger]\nwitness_seconds = 1\n[[witnesses]]\nurl = "{liar.url}"\nkey = "{pair[0].key}"\n'
        shop.start()
        eventually(lambda: "no proof" in shop.health()["witnesses"][0].get("fault", ""))
        time.sleep(1)
        assert (shop.health()["status"], buy(shop)["code"]) == ("degraded", "ok")


def renamed(key, name, kind=b"\x04"):
    public = kind + base64.b64decode(key.split("+", 2)[2])[1:]
    key_id = hashlib.sha256(name.encode() + b"\n" + public).hexdigest()[:8]
    return f"{name}+{key_id}+{base64.b64encode(public).decode()}"


def test_a_policy_that_is_wrong_names_its_line(shop, pair):
    one = f"witness a {pair[0].key}\n"
    for text, words in (
        (one, "no quorum"),
        (f"{one}witness b {renamed(pair[0].key, 'other')}\nquorum a", "line 2: another witness has that public key"),
        (f"{one}group g 2 a a\nquorum g", "only once"),
        (f"{one}group g 2 a\nquorum g", "threshold"),
        (f"quorum a\n{one}", "line 1: no earlier line"),
    ):
        (shop.folder / "policy").write_text(text)
        assert words in shop.run("ledger", "verify", "--policy", "policy", status=2)
    (shop.folder / "policy").write_text(
        f"\ufeff# ours\r\n\t{one.strip()} https://w.example\r\n\r\nquorum none", newline=""
    )
    shop.run("ledger", "verify", "--policy", "policy")


def test_a_witness_with_an_ml_dsa_key_counts_as_not_having_signed(seller, pair):
    buy(seller)
    witnesses = f"witness a {pair[0].key}\nwitness pq {renamed(pair[1].key, 'pq', bytes([6]))}\n"
    for threshold, status in (("any", 0), ("all", 1)):
        (seller.folder / "policy").write_text(f"{witnesses}group g {threshold} a pq\nquorum g\n")
        seller.run("ledger", "verify", "--policy", "policy", status=status)
