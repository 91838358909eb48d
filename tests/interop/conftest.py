import datetime
import json
import os
import pathlib
import subprocess
import types

import pytest
from buyer import Authority, Buyer, new_key, public

BINARY = os.environ.get("COUNTERFOIL") or pathlib.Path(__file__).parents[2] / "target/debug/counterfoil"
MERCHANT = {"id": "demo-travel-seller", "name": "Demo Travel Seller"}
CONFIG = f"""
listen = "127.0.0.1:0"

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


@pytest.fixture
def shop(tmp_path, tables):
    """The real binary, trusting one authority and one buyer whose keys are made here."""
    authority, key = Authority(), new_key()
    for name, owner in (("authority", authority.key), ("buyer", key)):
        (tmp_path / f"{name}.json").write_text(json.dumps({"keys": [public(owner)]}))
    (tmp_path / "counterfoil.toml").write_text(CONFIG + tables)
    with subprocess.Popen([BINARY, "serve", "--json"], cwd=tmp_path, env={}, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["public_url"]
            day = str(datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days=40))
            yield types.SimpleNamespace(
                url=url,
                authority=authority,
                buyer=Buyer(url, key),
                search={"origin": "MAD", "destination": "LHR", "departure_date": day},
                mandates=lambda cap: authority.open_mandates(key, MERCHANT, f"flight:MAD-LHR:{day}:1", cap),
            )
        finally:
            server.terminate()
