"""SIGHUP."""

import json
import threading

import pytest
from buyer import unb64
from listed_shop import total
from new_shop import NewShop
from person import Page


@pytest.fixture
def shop(tmp_path):
    with NewShop(tmp_path, "--shop", "--sandbox") as shop:
        yield shop.start()


def price(shop, *flags):
    return shop.buy("--item", "mug-blue", "--pay", "person", *flags)


def test_shipping_discounts_and_taxes_are_reloaded_and_the_rest_is_named(shop):
    shop.edit('price = "4.90"', 'price = "1.00"')
    shop.edit('["DE", "ES", "FR"]', '["DE", "AT"]')
    shop.edit("percent = 19", "percent = 25")
    shop.edit('"WELCOME10"', '"SPRING"')
    shop.edit('"My Shop"', '"Another"')
    said = shop.reload()
    assert '"settings":"merchant.name"' in said and '"changed":"discounts, shipping, taxes"' in said
    checkout = price(shop, "--code", "SPRING")
    page = Page(checkout["continue_url"]).unmasked().text
    assert total(checkout) == 1125 + 100 and "2.45" in page
    assert "Austria" in page and "France" not in page and "My Shop" in page
    assert total(price(shop, "--code", "WELCOME10")) == 1350
    said = shop.reload()
    assert '"settings":"merchant.name"' in said and '"changed":""' in said


def test_a_nested_table_is_no_change_after_a_reload(shop):
    shop.add('[catalog.columns]\ntitle = "title"')
    shop.start()
    assert all("need a restart" not in shop.reload() for _ in range(2))
    assert "other settings" not in shop.run("doctor", status=1)


def test_platforms_authorities_and_tokens_are_withdrawn_and_put_back(shop):
    token, before = shop.run("token", "--subject", "desk", "--scope", "orders:read").strip(), shop.config.read_text()

    def read_orders():
        return shop.buyer.send("GET", "/admin/orders", None, {"Authorization": f"Bearer {token}"})[0]

    shop.config.write_text(before[: before.index("# A sandbox platform")])
    shop.edit("revoked_tokens = []", f'revoked_tokens = ["{json.loads(unb64(token.split(".")[1]))["jti"]}"]')
    shop.reload()
    assert read_orders() == 401 and "ap2" not in shop.buyer.text("/.well-known/ucp").replace("ap2_payment", "")
    assert all("Refused" in shop.run("buy", "--pay", payer, status=1) for payer in ("ap2", "platform"))

    shop.config.write_text(before)
    shop.reload()
    assert [shop.buy("--pay", payer)["status"] for payer in ("ap2", "platform")] == ["completed"] * 2
    assert read_orders() == 200


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("percent = 19", "percent = 19 19", "line"),
        ("percent = 19", "percent = 190", "percent"),
        ("sandbox/authority.jwks.json", "missing.json", "missing.json"),
        ('currency = "EUR"', 'currency = "USD"', "merchant.currency"),
        (None, "", "has changed"),
        (None, "[[shipping]]", "cut short"),
        (None, None, "counterfoil.toml"),
    ],
)
def test_a_bad_file_changes_nothing(shop, old, new, why):
    before = shop.config.read_text()
    shop.edit('price = "4.90"', 'price = "1.00"')
    if old:
        shop.edit(old, new)
    elif new is None:
        shop.config.unlink()
    else:
        shop.config.write_text(before[: before.index(new)])
    said = shop.reload()
    assert "the old one still holds" in said and why in said
    shop.config.write_text(before)
    assert total(shop.buy("--item", "mug-blue")) == 1250 + 490


def test_no_sale_fails_while_it_reloads(shop):
    statuses = []
    buyer = threading.Thread(target=lambda: statuses.extend(shop.buy()["status"] for _ in range(10)))
    buyer.start()
    while buyer.is_alive():
        shop.reload()
    assert statuses == ["completed"] * 10
