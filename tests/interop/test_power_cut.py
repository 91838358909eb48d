"""The power fails after each write. Whatever the world had been told by then must be in the store, which must open."""

import contextlib
import hashlib
import json
import pathlib
import random
import re
import shutil
import sqlite3
import subprocess

import pytest
from conftest import BINARY, Shop
from helpers import stripe_rail
from listed_shop import PRODUCTS, STRIPE_KEY, Client, listing
from power_cut import Disk, events, write_out

TESTS = pathlib.Path(__file__).parents[1]
# What is said, and the query that must then find it.
PROMISES = {
    rb'"id":"ord_([-0-9a-f]{36})"': "SELECT 1 FROM attempts WHERE quote_id = 'q_' || ? AND state = 'paid'",
    rb"metadata%5Battempt_id%5D=([-0-9a-f]{36})": "SELECT 1 FROM attempts WHERE id = ?",
    rb"metadata%5Brefund_key%5D=([-0-9a-f]{36})": "SELECT 1 FROM reversals WHERE instr(reversal, ?)",
    rb"is refunded, as (re_\w+)": "SELECT 1 FROM ledger WHERE type = 'payment.refunded' AND instr(entry, ?)",
    rb"key is now ([-\w]+)": "SELECT 1 FROM ledger WHERE type = 'key.rotated' AND instr(entry, ?)",
    rb"Wrote (backup)": None,
}


@pytest.fixture(scope="session")
def recorder(tmp_path_factory):
    library = tmp_path_factory.mktemp("recorder") / "recorder.so"
    flags = ["-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, TESTS / "power-cut/recorder.c", "-o", library], check=True)
    return library


def purchases(shop):
    client = Client(shop.start())
    for _ in range(3):
        client.buy()
    shop.stop()


def refunds(shop):
    for name in "ab":
        shop.run("refund", shop.order, "--amount", "3.00", "--id", name)


def migration(shop):
    shop.start().stop()


def rotations(shop):
    for key in ("instance", "operator", "checkpoint", "trust-domain"):
        shop.run("keys", "rotate", "--key", key, *["--stolen"] * (key == "instance"))


def backup(shop):
    shop.run("backup", "backup")


def first_start(shop):
    Client(shop.start()).buy()
    shop.kill()


def record(scenario, folder, stripe, recorder, **more):
    """The disk before the scenario, and the journal of it."""
    root, journal = folder / "root", folder / "journal"
    for each in (root, journal):
        each.mkdir()
    (root / "products.csv").write_text(PRODUCTS)
    shop = Shop(
        root, f'[catalog]\nproducts = "products.csv"\n{stripe_rail(stripe, 10)}{listing(root, "platform")}', STRIPE_KEY
    )
    shop.top = 'public_url = "https://shop.example"'
    try:
        if scenario is migration:
            shutil.copytree(TESTS.parent / "fixtures/releases/0.1-in-flight/data", root / "data")
        elif scenario is not first_start:
            shop.order = Client(shop.start()).buy()
            shop.stop()
        shop.listen = "127.0.0.1:0"
        shop.write_config()
        # The test's own writes are not journaled, so it makes no more, and the log is kept elsewhere.
        shop.write_config = lambda: None
        (root / "log").unlink(missing_ok=True)
        disk = Disk(root)
        for path in root.rglob("*"):
            if path.is_file():
                (journal / str(path.stat().st_ino)).hardlink_to(path)
        shop.log_file = folder / "log"
        shop.environment = {**STRIPE_KEY, "LD_PRELOAD": str(recorder), **more}
        shop.environment |= {"POWER_CUT_ROOT": str(root), "POWER_CUT_JOURNAL": str(journal)}
        scenario(shop)
    finally:
        shop.kill()
    return disk, journal / "journal"


class Aftermath:
    def __init__(self, folder):
        self.folder, self.seen, self.verified = folder, set(), set()

    def check(self, files, promises):
        digest = hashlib.sha256(
            repr((sorted(promises, key=str), list(files))).encode() + b"".join(files.values())
        ).digest()
        if digest in self.seen:
            return
        self.seen.add(digest)
        shutil.rmtree(self.folder, ignore_errors=True)
        write_out(files, self.folder)
        options = {"cwd": self.folder, "env": STRIPE_KEY, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        is_new = not (self.folder / "data/counterfoil.db").exists()
        with subprocess.Popen([BINARY, "serve"], **options) as server:
            is_serving = server.stdout.readline()
            server.kill()
            assert is_serving, server.stderr.read()
        with contextlib.closing(sqlite3.connect(self.folder / "data/counterfoil.db")) as database:
            assert database.execute("PRAGMA quick_check").fetchall() == [("ok",)]
            lost = [name for query, name in promises if query and not database.execute(query, [name]).fetchall()]
            assert not lost, f"lost: {lost}"
            head = database.execute("SELECT max(seq), (SELECT group_concat(kid) FROM signers) FROM ledger").fetchone()
        if head not in self.verified and head[0] and not is_new:
            self.verified.add(head)
            assert subprocess.run([BINARY, "ledger", "verify"], **options).returncode == 0
        if (None, "backup") in promises or (self.folder / "backup").exists():
            for command in (["restore", "backup"], ["ledger", "verify"]):
                ran = subprocess.run([BINARY, *command], **options)
                assert ran.returncode == 0, ran.stderr


def cut_everywhere(disk, journal, folder, survival=(0.3, 0.7, 0.98, 1)):
    """Gives the number of cuts, and the kinds of promise that were made."""
    aftermath, promises, cuts = Aftermath(folder), set(), 0
    for event in events(journal):
        said = {(query, name.decode()) for text, query in PROMISES.items() for name in re.findall(text, event[4])}
        if (said - promises) if event[0] == "S" else disk.apply(*event):
            promises |= said if event[0] == "S" else set()
            chance = random.Random(cuts)
            for odds in (0, chance.choice(survival)):
                aftermath.check(disk.after_a_cut(chance, odds), promises)
            cuts += 1
    return cuts, len(aftermath.seen), {query for query, _ in promises}


@pytest.mark.parametrize(
    ("scenario", "least", "kinds"),
    [
        (purchases, 300, 2),
        (refunds, 80, 2),
        (migration, 250, 0),
        (rotations, 150, 1),
        (backup, 100, 1),
        (first_start, 200, 2),
    ],
)
def test_nothing_that_was_promised_is_lost(tmp_path, stripe, recorder, scenario, least, kinds):
    disk, journal = record(scenario, tmp_path, stripe, recorder)
    cuts, states, promised = cut_everywhere(disk, journal, tmp_path / "after")
    print(json.dumps({"scenario": scenario.__name__, "cuts": cuts, "states": states}))
    assert cuts >= least and len(promised) == kinds
    # The journal has missed nothing if, with no cut, it gives the files as they really are.
    replayed = disk.after_a_cut(odds=1)
    real = {path: (disk.root / path).read_bytes() for path in replayed if (disk.root / path).exists()}
    assert pathlib.Path("data/counterfoil.db") in real and [path for path in real if real[path] != replayed[path]] == []


@pytest.mark.parametrize(("survival", "failure"), [([0], "lost: "), ([0.3, 0.7], "counterfoil: |lost: ")])
def test_without_syncs_a_sale_is_lost_or_the_store_does_not_open(tmp_path, stripe, recorder, survival, failure):
    disk, journal = record(purchases, tmp_path, stripe, recorder, POWER_CUT_NO_SYNC="1")
    with pytest.raises(AssertionError, match=failure):
        cut_everywhere(disk, journal, tmp_path / "after", survival)
