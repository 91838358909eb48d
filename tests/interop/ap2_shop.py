"""A shop with a live key's rules, which trusts a bank for credentials, and a platform that offers AP2."""

import hashlib
import json

import pytest
from bank import Bank, completion
from chains import BANK_JWKS, CARD, ROOT_PEM, Mint, Sale, key
from conftest import Shop
from helpers import stripe_rail
from listed_shop import PROFILE, Client, outcome
from ucp_platform import AP2, AUGUST

PUBLIC_URL = "https://shop.example"
LIVE_KEY = {"STRIPE_SECRET_KEY": "sk_live_key"}
LIVE_SETTINGS = """
[merchant]
name = "Mugs and More"
timezone = "Europe/Berlin"
order_webhook = "http://127.0.0.1:9/orders"
[[links]]
type = "terms_of_service"
url = "https://shop.test/terms"
[[links]]
type = "privacy_policy"
url = "https://shop.test/privacy"
"""


def listing(folder, name, more=""):
    profile = json.loads(json.dumps(PROFILE)) | {"keys": [{**key(name).jwk, "kid": f"{name}-1"}]}
    profile["ucp"]["capabilities"][AP2[AUGUST]] = [{"version": AUGUST}]
    (folder / f"{name}.json").write_text(json.dumps(profile))
    return (
        f'[[platforms]]\nprofile_url = "https://{name}.test/"\nprofile_file = "{name}.json"\n'
        f'api_key_sha256 = "{hashlib.sha256(name.encode()).hexdigest()}"\nmax_daily_amount = "9999.00"\n{more}\n'
    )


class Ap2Client(Client):
    def sale(self, instrument="spt_1"):
        return Sale(self.create()["ap2"]["checkout_jwt"], PUBLIC_URL, instrument)

    def present(self, sale, chains, **how):
        self.reply = reply = self.complete(sale.claims, body=completion(chains, **how))
        self.shop.replies.append(reply)
        return outcome(reply)

    def pay(self, form, credential=None, mint=None, instrument="spt_1", **how):
        sale = self.sale(instrument)
        return self.present(sale, (mint or Mint()).pair(form, sale, credential), **how)

    def dispute(self):
        """What the latest purchase's dispute file says, once it has been verified."""
        (self.shop.folder / "dispute.json").write_text(self.shop.run("dispute", "export", self.reply["order"]["id"]))
        return " ".join(self.shop.run("dispute", "verify", "dispute.json").split())


@pytest.fixture
def bank():
    with Bank() as server:
        yield server
        server.shutdown()


@pytest.fixture
def live_shop(tmp_path, stripe, bank, environment):
    (tmp_path / "products.csv").write_text("id,title,price\nmug,Mug,12.50\n")
    (tmp_path / "roots.pem").write_text(ROOT_PEM)
    (tmp_path / "bank.json").write_text(json.dumps(BANK_JWKS))
    (tmp_path / "provider.json").write_text(json.dumps({"keys": [key("authority").jwk]}))
    tables = f"""
{LIVE_SETTINGS}
[fares]
source = "none"
[catalog]
products = "products.csv"
[limits]
requests_per_second = 0
[[authorities]]
issuer = "https://provider.test"
jwks_file = "provider.json"
revocation = "none"
# provider
[[authorities]]
issuer = "https://bank.test"
jwks_file = "bank.json"
roots_file = "roots.pem"
revocation = "none"
certificate_subject = "CN=bank,O=Test"
credential_types = ["{CARD}"]
status_origins = ["{bank.url}"]
# bank
"""
    tables += stripe_rail(stripe, 10) + "# rail\n" + listing(tmp_path, "platform", "# platform")
    shop = Shop(tmp_path, tables + listing(tmp_path, "rival", "# rival"), {**LIVE_KEY, **environment})
    shop.top, shop.replies = f'public_url = "{PUBLIC_URL}"\nledger.access = "public"', []
    try:
        yield shop.start()
    finally:
        shop.kill()


@pytest.fixture
def buyer(live_shop):
    return Ap2Client(live_shop)


def configure(shop, **lines):
    """Restarts the shop with more lines in the tables that are named."""
    for table, line in lines.items():
        shop.tables = shop.tables.replace(f"# {table}\n", f"{line}\n# {table}\n")
    shop.start()
