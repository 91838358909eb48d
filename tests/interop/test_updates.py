"""Updates as UCP's own examples send them, and addresses as people write them."""

import pytest
from listed_shop import total
from ucp_conformance import assert_conforms
from ucp_platform import AUGUST
from ucp_shop import HOME, lines, more_tables, platform, said, server, shipping, tables, wanted  # noqa: F401

in_one_release = pytest.mark.parametrize("server", [AUGUST], indirect=True)
REQUIRE = '[checkout]\nrequire = ["email", "recipient", "address"]\n'


def method_of(checkout):
    return checkout["fulfillment"]["methods"][0]


def test_choosing_by_id_keeps_the_address(platform):
    made = platform.call("create_checkout", arguments=wanted())
    method = method_of(made)

    def update(**method):
        return platform.call("update_checkout", made["id"], {**wanted(), "fulfillment": shipping(**method)})

    for by_id in (
        {"selected_destination_id": "destination_1"},
        {"destinations": [{"id": "destination_1"}], "groups": method["groups"]},
    ):
        assert update(**by_id) == made
    express = update(
        id=method["id"], line_item_ids=["line_1"], groups=[{"id": "group_1", "selected_option_id": "express"}]
    )
    assert (express["status"], total(express), method_of(express)["destinations"]) == (
        "ready_for_complete",
        2090,
        method["destinations"],
    )

    for sent in ({}, {"destinations": [{**HOME, "id": "a"}, {**HOME, "id": "b"}]}):
        refused = update(selected_destination_id="unknown", **sent)
        assert said(refused)[0] == ("error", "checkout_incomplete", "selected_destination_id")
        assert platform.call("get_checkout", made["id"]) == express
    assert said(update(destinations=[{"id": "unknown"}], groups=method["groups"]))[0][1] == "checkout_incomplete"
    assert method_of(platform.call("update_checkout", made["id"], {"line_items": lines("mug")}))["destinations"] == []
    assert_conforms(platform)


def test_of_two_destinations_one_is_chosen_later(shop, platform):
    two = shipping(destinations=[HOME, {**HOME, "address_region": "OR", "postal_code": "97201"}])
    made = platform.call("create_checkout", arguments={**wanted(), "fulfillment": two})
    assert (made["status"], said(made)) == ("incomplete", [("error", "missing", "selected_destination_id")])
    for name, expected in (("destination_2", 1400), ("destination_1", 1540)):
        choice = shipping(selected_destination_id=name, groups=[{"selected_option_id": "standard"}])
        chosen = platform.call("update_checkout", made["id"], {**wanted(), "fulfillment": choice})
        assert (total(chosen), method_of(chosen)["selected_destination_id"]) == (expected, name)
    order = platform.call("complete_checkout", made["id"], platform.completion(None, "card"))["order"]
    shop.run("erase", order["id"], "--force")
    assert method_of(platform.call("get_checkout", made["id"]))["destinations"] == []
    assert_conforms(platform)


def test_a_line_keeps_its_id(platform):
    made = platform.call("create_checkout", arguments=wanted("mug", "tea", "lamp/é"))

    def ids(line_items):
        updated = platform.call("update_checkout", made["id"], {**wanted(), "line_items": line_items})
        assert method_of(updated)["line_item_ids"] == [line["id"] for line in updated["line_items"]]
        return method_of(updated)["line_item_ids"]

    assert ids(made["line_items"][1:]) == ["line_2", "line_3"]
    assert ids(lines("tea")) == ["line_2"]
    assert ids([*lines("tea"), {**lines("tea")[0], "id": "line_2"}, {**lines("mug")[0], "id": "line_2"}]) == [
        "line_4",
        "line_2",
        "line_5",
    ]
    order = platform.call("complete_checkout", made["id"], platform.completion(None, "card"))["order"]
    assert [line["id"] for line in platform.call("get_order", order["id"])["line_items"]] == [
        "line_4",
        "line_2",
        "line_5",
    ]


@in_one_release
@pytest.mark.parametrize("unit", [{"unit": "KGM"}, {"unit": "C62", "scale": 2}])
def test_a_line_in_another_unit_stays_as_it_was(platform, unit):
    made, changed = (
        platform.call("create_checkout", arguments=wanted("mug", "tea")),
        lines("mug", "tea", mug=500, tea=2),
    )
    changed[0]["item"]["quantity_unit"] = unit
    updated = platform.call("update_checkout", made["id"], {**wanted(), "line_items": changed})
    assert [line["quantity"] for line in updated["line_items"]] == [1, 2]
    assert (
        said(updated) == [("error", "item_unavailable", "line_items[0]")] and "C62" in updated["messages"][0]["content"]
    )
    assert [
        line["item"]["id"] for line in platform.call("create_checkout", arguments={"line_items": changed})["line_items"]
    ] == ["tea"]


def test_instruments_are_shown_without_their_credentials(shop, platform):
    paying = platform.completion(None, "secret-card")
    made = platform.call("create_checkout", arguments={**wanted(), **paying})
    shown = {"id": "1", "handler_id": "simulation", "type": "card"}
    assert made["payment"] == {"instruments": [shown]}
    paying["payment"]["instruments"][0]["id"] = "secret-card"
    done = platform.call("complete_checkout", made["id"], paying)
    assert done["payment"] == {"instruments": [{**shown, "id": "instrument_1", "selected": True}]}
    assert platform.call("get_checkout", made["id"]) == platform.call("complete_checkout", made["id"], paying) == done
    assert "secret-card" not in str(shop.sql("SELECT body FROM sessions") + shop.sql("SELECT body FROM attempt_terms"))
    assert_conforms(platform)


def test_an_extension_that_was_neither_negotiated_nor_used_is_not_sent(platform):
    platform.extensions = []
    bare = platform.call("create_checkout", arguments={**wanted(), "fulfillment": None})
    assert "fulfillment" not in bare and "discounts" not in bare and "$.fulfillment" not in str(bare)
    assert (bare["status"], [each["severity"] for each in bare["messages"]]) == (
        "requires_escalation",
        ["requires_buyer_input"],
    )
    used = platform.call("update_checkout", bare["id"], wanted())
    assert (used["status"], len(method_of(used)["destinations"])) == ("ready_for_complete", 1)
    assert_conforms(platform)


@in_one_release
def test_countries_and_regions_come_as_people_write_them(platform):
    def place(country, region=None, **more):
        made = platform.call(
            "create_checkout", arguments=wanted(address_country=country, address_region=region, **more)
        )
        (to,) = method_of(made)["destinations"]
        return (
            to["address_country"],
            to.get("address_region"),
            total(made) if made["status"] == "ready_for_complete" else said(made)[0],
        )

    for country in ("DEU", "Germany", " germany ", "Deutschland", "de"):
        assert place(country, "Bayern") == ("DE", "Bayern", 1400)
    for country, region in [("USA", "Colorado"), ("United States", "colorado"), ("U.S.", "US-CO"), ("us", "co")]:
        assert place(country, region) == ("US", "CO", 1540)
    names = {
        "UK": "GB",
        "Scotland": "GB",
        "na": "NA",
        "Côte d’Ivoire": "CI",
        "South Korea": "KR",
        "Czech Republic": "CZ",
        "Kosovo": "XK",
        "The Netherlands": "NL",
    }
    assert {name: place(name)[0] for name in names} == names
    for country in ("XX", "ZZZ", "Atlantis", "-", "N/A", "n.a."):
        assert place(country)[2] == ("error", "invalid", "address_country")
    # In the US and in Italy, but not in Spain, a region that is left out or misspelled could lower the tax.
    for country, region in [("US", None), ("US", "Colorad"), ("US", "XX"), ("IT", "Milano"), ("IT", "MI")]:
        assert place(country, region)[2] == ("error", "invalid" if region else "missing", "address_region")
    assert [place("IT", region)[2] for region in ("Lombardia", "25", "Sicilia")] == [1680, 1680, 1400]
    assert place("The United States", "Washington, D.C.", postal_code="20001") == ("US", "DC", 1400)
    assert place("US", "AE", postal_code="09012")[2] == 1400
    assert [place("Spain", region)[2] for region in (None, "Nowhere", "CN", "Canary Islands")] == [
        1694,
        1694,
        1400,
        1400,
    ]


@in_one_release
@pytest.mark.parametrize(("more_tables", "kind"), [("", "warning"), (REQUIRE, "error")])
def test_what_would_stop_a_parcel_or_a_mail_is_pointed_out(platform, kind):
    def abroad(country, postal_code, region=None):
        return wanted(address_country=country, postal_code=postal_code, address_region=region)

    for request, code, member in [
        (wanted(postal_code=None), "missing", "postal_code"),
        (wanted(postal_code="8020"), "invalid", "postal_code"),
        (abroad("GB", "12345"), "invalid", "postal_code"),
        (abroad("CA", "K1A 0B1"), "missing", "address_region"),
        (abroad("AU", "2000", "Narnia"), "invalid", "address_region"),
        (wanted(first_name=None, last_name=" "), "missing", "first_name"),
        ({**wanted(), "buyer": {"email": "ada at example"}}, "invalid", "email"),
        ({**wanted(), "buyer": {}}, "missing", "email"),
    ]:
        made = platform.call("create_checkout", arguments=request)
        assert said(made) == [(kind, code, member)]
        done = platform.call("complete_checkout", made["id"], platform.completion(None, "card"))
        assert (done["status"], len(said(done))) == (("completed", 0) if kind == "warning" else ("incomplete", 2))

    sound = [
        ("GB", "sw1a1aa"),
        ("NL", "1012 AB"),
        ("PL", "00950"),
        ("SE", "SE-114 55"),
        ("LV", "1050"),
        ("PT", "1000-001"),
    ]
    sound += [("LU", "L-1111"), ("DE", "D-80331"), ("DE", 80331)]
    sound += [
        ("IE", None),
        ("HK", None),
        ("US", "80202-1234", "CO"),
        ("JP", "100-0001", "Tokyo"),
        ("CA", "k1a 0b1", "Québec"),
    ]
    for place in sound:
        assert said(platform.call("create_checkout", arguments=abroad(*place))) == [], place
    assert_conforms(platform)
