"""The settings of a shop that taxes nothing, asks for no details and opens its ledger, for tests of other things."""

import re
import tomllib


def with_line(text, table, line):
    """Adds a setting to a table, unless it has that key."""
    stated = tomllib.loads(text).get(table)
    if line.split(" = ")[0] in (stated or {}):
        return text
    if re.search(rf"(?m)^\[{table}\]$", text):
        return re.sub(rf"(?m)^\[{table}\]$", f"[{table}]\n{line}", text)
    return f"{text}\n[{table}]\n{line}\n" if stated is None else f"{table}.{line}\n{text}"


def with_plain_settings(text):
    try:
        stated = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return text
    lines = [("metrics", 'access = "public"')]
    if "public_url" not in stated:
        lines.append(("ledger", 'access = "public"'))
    if "catalog" in stated or "backend" in stated:
        lines += [("checkout", "require = []"), ("checkout", "pay_page = false"), ("fares", 'source = "fixture"')]
        lines.append(("rail", "public_test_payments = true"))
    if "products" in stated.get("catalog", {}):
        lines += [("catalog", "prices_include_tax = false"), ("catalog", "stock_lag_seconds = 0")]
        text += "" if "taxes" in stated else "\n[[taxes]]\npercent = 0\n"
    if "on_sale_items" not in text:
        text = text.replace("[[discounts]]\n", "[[discounts]]\non_sale_items = true\nonce_per_customer = false\n")
    for table, line in lines:
        text = with_line(text, table, line)
    return text
