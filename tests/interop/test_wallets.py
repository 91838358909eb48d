"""Mandates that a person's wallet signs, at a running shop."""

import concurrent.futures
import json
import random
import shutil
import time

import pytest
from ap2_shop import Ap2Client, bank, buyer, configure, live_shop  # noqa: F401
from buyer import b64, digest, unb64
from chains import BANK_HEADERS, BANK_JWKS, CARD, ROOT, ROOT_PEM, SIDES, Mint, Sale, certificate, key, twin, x5c
from conftest import Shop
from cryptography.hazmat.primitives import hashes
from helpers import eventually

RECURRING = {"type": "payment.agent_recurrence", "frequency": "ON_DEMAND", "max_occurrences": 2}
WALLET_FORMS = ["A", "A-shared", "B", "B-shared", "D", "D-shared", "D-long"]


class TestOnEachDatabase:
    @pytest.fixture
    def environment(self, database):
        return database

    @pytest.fixture
    def second(self, live_shop, tmp_path_factory):
        """Another instance of the same seller. On SQLite it shares the folder."""
        other = Shop(tmp_path_factory.mktemp("second"), live_shop.tables, live_shop.environment)
        shutil.copytree(
            live_shop.folder, other.folder, ignore=shutil.ignore_patterns("instance.pem"), dirs_exist_ok=True
        )
        other.top, other.replies = live_shop.top, []
        if "DATABASE_URL" not in other.environment:
            other.top += f'\ndata_dir = "{live_shop.folder / "data"}"'
        try:
            yield Ap2Client(other.start())
        finally:
            other.kill()

    def test_one_credential_buys_under_each_of_its_mandates(self, buyer, bank, stripe):
        credential = Mint().credential("x5c", status=bank.publish(b"\xfe")(0))
        assert [buyer.pay(form, credential) for form in WALLET_FORMS] == ["completed"] * 7
        assert (len(stripe.charges()), len(bank.asked)) == (7, 1)

    @pytest.mark.parametrize("form", ["D", "D-shared"])
    def test_one_mandate_in_all_its_presentations_at_once_buys_once(self, buyer, second, stripe, form):
        first, salts = buyer.sale(), random.getrandbits(64)
        credential = Mint().credential()
        jwt, name, number, _ = credential.split("~")
        credentials = [credential, f"{jwt}~", f"{jwt}~{number}~{name}~", f"{twin(jwt)}~{name}~"]
        credentials += [Mint().credential(named) for named in BANK_HEADERS]
        original = Mint(salts).opened(form, first, credential)

        def signed_again(chain, credential):
            """The wallet signs the very same disclosures in a new hop."""
            hop, *disclosures = chain.split("~~")[1].split("~")
            header, claims = (json.loads(unb64(part)) for part in hop.split(".")[:2])
            hop = key("holder").sign(header, claims | {"sd_hash": digest(credential)})
            return f"{credential}~{'~'.join([hop, *disclosures])}"

        def with_twin_hop(chain):
            hop = chain.split("~~")[1].split("~")[0]
            return chain.replace(hop, twin(hop))

        # Apart, the payment mandate cites the checkout hop as it was, so only its own chain can vary.
        vary = slice(0 if form == "D-shared" else 1, None)
        changes = [with_twin_hop, *(lambda chain, each=each: signed_again(chain, each) for each in credentials)]
        presentations = [original] + [original[: vary.start] + list(map(change, original[vary])) for change in changes]
        calls = []
        for index, chains in enumerate(presentations * 2):
            client, sale = [buyer, second][index % 2], buyer.sale()
            calls.append((client, sale, Mint().close(chains, sale)))
        with concurrent.futures.ThreadPoolExecutor(len(calls)) as pool:
            raced = list(pool.map(lambda call: call[0].present(*call[1:]), calls))
        assert raced.count("completed") == 1
        assert set(raced) <= {"completed", "mandate_consumed", "checkout_in_progress"}
        afterwards = [client.present(*rest) for client, *rest in calls]
        assert afterwards == ["completed" if each == "completed" else "mandate_consumed" for each in raced]
        assert len(stripe.charges()) == 1

    def test_a_revoked_credential_and_one_with_no_list_buy_nothing(self, buyer, bank, stripe):
        listed = bank.publish(b"\x02", path="/list", ttl=1)
        assert buyer.pay("D", Mint().credential(status=listed(1))) == "mandate_revoked"
        sale, answer = buyer.sale(), bank.answers["/list"]
        chains = Mint().pair("B", sale, Mint().credential(status=listed(0)))
        bank.answers["/list"] = (503, "")
        eventually(lambda: buyer.pay("D", Mint().credential(status=listed(1))) == "revocation_unavailable")
        assert (buyer.present(sale, chains), stripe.posts) == ("revocation_unavailable", [])
        bank.answers["/list"] = answer
        assert buyer.present(sale, chains) == "completed"


def test_a_status_list_is_read_as_its_specification_says(buyer, bank, stripe):
    def pay(status):
        return buyer.pay("A", Mint().credential(status=status))

    for bits, packed, valid in [
        (1, b"\xff\xfb", 10),
        (2, b"\xff\xc6", 6),
        (4, b"\x11\x08", 3),
        (8, b"\x01\x00\x80", 1),
    ]:
        listed = bank.publish(packed, bits, named="x5c")
        assert [pay(listed(valid + step)) for step in (-1, 0)] == ["mandate_revoked", "completed"]
    assert pay(bank.publish(bytes(16 << 20))(2**27 - 1)) == "completed"
    good, sales = bank.publish(b"\0")(0), len(stripe.posts)
    uri = good["status_list"]["uri"]
    unusable = [
        bank.publish(b"\0")(8),
        bank.publish(b"\0", 8)(2**63),
        bank.publish(b"\0", 3)(0),
        bank.publish(b"\0", signer="stranger")(0),
        bank.publish(b"\0", named="x5c", signer="stranger")(0),
        bank.publish(b"\0", typ="JWT")(0),
        bank.publish(b"\0", sub=uri)(0),
        bank.publish(b"\0", exp=time.time() - 600)(0),
        bank.publish(b"\0", iat=None)(0),
        bank.publish(b"\0", status_list={"bits": 1, "lst": b64(b"\0\0")})(0),
        bank.publish(bytes((16 << 20) + 1))(0),
        bank.publish(bytes(1) + random.randbytes(1 << 20))(0),
        bank.answering(302, uri),
        bank.answering(200, "{}"),
    ]
    assert [pay(status) for status in unusable] == ["revocation_unavailable"] * len(unusable)
    asked = len(bank.asked)
    for elsewhere in (uri.replace("127.0.0.1", "localhost"), uri.replace("//", "//user@"), "no address"):
        assert pay({"status_list": {"uri": elsewhere, "idx": 0}}) == "revocation_unavailable"
    for unreadable in ({"other_list": {}}, {"status_list": {"uri": uri, "idx": -1}}, None):
        assert pay(unreadable) == "mandate_invalid"
    assert (len(bank.asked), len(stripe.posts)) == (asked, sales)


def test_an_ordinary_roots_status_is_never_ignored(buyer, bank):
    mint, listed = Mint(), bank.publish(b"\x01", signer="authority")
    (buyer.shop.folder / "provider.json").write_text(json.dumps({"keys": [{**key("authority").jwk, "kid": "bank-1"}]}))
    mint.root_header, mint.root_claims = {"kid": "bank-1"}, {"status": listed(0)}
    configure(buyer.shop)
    assert (buyer.pay("two-hop", mint=mint), bank.asked) == ("revocation_unavailable", [])
    configure(buyer.shop, provider=f'status_origins = ["{bank.url}"]')
    assert buyer.pay("two-hop", mint=mint) == "mandate_revoked"
    mint.root_claims = {"status": listed(1)}
    assert buyer.pay("two-hop", mint=mint) == "completed"
    # The provider's list is in the cache, and says nothing of the bank's cards.
    assert buyer.pay("A", Mint().credential(status=listed(1))) == "revocation_unavailable"


def test_a_live_issuer_is_asked_about_the_mandate_and_never_the_credential(buyer, bank):
    table = 'issuer = "https://bank.test"\njwks_file = "bank.json"\nroots_file = "roots.pem"\nrevocation = "none"'
    buyer.shop.tables = buyer.shop.tables.replace(
        table, table.replace("https://bank.test", bank.url).replace("none", "live")
    )
    configure(buyer.shop)
    sale = buyer.sale()
    chains = Mint().pair("A-shared", sale, Mint().credential(iss=bank.url, jti="private-id"))
    assert buyer.present(sale, chains) == "completed"
    identities = [digest(f"{key('holder').kid}.{digest(chain.split('~')[-2])}") for chain in chains]
    assert sorted(bank.asked) == sorted(f"/mandates/{identity}" for identity in identities)


def test_trust_for_credentials_and_trust_for_roots_are_apart(buyer):
    as_bank = Mint()
    as_bank.authority, as_bank.root_header = key("bank"), {"kid": "bank-1"}
    for as_bank.root_claims in ({}, {"iss": "https://bank.test"}, {"vct": CARD, "cnf": {"jwk": key("holder").jwk}}):
        assert buyer.pay("two-hop", mint=as_bank) == "issuer_untrusted"
    for refused in (
        Mint().credential(vct="age-proof"),
        Mint().credential(signer="authority", iss="https://provider.test"),
        Mint().credential("x5c", iss="https://other-bank.test"),
    ):
        assert buyer.pay("A", refused) == "issuer_untrusted"
    configure(buyer.shop, bank="signs_mandates = true")
    assert buyer.pay("two-hop", mint=as_bank) == buyer.pay("A", Mint().credential("x5c-long")) == "completed"
    header = {"typ": "dc+sd-jwt", "kid": "bank-1", "x5c": x5c(certificate("neighbour", "root"))}
    claims = {"vct": CARD, "cnf": {"jwk": key("holder").jwk}}
    assert buyer.pay("A", key("neighbour").sign({"alg": "ES256", **header}, claims) + "~") == "issuer_untrusted"
    assert "CN=neighbour" in buyer.reply["messages"][0]["content"]


def test_reuse_is_freed_only_by_the_same_holders_own_mandate(buyer):
    def outcomes(chains):
        return [buyer.present(sale, Mint().close(chains, sale)) for sale in [buyer.sale() for _ in range(3)]]

    recurring, sale = Mint(), buyer.sale()
    recurring.limits = [RECURRING]
    for form in ("D", "D-shared"):
        chains = recurring.opened(form, sale, Mint().credential())
        assert outcomes(chains) == ["completed", "completed", "recurrence_exceeded"]
    once = Mint()
    checkout, _ = once.opened("D", sale, once.credential())
    recurring.holder = key("another holder")
    content = [lambda _: recurring.open_mandate("payment", sale, once.agent, once.reference)]
    (payment,) = recurring.by_wallet("wallet-open", ["payment"], recurring.credential(), content)
    assert outcomes([checkout, payment]) == ["completed", "mandate_consumed", "mandate_consumed"]


def test_the_digest_of_a_mandates_content_is_no_reference_across_two_hops(buyer):
    credential, sale = Mint().credential(), buyer.sale()
    (checkout, _), (_, payment) = (Mint().opened("D-shared", sale, credential) for _ in SIDES)
    assert buyer.present(sale, Mint().close([checkout, payment], sale)) == "mandate_quote_mismatch"


def test_a_credential_never_unlocks_a_saved_card(buyer, stripe):
    naming = Mint()
    naming.limits = [{"type": "payment.allowed_payment_instruments", "allowed": [{"type": "card", "id": "pm_saved"}]}]
    for form in ("A", "B", "D"):
        assert buyer.pay(form, Mint().credential(), naming, "pm_saved") == "instrument_not_accepted"
    assert stripe.posts == []
    assert buyer.pay("two-hop", None, naming, "pm_saved") == "completed"


def test_no_claim_of_a_credential_reaches_the_ledger_a_log_or_a_reply(buyer, bank):
    status, expiry = bank.publish(bytes(1 << 17) + b"\xff"), int(time.time()) - 7200
    credentials = [Mint().credential(status=each, jti="private-id") for each in (status(987654), status(1048579))]
    credentials += [Mint().credential(status=bank.answering(500, "")), Mint().credential(exp=expiry)]
    good, thief = credentials[0], Mint()
    thief.holder, (jwt, name, *_) = key("stranger"), good.split("~")
    said = [buyer.pay("D", each) for each in credentials] + [buyer.pay("B", good, thief)]
    sale = buyer.sale()
    chains = Mint().pair("B", sale, good)
    for broken in (good, f"{jwt}~{name}~{name}~~{chains[0].split('~~')[1]}", chains[0].replace(name + "~", "")):
        said.append(buyer.present(sale, [broken, chains[1]]))
    es384 = "eyJhbGciOiJFUzM4NCJ9." + good.split(".", 1)[1]
    assert buyer.present(sale, [es384, chains[1]]) == "mandate_invalid"
    assert (
        said == ["completed", "mandate_revoked", "revocation_unavailable", "mandate_expired"] + ["mandate_invalid"] * 4
    )

    replies = json.dumps(buyer.shop.replies)
    tokens = [part for part in replies.replace('"', ".").split(".") if part.startswith("eyJ")]
    seen = (
        replies + str([unb64(part) for part in tokens]) + buyer.shop.log() + buyer.shop.run("ledger", "list", "--json")
    )
    secrets = [
        "Private Holder",
        "private-",
        "987654",
        "1048579",
        key("holder").kid,
        key("holder").jwk["x"],
        digest(name),
    ]
    secrets += [time.strftime("%F %T", time.gmtime(expiry)), *map(digest, [good, es384, jwt, jwt.rsplit(".", 1)[0]])]
    assert [secret for secret in secrets if secret in seen] == []
    wallet = buyer.shop.facts("checkout.authorized")[0]["wallet"]
    assert (wallet["credential_issuer"], wallet["credential_type"]) == ("https://bank.test", CARD)


def test_the_console_and_the_dispute_file_say_who_signed_each_step(buyer):
    for form, named, last_step in [("A", "kid", ""), ("B", "x5c", "presented it"), ("D", "x5c-long", "signed it")]:
        assert buyer.pay(form, Mint().credential(named)) == "completed"
        told = buyer.dispute()
        assert f'https://bank.test issued a credential of the type "{CARD}" to the person\'s wallet.' in told
        assert f"The person's wallet {'signed a mandate on' if form == 'D' else 'approved'} how to pay" in told
        assert (f"{key('agent').kid} {last_step}" in told) == bool(last_step) and "Private" not in told
        assert (ROOT.fingerprint(hashes.SHA256()).hex() in told) == (named != "kid")
        entry = json.loads(buyer.shop.run("ledger", "list", "--json").splitlines()[-1])
        page = buyer.shop.buyer.text(f"/console/transactions/{entry['correlation_id']}").replace("&#39;", "'")
        assert f"Signed by the issuer, then the person's wallet{', then the agent' * bool(last_step)}<" in page

    file = buyer.shop.folder / "dispute.json"
    kept = json.loads(file.read_text())
    other = x5c(certificate("stranger", "stranger", is_ca=True))[0]
    (file.parent / "other.pem").write_text(f"-----BEGIN CERTIFICATE-----\n{other}\n-----END CERTIFICATE-----\n")
    for roots, status in (("roots.pem", 0), ("other.pem", 1)):
        said = buyer.shop.run("dispute", "verify", "dispute.json", "--issuer-keys", roots, status=status)
        assert "keys that you gave" in said
    for anchor, why in [(other, "do not lead to a trusted root"), (None, "are not the credential's")]:
        kept["evidence"]["authorization"]["payment"]["anchor"] = anchor
        file.write_text(json.dumps(kept))
        assert why in buyer.shop.run("dispute", "verify", "dispute.json", status=1)


def test_a_paid_mandate_never_gets_an_error_receipt(buyer):
    sale, mint = buyer.sale(), Mint()
    approved = mint.approved("B", sale, mint.credential())

    def receipt(chains):
        assert buyer.present(sale, chains) == "mandate_invalid"
        return buyer.reply["messages"][0]["refusal"]["error"].get("checkout_receipt")

    error = json.loads(unb64(receipt([mint.bind(approved, sale)[0], approved[1]]).split(".")[1]))
    assert buyer.present(sale, mint.bind(approved, sale)) == "completed"
    success = json.loads(unb64(buyer.reply["ap2"]["checkout_receipt"].split(".")[1]))
    assert error["reference"] == success["reference"] == digest(approved[0].split("~~")[1])
    assert receipt(approved) is None


def test_a_mistake_in_the_table_is_named(live_shop):
    base = live_shop.tables
    (live_shop.folder / "cut.pem").write_text(ROOT_PEM[:200])
    live_shop.kill()
    for old, new, named in [
        ("roots.pem", "bank.json", "BEGIN CERTIFICATE"),
        ("roots.pem", "cut.pem", "cut short"),
        (f'credential_types = ["{CARD}"]', "", "credential_types"),
        ("status_origins = [", 'status_origins = ["http://bank.test", ', "status_origins"),
        ("status_origins = [", 'status_origins = ["https://bank.test/lists", ', "no path"),
        ('roots_file = "roots.pem"', "", "roots_file"),
        ('certificate_subject = "CN=bank,O=Test"', "", "add certificate_subject"),
    ]:
        live_shop.tables = base.replace(old, new)
        live_shop.write_config()
        assert named.lower() in live_shop.run("serve", status=2).lower()


class TestAtCreateCheckout:
    @pytest.fixture
    def tables(self, tmp_path):
        (tmp_path / "bank.json").write_text(json.dumps(BANK_JWKS))
        table = f'issuer = "https://bank.test"\njwks_file = "bank.json"\ncredential_types = ["{CARD}"]\n'
        return f'[[authorities]]\n{table}revocation = "none"\n[policy]\nrequire_envelope = false\n'

    def test_what_fits_its_pattern_buys_with_an_envelope(self, shop):
        def buy(form, signed, agent=None):
            quote, mint = shop.anonymous_search(), Mint()
            mint.agent = agent or mint.agent
            chains = mint.approved(form, Sale(quote["quote_jws"], shop.url), mint.credential())
            sent = {"quote_id": quote["id"], "merchant_id": "demo-travel-seller", "currency": "EUR"}
            sent["mandate_ap2"] = dict(zip(SIDES, chains))
            reply = shop.buyer.call("create_checkout", sent)[1] if signed else shop.post("create_checkout", sent)
            if "error" in reply:
                return reply["error"]["code"]
            (shop.folder / "dispute.json").write_text(shop.run("dispute", "export", quote["id"]))
            return "The person's wallet approved" in shop.run("dispute", "verify", "dispute.json")

        callers = type(key("agent"))(shop.key.get_op_key("sign"))
        assert [buy("A", True), buy("A-shared", True), buy("A", False)] == [True, True, "authorization_missing"]
        # Form C: the envelope stands in for the key-binding JWT, if the key is the same.
        assert [buy("B", True, callers), buy("B", True), buy("B", False, callers)] == [True] + ["mandate_invalid"] * 2
