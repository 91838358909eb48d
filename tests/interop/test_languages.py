"""Every language has every message, no template has text of its own, and a merchant can change or add any."""

import pathlib
import re

import pytest
from person import BUYER, Page, addressed

SRC = pathlib.Path(__file__).parents[2] / "src"
MESSAGES = SRC / "locale/messages"
TEMPLATES = [
    *(SRC / "api/templates/checkout_page").glob("*.html"),
    *(SRC / "orders/templates").glob("email.*"),
    SRC / "api/templates/desk/slip_sheet.html",
]


def messages(language):
    """The variables and link targets of each message and attribute."""
    found, key = {}, None
    for line in (MESSAGES / f"{language}.ftl").read_text().splitlines():
        if start := re.match(r"([\w-]+) =| +(\.\w+) =", line):
            key = start[1] or key + start[2]
            found[key] = set()
        if key and not line.startswith("#"):
            found[key] |= set(re.findall(r"\$\w+|\]\(\w+\)", line))
    return found


def own_text(template):
    """The words that a template would show whatever the language."""
    bare = re.sub(r"{%.*?%}|{{.*?}}|{#.*?#}", "", template, flags=re.DOTALL)
    spoken = re.findall(r'(?:alt|title|placeholder|aria-label)="(.*?)"', bare)
    return re.findall(r"[^\W\d]+", " ".join([re.sub(r'<[^>]*>|aria-\w+=".*?"', "", bare), *spoken]))


@pytest.mark.parametrize("language", ["de", "es", "fr", "it", "nl"])
def test_a_language_has_every_message(language):
    assert messages(language) == messages("en") and len(messages("en")) > 200


def test_the_code_and_the_messages_name_the_same_ids():
    ids = {key for key in messages("en") if "." not in key}
    folders = ("locale", "api/checkout_page", "api/ucp", "orders/mail")
    code = "".join(file.read_text() for file in [*TEMPLATES, *(f for d in folders for f in (SRC / d).glob("*.rs"))])
    families = "|".join({key.split("-")[0] for key in ids} - {"code"})
    named = re.findall(rf'(?<!id=)"((?:{families})(?:-[a-z]+)+)"', code) + re.findall(r'say\("(.*?)"', code)
    assert set(named) <= ids and [key for key in ids if f'"{key}"' not in code] == []


def test_no_template_has_untranslated_text():
    assert {file.name: own_text(file.read_text()) for file in TEMPLATES if own_text(file.read_text())} == {}
    assert own_text('<p title="Hint">{{ t.say("a") }} {% if b %}Pay{% endif %}</p>') == ["Pay", "Hint"]


@pytest.mark.parametrize("rail", ["simulation"])
def test_the_checkout_chooses_before_the_browser_and_the_browser_before_the_merchant(agent):
    agent.shop.tables = agent.shop.tables.replace("[merchant]", '[merchant]\nlanguage = "nl"')
    agent.shop.start()

    def language(context, browser):
        url = agent.create({**addressed(), "context": {"language": context}})["continue_url"]
        return re.search('<html lang="(.*?)"', Page(url, headers={"Accept-Language": browser}).html)[1]

    assert language("fr-CA", "de") == "fr-CA"
    assert language("ja", "ko, it;q=0.5, es;q=0.8") == "es"
    assert language('"><b>', "*") == "nl"
    assert "Dieser Link" in Page(f"{agent.shop.url}/shop/other", headers={"Accept-Language": "de"}).text


def test_an_agent_gets_its_persons_language_and_the_order_keeps_it(agent, mailpit):
    wanted = {**addressed("lamp", 2), "context": {"language": "de"}, "discounts": {"codes": ["NOPE"]}}
    checkout = agent.create(wanted)
    assert {each["content"] for each in checkout["messages"]} == {
        "Von Brass desk lamp ist nur noch 1 Stück verfügbar.",
        "Dieser Code ist unbekannt oder noch nicht gültig.",
        "Bitte prüfen und bestätigen Sie diese Bestellung selbst. "
        "Sie können den Kauf auf der Seite des Shops abschließen.",
    }
    checkout = agent.update(checkout, addressed("lamp"))
    assert checkout["totals"][0]["display_text"] == "Zwischensumme"
    assert agent.complete(checkout)["status"] == "completed"
    assert "153,90\xa0€" in mailpit.wait_for(BUYER, "ist bestätigt")["Text"]


@pytest.mark.parametrize("rail", ["simulation"])
def test_a_merchant_changes_a_message_or_adds_a_language_with_one_file(agent):
    shop, folder = agent.shop, agent.shop.folder / "messages"
    folder.mkdir()
    (folder / "de.ftl").write_text("# Ours\rcheckout-pay = Jetzt <kaufen>\r\n", encoding="utf-16")
    (folder / "pt_BR.ftl").write_text(shop.run("messages", "es").replace("Finalizar compra", "Finalizar pedido"))
    url = agent.create(addressed())["continue_url"]
    shop.start()
    german, portuguese = (Page(url, headers={"Accept-Language": tag}) for tag in ("de-AT", "pt-BR"))
    assert "Jetzt <kaufen>" in german.text and "Ihre Angaben" in german.text
    assert "Finalizar pedido" in portuguese.text and "Alemanha" in portuguese.text
    shop.stop()
    for text, cause in [
        ("checkout-pey = Kaufen", "no message checkout-pey"),
        ("\ncheckout-pay: Kaufen", "line 2"),
        ("checkout-pay = Für { $summe } kaufen", "$summe"),
    ]:
        (folder / "de.ftl").write_text(text)
        assert re.search(f"de.ftl.*{re.escape(cause)}", shop.run("serve", status=2))
