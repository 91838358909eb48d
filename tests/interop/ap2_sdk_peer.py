"""The official AP2 SDK's verdict on each pair, a JSON line in and a line out. Run it where the SDK is installed."""

import json
import logging
import sys

from ap2.sdk import checkout_mandate_chain, mandate, payment_mandate_chain
from ap2.sdk.generated.checkout_mandate import CheckoutMandate
from ap2.sdk.generated.open_checkout_mandate import OpenCheckoutMandate
from ap2.sdk.generated.open_payment_mandate import OpenPaymentMandate
from ap2.sdk.generated.payment_mandate import PaymentMandate
from ap2.sdk.sdjwt.chain import X5cOrKidPublicKeyProvider
from ap2.sdk.utils import compute_sha256_b64url
from cryptography import x509
from jwcrypto.jwk import JWK

logging.disable(logging.WARNING)
# It would append every token to a file in its own folder.
for module in (mandate, checkout_mandate_chain, payment_mandate_chain):
    module._log_event = lambda *_: None


def mandates(case, chain, open_type, closed_type):
    keys = {each["kid"]: JWK(**each) for each in case["issuer_jwks"]["keys"]}
    client, now = mandate.MandateClient(), case["now"]
    if case["form"] == "direct":
        return [], client.verify(chain, *keys.values(), closed_type, current_time=now).mandate_payload
    provider = X5cOrKidPublicKeyProvider(
        keys.get, [x509.load_pem_x509_certificate(pem.encode()) for pem in case["issuer_roots"]]
    )
    address = {"expected_aud": case["expected_aud"], "expected_nonce": case["expected_nonce"]}
    # A wallet addresses the agent, so a seller has nothing to compare.
    found = client.verify(chain, provider, current_time=now, **({} if case["form"][0] == "A" else address))
    *opened, closed = found[bool(case["credential_types"]) :]
    return [open_type.model_validate(each) for each in opened], closed_type.model_validate(closed)


def violations(case):
    checkout_hash = compute_sha256_b64url(case["checkout_jwt"])
    opened, closed = mandates(case, case["checkout_chain"], OpenCheckoutMandate, CheckoutMandate)
    for each in opened:
        yield from checkout_mandate_chain.CheckoutMandateChain(each, closed).verify(checkout_hash, closed.checkout_jwt)
    opened, closed = mandates(case, case["payment_chain"], OpenPaymentMandate, PaymentMandate)
    for each in opened:
        yield from payment_mandate_chain.PaymentMandateChain(each, closed).verify(checkout_hash, case["reference"])


for line in sys.stdin:
    try:
        refusal = next(violations(json.loads(line)), None)
    except Exception as error:
        refusal = f"{type(error).__name__}: {error}"
    print(json.dumps(refusal))
