import json
import pathlib
import subprocess
import sys

import pytest


@pytest.mark.parametrize("generation", ["modern", "legacy"])
@pytest.mark.parametrize("protocol", ["mcp", "a2a"])
def test_an_official_client_searches_buys_and_reads_a_refusal(shop, generation, protocol):
    python = pathlib.Path(sys.prefix).parent / f"clients-{generation}/bin/python"
    script = pathlib.Path(__file__).with_name("official_clients.py")
    token = shop.run("token", "--subject", "client", "--max-amount", "900000").strip()
    result = json.loads(subprocess.check_output([python, script, protocol, shop.url, token, json.dumps(shop.search)]))
    receipt = shop.buyer.sellers_claims(result["bought"]["receipt_jws"], "receipt+jwt")
    assert receipt["amount"] == result["bought"]["checkout"]["amount"]
    if (generation, protocol) == ("modern", "a2a"):
        assert (result["refused"]["code"], result["refused"]["original"]) == ("mandate_consumed", result["bought"])
    else:
        assert "mandate_consumed" in result["refused"]
    assert {entry["facts"]["door"] for entry in shop.buyer.audited_ledger()} == {protocol}
