"""The standard payment handlers, and webhooks that the merchant has written down."""

import json
import time

import pytest
from helpers import eventually, stripe_rail
from stripe_stand_in import CARD_TOKEN, TOKEN
from ucp_conformance import assert_conforms
from ucp_platform import AUGUST
from ucp_shop import platform, said, server, tables, wanted  # noqa: F401

in_one_release = pytest.mark.parametrize("server", [AUGUST], indirect=True)
HANDLERS = 'business_profile = "profile_1"\n[rail.google_pay]\nmerchant_id = "BCR1"\npublishable_key = "pk_test_1"\n'


@pytest.fixture
def environment():
    return {"STRIPE_SECRET_KEY": "sk_test_key", "PLATFORM_KEY": "the-key"}


@pytest.fixture
def more_tables(stripe, server):
    webhook = f'webhook_url = "http://{server.authority}/orders"\nwebhook_secret_env = "PLATFORM_KEY"\n'
    return webhook + stripe_rail(stripe, 10) + HANDLERS


def buy(platform, handler, kind, token):
    instrument = {"id": "i", "handler_id": handler, "type": "card", "credential": {"type": kind, "token": token}}
    made = platform.call("create_checkout", arguments=wanted())
    return platform.call("complete_checkout", made["id"], {"payment": {"instruments": [instrument]}})


def test_each_handler_sends_its_documented_parameters_and_keeps_no_token(shop, platform, stripe):
    ours, google = platform.handlers["com.stripe.payments"], platform.handlers["com.google.pay"]
    assert ours["config"] == {"environment": "testmode", "business_profile": "profile_1"}
    (card,) = google["config"]["allowed_payment_methods"]
    assert card["tokenization_specification"]["parameters"]["stripe:publishableKey"] == "pk_test_1"
    assert (google["config"]["environment"], google["config"]["merchant_info"]["merchant_id"]) == ("TEST", "BCR1")

    wallet = json.dumps(
        {"id": "tok_secret", "object": "token", "card": {"id": "card_secret", "last4": "4242"}}, indent=2
    )
    stripe.faults.extend([None] * 4 + [{"status": "canceled"}])
    replies = [buy(platform, ours["id"], "stripe_payment_token", "spt_secret")]
    replies += [buy(platform, google["id"], "PAYMENT_GATEWAY", wallet) for _ in range(2)]
    assert [reply["status"] for reply in replies] == ["completed", "completed", "ready_for_complete"]
    credentials = [
        {name: value for name, value in post.items() if name.startswith(("payment_method", "card"))}
        for post in stripe.posts
    ]
    first, second = ({"payment_method": method["id"]} for method in stripe.objects["payment_methods"])
    assert credentials == [{TOKEN: "spt_secret"}, {CARD_TOKEN: "tok_secret"}, first, {CARD_TOKEN: "tok_secret"}, second]
    assert [post["version"].endswith(".preview") for post in stripe.posts] == [True] + [False] * 4

    assert said(buy(platform, google["id"], "PAYMENT_GATEWAY", '{"id": "tok_used"}'))[0][1] == "payment_failed"

    exports = [shop.run("dispute", "export", reply["order"]["id"]) for reply in replies[:2]]
    assert_conforms(platform)
    shop.stop()
    kept = b"".join(file.read_bytes() for file in (shop.folder / "data").glob("counterfoil.db*")).decode("latin-1")
    assert not any(
        secret in kept + shop.log() + str(replies + exports) for secret in ("spt_secret", "tok_secret", "card_secret")
    )


@in_one_release
def test_a_handler_takes_only_its_own_token_and_no_saved_card_is_charged(shop, platform, stripe):
    for handler, token in [
        ("stripe_payments", "pm_1"),
        ("google_pay", '{"id": "pm_1"}'),
        ("google_pay", "{"),
        ("other", "spt_1"),
    ]:
        assert said(buy(platform, handler, "token", token))[0] == ("error", "payment_failed", "instruments")
    assert stripe.posts == []
    (message,) = buy(platform, "stripe", "token", "pm_of_a_customer")["messages"]
    assert message["code"] == "payment_failed" and "shared payment token" in message["content"]
    assert (stripe.charges(), "customer" in stripe.posts[0], shop.health()["status"]) == ([], False, "ok")


@in_one_release
def test_a_handlers_config_is_the_merchants_to_replace(shop, server):
    base = shop.tables
    shop.tables = base + '[rail.handler_config."com.stripe.payments"]\nnetwork_id = "profile_2"\nfee = 1.0\n'
    assert server.discover(shop.start().url).handlers["com.stripe.payments"]["config"] == {
        "network_id": "profile_2",
        "fee": 1,
    }
    shop.kill()
    for shop.tables, named in [
        (base + '[rail.handler_config."com.example"]\n', "com.example"),
        (base.replace("pk_test_1", "sk_test_hunter2"), "publishable_key"),
        (base.replace("PLATFORM_KEY", "UNSET_KEY"), "UNSET_KEY"),
        (
            base.replace(f'webhook_url = "http://{server.authority}', 'webhook_url = "http://platform.example'),
            "https://",
        ),
    ]:
        shop.write_config()
        refusal = shop.run("serve", status=2)
        assert named in refusal and "hunter2" not in refusal
    shop.tables = base.replace(HANDLERS, "")
    assert list(server.discover(shop.start().url).handlers) == ["localhost.counterfoil.stripe"]


@in_one_release
def test_a_listed_webhook_gets_its_key_and_the_events_own_id_and_time(shop, platform):
    platform.webhook_status, before = 503, int(time.time())
    buy(platform, "stripe", "token", "pm_card_visa")
    after = time.time()
    eventually(lambda: len(platform.webhooks) >= 3)
    platform.webhook_status = 200
    (sent,) = {
        tuple(headers[name] for name in ("Webhook-Id", "Webhook-Timestamp", "X-Goog-Api-Key"))
        for headers, _ in platform.webhooks
    }
    assert before <= int(sent[1]) <= after and sent[2] == "the-key" and platform.verified_orders()
    assert len({headers["Signature-Input"] for headers, _ in platform.webhooks}) > 1

    # Another platform's profile names the same URL.
    shop.tables = shop.tables.replace(
        "[rail]", f'[[platforms]]\nprofile_url = "{platform.profile_url}/2"\nmax_amount_without_ap2 = 90.00\n[rail]'
    )
    platform.profile_url += "/2"
    shop.start()
    order = buy(platform, "stripe", "token", "pm_card_visa")["order"]["id"].encode()
    eventually(lambda: any(order in body for _, body in platform.webhooks))
    assert [
        headers["X-Goog-Api-Key"] or headers["X-API-Key"] for headers, body in platform.webhooks if order in body
    ] == [None]
