"""Keys that are replaced, and keys that are stolen."""

import base64
import hashlib
import json
import re
import shutil
import subprocess

import pytest
import rfc8785
from buyer import sign, unb64
from helpers import eventually, libfaketime
from jwcrypto import jwk, jws
from test_failures import assert_books_agree, under_load
from test_instances import cluster, environment, shops, tables, url  # noqa: F401
from test_witnesses import keep_a_copy, log_key, write_policy

SHARED = ("operator", "checkpoint", "trust-domain")


def steal(shop, name):
    return jwk.JWK.from_pem((shop.folder / f"data/keys/{name}.pem").read_bytes())


def published(shop):
    lists = [shop.buyer.get(f"/.well-known/{name}")["keys"] for name in ("jwks.json", "ucp")]
    return {key["kid"] for keys in lists for key in keys}


def pin(shop, name):
    (shop.folder / name).write_text(shop.buyer.text("/.well-known/spiffe-bundle.json"))


def states(shop):
    return {key["kid"]: key["state"] for key in json.loads(shop.run("keys", "list", "--json"))["keys"]}


def test_what_a_revoked_key_forges_fails_and_what_it_had_signed_stands(client, receiver, monkeypatch):
    shop, signers, receiver.status = client.shop, [], 503
    handle = receiver.RequestHandlerClass.do_POST

    def note_the_signer(handler):
        signers.append(re.search('keyid="(.*?)"', handler.headers["Signature-Input"])[1])
        handle(handler)

    monkeypatch.setattr(receiver.RequestHandlerClass, "do_POST", note_the_signer)
    order, stolen = client.complete(client.create())["order"], steal(shop, "instance")
    before = shop.run("dispute", "export", order["id"])
    eventually(lambda: signers)
    assert signers[0] == stolen.thumbprint() and stolen.thumbprint() in published(shop)
    shop.run("keys", "revoke", stolen.thumbprint())
    receiver.status = 200
    pin(shop, "bundle")

    # A receiver finds a webhook's key in one of these, so the thief's now has none.
    assert (stolen.thumbprint() in published(shop), states(shop)[stolen.thumbprint()]) == (False, "revoked")
    assert shop.buyer.send("GET", f"/.well-known/spiffe-svid.json?kid={stolen.thumbprint()}")[0] == 404
    eventually(lambda: receiver.events(order["id"]))
    assert signers[-1] in published(shop)

    claims = json.loads(unb64(order["receipt_jws"].split(".")[1]))
    for place in ([], ["--url", shop.url, "--bundle", "bundle"]):
        shop.run("ledger", "receipt", order["receipt_jws"], *place)
        shop.run("ledger", "receipt", sign(stolen, "receipt+jwt", {**claims, "amount": 1}), *place, status=1)

    again = json.loads(shop.run("dispute", "export", order["id"]))
    contents = {name: value for name, value in again.items() if name != "seal"} | {
        "shipment": {"occurred_at": "2020-01-01T00:00:00Z"}
    }
    seal = {"iat": claims["iat"], "sha256": hashlib.sha256(rfc8785.dumps(contents)).hexdigest()}
    forged = json.dumps({**contents, "seal": sign(stolen, "dispute+jwt", seal)})
    for text, options, status in (
        (forged, [], 1),
        (before, ["--bundle", "bundle"], 1),
        (json.dumps(again), ["--bundle", "bundle"], 0),
    ):
        (shop.folder / "case").write_text(text)
        assert ("revoked" in shop.run("dispute", "verify", "case", *options, status=status)) == bool(status)

    client.buy()
    export = [json.loads(line) for line in shop.run("ledger", "export").splitlines()]
    shop.run("ledger", "verify", "--bundle", "bundle")
    last = export[-1] | {"signer": export[1]["signer"]}
    hashed = {name: last[name] for name in ("at", "type", "correlation_id", "facts", "previous_hash", "signer")}
    last["hash"] = hashlib.sha256(rfc8785.dumps(hashed)).hexdigest()
    signature = jws.JWA.signing_alg("ES256").sign(stolen, last["hash"].encode())
    last["signature"] = base64.urlsafe_b64encode(signature).decode().rstrip("=")
    # The thief leaves the history out of the bundle.
    export[0]["bundle"] = {"keys": export[0]["bundle"]["keys"]}
    (shop.folder / "export").write_text("".join(json.dumps(line) + "\n" for line in [*export[:-1], last]))
    assert "revoked" in shop.run("ledger", "verify", "--file", "export", status=1)


def test_a_retired_key_is_published_only_while_its_checkouts_live(client):
    shop, old = client.shop, steal(client.shop, "instance").thumbprint()
    receipt = client.complete(client.create())["order"]["receipt_jws"]
    shop.run("keys", "rotate")
    assert (old in published(shop), states(shop)[old]) == (True, "retiring")
    shop.environment |= {"LD_PRELOAD": libfaketime(), "FAKETIME": "+7h", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    shop.start()
    assert (old in published(shop), states(shop)[old]) == (False, "retired")
    (dates,) = [key for key in shop.buyer.get("/.well-known/key-history.json")["history"] if key["kid"] == old]
    assert dates["from"] < dates["until"]
    shop.run("ledger", "receipt", receipt, "--url", shop.url)


def test_all_four_keys_are_rotated_under_load_with_no_failed_sale(shops, stripe, pair):
    first, second = shops = shops[:2]
    token, codes = first.token(), []
    pin(first, "first")
    for witness in pair:
        witness.learn(log_key(first))
    for shop in shops:
        shop.top += "\nledger.witness_seconds = 1"
        shop.tables += "".join(witness.table() for witness in pair)
        shop.start().buyer.audience = "https://shop.test"
        shop.post = lambda *call, post=shop.post: (
            codes.append((reply := post(*call)).get("error", {}).get("code")) or reply
        )
    with under_load(shops, token) as receipts:
        for shop, key in zip([first, second, first, second, second], ("instance", *SHARED, "instance")):
            sold = len(receipts)
            shop.run("keys", "rotate", "--key", key)
            eventually(lambda sold=sold: len(receipts) > sold + 5)
    assert set(codes) == {None}
    assert_books_agree(first, stripe, receipts)
    for witness in pair:
        witness.learn(log_key(first))
    write_policy(first, pair, log=log_key(second))
    for shop in shops:
        said = first.run("ledger", "verify", "--url", shop.url, "--bundle", "first", "--policy", "policy")
        assert "planned changes" in said
    assert second.checkout(first.anonymous_search(), first.token())["code"] == "ok"
    # The third instance took no part, and has taken the keys up too.
    keys = [[(first.folder.parent / name / f"data/keys/{key}.pem").read_text() for key in SHARED] for name in "abc"]
    assert keys[0] == keys[1] == keys[2]

    stolen = steal(second, "instance").thumbprint()
    first.run("keys", "revoke", stolen)
    assert second.checkout(second.anonymous_search(), token)["evidence"]["signer"]["kid"] != stolen
    first.run("ledger", "verify", "--bundle", "first")


@pytest.mark.parametrize("tables", [""])
def test_after_a_theft_tokens_fail_and_the_bundle_is_pinned_again(shop):
    token, mandates = shop.token(), shop.mandates(10**6)
    sale = shop.buyer.call(
        "create_checkout", shop.buyer.checkout_input(mandates, shop.anonymous_search()["quote_jws"])
    )[1]
    pin(shop, "old")
    shop.run("ledger", "verify", "--save-checkpoint", "early")
    old = {key["key"]: key["kid"] for key in json.loads(shop.run("keys", "list", "--json"))["keys"]}
    said = [shop.run("keys", "revoke", old[name]) for name in SHARED]
    assert "pin" in said[2] and [states(shop)[old[name]] for name in SHARED] == ["revoked"] * 3
    assert shop.checkout(shop.anonymous_search(), token)["code"] == "signer_unknown"
    again = shop.buyer.checkout_input(mandates, shop.anonymous_search()["quote_jws"])
    assert shop.buyer.call("create_checkout", again)[1]["error"]["code"] == "mandate_consumed"

    pin(shop, "new")
    (shop.folder / "case").write_text(shop.run("dispute", "export", sale["order_id"]))
    for command in (["ledger", "verify", "--url", shop.url, "--since", "early"], ["dispute", "verify", "case"]):
        assert "pin its new bundle" in shop.run(*command, "--bundle", "old", status=1)
        shop.run(*command, "--bundle", "new")


@pytest.mark.parametrize("tables", [""])
def test_a_backup_is_encrypted_as_age_itself_would(shop):
    assert shop.checkout(shop.anonymous_search(), shop.token())["code"] == "ok"
    for name in ("ours", "other"):
        subprocess.run(["age-keygen", "-o", shop.folder / name], check=True, capture_output=True)
    shop.run("backup", "sealed", "--recipient", re.search(r"age1\w+", (shop.folder / "ours").read_text())[0])
    opened = subprocess.run(
        ["age", "-d", "-i", "ours", "sealed"], cwd=shop.folder, check=True, capture_output=True
    ).stdout
    assert b"PRIVATE KEY" in opened and b"PRIVATE KEY" not in (shop.folder / "sealed").read_bytes()

    shop.stop()
    shutil.rmtree(shop.folder / "data")
    assert "--identity" in shop.run("restore", "sealed", status=2)
    assert "does not open" in shop.run("restore", "sealed", "--identity", "other", status=2)
    shop.run("restore", "sealed", "--identity", "ours")
    assert len(shop.facts("checkout.completed")) == 1
    assert [path.name for path in (shop.folder / "data").glob(".tmp*")] == []


@pytest.mark.parametrize("tables", [""])
def test_a_retired_trust_domain_key_has_no_say_under_a_newer_bundle(shop):
    put_back = keep_a_copy(shop)
    shop.run("keys", "rotate", "--key", "trust-domain")
    pin(shop, "new")
    shop.run("ledger", "verify", "--bundle", "new")
    put_back()
    assert shop.start().checkout(shop.anonymous_search(), shop.token())["code"] == "ok"
    assert "ask for it again" in shop.run("ledger", "verify", "--bundle", "new", status=1)


@pytest.mark.parametrize("tables", [""])
def test_a_restore_revokes_again_what_was_revoked_since_the_backup(shop):
    stolen = list(states(shop))
    shop.run("backup", "early")
    for kid in stolen:
        shop.run("keys", "revoke", kid)
    shop.stop()
    (shop.folder / "data/keys").rename(shop.folder / "aside")
    assert len(json.loads(shop.run("restore", "early", "--json"))["revoked_again"]) == 4
    assert [states(shop)[kid] for kid in stolen] == ["revoked"] * 4
    shop.start().run("ledger", "verify", "--url", shop.url)


@pytest.mark.parametrize("tables", [""])
def test_a_database_from_before_a_revocation_does_not_serve(shop):
    shop.stop()
    database = shop.folder / "data/counterfoil.db"
    early = database.read_bytes()
    shop.run("keys", "rotate", "--stolen")
    database.write_bytes(early)
    assert "restore --mark" in shop.run("serve", status=2)


@pytest.mark.parametrize("tables", [""])
def test_a_database_from_before_a_rotation_opens_with_the_retired_key(shop):
    data = shop.folder / "data"
    shop.stop()
    shutil.copy(data / "counterfoil.db", shop.folder / "early")
    shop.run("keys", "rotate", "--key", "checkpoint")
    for file in data.glob("counterfoil.db*"):
        file.unlink()
    shutil.copy(shop.folder / "early", data / "counterfoil.db")
    assert "keys/retired" in shop.run("restore", "--mark", status=2)
    (retired,) = (data / "keys/retired").iterdir()
    shutil.copy(retired, data / "keys/checkpoint.pem")
    shop.run("restore", "--mark")
    shop.start().run("ledger", "verify", "--url", shop.url)
