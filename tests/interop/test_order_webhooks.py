"""Order webhooks, by the rules that Google's platform adds to UCP's."""

import datetime
import json

import pytest
from desk import Api
from helpers import alert_kinds, eventually
from person import addressed


@pytest.fixture
def environment(database):
    return database


def newest(receiver, order):
    return next((body for _, body in receiver.taken[::-1] if body.get("id") == order), {})


def adjustments(receiver, order):
    return sorted(each["type"] for each in newest(receiver, order).get("adjustments", []))


def test_a_refused_update_is_not_repeated_and_holds_back_no_later_one(agent, receiver):
    shop, order = agent.shop, agent.buy(addressed())
    eventually(lambda: len(receiver.taken) == 2)
    api, receiver.statuses["/platform"] = Api(shop), 400
    assert api.ship(order, 1, "NO-LINK")
    assert "may refuse the news" in api.page(f"/console/orders/{order}").text
    eventually(lambda: receiver.refused and shop.health()["undelivered_webhooks"] == 0, seconds=20)
    assert alert_kinds(shop) == ["webhook_undelivered"]

    receiver.statuses.clear()
    assert api.act(order, "shipments/shipment_1/tracking", {"tracking_url": "https://carrier.example/1"})
    eventually(lambda: "carrier.example" in json.dumps(newest(receiver, order)))
    eventually(lambda: alert_kinds(shop) == [])
    assert len(receiver.refused) == 1


def test_a_cancellation_and_a_return_are_adjustments(agent, receiver):
    api, canceled, returned = Api(agent.shop), agent.buy(addressed()), agent.buy(addressed())
    assert api.cancel(canceled) and api.ship(returned, 1, "PARCEL") and api.refund(returned, 1)
    eventually(lambda: adjustments(receiver, canceled) == ["cancellation", "refund"], seconds=20)
    eventually(lambda: adjustments(receiver, returned) == ["refund", "return"], seconds=20)


def test_a_listed_platform_chooses_the_form_of_the_timestamp(agent, receiver):
    shop = agent.shop
    agent.buy(addressed())
    eventually(lambda: "/platform" in receiver.headers)
    assert receiver.headers.pop("/platform")["Webhook-Timestamp"].isdigit()
    shop.tables = shop.tables.replace("[[platforms]]", '[[platforms]]\nwebhook_timestamp = "rfc3339"')
    shop.start()
    agent.buy(addressed())
    eventually(lambda: "/platform" in receiver.headers)
    assert datetime.datetime.fromisoformat(receiver.headers["/platform"]["Webhook-Timestamp"]).tzinfo
