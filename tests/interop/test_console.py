"""The console, in headless Chromium."""

import urllib.parse

import pytest
from new_shop import NewShop
from playwright.sync_api import expect

MARKUP = '"><img id=planted src=x onerror=alert(1)>'


@pytest.fixture
def tables():
    return '[ledger]\naccess = "operator"\n'


@pytest.fixture
def page(shop, browser):
    token = shop.run("token", "--subject", "reader", "--scope", "ledger:read").strip()
    page = browser.new_page(base_url=shop.url)
    page.route(lambda url: not url.startswith(shop.url), lambda route: pytest.fail(route.request.url))
    page.goto("/console")
    page.get_by_label("Operator token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    return page


def purchase(shop, cap, **tags):
    quote = shop.anonymous_search()
    shop.buyer.call("create_checkout", {**shop.buyer.checkout_input(shop.mandates(cap), quote["quote_jws"]), **tags})
    return quote


def test_a_refusal_and_a_sale_are_found_by_keyboard_on_a_phone(shop, page):
    sold, *_ = purchase(shop, 90_000), purchase(shop, 1), purchase(shop, 1, exercise="R-20")
    page.set_viewport_size({"width": 360, "height": 740})
    policy = page.goto("/console").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    takings = f"EUR {sold['total'] // 100}.{sold['total'] % 100:02}"
    tiles = "sales", "takings", "refusals", "test-refusals"
    assert [page.inner_text(f"#{tile}") for tile in tiles] == ["1", takings, "1", "1"]
    assert all(page.locator(f"rect.{tone}[height='1']").bounding_box()["height"] > 50 for tone in ("good", "bad"))

    def follow(text):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.matches('a') && document.activeElement.innerText") == text:
                assert page.evaluate("document.documentElement.scrollWidth") <= 360
                with page.expect_navigation():
                    return page.keyboard.press("Enter")
        raise AssertionError(f"the keyboard does not reach {text}")

    follow("amount_exceeds_cap")
    (link,) = page.get_by_role("table", name="Ledger entries").locator("td:first-child a").all_inner_texts()
    follow(link)
    assert page.locator(".checks strong").all_inner_texts() == ["Passed"] * 7 + ["Failed"] + ["Not reached"] * 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.goto("/console")
    page.get_by_label("correlation id").fill(sold["id"])
    page.keyboard.press("Enter")
    expect(page.locator(".entries td:first-child a")).to_have_count(4)
    page.locator(".entries td:first-child a").first.click()
    for words in ("flight:MAD-LHR", "pi_sim_", "Receipt's hash", "tlog-proof", "Not asked"):
        expect(page.locator("main")).to_contain_text(words)

    page.goto("/console?exercise=R-20")
    expect(page.get_by_role("row").filter(has_text="R-20")).to_contain_text("amount_exceeds_cap")


def test_a_run_of_the_vectors_shows_each_verdict(browser, tmp_path):
    with NewShop(tmp_path, "--sandbox") as shop:
        shop.start().run("exercise", "--url", shop.url, "A-01", "R-43")
        page = browser.new_page(base_url=shop.url)
        page.goto("/console")
        page.get_by_label("Operator token").fill(shop.run("token", "--subject", "me", "--scope", "ledger:read").strip())
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="Test vectors").click()
        verdict = page.get_by_role("row").filter(has_text="One minor unit over the cap").first.locator("td").last
        for width in 360, 1280:
            page.set_viewport_size({"width": width, "height": 740})
            expect(verdict).to_have_text("passed")
            assert verdict.bounding_box()["x"] + verdict.bounding_box()["width"] <= width


def test_markup_stays_text(shop, page):
    purchase(shop, 90_000)
    for name in ("exercise", "correlation_id", "quote_id", "currency", "mandate_jws", MARKUP):
        shop.buyer.call("create_checkout", {"quote_id": "q", "merchant_id": "m", "currency": "EUR", name: MARKUP})
    query = urllib.parse.urlencode(dict.fromkeys(("type", "reason", "exercise", "id", "buyer"), MARKUP))
    page.goto("/console")
    stories = page.locator(".entries td:first-child a").evaluate_all("links => links.map(link => link.href)")
    assert len(stories) > 6
    for url in (*stories, "/console/exercises", f"/console/exercises?{query}", "/console", f"/console?{query}"):
        page.goto(url)
        assert page.locator("h1").count() == 1 and page.locator("#planted").count() == 0
    assert page.get_by_label("Exercise").input_value() == MARKUP
