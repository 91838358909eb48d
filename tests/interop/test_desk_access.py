"""Who may open the admin API and the console, and what buyers' text can do there."""

import json
import pathlib
import re
import socket

import pytest
from buyer import digest
from desk import Api, Console, token
from person import Page, addressed

SCOPES = ("ledger:read", "orders:read", "orders:write", "stock:write")
MARKUP = '=1+1"><img id=planted src=x>'
# The scopes that open each of the console's routes, on a ledger that is closed.
CONSOLE = {
    ("GET", "/console"): {"ledger:read", "orders:read"},
    ("GET", "/console/summary"): {"ledger:read"},
    ("GET", "/console/ledger.csv"): {"ledger:read"},
    ("GET", "/console/orders/{id}/dispute-file"): {"orders:read"},
    ("POST", "/console/slips"): {"orders:read"},
    ("POST", "/console/parcels"): {"orders:write"},
    ("GET", "/console/exercises"): {"ledger:read"},
    ("GET", "/console/transactions/{id}"): {"ledger:read"},
    ("GET", "/console/orders"): {"orders:read"},
    ("GET", "/console/orders/{id}"): {"orders:read"},
    ("GET", "/console/orders/{id}/slip"): {"orders:read"},
    ("POST", "/console/orders/{id}"): {"orders:write"},
    ("POST", "/console/payments/{id}"): {"orders:write"},
    ("POST", "/console/alerts/dismiss"): {"orders:write"},
    ("GET", "/console/stock"): {"orders:read", "stock:write"},
    ("POST", "/console/stock"): {"stock:write"},
    ("POST", "/console/stock/entered"): {"stock:write"},
    ("GET", "/console/customers"): {"orders:read"},
    ("POST", "/console/customers/export"): {"orders:read"},
    ("POST", "/console/customers/erase"): {"orders:write"},
    ("GET", "/console/report"): {"orders:read"},
}


def restart(shop, top):
    shop.top = top
    return shop.start()


def story_of(shop, request_id):
    found = Page(f"{shop.url}/console?id={request_id}")
    return Page(shop.url + re.search(r"/console/transactions/[\w-]+", found.location or found.html)[0])


def test_the_table_has_every_route_of_the_console():
    source = (pathlib.Path(__file__).parents[2] / "src/api/console/routes.rs").read_text()
    routed = {(method, path) for path, method in re.findall(r'route\("(.*?)", guarded\((\w+)', source)}
    assert {each for each in routed if "/sign-" not in each[1]} - {("GET", "/console/")} == set(CONSOLE)


@pytest.mark.parametrize("access", ["public", "operator"])
def test_every_route_needs_its_scope(agent, access):
    shop, order = restart(agent.shop, f'ledger.access = "{access}"'), agent.buy(addressed())
    paths = json.loads(Page(f"{shop.url}/openapi.json").html)["paths"]
    admin = {
        (method.upper(), path): {each["bearer"][0] for each in about["security"]}
        for path, methods in paths.items()
        for method, about in methods.items()
        if path.startswith("/admin")
    }
    assert len(admin) == 23 and all(scopes and "ledger:read" not in scopes for scopes in admin.values())
    bearers = {"nobody": None, "buyer": shop.token(), **{scope: token(shop, scope) for scope in SCOPES}}
    for (method, path), scopes in {**admin, **CONSOLE}.items():
        for who, bearer in bearers.items():
            headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
            page = Page(shop.url + re.sub("{.*?}", order, path), "?" if method == "POST" else None, headers)
            is_kept_out = page.status in (401, 403) and "origin_forbidden" not in page.html
            assert is_kept_out != (who in scopes or (access == "public" and "ledger:read" in scopes)), (path, who)
            assert "orders:read" in who or not re.search("Beispielweg|buyer@", page.html), (path, who)
    writer = {"Authorization": f"Bearer {bearers['orders:write']}"}
    form_token = digest(f'["form","{bearers["orders:write"]}"]')
    asked = Page(f"{shop.url}/console/orders/{order}", f"action=refund_all&id=1&form_token={form_token}", writer)
    assert asked.status == 200 and "Buyer" not in asked.text and Api(shop).state(order) == "to_ship"


def test_a_session_takes_no_post_from_another_site_and_ends_with_signing_out(agent, phone):
    shop, order = agent.shop, agent.buy(addressed())
    Console(shop, phone).open(order)
    (cookie,) = phone.context.cookies()
    assert cookie["httpOnly"] and cookie["sameSite"] == "Lax"
    session, url = {"Cookie": f"{cookie['name']}={cookie['value']}"}, f"{shop.url}/console/orders/{order}"
    form = f"action=cancel&id=1&form_token={phone.locator('[name=form_token]').first.input_value()}"
    assert Page(url, "action=cancel&id=1", session).status == 403
    for header in ({"Sec-Fetch-Site": "same-site"}, {"Origin": "https://elsewhere.test"}):
        assert Page(url, form, session | header).status == 403
    phone.get_by_role("button", name="Sign out").click()
    assert (Page(url, form, session).status, Api(shop).state(order)) == (401, "to_ship")


def test_buyers_text_stays_text_and_every_page_fits_a_phone(agent, phone):
    fields = dict.fromkeys(("first_name", "street_address", "address_locality"), MARKUP + "W" * 80)
    shop, order = agent.shop, agent.buy(addressed(quantity=2, **fields))
    assert Api(shop).ship(order, 1, MARKUP)
    Console(shop, phone)
    story = story_of(shop, shop.facts("checkout.completed")[0]["request_id"]).url.split("/console")[1]
    personal = ("", "/orders", f"/orders/{order}", f"/orders/{order}/slip")
    for path in (*personal, story, "/stock", "/customers", "/report", "/exercises", "/nowhere"):
        phone.goto(f"{shop.url}/console{path}")
        assert (phone.locator("#planted").count(), phone.locator("h1").count() > 0) == (0, True), path
        assert phone.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert (MARKUP in phone.inner_text("main")) == (path in personal), path
    assert "=1+1" not in shop.run("report", "--format", "csv") + shop.run("ledger", "export", "--format", "csv")


def test_admin_listen_takes_both_off_the_public_address(agent):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        private = f"127.0.0.1:{free.getsockname()[1]}"
    shop = restart(agent.shop, f'admin.listen = "{private}"')
    headers = {"Authorization": f"Bearer {token(shop, 'desk')}"}
    for path in ("/admin/orders", "/console/orders"):
        assert [Page(base + path, None, headers).status for base in (shop.url, f"http://{private}")] == [404, 200]
    assert Page(f"http://{private}/admin/orders").status == 401


def test_closed_metrics_need_a_token(agent):
    shop = restart(agent.shop, 'metrics.access = "operator"')
    reader = {"Authorization": f"Bearer {token(shop, 'ledger:read')}"}
    assert [Page(f"{shop.url}/metrics", None, headers).status for headers in ({}, reader)] == [401, 200]


def test_a_refusal_is_found_with_its_cause_and_a_platforms_word_is_no_mandate(agent):
    shop, order = agent.shop, agent.buy(addressed())
    refused = Page(f"{shop.url}/ucp/orders/{order}", None, {**agent.headers, "X-API-Key": "not-the-key"})
    (facts,) = shop.facts("request.refused")
    assert facts["request_id"] in refused.html + str(refused.headers)
    story = story_of(shop, facts["request_id"]).text
    assert facts["reason"] in story and facts["cause"] in story and "not-the-key" not in story

    sale = story_of(shop, shop.facts("checkout.completed")[0]["request_id"]).text
    assert "no mandate" in sale.lower() and not re.search(r"Authority signed\W*Passed", sale)


@pytest.mark.parametrize(("live", "takings"), [(False, "0"), (True, "1")])
def test_a_tag_sets_a_purchase_apart_only_if_no_real_money_moved(agent, live, takings):
    shop = agent.shop
    if live:
        shop.kill()
        shop.environment["STRIPE_SECRET_KEY"], shop.top = "sk_live_key", 'public_url = "https://shop.example"'
        shop.top += '\ndata_dir = "live"\nledger.access = "public"\nfares.source = "none"'
        shop.tables = shop.tables.replace("[merchant]", '[merchant]\nname = "Mugs"\ntimezone = "UTC"')
        shop.tables = shop.tables.replace("shop.example", "shop.test").replace("WELCOME10", "TEN")
        shop.start()
    body = {
        "payment": {
            "instruments": [
                {"id": "1", "handler_id": "stripe", "type": "card", "credential": {"type": "token", "token": "pm_1"}}
            ]
        }
    }
    assert agent.complete(agent.create(addressed()), body={**body, "exercise": "A-01"})["status"] == "completed"
    assert re.search(r'id="sales"[^>]*>(\d+)', Page(f"{shop.url}/console").html)[1] == takings
    assert Api(shop).get("/orders")["orders"][0]["state"] == ("to_ship" if live else "exercise")
