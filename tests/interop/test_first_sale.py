"""`buy` in a shop, and what a terminal shows."""

import json
import os
import pty
import subprocess

import pytest
from conftest import BINARY
from listed_shop import total
from new_shop import FROM_EXPORT, NewShop
from person import Page


@pytest.mark.parametrize(("flags", "words"), [([], "without a mandate"), (["--sandbox"], "under AP2")])
def test_buy_works_in_a_shop_with_and_without_ap2(tmp_path, flags, words):
    with NewShop(tmp_path, "--shop", *flags) as shop:
        assert words in shop.start().run("buy")
        assert total(shop.buy("--item", "teapot", "--quantity", "2", "--code", "welcome10")) == 8820 + 490
        assert "Repeat" not in shop.run("buy", "--instrument", "sim_timeout")
        for more, reason in (
            (["--item", "teapot", "--quantity", "4"], "out_of_stock"),
            (["--item", "kettle"], "kettle"),
            (["--instrument", "sim_decline"], "payment_declined"),
            (["--max-amount", "1"], "amount_exceeds_cap") if flags else (["--quantity", "99"], "at most EUR 200"),
        ):
            assert reason in shop.run("buy", *more, status=1)
        assert "for flights" in shop.run("buy", "--mandate", "jws", status=2)
        assert len(shop.facts("checkout.completed")) == 3


def test_buy_finds_a_country_that_the_shop_serves_and_opens_one_checkout(tmp_path):
    with NewShop(tmp_path, *FROM_EXPORT, "--sandbox") as shop:
        shop.config.write_text(shop.config.read_text().replace('"DE"', '"AT"'))
        assert shop.start().buy()["status"] == "completed" and len(shop.facts("session.created")) == 1


def test_an_export_becomes_an_order_that_an_agent_built_and_a_person_paid(tmp_path):
    with NewShop(tmp_path, *FROM_EXPORT) as shop:
        checkout = shop.start().buy("--pay", "person")
        assert checkout["line_items"][0]["item"]["id"] == "scarf-red" and shop.facts("checkout.completed") == []
        assert Page(checkout["continue_url"]).submit().status == 303


@pytest.mark.parametrize(
    ("command", "words"), [(["ledger", "verify"], b"Verifying"), (["backup", "copy"], b"Backing up")]
)
def test_progress_is_shown_on_a_terminal_and_nowhere_else(shop, command, words):
    shop.anonymous_search()
    ours, theirs = pty.openpty()
    options = {"cwd": shop.folder, "env": {"TERM": "xterm"}, "stdout": subprocess.PIPE, "check": True}
    assert json.loads(subprocess.run([BINARY, *command, "--json"], stderr=theirs, **options).stdout)["entries"] == 2
    os.set_blocking(ours, False)
    shown = os.read(ours, 1 << 16)
    assert words in shown and shown.endswith(b"\x1b[2K")
    (shop.folder / "copy").unlink(missing_ok=True)
    assert subprocess.run([BINARY, *command], stderr=subprocess.PIPE, **options).stderr == b""


def test_the_command_line_meets_a_newcomer_halfway(tmp_path):
    with NewShop(tmp_path, "--shop") as shop:
        with subprocess.Popen([BINARY, "serve"], cwd=tmp_path, env={}, text=True, stdout=subprocess.PIPE) as server:
            said = server.stdout.readline()
            server.terminate()
        assert said.endswith(f"{shop.url}/console\n")
        order = shop.start().buy()["order"]["id"]
        assert "to_ship" in shop.run("orders", "list", "--state", "to_ship")
        assert order not in shop.run("orders", "list", "--state", "refund_due")
        assert '"10.00" for EUR 10.00' in shop.run("refund", order, "--amount", "10", "--id", "a", status=2)
        assert "is zero" in shop.run("refund", order, "--amount", "0", "--id", "a", status=2)
        assert "minor units" in shop.run("token", "--subject", "me", "--max-amount", "9.99", status=2)
