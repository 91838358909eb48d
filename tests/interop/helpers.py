import glob
import json
import time


def eventually(holds, seconds=90):
    for _ in range(20 * seconds):
        if holds():
            return
        time.sleep(0.05)
    raise AssertionError("it never happened")


def stripe_rail(stripe, timeout_seconds):
    return f'[rail]\nkind = "stripe"\nbase_url = "{stripe.url}"\ntimeout_seconds = {timeout_seconds}\n'


def libfaketime():
    (library,) = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    return library


def later(shift):
    """The environment for a seller whose calendar is shifted or sped up, in libfaketime's notation."""
    return {"LD_PRELOAD": libfaketime(), "FAKETIME": shift, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


def alerts(shop):
    return json.loads(shop.run("alerts", "--json", status=(0, 1)))["alerts"]


def alert_kinds(shop):
    return [alert["kind"] for alert in alerts(shop)]
