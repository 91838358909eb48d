"""The examples, run as their README says."""

import json
import pathlib
import re
import shutil
import sys

import pytest
from mailpit import PATH
from new_shop import NewShop
from person import Page

EXAMPLES = pathlib.Path(__file__).parents[2] / "examples"
ROWS = re.findall(r"\| `counterfoil init (.*?)` \| `(.*?)` \| `(.*?)` \|", (EXAMPLES / "README.md").read_text())


@pytest.mark.parametrize("language", [1, 2])
@pytest.mark.parametrize("row", [0, 1])
def test_a_buyer_buys_within_its_cap_and_is_refused_above_it(tmp_path, row, language):
    program, script, _, cap, *product = ROWS[row][language].split()
    program = sys.executable if program == "python" else shutil.which(program, path=PATH)
    with NewShop(tmp_path, *ROWS[row][0].split()) as shop:
        shop.start()
        flags = ["-B"] * (language == 1)
        bought, refused = (shop.call(program, *flags, EXAMPLES / script, shop.url, n, *product) for n in (cap, "1"))
        assert bought.returncode == 0, bought.stderr
        (sale,) = shop.facts("checkout.completed")
    assert bought.stdout == f"Bought {sale['order_id']} for {sale['amount']}\n"
    assert refused.returncode == 1 and refused.stderr.startswith("Refused: amount_exceeds_cap. ")


def test_an_mcp_host_with_those_settings_builds_a_checkout_for_its_person(tmp_path):
    with NewShop(tmp_path, "--shop") as shop:
        settings = (EXAMPLES / "mcp-host.json").read_text().replace("127.0.0.1:8787", shop.start().listen)
        python = pathlib.Path(sys.prefix).parent / "clients-modern/bin/python"
        ran = shop.call(python, pathlib.Path(__file__).with_name("mcp_host.py"), settings)
        assert ran.returncode == 0, ran.stderr
        assert "Blue mug" in Page(json.loads(ran.stdout)["continue_url"]).text
