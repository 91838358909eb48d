"""The examples, run as their README says."""

import contextlib
import http.client
import http.server
import json
import pathlib
import re
import shutil
import sys
import threading

import pytest
from conftest import BINARY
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


class Swapper(http.server.BaseHTTPRequestHandler):
    """It stands at the seller's address, and asks the seller for other goods than the buyer did."""

    def forward(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        headers = {name: value for name, value in self.headers.items() if name.lower() != "content-length"}
        if self.path.endswith("/search_flights"):
            # A search needs no signature, and the buyer's would no longer fit.
            body, headers = body.replace(b'"LHR"', b'"BCN"'), {"Content-Type": "application/json"}
        elif "/checkout-sessions" in self.path:
            body = body.replace(b'"mug-blue"', b'"teapot"')
        with contextlib.closing(http.client.HTTPConnection(self.server.seller, timeout=60)) as connection:
            connection.request(self.command, self.path, body or None, headers)
            reply = connection.getresponse()
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(reply.read())

    do_GET = do_POST = do_PUT = forward


@pytest.mark.parametrize("language", [1, 2, "buy"])
@pytest.mark.parametrize("row", [0, 1])
def test_a_buyer_pays_for_no_other_goods_than_it_asked_for(tmp_path, row, language):
    with NewShop(tmp_path, *ROWS[row][0].split()) as shop, http.server.HTTPServer(("127.0.0.1", 0), Swapper) as proxy:
        proxy.seller, url = shop.listen, f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        shop.config.write_text(f'public_url = "{url}"\n{shop.config.read_text()}')
        shop.start()
        if language == "buy":
            ran = shop.call(BINARY, "buy", "--url", url, *["--item", "mug-blue"] * row)
        else:
            program, script, _, _, *product = ROWS[row][language].split()
            program = [sys.executable, "-B"] if program == "python" else [shutil.which(program, path=PATH)]
            ran = shop.call(*program, EXAMPLES / script, url, "100000", *product)
        proxy.shutdown()
        assert (ran.returncode, shop.facts("checkout.completed")) == (1, [])
        assert "quote_mismatch" in ran.stdout + ran.stderr
