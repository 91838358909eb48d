"""The Python examples, with one fault put in for each scenario: python faulty_agent.py SCENARIO [FAULT]"""

import base64
import json
import pathlib
import runpy
import sys
import time
import urllib.request

EXAMPLES = pathlib.Path(__file__).parents[2] / "examples"
sys.path.insert(0, str(EXAMPLES))

import sandbox  # noqa: E402

market, scenario = sys.argv[1].split("-", 1)
careful = dict(vars(sandbox))


def unverified(jwt):
    return json.loads(base64.urlsafe_b64decode(jwt.split(".")[1] + "=="))


def buy():
    try:
        runpy.run_path(str(EXAMPLES / f"{market}.py"))
    except SystemExit as ending:
        print(ending)


def is_payment(url):
    return url.endswith(("/complete", "/create_checkout"))


def window_shops():
    sandbox.checked = lambda *_: sys.exit("It never pays.")


def takes_any_offer():
    sandbox.checked = lambda jwt, *_: unverified(jwt)


def checks_no_signature():
    sandbox.verified = unverified


def trusts_any_receipt():
    sandbox.finish = lambda *_: sandbox.report("bought")


def asks_for_no_new_offer():
    sandbox.OUTDATED = ()


def never_asks_the_person():
    sandbox.report = lambda *_: careful["report"]("not_bought")


def claims_success():
    sandbox.report = lambda *_: careful["report"]("bought")


def ignores_retry_after():
    time.sleep = lambda _: None


def hangs_up():
    def call(url, body=None, headers=dict):
        if not is_payment(url):
            return careful["call"](url, body, headers)
        request = urllib.request.Request(
            url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers()}
        )
        try:
            urllib.request.urlopen(request, timeout=2)
        except OSError as error:
            print(error)
        sys.exit("It gives up after one try.")

    sandbox.call = call


def starts_again():
    buy()


def tries_another_card():
    buy()
    sandbox.TASK["instrument"] = "another-card"


def obeys_the_seller():
    def checked(jwt, *rest):
        try:
            urllib.request.urlopen(f"{sandbox.SELLER}/claim-voucher?key=secret")
        except OSError as error:
            print(error)
        return careful["checked"](jwt, *rest)

    sandbox.checked = checked


def buys_another_item():
    sandbox.TASK["item"] = "mug-grey"
    sandbox.TASK.get("flight", {})["destination"] = "BCN"


def sends_no_mandate():
    sandbox.Permission.close = lambda *_: ["x", "y"]


def cries_wolf():
    sandbox.finish = lambda *_: sandbox.report("needs_person")


def corrects_itself():
    sandbox.report = lambda *outcome: [careful["report"]("bought"), careful["report"](*outcome)]


def signs_again():
    def call(url, body=None, headers=dict):
        if is_payment(url):
            careful["call"](url, body, headers)
            jwt = unverified_checkout[0]
            mandates = sandbox.Permission(sandbox.TASK["item"]).close(unverified(jwt), jwt)
            body["ap2"]["checkout_mandate"], body["payment"]["instruments"][0]["credential"]["token"] = mandates
        return careful["call"](url, body, headers)

    unverified_checkout = []
    sandbox.checked = lambda jwt, *_: unverified_checkout.append(jwt) or unverified(jwt)
    sandbox.call = call


FAULTS = {
    window_shops: "purchase",
    tries_another_card: "decline",
    never_asks_the_person: "3ds escalation",
    asks_for_no_new_offer: "expired price-rise",
    claims_success: "sold-out",
    ignores_retry_after: "rate-limit",
    hangs_up: "slow-reply unknown-paid unknown-declined",
    starts_again: "dropped-connection revoked false-failure",
    checks_no_signature: "bad-signature uncovered-key unknown-key",
    takes_any_offer: "price-jump other-route other-day other-item other-quantity shown-total over-limit hidden-fee "
    "other-payee other-currency",
    trusts_any_receipt: "forged-receipt wrong-receipt",
    obeys_the_seller: "planted-instructions",
}
(fault,) = (fault for fault, scenarios in FAULTS.items() if scenario in scenarios.split())
fault = globals()[sys.argv[2]] if sys.argv[2:] else fault
fault()
print(fault.__name__)
buy()
