"""verify.html, opened from a disk in Chromium, with the network off."""

import json

import pytest
from buyer import b64
from new_shop import NewShop
from packages import PAGE, vector
from playwright.sync_api import expect


@pytest.fixture
def page(browser):
    page = browser.new_context(offline=True, viewport={"width": 360, "height": 740}).new_page()
    seen = []
    page.on("request", lambda request: seen.append(request.url))
    page.on("console", lambda message: seen.append(message.text))
    page.on("pageerror", lambda error: seen.append(str(error)))
    page.goto(PAGE.as_uri())
    yield page
    assert [each for each in seen if not each.startswith("blob:")] == [PAGE.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def choose(page, contents, chooser="#files"):
    page.set_input_files(chooser, {"name": "file", "mimeType": "application/json", "buffer": contents})


def says(page, headline):
    expect(page.locator("#verdict h2")).to_contain_text(headline, timeout=30_000)
    return page.locator("#verdict").inner_text() + page.locator("#report").inner_text()


def test_a_dispute_file_and_a_ledger_verify_until_one_byte_changes(page, tmp_path):
    with NewShop(tmp_path, "--shop", "--sandbox") as shop:
        order = shop.start().buy()["order"]["id"]
        bundle = shop.buyer.send("GET", "/.well-known/spiffe-bundle.json")[1]
        dispute, export = shop.run("dispute", "export", order), shop.run("ledger", "export")
    root_key = next(key["kid"] for key in json.loads(bundle)["keys"] if key["use"] == "jwt-svid")
    for text in dispute, export:
        for contents in text.encode(), text.replace("\n", "\r\n").encode("utf-16"):
            choose(page, contents)
            shown = says(page, "The file is intact. Now confirm who signed it")
            assert root_key in shown and "from your own records" in shown
            at = text.index('"EUR"') + 1
            choose(page, (text[:at] + "F" + text[at + 1 :]).encode())
            says(page, "Rejected: it does not verify")
    choose(page, json.dumps({"verify": "dispute", "file": json.loads(dispute)}).encode())
    says(page, "Now confirm who signed it")
    choose(page, dispute.encode()[:-9])
    assert "not valid JSON" in says(page, "Rejected: it cannot be checked")

    choose(page, dispute.encode())
    choose(page, bundle, "[data-fills=seller_keys]")
    assert "What was charged" in says(page, "Verified: the seller signed this file")
    stranger = {"keys": [{**vector("v01")["seller_jwk"], "use": "jwt-svid"}]}
    choose(page, json.dumps(stranger).encode(), "[data-fills=seller_keys]")
    assert "not in the trust bundle" in says(page, "Rejected: it does not verify")


def test_a_pasted_pair_is_drawn_and_is_verified_only_with_its_keys(page):
    case = vector("v03")
    page.fill("#text", f"{case['payment_chain']}\n{case['checkout_chain']}\n")
    assert "expired" in says(page, "Rejected")
    page.click("#keys summary")
    page.fill("#now", page.evaluate("(now) => new Date(now * 1000).toISOString().slice(0, 19)", case["now"]))
    assert "the issuer's keys and the seller's keys" in says(page, "Not verified yet")
    signers = page.locator(".columns .signer").all_inner_texts()
    assert signers == ["Must be signed by the issuer", "Signed by the agent", "Signed by the agent"] * 2
    assert page.get_by_text("What was disclosed").count() == 6
    expect(page.locator("li.passed", has_text="payment.amount_range: at most EUR").first).to_be_visible()

    page.fill("#issuer", json.dumps(case["issuer_jwks"]))
    page.fill("#seller_keys", json.dumps(case["seller_jwk"]))
    page.fill("#expected_aud", case["expected_aud"])
    page.fill("#expected_nonce", case["expected_nonce"])
    expect(page.locator("#verdict h2")).to_have_text("Verified", timeout=30_000)
    assert "were trusted as the issuer's" in page.locator("#report").inner_text()


def test_the_token_that_fails_is_marked(page):
    for name, token, why in (
        ("y09", "Wallet's hop", "signature does not verify"),
        ("x57", "Root", "checkout.line_items"),
    ):
        page.fill("#text", json.dumps(vector(name)))
        expect(page.locator("#verdict")).to_contain_text(why, timeout=30_000)
        expect(page.locator(".token.failed h3").first).to_have_text(token)


def test_input_stays_text(page):
    markup = "<img src=x onerror=alert(1)>\u202e"
    parts = [{"alg": "ES256", "typ": "mandate+jwt", "kid": markup}, {markup: markup, "iss": markup}]
    page.fill("#text", ".".join(b64(json.dumps(part).encode()) for part in parts) + ".AAAA")
    says(page, "Rejected")
    shown = page.locator("#report").text_content()
    assert "<img src=x" in shown and "\u202e" not in shown and page.locator("img").count() == 0
