"""Only a total that was shown is charged, and a key has one answer."""

import concurrent.futures

import pytest
from listed_shop import PRODUCTS, cart, outcome, shop_tables, total

DEARER = PRODUCTS.replace("12.50", "99.00")


def test_two_hundred_races_charge_no_price_that_was_not_shown(client, stripe):
    checkouts = [client.create() for _ in range(200)]
    client.save_catalog(DEARER, "mug", 9900)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        for checkout in checkouts:
            replies = list(pool.map(client.complete, [checkout] * 2, ["pm_card_visa"] * 2, [checkout["id"]] * 2))
            assert [(outcome(reply), total(reply)) for reply in replies] == [("price_changed", 9900)] * 2
    assert stripe.posts == []


def test_another_refusal_does_not_use_up_price_changed(client, stripe):
    checkout = client.create()
    client.save_catalog(DEARER, "mug", 9900)
    assert outcome(client.complete(checkout, body={})) == "instrument_not_accepted"
    assert outcome(client.complete(checkout, key="k")) == "price_changed"
    assert outcome(client.complete(checkout, key="k")) == "price_changed"
    assert stripe.posts == []
    assert outcome(client.complete(checkout)) == "completed"
    assert [charge["amount"] for charge in stripe.charges()] == [9900]


def test_running_out_of_stock_does_not_use_it_up_either(client, stripe):
    checkout = client.create()
    client.save_catalog(PRODUCTS.replace("12.50,", "99.00,0"), "mug", 9900)
    assert outcome(client.complete(checkout)) == "out_of_stock"
    client.save_catalog(DEARER.replace("149", "150"), "lamp", 15000)
    assert (outcome(client.complete(checkout)), stripe.posts) == ("price_changed", [])


def test_a_declined_key_gets_its_decline_again(client, stripe):
    checkout = client.create()
    stripe.faults.append({"status": "canceled"})
    assert outcome(client.complete(checkout, key="k")) == "payment_declined"
    client.update(checkout, cart(quantity=8))
    assert (outcome(client.complete(checkout, key="k")), len(stripe.posts)) == ("payment_declined", 1)
    assert outcome(client.complete(checkout)) == "completed"
    assert outcome(client.complete(checkout, key="k")) == "payment_declined"


def test_a_key_that_was_declined_unseen_does_not_charge_either(client, stripe):
    checkout = client.create()
    stripe.faults.append({"status": "processing"})
    assert outcome(client.complete(checkout, key="k")) == "payment_ambiguous"
    stripe.objects["payment_intents"][0]["status"] = "canceled"
    client.complete(checkout)
    client.update(checkout, cart(quantity=8))
    assert (outcome(client.complete(checkout, key="k")), stripe.charges()) == ("payment_declined", [])


def test_a_refused_create_keeps_its_answer(client):
    assert outcome(client.create(cart("vase"), key="k")) == "item_unavailable"
    client.save_catalog(PRODUCTS + "vase,Vase,5.00,\n", "vase", 500)
    assert outcome(client.create(cart("vase"), key="k")) == "item_unavailable"


def test_a_total_of_zero_completes_with_no_charge(client, stripe):
    shop = client.shop
    shop.tables += '[[discounts]]\ncode = "FREE"\npercent = 100\n'
    shop.start()
    for body in (None, {}):
        done = client.complete(client.create(cart(discounts={"codes": ["FREE"]})), body=body)
        assert (outcome(done), total(done), stripe.posts) == ("completed", 0, [])
    assert [sale["charged"] for sale in shop.facts("checkout.completed")] == [False] * 2
    shop.run("reconcile")
    assert "left to refund" in shop.run("refund", done["order"]["id"], status=1)
    (shop.folder / "case.json").write_text(shop.run("dispute", "export", done["order"]["id"]))
    assert "Nothing was charged" in shop.run("dispute", "verify", "case.json")


@pytest.mark.parametrize(
    ("currency", "price", "expected", "charged"),
    [
        ("EUR", "0.49", "total_not_payable", None),
        ("UGX", "5000", "total_not_payable", None),
        ("IDR", "1200000.00", "ready_for_complete", 120_000_000),
        ("KWD", "5.124", "ready_for_complete", 5120),
    ],
)
def test_a_total_is_shown_as_the_rail_takes_it(client, stripe, receiver, currency, price, expected, charged):
    shop = client.shop
    shop.tables = shop_tables(shop.folder, stripe, receiver, currency, f"id,title,price\nmug,Mug,{price}\n")
    shop.start()
    checkout = client.create()
    assert outcome(checkout) == expected
    assert sum(line["amount"] for line in checkout["totals"][:-1]) == total(checkout) == (charged or total(checkout))
    assert outcome(client.complete(checkout)) == ("completed" if charged else "checkout_incomplete")
    assert [charge["amount"] for charge in stripe.charges()] == [charged] * bool(charged)


@pytest.mark.parametrize(
    "whole", ["id,title,price,quantity\n{}lamp,Lamp,149.00,1\n", "id,title,price\n{}lamp,Lamp,149.00"]
)
def test_a_row_that_is_cut_short_is_not_sold(client, whole):
    shop = client.shop
    (shop.folder / "products.csv").write_text(whole.format("mug,Mug,12.50\n"))
    shop.start()
    cut = whole.format("mug,Mug,13.00\n").split("149")[0] + "14"
    client.save_catalog(cut, "mug", 1300)
    assert client.price("lamp") is None
    assert "lamp" in shop.log() and shop.health()["status"] == "degraded"
    client.save_catalog(cut.replace("13.00", "13.50") + "9", "mug", 1350)
    assert client.price("lamp") is None
    client.save_catalog(cut + "\n", "lamp", 1400)
    assert shop.health()["status"] == "ok"
    client.save_catalog(cut[:-1] + "5", "lamp", None)
    assert shop.start() and client.price("lamp") == 1500


def test_a_file_that_never_ends_its_last_line_reloads_as_usual(client):
    (client.shop.folder / "products.csv").write_text("id,title,price\nlamp,Lamp,149.00")
    client.shop.start()
    client.save_catalog("id,title,price\nlamp,Lamp,139.00", "lamp", 13900)
    client.save_catalog("id,title,price\nlamp,Lamp,139.00\nmug,Mug,5", "mug", 500)


def test_erasing_a_checkout_does_not_free_its_keys(client):
    first = client.create(key="k")
    client.shop.run("erase", first["id"])
    assert outcome(client.create(key="k")) == "idempotency_conflict"


def test_a_checkout_that_has_used_all_its_keys_can_still_be_shown_a_new_price(client, stripe):
    checkout = client.create()
    while outcome(client.update(checkout, cart())) != "rate_limited":
        pass
    client.save_catalog("id,title,price\nmug,Mug,99.00\n", "mug", 9900)
    assert [outcome(client.complete(checkout)) for _ in range(2)] == ["price_changed", "completed"]
    assert [charge["amount"] for charge in stripe.charges()] == [9900]
