"""The questions that people bring to the ledger."""

import csv
import decimal
import json
import pathlib
import random
import re
import uuid

import pytest
import releases
from buyer import Buyer
from conftest import Shop, postgres_tool
from desk import Api
from helpers import eventually, later
from listed_shop import Client, cart, listing
from new_shop import NewShop
from person import Page
from playwright.sync_api import expect
from test_console import MARKUP, purchase

ISSUER = "https://python-authority.test"
MANUAL = pathlib.Path(__file__).parents[2] / "docs/guides/inspecting-the-ledger.md"


def entries(shop, *flags):
    return [json.loads(line) for line in shop.run("ledger", "list", "--json", *flags).splitlines()]


def summary(shop, *flags):
    return json.loads(shop.run("ledger", "summary", "--json", *flags))


def is_counted(shop):
    """Whether the stored counts have caught up with the ledger."""
    counted = shop.sql("SELECT value FROM settings WHERE name = 'tallied'")
    return counted and [str(json.loads(counted[0])["seq"])] == shop.sql("SELECT max(seq) FROM ledger")


def minor(cells):
    return int(100 * sum(decimal.Decimal(cell or 0) for cell in cells))


def column(text, name):
    return [row[name] for row in csv.DictReader(text.splitlines())]


class TestOnEachDatabase:
    @pytest.fixture
    def environment(self, database):
        return database

    def test_a_buyer_is_found_and_its_refusal_has_its_figures(self, shop, tmp_path):
        total = purchase(shop, 90_000)["total"]
        purchase(shop, total - 350)
        shop.anonymous_search()
        (tmp_path / "export.jsonl").write_text(shop.run("ledger", "export"))
        key = shop.key.thumbprint()
        kinds = ["checkout.authorized", "payment_intent.created", "checkout.completed", "request.refused"]
        for place in [], ["--url", shop.url], ["--file", "export.jsonl"]:
            for who in f"--buyer={Buyer.domain.upper()}", f"--agent-key={key}", f"--issuer={ISSUER}":
                assert [each["type"] for each in entries(shop, who, "--from", "7d", *place)] == kinds
            assert not entries(shop, "--buyer", Buyer.domain, "--to", "yesterday", *place)
            failing = summary(shop, "--by", "issuer", *place)["rows"][0]
            assert [failing[name] for name in ("group", "calls", "sales", "refusals")] == [ISSUER, 2, 1, 1]
            assert [row["group"] for row in summary(shop, "--by", "check", *place)["rows"]] == ["8", ""]
            assert summary(shop, "--by", "reason", "--buyer", Buyer.domain, *place)["total"]["calls"] == 2
            assert summary(shop, *place)["total"]["calls"] == 5

        (facts,) = shop.facts("request.refused")
        figures = [facts[name] for name in ("constraint", "amount", "limit", "over_by")]
        assert figures == ["payment.amount_range", total, total - 350, 350]
        line = shop.run("ledger", "list", "--reason", "amount_exceeds_cap")
        assert Buyer.domain in line and "That is EUR 3.50 too much." in line
        (tmp_path / "some.jsonl").write_text(shop.run("ledger", "export", "--from", "today", "--buyer", Buyer.domain))
        assert len(entries(shop, "--file", "some.jsonl")) == 4
        assert "only some of the entries" in shop.run("ledger", "verify", "--file", "some.jsonl", status=2)

    def test_the_manuals_queries_run_and_the_view_cannot_be_written(self, shop):
        total = purchase(shop, 90_000)["total"]
        purchase(shop, total - 350)
        (order,) = (facts["order_id"] for facts in shop.facts("checkout.completed"))
        shop.run("refund", order, "--amount", "1.00", "--id", "one")
        queries = re.findall(r"```sql\n--[^\n]*\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        answers = [shop.sql(query.replace("agent.example", Buyer.domain)) for query in queries]
        assert [len(answer) for answer in answers] == [1, 5, 1, 1, 1]
        assert answers[2][0].startswith(ISSUER) and answers[4][0].startswith(order)
        assert shop.sql("SELECT sum(net) FROM ledger_entries") == [str(total - 100)]
        documented = re.findall(
            r"`(\w+)`", "".join(re.findall(r"(?m)^\| (`.*?) \|", MANUAL.read_text().split("## SQL")[1]))
        )
        assert len(documented) == 27 and shop.sql(f"SELECT {', '.join(documented)} FROM ledger_entries")
        with pytest.raises(Exception, match=r"view|non-zero"):
            shop.sql("DELETE FROM ledger_entries")


@pytest.mark.parametrize("release", ["0.1-in-flight", "0.2-in-flight"])
def test_older_entries_are_found_by_what_they_recorded(tmp_path, database, release):
    shop = Shop(tmp_path, "", database)
    shop.write_config()
    releases.thaw(shop, release)
    everything = entries(shop)
    recorded = {
        "--buyer": lambda facts: (facts["actor"] or {}).get("domain"),
        "--agent-key": lambda facts: (facts["actor"] or {}).get("kid"),
        "--issuer": lambda facts: facts.get("mandate_issuer"),
    }
    for flag, value_of in recorded.items():
        values = {value_of(each["facts"]) for each in everything} - {None}
        assert values or flag == "--agent-key"
        for value in values:
            assert entries(shop, f"{flag}={value}") == [each for each in everything if value_of(each["facts"]) == value]
    numbers = [json.loads(line)["order_number"] for line in shop.run("orders", "list", "--json").splitlines()]
    assert sorted(numbers) == list(range(1001, 1001 + len(shop.facts("checkout.completed"))))
    with pytest.raises(Exception, match=r"append-only|non-zero"):
        shop.sql("UPDATE ledger SET buyer = 'someone.else'")
    if url := database.get("DATABASE_URL"):
        assert "ledger_entries" in postgres_tool("psql", url, "-c", r"\dv")


def test_a_shop_names_an_unlisted_agents_key_and_the_callers_own_ids(tmp_path):
    with NewShop(tmp_path, "--shop", "--sandbox") as shop:
        shop.start().buy("--pay", "ap2")
        (sale,) = shop.facts("checkout.completed")
        assert sale["mandate_format"] == "ap2" and len(entries(shop, f"--agent-key={sale['agent_key']}")) >= 3

        request, headers = str(uuid.uuid4()), {"UCP-Agent": f'profile="{shop.url}/ucp/guest-profile"'}
        for own_request in request.upper(), "my request 7":
            body = json.dumps(cart("mug-blue", correlation_id="nightly run 12")).encode()
            assert (
                shop.buyer.send("POST", "/ucp/checkout-sessions", body, {**headers, "Request-Id": own_request})[0]
                == 201
            )
        run = entries(shop, "--correlation-id", "nightly run 12")
        assert [each["facts"]["correlation_source"] for each in run] == ["buyer"] * 2
        assert run[0]["facts"]["caller_request_id"] == request and entries(shop, "--request-id", request) == run[:1]
        assert [json.loads(shop.run("ledger", "show", "--json", "my request 7"))] == run[1:]
        assert not re.search("nightly|my request", shop.run("ledger", "export"))


def test_a_cause_has_the_sellers_values_and_none_of_the_callers_text(client):
    shop, secret = client.shop, "hunter2"
    assert "messages" in client.complete(client.create(cart("lamp", 2)))
    client.create(cart(secret))
    Client(shop, secret).create()
    good = shop.buyer.checkout_input(shop.mandates(90_000), shop.anonymous_search()["quote_jws"])
    for name in (*good, "quote_hash", "exercise", secret):
        shop.buyer.call("create_checkout", {**good, name: secret})
    refusals = shop.facts("request.refused")
    assert (refusals[0]["cause"], refusals[0]["item_id"]) == ("The shop cannot supply 2 of Lamp.", "lamp")
    assert any('merchant_id must be "demo-travel-seller"' in each["cause"] for each in refusals)
    assert len(refusals) > 8 and not re.search(f"{secret}|…", shop.run("ledger", "export"))


@pytest.mark.parametrize(("seed", "zone"), [(1, "Europe/Berlin"), (2, "Asia/Kolkata"), (3, "America/New_York")])
def test_every_reader_gives_the_same_revenue(tmp_path, database, seed, zone):
    """Purchases, tests, refunds and chargebacks, over a calendar that runs through the end of a month."""
    chance = random.Random(seed)
    (tmp_path / "products.csv").write_text("id,title,price,tax_class\nmug,Mug,12.55,\ntea,Tea,8.93,low\n")
    tables = (
        f'[merchant]\ntimezone = "{zone}"\n[catalog]\nproducts = "products.csv"\n[limits]\nrequests_per_second = 0\n'
    )
    tables += '[[taxes]]\npercent = 19\n[[taxes]]\nclass = "low"\npercent = 7\n' + listing(tmp_path, "platform")
    shop = Shop(tmp_path, tables, database)
    client, orders, expected = Client(shop), [], 0
    try:
        for start in "2031-01-30 23:10:00", "2031-01-31 22:40:00", "2031-02-01 03:20:00":
            shop.environment = {**database, **later(f"@{start}"), "TZ": "UTC"}
            api = Api(shop.start())
            lost = len(shop.facts("payment.disputed"))
            for token in "sim_chargeback_lost", *chance.choices(["ok", "ok", "sim_decline", "sim_refund_fails"], k=7):
                tag = {"exercise": "A-01"} if chance.random() < 0.3 else {}
                lines = [{"item": {"id": item}, "quantity": chance.randint(1, 4)} for item in ("mug", "tea")]
                checkout = client.create({"line_items": lines, **tag})
                reply = client.complete(checkout, body={**releases.card(token), **tag})
                if "order" in reply and token == "sim_chargeback_lost":
                    lost += 2
                elif "order" in reply:
                    orders.append((reply["order"]["id"], bool(tag)))
                    expected += 0 if tag else reply["totals"][-1]["amount"]
            for order, is_test in chance.sample(orders, min(3, len(orders))):
                asked = chance.choice([{}, {"amount": 333}, {"lines": [{"id": "tea", "quantity": 1}]}])
                refund = api.send("POST", f"/orders/{order}/refunds", asked)[1].get("refund", {})
                expected -= refund["amount"] if refund.get("state") == "done" and not is_test else 0
            eventually(lambda: len(shop.facts("payment.disputed")) == lost)  # noqa: B023
        eventually(lambda: is_counted(shop))
        shop.stop()
        # The seller has not counted this one, so the readers must add it themselves.
        last = next(order for order, is_test in reversed(orders) if not is_test)
        refund = json.loads(shop.run("refund", last, "--amount=0.01", "--id=late", "--json", status=(0, 1)))
        expected -= refund["status"] == "refunded"
        shop.environment = {**shop.environment, **later("@2031-02-01 04:00:00")}
        (tmp_path / "export.jsonl").write_text(shop.run("ledger", "export"))
        assert summary(shop)["total"]["money"][0]["net"] == expected
        assert minor(column(shop.run("ledger", "export", "--format=csv", "--file=export.jsonl"), "net")) == expected
        assert summary(shop, "--file=export.jsonl")["total"] == summary(shop)["total"]
        assert shop.sql("SELECT sum(net) FROM ledger_entries") == [str(expected)]

        api, cut = Api(shop.start()), entries(shop, "--type=checkout.completed")[9]["at"]
        periods = [
            ("2031-01", "2031-02"),
            ("2031-01", "2031-01"),
            ("2031-02-01", "2031-02"),
            (cut, "today"),
            ("3d", cut),
        ]
        for start, end in periods:
            flags, query = [f"--from={start}", f"--to={end}"], f"from={start}&to={end}"
            tile = re.search(r'id="takings">EUR (.*?)<', api.page(f"/console?{query}").html)[1]
            revenue = {
                "console": minor([tile]),
                "ledger.csv": minor(column(shop.run("ledger", "export", "--format=csv", *flags), "net")),
                "remote": minor(column(shop.run("ledger", "export", "--format=csv", "--url", shop.url, *flags), "net")),
                "orders.csv": minor(column(shop.run("orders", "export", *flags), "gross")),
                "downloaded": minor(column(api.page(f"/console/report?format=orders&{query}").html, "gross")),
                "report": minor(column(shop.run("report", "--format=csv", *flags), "net_incl_tax")),
            }
            for by in "buyer", "issuer", "reason", "check", "day":
                revenue[by] = minor(column(shop.run("ledger", "summary", "--by", by, "--format=csv", *flags), "net"))
            assert len(set(revenue.values())) == 1, (start, end, revenue)
            assert (start, end) != periods[0] or revenue["report"] == expected
    finally:
        shop.kill()


class TestInABrowser:
    @pytest.fixture
    def tables(self):
        return '[ledger]\naccess = "operator"\n'

    @pytest.mark.parametrize("width", [360, 1280])
    def test_each_question_takes_three_clicks(self, shop, browser, width):
        total = purchase(shop, 90_000)["total"]
        purchase(shop, total - 350)
        page = browser.new_page(base_url=shop.url, viewport={"width": width, "height": 740})
        page.goto("/console/summary?by=issuer")
        page.get_by_label("Operator token").fill(Api(shop).token)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("row").nth(0 if width == 360 else 1)).to_contain_text(ISSUER)

        def click(name):
            page.get_by_role("link", name=name, exact=True).first.click()
            assert page.evaluate("document.documentElement.scrollWidth") <= width

        click("Summary")
        click(Buyer.domain)
        rows = page.get_by_role("table", name="Ledger entries").locator("tbody tr")
        expect(rows).to_have_count(4)
        expect(rows.first).to_contain_text("That is EUR 3.50 too much.")
        with page.expect_download() as download:
            click("Download as CSV")
        assert column(download.value.path().read_text(), "over_by") == ["", "", "", "3.50"]
        click("30 days")
        expect(rows).to_have_count(4)

        rows.nth(1).get_by_role("link").first.click()
        expect(page.locator(":target")).to_contain_text(shop.key.thumbprint())
        with page.expect_download() as download:
            click("Signed dispute file")
        assert "verifies" in shop.run("dispute", "verify", download.value.path())
        click("Evidence to print")
        expect(page.locator("body")).to_contain_text(re.compile("test purchase.*Flight .* leaves MAD", re.DOTALL))

    def test_a_wrong_address_gets_a_page_with_a_way_back(self, shop):
        headers = {"Authorization": f"Bearer {Api(shop).token}", "Accept": "text/html"}
        assert Page(f"{shop.url}/console/", headers=headers).location == "/console"
        for path in (
            "?range=1y",
            "/summary?from=" + MARKUP.replace(" ", "+").replace('"', "%22").replace("<", "%3C").replace(">", "%3E"),
            "/report?from=2027-02-02&to=2027-02-01",
        ):
            page = Page(f"{shop.url}/console{path}", headers=headers)
            assert page.status == 400 and "Back to the console" in page.text and "<img" not in page.html
            assert not re.search("deserialize|schemas", page.text)
