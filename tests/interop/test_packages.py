"""The verifier's Python and JavaScript packages."""

import datetime
import json
import re
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from buyer import b64, unb64
from chains import CARD, ORDER, Mint, Sale, key, x5c
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, padding, rsa
from helpers import eventually
from mailpit import free_address
from new_shop import NewShop
from packages import INSTALLED, NODE, PEERS, PYTHON, ROOT, VECTORS, ask, vector
from test_differential import checkout, generate

SELLERS_VALUES = ["now", "issuer_jwks", "expected_aud", "expected_nonce", "seller_jwk", "checkout_jwt"]
each_package = pytest.mark.parametrize("package", PEERS)


def pair_call(case, **more):
    names = [*SELLERS_VALUES, "checkout_chain", "payment_chain", "credential_types", "issuer_roots"]
    return {"call": "verify_pair", **{name: case[name] for name in names if name in case}, **more}


def agreed(requests):
    """The answers, once both signature libraries have given the same ones."""
    answers = ask("python", requests)
    assert ask("js", requests) == answers
    return answers


@each_package
def test_it_gets_full_marks(package):
    ran = subprocess.run([sys.executable, ROOT / "fixtures/conformance.py", *PEERS[package]], capture_output=True)
    assert (ran.returncode, ran.stdout) == (0, b"mandates: 84 of 84\nwallets: 26 of 26\n")


def test_both_libraries_give_one_answer_on_every_vector_and_on_independent_pairs():
    cases = [json.loads(file.read_bytes()) for file in VECTORS] + [generate(seed)[1] for seed in range(300)]
    assert {answer["verdict"] for answer in agreed([{**case, "explain": True} for case in cases])} == {
        "accept",
        "refuse",
    }


def test_webassembly_agrees_with_aws_lc_on_ten_thousand_generated_pairs():
    # The Rust test `on_ten_thousand_generated_pairs` writes these, with its own answers.
    lines = [json.loads(line) for file in INSTALLED.parent.glob("pairs/*") for line in file.open()]
    assert len(lines) == 10_000
    for (_, native), answer in zip(lines, ask("js", [request for request, _ in lines])):
        assert answer == native


def test_both_libraries_refuse_the_same_malformed_signatures_and_keys():
    case = vector("v01")
    signed, signature = case["checkout_jwt"].rsplit(".", 1)
    r, s = (int.from_bytes(unb64(signature)[at : at + 32]) for at in (0, 32))
    edges = [(r, s), (0, s), (r, 0), (0, 0), (ORDER, s), (r, ORDER), (s, r), (2**256 - 1, s)]
    cases = [{**case, "checkout_jwt": f"{signed}.{b64(r.to_bytes(32) + s.to_bytes(32))}"} for r, s in edges]
    assert [answer["verdict"] for answer in agreed(cases)] == ["accept"] + ["refuse"] * 7
    off_curve = [
        {**case["seller_jwk"], "x": b64(bytes([fill] * 32)), "y": b64(bytes([fill] * 32))} for fill in (0, 255)
    ]
    for answer in agreed([{**case, "seller_jwk": jwk} for jwk in off_curve]):
        assert "not a point on P-256" in answer["unusable"]


def certificate_signers():
    """A root's key, its hash, any RSA padding, and whether it is strong enough."""
    digests = [hashes.SHA256(), hashes.SHA384(), hashes.SHA512()]
    for curve in ec.SECP256R1(), ec.SECP384R1(), ec.SECP521R1(), ec.SECP256K1():
        yield from ((ec.generate_private_key(curve), each, None, curve.name != "secp256k1") for each in digests)
    for bits in 1024, 2048:
        root = rsa.generate_private_key(65537, bits)
        yield from ((root, each, None, bits > 1024) for each in digests)
    yield from ((root, each, padding.PSS(padding.MGF1(each), each.digest_size), True) for each in digests)
    yield root, hashes.SHA224(), None, False
    for kind in ed25519.Ed25519PrivateKey, mldsa.MLDSA44PrivateKey, mldsa.MLDSA65PrivateKey, mldsa.MLDSA87PrivateKey:
        yield kind.generate(), None, None, True


def test_both_libraries_follow_a_certificate_under_each_algorithm_and_refuse_its_forgery(monkeypatch):
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    cases, expected = [], []
    for root_key, digest, rsa_padding, is_strong in certificate_signers():
        issued = []
        for subject, public in ("root", root_key.public_key()), ("bank", key("bank").private.public_key()):
            names = [x509.Name.from_rfc4514_string(f"CN={name}") for name in ("root", subject)]
            builder = x509.CertificateBuilder(*names, public, 1, now - day, now + day)
            builder = builder.add_extension(x509.BasicConstraints(subject == "root", None), critical=True)
            issued.append(builder.sign(root_key, digest, rsa_padding=rsa_padding))
        root, leaf = issued
        forged = x509.load_der_x509_certificate(leaf.public_bytes(serialization.Encoding.DER).replace(b"bank", b"bunk"))
        for presented in leaf, forged:
            monkeypatch.setitem(sys.modules["chains"].BANK_HEADERS, "x5c", {"x5c": x5c(presented)})
            mint = Mint(0)
            sale = Sale(checkout(mint), "shop")
            chains = mint.pair("D", sale, mint.credential("x5c"))
            case = {"issuer_jwks": {"keys": []}, "credential_types": [CARD], "seller_jwk": key("seller").jwk}
            case |= {"issuer_roots": [root.public_bytes(serialization.Encoding.PEM).decode()], "now": mint.now}
            case |= {"expected_aud": sale.aud, "expected_nonce": sale.nonce, "checkout_jwt": sale.jwt}
            cases.append(case | dict(zip(["checkout_chain", "payment_chain"], chains)))
            expected.append("accept" if is_strong and presented is leaf else "refuse")
    assert [answer["verdict"] for answer in agreed(cases)] == expected


@each_package
def test_redeeming_records_the_purchase_and_refuses_its_replay(package):
    (first,) = ask(package, [pair_call(vector("v01"))])
    usage = {"total_uses": 1, "total_amount": 18950, "last_used_at": vector("v01")["now"]}
    assert (first["accepted"], first["amount"]) == (True, {"amount": 18950, "currency": "EUR"})
    assert list(first["spent"].values()) == [usage] * 3
    # v22 spells the same mandates another way.
    for replay in ask(package, [pair_call(vector(id), spent=first["spent"]) for id in ("v01", "v22")]):
        assert (replay["accepted"], replay["ap2_error"], replay["spent"]) == (False, "invalid_mandate", first["spent"])


@each_package
def test_a_recurring_mandate_pays_for_one_checkout_only_once(package):
    case = {name: value for name, value in vector("v15").items() if name != "usage"}
    (first,) = ask(package, [pair_call(case)])
    of_mandates = {id: usage for id, usage in first["spent"].items() if not id.startswith("checkout/")}
    replay, next_use = ask(package, [pair_call(case, spent=spent) for spent in (first["spent"], of_mandates)])
    assert (replay["reason"], next_use["accepted"]) == ("this checkout has been paid for already", True)


@each_package
def test_a_status_counts_as_revoked_until_the_caller_has_looked_it_up(package):
    mint, status = Mint(0), {"uri": "https://lists.test/1", "idx": 7}
    mint.root_claims = {"status": {"status_list": status}}
    sale = Sale(checkout(mint), "shop")
    case = {"issuer_jwks": {"keys": [mint.authority.jwk]}, "seller_jwk": key("seller").jwk, "checkout_jwt": sale.jwt}
    case |= {"expected_aud": sale.aud, "expected_nonce": sale.nonce}
    case |= zip(["checkout_chain", "payment_chain"], mint.pair("two-hop", sale, None))
    answers = ask(package, [pair_call(case, unrevoked=each) for each in ([], [{**status, "idx": 8}], [status])])
    assert [(answer["ap2_error"], len(answer["spent"])) for answer in answers] == [
        ("invalid_credential", 0),
        ("invalid_credential", 0),
        (None, 3),
    ]


@each_package
def test_a_payment_that_is_dated_in_the_future_is_refused_unless_the_seller_can_wait(package):
    refused, accepted = ask(package, [pair_call(vector("v12")), pair_call(vector("v12"), charges_at_once=False)])
    assert "charges at once" in refused["reason"] and accepted["accepted"]


@each_package
def test_unusable_input_is_an_exception_that_names_the_argument(package):
    for name, value in ("checkout_chain", None), ("issuer_jwks", {}), ("now", "today"), ("payment_chain", 7):
        (answer,) = ask(package, [pair_call(vector("v01") | {name: value})])
        assert answer["unusable"].startswith(name)


def test_threads_that_race_with_one_pair_make_one_purchase():
    script = """
import concurrent.futures, json, sys
from counterfoil_verify import verify_pair
case, spent = json.load(sys.stdin), {}
class Slow(dict):
    def __contains__(self, key):
        found = super().__contains__(key)
        __import__("time").sleep(0.01)
        return found
spent = Slow()
with concurrent.futures.ThreadPoolExecutor(8) as pool:
    print(sum(pool.map(lambda _: bool(verify_pair(**case).redeem(spent)), range(8))))
try:
    bool(verify_pair(**case))
except TypeError as error:
    print(error)
"""
    case = {name: value for name, value in pair_call(vector("v01")).items() if name != "call"}
    ran = subprocess.run([PYTHON, "-Ic", script], input=json.dumps(case), text=True, capture_output=True)
    assert ran.stdout == "1\nthis mandate may be spent or revoked; call its redeem() for the verdict\n", ran.stderr


@each_package
def test_each_document_of_a_real_purchase_verifies_and_fails_once_changed(package, tmp_path):
    with NewShop(tmp_path, "--sandbox") as shop:
        shop.start()
        sale = shop.buy("--save", "pair.json")
        names = ("bundle", "svid")
        bundle, signer = (json.loads(shop.buyer.send("GET", f"/.well-known/spiffe-{name}.json")[1]) for name in names)
        export, dispute = shop.run("ledger", "export"), shop.run("dispute", "export", sale["order_id"])
    pair = json.loads((tmp_path / "pair.json").read_text())
    quote = {"quote_jws": pair["checkout_jwt"], "bundle": bundle, "signer": signer}
    buyer, issuer, now = key("buyer"), key("issuer"), pair["now"]
    claims = {"aud": shop.url, "iat": now, "exp": now + 60, "jti": "0123456789abcdef"}
    call = {"iss": "spiffe://buyer.test/agent", "operation": "search_flights"}
    call["input_hash"] = "RBNvo1WzZ4oRRq0W9-hknpT7T8If536DEMBg9hyq_4o"
    envelope = buyer.sign({"alg": "ES256", "typ": "request+jwt", "kid": buyer.kid}, claims | call)
    terms = {"iss": "https://issuer.test", "stage": "cart", "cnf": {"jkt": buyer.kid}, "currency": "EUR"}
    terms |= {"max_amount": 10**6, "quote_hash": sale["checkout"]["quote_hash"]}
    mandate = issuer.sign({"alg": "ES256", "typ": "mandate+jwt", "kid": issuer.kid}, claims | terms)
    intent, action = (json.loads((ROOT / f"fixtures/intents/{name}.json").read_text()) for name in ("trip", "action"))
    receipt = {"receipt": sale["ap2"]["payment_receipt"], "seller_jwk": pair["seller_jwk"]}
    # Each call, its arguments, and a change that it must refuse.
    calls = [
        ("verify_quote", quote, {"now": now + 601}),
        ("verify_receipt", quote | {"receipt_jws": sale["receipt_jws"]}, {"receipt_jws": pair["checkout_jwt"]}),
        ("verify_ap2_receipt", receipt | {"chain": pair["payment_chain"]}, {"chain": pair["checkout_chain"]}),
        (
            "verify_ledger",
            {"export": "\ufeff" + export.replace("\n", "\r\n"), "bundle": bundle},
            {"export": export[:-9]},
        ),
        ("verify_dispute", {"file": dispute, "bundle": bundle}, {"file": dispute.replace('"EUR"', '"USD"')}),
        ("verify_dispute", {"file": json.loads(dispute), "bundle": None}, {"bundle": {"keys": [buyer.jwk]}}),
        ("verify_intent", {"intent": intent | {"maximum_amount": 999}, "action": action}, {"intent": intent}),
        (
            "verify_envelope",
            {"envelope": envelope, "buyer_jwks": {"keys": [buyer.jwk]}, "expected_aud": shop.url, "now": now}
            | {"operation": "search_flights", "input": {}},
            {"input": {"adults": 2}},
        ),
        (
            "verify_mandate_jws",
            {"mandate_jws": mandate, "issuer_jwks": {"keys": [issuer.jwk]}, "expected_iss": terms["iss"], "now": now}
            | {name: pair[name] for name in ("checkout_jwt", "seller_jwk", "expected_aud")}
            | {"agent_key": buyer.kid},
            {"agent_key": issuer.kid},
        ),
    ]
    requests = [{"call": name, "explain": True} | given | each for name, given, bad in calls for each in ({}, bad)]
    for index, answer in enumerate(ask(package, requests)):
        assert answer.get("accepted") == (index % 2 == 0), (requests[index]["call"], answer)


@pytest.mark.parametrize(("package", "fence", "suffix"), [("python", "python", "py"), ("js", "js", "mjs")])
def test_the_readmes_seller_charges_once(package, fence, suffix):
    readme = (ROOT / f"bindings/{package}/README.md").read_text()
    address = free_address()
    folder = INSTALLED / package
    code = re.search(rf"```{fence}\n(.*?)```", readme, re.S)[1].replace("8000", address.split(":")[1])
    (folder / f"seller.{suffix}").write_text(code)
    (folder / "v01-two-hop.json").write_text(json.dumps(vector("v01")))

    def post(body):
        request = urllib.request.Request(f"http://{address}/pay", body, {"Content-Type": "application/json"})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                return reply.status
        except urllib.error.HTTPError as refusal:
            return refusal.code
        except OSError:
            return None

    with subprocess.Popen([PYTHON if package == "python" else NODE, f"seller.{suffix}"], cwd=folder) as seller:
        try:
            eventually(lambda: post(b"{}"))
            forged = {**vector("v01"), "payment_chain": vector("v02")["payment_chain"][1:]}
            bodies = [
                b"{",
                b"[]",
                b"{}",
                *(json.dumps(case).encode() for case in (forged, vector("v01"), vector("v01"))),
            ]
            assert [post(body) for body in bodies] == [400, 400, 400, 403, 200, 403]
        finally:
            seller.kill()


def test_the_npm_package_runs_in_a_browser(browser):
    page, package = browser.new_page(), INSTALLED / "js/node_modules/counterfoil-verify"
    page.route("**/*.js", lambda route: route.fulfill(path=package / route.request.url.split("/", 3)[3]))
    page.route("**/", lambda route: route.fulfill(body="", content_type="text/html"))
    page.goto("http://127.0.0.1:8000/")
    script = "async (cases) => (await import('/index.js').then((m) => cases.map(m.verify))).map((r) => r.accepted)"
    assert page.evaluate(script, [vector("w05"), vector("y05")]) == [True, False]
