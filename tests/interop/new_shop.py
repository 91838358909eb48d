"""A seller as a new user gets it: made by `init`, and then edited by hand."""

import json
import signal
import subprocess

from buyer import Buyer
from conftest import Shop
from helpers import eventually
from mailpit import free_address

EXPORT = """Handle,Title,Option1 Name,Option1 Value,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,\
Variant Inventory Policy,Variant Price,Variant Requires Shipping,Status
scarf,Wool scarf,Colour,Red,scarf-red,shopify,9,deny,24.00,TRUE,active
scarf,,,Grey,scarf-grey,shopify,2,deny,24.00,TRUE,
"""


FROM_EXPORT = ["--shop", "--from", "export.csv", "--currency", "EUR", "--country", "DE"]
FROM_EXPORT += ["--tax-percent", "19", "--shipping-price", "0"]


class NewShop(Shop):
    def __init__(self, folder, *flags, **environment):
        super().__init__(folder, "", environment)
        self.config, self.listen = folder / "counterfoil.toml", free_address()
        self.url = f"http://{self.listen}"
        self.buyer = Buyer(self.url, self.key)
        (folder / "export.csv").write_text(EXPORT)
        self.run("init", *flags)
        self.edit('listen = "127.0.0.1:8787"', f'listen = "{self.listen}"')

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def write_config(self):
        """The file is the merchant's own."""

    def edit(self, old, new):
        assert old in self.config.read_text()
        self.config.write_text(self.config.read_text().replace(old, new, 1))

    def add(self, tables):
        self.config.write_text(f"{self.config.read_text()}\n{tables}\n")

    def drop_sandbox(self):
        text = self.config.read_text()
        start, end = text.index("# A sandbox platform"), text.rindex("max_amount_without_ap2")
        self.config.write_text(text[:start] + text[end:].partition("\n")[2])

    def reload(self):
        """What the seller logs for it."""
        known = len(self.log())
        self.server.send_signal(signal.SIGHUP)
        eventually(lambda: "the configuration" in self.log()[known:])
        return self.log()[known:]

    def buy(self, *flags, status=0):
        return json.loads(self.run("buy", "--json", *flags, status=status))

    def call(self, *command):
        options = {"env": {"PATH": "/usr/bin:/bin"}, "text": True, "capture_output": True, "timeout": 60}
        return subprocess.run(command, cwd=self.folder, **options)
