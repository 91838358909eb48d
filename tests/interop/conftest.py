import contextlib
import datetime
import json
import os
import pathlib
import re
import shutil
import sqlite3
import subprocess
import threading
import uuid

import pytest
from buyer import Authority, Buyer, new_key, public
from helpers import stripe_rail
from listed_shop import STRIPE_KEY, Client, Receiver, shop_tables
from mailpit import PATH, TARGET, Mailpit
from person import pay_page_tables
from plain_shop import with_plain_settings
from playwright.sync_api import sync_playwright
from stripe_checkout_stand_in import WEBHOOK_SECRET
from stripe_stand_in import StripeStandIn
from witnesses import Witness

BINARY = os.path.abspath(
    os.environ.get("COUNTERFOIL") or pathlib.Path(__file__).parents[2] / "target/debug/counterfoil"
)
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


def cluster_command(*arguments):
    script = pathlib.Path(__file__).parents[1] / "cluster"
    return subprocess.run([script, *arguments], check=True, text=True, stdout=subprocess.PIPE).stdout.strip()


def postgres_tool(name, *arguments):
    command = [shutil.which(name) or pathlib.Path(cluster_command("which")) / name, *arguments]
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(scope="session")
def shared_cluster():
    folder = pathlib.Path(cluster_command("scratch"))
    yield (folder / "url").read_text().strip()
    cluster_command("remove", folder)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The environment that picks a store, so that a test runs on each."""
    if request.param == "sqlite":
        return {}
    url, name = request.getfixturevalue("shared_cluster"), f"test_{uuid.uuid4().hex}"
    postgres_tool("psql", url, "-c", f"CREATE DATABASE {name}")
    return {"DATABASE_URL": url.removesuffix("postgres") + name}


@pytest.fixture
def tables():
    """More configuration. A test module overrides this."""
    return ""


@pytest.fixture
def environment():
    return {}


class Shop:
    """The real binary, trusting one authority and one buyer whose keys are made here."""

    def __init__(self, folder, tables, environment):
        self.folder, self.tables, self.environment = folder, tables, environment
        self.authority, self.key, self.listen, self.top, self.server = Authority(), new_key(), "127.0.0.1:0", "", None
        self.log_file, self.complete_config = folder / "log", with_plain_settings
        self.day = str(datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days=40))
        self.search = {"origin": "MAD", "destination": "LHR", "departure_date": self.day}

    def write_config(self):
        for name, key in (("authority", self.authority.key), ("buyer", self.key)):
            (self.folder / f"{name}.json").write_text(json.dumps({"keys": [public(key)]}))
        text = f'{self.top}\nlisten = "{self.listen}"{CONFIG}{self.tables}'
        (self.folder / "counterfoil.toml").write_text(self.complete_config(text))

    def start(self, as_json=True):
        """Kills the seller with SIGKILL if it is running, and starts it on the same port."""
        self.kill()
        self.write_config()
        # Python ignores SIGXFSZ. Passing that on makes a limit on file size fail writes, as a full disk does.
        options = {"cwd": self.folder, "env": self.environment, "restore_signals": False, "stdout": subprocess.PIPE}
        with self.log_file.open("a") as log:
            self.server = subprocess.Popen([BINARY, "serve", *["--json"] * as_json], stderr=log, **options)
        with self.server.stdout as ready:
            found = re.search(r'(?:"listen":"|listening on )(127[\d.:]+)', ready.readline().decode())
        assert found, self.log()
        self.listen = found[1]
        self.write_config()
        self.url = f"http://{self.listen}"
        self.buyer = Buyer(self.url, self.key)
        return self

    def copy_without_data(self, folder):
        """Another seller with the same settings and files. Its SQLite store and its keys are its own."""
        for file in (*self.folder.glob("*.json"), *self.folder.glob("*.csv")):
            shutil.copy(file, folder)
        return Shop(folder, self.tables, dict(self.environment))

    def kill(self):
        if self.server:
            self.server.kill()
            self.server.wait()

    def stop(self):
        self.server.terminate()
        assert self.server.wait() == 0

    def log(self):
        return self.log_file.read_text()

    def health(self):
        status, body = self.buyer.send("GET", "/health")
        return {"http": status, **json.loads(body)}

    def sql(self, statement):
        """Runs one statement behind the seller's back, and gives the first column of each row as text."""
        if url := self.environment.get("DATABASE_URL"):
            return postgres_tool("psql", url, "-qAtc", statement).splitlines()
        with contextlib.closing(sqlite3.connect(self.folder / "data/counterfoil.db")) as database, database:
            return [str(row[0]) for row in database.execute(statement)]

    def run(self, *arguments, status=0, with_errors=False):
        ran = subprocess.run(
            [BINARY, *arguments], cwd=self.folder, env=self.environment, text=True, capture_output=True, timeout=60
        )
        assert ran.returncode in (status if isinstance(status, tuple) else [status]), ran.stdout + ran.stderr
        return ran.stdout + ran.stderr if with_errors else ran.stdout or ran.stderr

    def mandates(self, cap):
        return self.authority.open_mandates(self.key, MERCHANT, f"flight:MAD-LHR:{self.day}:1", cap)

    def token(self, *options):
        return self.run("token", "--subject", "tester", "--max-amount", str(10**12), *options).strip()

    def post(self, operation, arguments, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return json.loads(self.buyer.send("POST", f"/v1/{operation}", json.dumps(arguments).encode(), headers)[1])

    def anonymous_search(self, **changes):
        return self.post("search_flights", {**self.search, **changes})["quote"]

    def checkout(self, quote, token):
        """The reply, with its reason code or "ok" under "code"."""
        arguments = {"quote_id": quote["id"], "merchant_id": MERCHANT["id"], "currency": quote["currency"]}
        reply = self.post("create_checkout", arguments, token)
        return {**reply, "code": reply.get("error", {}).get("code", "ok")}

    def facts(self, kind):
        return [json.loads(line)["facts"] for line in self.run("ledger", "list", "--json", "--type", kind).splitlines()]


@pytest.fixture
def shop(tmp_path, tables, environment):
    shop = Shop(tmp_path, tables, environment)
    try:
        yield shop.start()
    finally:
        shop.kill()


@pytest.fixture
def stripe():
    with StripeStandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def client(tmp_path, stripe, receiver, database):
    """A listed platform at a shop that is serving, on each database."""
    shop = Shop(tmp_path, shop_tables(tmp_path, stripe, receiver), {**STRIPE_KEY, **database})
    try:
        yield Client(shop.start())
    finally:
        shop.kill()


@pytest.fixture
def mailpit(tmp_path):
    server = Mailpit(tmp_path).start()
    yield server
    server.stop()


@pytest.fixture
def pair(tmp_path):
    both = [Witness(tmp_path, name) for name in ("w1", "w2")]
    yield both
    for witness in both:
        witness.stop()


@pytest.fixture
def rail():
    return "stripe"


@pytest.fixture
def agent(tmp_path, stripe, receiver, mailpit, rail, environment):
    """A listed platform at a shop that has its pay page, its mail and Stripe's events on."""
    tables = pay_page_tables(tmp_path, receiver)
    environment = {**environment, "SMTP_URL": f"smtp://{mailpit.smtp}"}
    if rail == "stripe":
        tables += stripe_rail(stripe, timeout_seconds=10) + "poll_seconds = 0\n"
        environment |= {**STRIPE_KEY, "STRIPE_WEBHOOK_SECRET": WEBHOOK_SECRET}
    shop = Shop(tmp_path, tables, environment)
    try:
        yield Client(shop.start())
    finally:
        shop.kill()


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
        yield browser
        browser.close()


@pytest.fixture
def phone(browser):
    """Chromium at a phone's size, with no JavaScript."""
    page = browser.new_page(viewport={"width": 360, "height": 740}, java_script_enabled=False)
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: pytest.fail(route.request.url))
    return page


@pytest.fixture
def release():
    return "2026-08-25"


@pytest.fixture
def ucp(tmp_path, receiver, release):
    """Shopify's client, with a profile that no shop lists, and no key."""
    home = tmp_path / "ucp"
    environment = {
        "PATH": PATH,
        "HOME": str(home),
        "UCP_HOME": str(home),
        "UCP_STRICT_SCHEMA": "1",
        "UCP_TEST_ALLOW_INSECURE_LOCALHOST": "true",
        "UCP_AGENT_PROFILE_URL": f"{receiver.url}/profile.json",
    }

    def run(*arguments):
        program = shutil.which("ucp", path=TARGET / "node/node_modules/.bin")
        ran = subprocess.run(
            [program, *arguments, "--format", "json"], env=environment, capture_output=True, timeout=60
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return json.loads(ran.stdout)

    run(
        "profile",
        "init",
        "--name",
        "test",
        "--profile-url",
        environment["UCP_AGENT_PROFILE_URL"],
        "--activate",
        "--version",
        release,
    )
    receiver.profile = json.loads((home / "profiles/test/profile.json").read_text())
    return run
