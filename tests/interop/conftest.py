import datetime
import json
import os
import pathlib
import subprocess

import pytest
from buyer import Authority, Buyer, new_key, public

BINARY = os.environ.get("COUNTERFOIL") or pathlib.Path(__file__).parents[2] / "target/debug/counterfoil"
MERCHANT = {"id": "demo-travel-seller", "name": "Demo Travel Seller"}
CONFIG = f"""
[[authorities]]
issuer = "https://python-authority.test"
jwks_file = "authority.json"
revocation = "none"

[[buyers]]
domain = "{Buyer.domain}"
jwks_file = "buyer.json"
"""


@pytest.fixture
def tables():
    """More configuration. A test module overrides this."""
    return ""


class Shop:
    def __init__(self, folder):
        self.folder, self.authority, self.key = folder, Authority(), new_key()
        self.day = str(datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days=40))
        self.search = {"origin": "MAD", "destination": "LHR", "departure_date": self.day}

    def write_config(self, tables, listen):
        for name, key in (("authority", self.authority.key), ("buyer", self.key)):
            (self.folder / f"{name}.json").write_text(json.dumps({"keys": [public(key)]}))
        (self.folder / "counterfoil.toml").write_text(f'listen = "{listen}"' + CONFIG + tables)

    def run(self, *arguments):
        return subprocess.check_output([BINARY, *arguments], cwd=self.folder, env={}, text=True)

    def mandates(self, cap):
        return self.authority.open_mandates(self.key, MERCHANT, f"flight:MAD-LHR:{self.day}:1", cap)

    def anonymous_search(self, **changes):
        _, body = self.buyer.send("POST", "/v1/search_flights", json.dumps({**self.search, **changes}).encode())
        return json.loads(body)["quote"]


@pytest.fixture
def shop(tmp_path, tables):
    """The real binary, trusting one authority and one buyer whose keys are made here."""
    shop = Shop(tmp_path)
    shop.write_config(tables, "127.0.0.1:0")
    with subprocess.Popen([BINARY, "serve", "--json"], cwd=tmp_path, env={}, stdout=subprocess.PIPE) as server:
        try:
            ready = json.loads(server.stdout.readline())
            shop.write_config(tables, ready["listen"])
            shop.url = ready["public_url"]
            shop.buyer = Buyer(shop.url, shop.key)
            yield shop
        finally:
            server.terminate()
