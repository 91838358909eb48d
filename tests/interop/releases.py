"""Freezing a seller's store halfway, and taking it up again. `fixtures/releases/README.md` describes the stores."""

import json
import os
import pathlib
import re
import shutil

import pytest
from conftest import postgres_tool
from listed_shop import paying_with
from plain_shop import with_line

RELEASES = pathlib.Path(__file__).parents[2] / "fixtures/releases"
CENTURY = 100 * 365 * 86400


def writes(name):
    return pytest.mark.skipif(os.environ.get("COUNTERFOIL_FREEZE") != name, reason="it only writes the fixture")


def freeze(shop, name, papers, postgres_url):
    shop.stop()
    shop.sql("VACUUM")
    shutil.copytree(shop.folder / "data", RELEASES / name / "data")
    (RELEASES / name / "papers.json").write_text(json.dumps(papers, indent=2) + "\n")
    shop.run("migrate", "--to", postgres_url)
    dump = postgres_tool("pg_dump", "--no-owner", postgres_url)
    (RELEASES / name / "postgres.sql").write_text(re.sub(r"(?m)^(--.*|\\(un)?restrict.*|)\n", "", dump))


def thaw(shop, name):
    """Gives the papers that were kept beside the store."""
    shutil.copytree(RELEASES / name / "data", shop.folder / "data")
    if url := shop.environment.get("DATABASE_URL"):
        (shop.folder / "data/counterfoil.db").unlink()
        postgres_tool("psql", url, "-v", "ON_ERROR_STOP=1", "-f", RELEASES / name / "postgres.sql")
    # Replies are kept for two days, and this store is older.
    shop.sql(f"UPDATE replies SET purge_at = purge_at + {CENTURY * 1000}")
    return json.loads((RELEASES / name / "papers.json").read_text())


def holds(now, then):
    """Whether all that was said then is still said. Objects may have gained members."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def card(token):
    return json.loads(json.dumps(paying_with(token)).replace("stripe", "simulation"))


def upgraded(text):
    """An old configuration after the changelog's steps, each of which must be in the changelog word for word."""
    steps = [
        ('max_amount_without_ap2 = "200.00"', lambda line, text: text.replace("max_amount_without_ap2 = 20000", line)),
        ("on_sale_items = true", lambda line, text: text.replace("[[discounts]]\n", f"[[discounts]]\n{line}\n")),
        ("once_per_customer = false", lambda line, text: text.replace("[[discounts]]\n", f"[[discounts]]\n{line}\n")),
        ("percent = 0", lambda line, text: text if "[[taxes]]" in text else f"{text}\n[[taxes]]\n{line}\n"),
        ("public_test_payments = true", lambda line, text: with_line(text, "rail", line)),
        ("require = []", lambda line, text: with_line(text, "checkout", line)),
        ('source = "fixture"', lambda line, text: with_line(text, "fares", line)),
    ]
    for line, step in steps:
        assert f"`{line}`" in (RELEASES.parents[1] / "CHANGELOG.md").read_text()
        text = step(line, text)
    return text


def upgrade(shop):
    """Checks that the old configuration is refused in one message, and then takes the changelog's steps."""
    shop.tables = re.sub(r"max_daily_amount.*\n", "", shop.tables)
    shop.tables = re.sub(r"max_amount_without_ap2.*", "max_amount_without_ap2 = 20000", shop.tables)
    shop.complete_config = str
    shop.write_config()
    refusal = shop.run("serve", status=2)
    assert '"200.00" for EUR 200.00' in refusal and "public_test_payments = true" in refusal
    assert ("percent = 0" if "[[taxes]]" not in shop.tables else "once_per_customer") in refusal
    shop.complete_config = upgraded
