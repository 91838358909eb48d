from buyer import digest


def test_a_purchase_under_mandates_signed_before_the_search(shop):
    buyer, roots, too_low = shop.buyer, shop.mandates(50_000), shop.mandates(100)
    status, found = buyer.call("search_flights", shop.search)
    assert status == 200

    status, refusal = buyer.call("create_checkout", buyer.checkout_input(too_low, found["quote"]["quote_jws"]))
    assert (status, refusal["error"]["code"], refusal["error"]["step"]) == (403, "amount_exceeds_cap", 8)
    assert buyer.sellers_claims(refusal["error"]["checkout_receipt"], "JWT")["error"] == "invalid_mandate"

    arguments = buyer.checkout_input(roots, found["quote"]["quote_jws"])
    status, reply = buyer.call("create_checkout", arguments)
    assert status == 200, reply
    receipt = buyer.sellers_claims(reply["receipt_jws"], "receipt+jwt")
    assert (receipt["quote_hash"], receipt["amount"]) == (arguments["quote_hash"], found["quote"]["total"])
    for side, chain in arguments["mandate_ap2"].items():
        claims = buyer.sellers_claims(reply["ap2"][f"{side}_receipt"], "JWT")
        assert (claims["status"], claims["reference"]) == ("Success", digest(chain.split("~~")[-1]))

    status, repeat = buyer.call("create_checkout", arguments)
    assert (status, repeat["error"]["original"]) == (409, reply)

    types = {entry["hash"]: entry["type"] for entry in buyer.audited_ledger()}
    assert types[receipt["audit_hash"]] == "payment_intent.created"
    assert types[refusal["audit_hash"]] == "request.refused"
