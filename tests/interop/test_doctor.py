"""`doctor`, against the stand-ins."""

import http.server
import json
import re
import ssl
import subprocess
import threading

import pytest
from backend_proxy import Handler
from conftest import BINARY
from helpers import eventually
from listed_shop import STRIPE_KEY
from mailpit import free_address
from new_shop import FROM_EXPORT, NewShop
from person import Page, authorize
from stripe_checkout_stand_in import WEBHOOK_SECRET
from stripe_stand_in import error
from test_witnesses import log_key

KINDS = ("terms_of_service", "privacy_policy", "refund_policy")
EVENTS = ["checkout.session.completed", "payment_intent.succeeded", "refund.created", "refund.updated", "refund.failed"]
EVENTS += ["charge.dispute.updated", "charge.dispute.closed", "charge.dispute.created"]


def examine(shop, *flags):
    """Each finding that is not ok, by its severity and its check."""
    ran = subprocess.run(
        [BINARY, "doctor", "--json", *flags], cwd=shop.folder, env=shop.environment, stdout=subprocess.PIPE
    )
    found = {"fault": {}, "warning": {}}
    for each in json.loads(ran.stdout)["findings"]:
        if each["severity"] != "ok":
            assert each["remedy"]
            found[each["severity"]][each["check"]] = found[each["severity"]].get(each["check"], "") + each["message"]
    assert ran.returncode == bool(found["fault"])
    return found


@pytest.fixture
def ready(tmp_path, stripe, mailpit):
    with NewShop(tmp_path, *FROM_EXPORT) as shop:
        shop.edit('"My Shop"', '"Scarves"')
        shop.edit('kind = "simulation"', f'kind = "stripe"\nbase_url = "{stripe.url}"')
        shop.add('[mail]\nfrom = "orders@scarves.test"')
        shop.add("".join(f'[[links]]\ntype = "{kind}"\nurl = "https://scarves.test/{kind}"\n' for kind in KINDS))
        shop.environment = {**STRIPE_KEY, "STRIPE_WEBHOOK_SECRET": WEBHOOK_SECRET, "SMTP_URL": f"smtp://{mailpit.smtp}"}
        stripe.add("webhook_endpoints", url=f"{shop.url}/webhooks/stripe", status="enabled", enabled_events=EVENTS)
        yield shop.start()


def test_the_sample_shop_is_not_ready_and_a_live_start_says_so(tmp_path, stripe):
    with NewShop(tmp_path, "--shop") as shop:
        shop.edit("pay_page = true", "pay_page = false")
        faults = examine(shop)["fault"]
        assert set(faults) == {"url", "samples", "links", "payers", "stripe", "mail"}
        assert all(left in faults["samples"] for left in ("WELCOME10", "teapot", "My Shop", "Sandbox"))
        assert "Not ready" in shop.run("doctor", status=1)

        shop.drop_sandbox()
        shop.edit('kind = "simulation"', f'kind = "stripe"\nbase_url = "{stripe.url}"')
        shop.environment = {"STRIPE_SECRET_KEY": "sk_live_key"}
        assert all(words in shop.run("serve", status=2) for words in ("WELCOME10", "terms of service", "No real buyer"))
        stripe.account["charges_enabled"] = False
        faults = examine(shop)["fault"]
        assert "loopback" in faults["url"] and "cannot take charges" in faults["stripe"]
        assert "test key" in shop.run("doctor", "--rehearse", status=2) and not any(stripe.objects.values())


def test_a_ready_shop_passes_and_each_fault_is_found_alone(ready, stripe, mailpit):
    assert (found := examine(ready))["fault"] == {} and set(found["warning"]) == {"url", "stripe", "law"}
    assert f"calls to {stripe.url}" in found["warning"]["stripe"]
    config, environment, export = ready.config.read_text(), ready.environment, ready.folder / "export.csv"
    products, authority = export.read_text(), '[[authorities]]\nissuer = "https://bank.test"\nrevocation = "none"\n'

    def setting(**variables):
        return lambda: setattr(ready, "environment", environment | variables)

    for check, words, spoil in (
        ("tax", "FR", lambda: ready.edit('countries = ["DE"]', 'countries = ["DE", "FR"]')),
        ("catalog", "off sale", lambda: export.write_text(products + "hat,Hat,,,hat,,,deny,dear,TRUE,active\n")),
        ("links", "privacy", lambda: ready.edit('type = "privacy_policy"', 'type = "faq"')),
        ("samples", "shop.example", lambda: ready.edit("orders@scarves.test", "orders@shop.example")),
        ("samples", "refund_policy", lambda: ready.edit("scarves.test/refund", "shop.example/refund")),
        ("settings", "nope.json", lambda: ready.add(f'{authority}jwks_file = "nope.json"')),
        ("payers", "bank.test", lambda: ready.add(f'{authority}jwks_url = "http://{free_address()}/keys"')),
        ("payers", "profile", lambda: ready.add(f'[[platforms]]\nprofile_url = "http://{free_address()}/"')),
        ("stripe", "401", setting(STRIPE_SECRET_KEY="sk_test_expired")),
        ("stripe", "cannot write to /v1/refunds", lambda: stripe.refusals.update({"POST /v1/refunds": 403})),
        ("events", "not signed", setting(STRIPE_WEBHOOK_SECRET="whsec_other")),
        ("mail", "cannot be used", setting(SMTP_URL=f"smtp://{free_address()}")),
        ("clock", "from Stripe's time", lambda: setattr(stripe, "clock_error", 120)),
    ):
        spoil()
        faults = examine(ready)["fault"]
        if ready.config.read_text() != config:
            assert "other settings" in faults.pop("health")
        assert list(faults) == [check] and words in faults[check], faults
        ready.config.write_text(config)
        export.write_text(products)
        ready.environment, stripe.clock_error, stripe.refusals = environment, 0, {}

    stripe.objects["webhook_endpoints"][0]["enabled_events"] = EVENTS[:-1]
    ready.edit("percent = 19", 'region = "BY"\npercent = 0.19')
    ready.reload()
    found = examine(ready)
    assert list(found["fault"]) == ["tax"] and "charge.dispute.created" in found["warning"]["events"]
    assert "parts of DE" in found["warning"]["tax"] and "0.19%" in found["fault"]["tax"]
    assert "SPF" in ready.run("doctor", status=1)
    assert (
        stripe.objects["payment_intents"] == stripe.objects["sessions"] == [] and mailpit.get("messages")["total"] == 0
    )


def test_another_seller_at_the_public_url_is_found_out(shop):
    (shop.folder / "other").mkdir()
    with NewShop(shop.folder / "other") as other:
        other.edit(other.listen, shop.listen)
        assert "another seller" in examine(other)["fault"]["url"]


def test_witnesses_are_reported(ready, pair):
    pair[0].learn(log_key(ready))
    ready.edit("[ledger]", "[ledger]\nwitness_seconds = 1")
    ready.add("".join(witness.table() for witness in pair))
    assert "No running seller" in examine(ready)["warning"]["witnesses"]
    ready.start().buy()
    eventually(lambda: [each["behind"] == 0 or "fault" in each for each in ready.health()["witnesses"]] == [True] * 2)
    said = examine(ready)["warning"]["witnesses"]
    assert "w2" in said and "w1" not in said


def test_the_certificate_is_checked_through_a_proxy(ready):
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for words in (
        f"{new} -subj /CN=root -keyout root.key -out root.pem",
        f"{new} -subj /CN=shop -keyout shop.key -out shop.pem -CA root.pem -CAkey root.key"
        " -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
    ):
        assert ready.call("openssl", *words.split()).returncode == 0
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(ready.folder / "shop.pem", ready.folder / "shop.key")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.target, proxy.is_down, proxy.steps, proxy.traps = ready.listen, False, [], {}
        proxy.meddle = lambda _: None
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        ready.edit('# public_url = "https://shop.example"', f'public_url = "https://127.0.0.1:{proxy.server_port}"')
        assert "certificate" in examine(ready)["fault"]["url"]
        ready.environment["SSL_CERT_FILE"] = str(ready.folder / "root.pem")
        assert "sends agents to http://" in examine(ready)["fault"]["profile"]
        found = examine(ready.start())
        assert found["fault"] == {} and "expires" in found["warning"]["tls"]
        proxy.shutdown()


def test_a_rehearsal_pays_and_refunds_by_every_path_and_leaves_the_books_in_agreement(ready, stripe):
    ready.edit("[rail]", '[rail]\npoll_seconds = 1\ngoogle_pay = {merchant_id = "1", publishable_key = "pk_test_1"}')
    ready.start()
    options = {"cwd": ready.folder, "env": ready.environment, "text": True, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [BINARY, "doctor", "--rehearse", "--wait", "60"], stderr=subprocess.PIPE, **options
    ) as doctor:
        back = Page(authorize(re.search(r"http\S+", doctor.stderr.readline())[0]))
        assert (back.status, "Das war ein Probelauf" in back.text) == (200, True)
        said = doctor.stdout.read()
    assert doctor.returncode == 0 and len(re.findall("^ok +rehearsal", said, re.M)) == 8, said
    refunded = {refund["payment_intent"]: refund["amount"] for refund in stripe.objects["refunds"]}
    assert refunded == {charge["id"]: charge["amount"] for charge in stripe.charges()} and len(refunded) == 6
    assert [each["status"] for each in stripe.objects["sessions"]] == ["expired", "complete"]
    assert "requires_capture" not in {each["status"] for each in stripe.objects["payment_intents"]}
    ready.run("reconcile")
    assert ready.facts("payment.refunded") == []

    stripe.faults.append(error(400, "invalid_request_error", code="parameter_unknown", param="confirm"))
    found = examine(ready, "--rehearse")
    assert "confirm" in found["fault"]["rehearsal"] and "Only a person" in found["warning"]["rehearsal"]
