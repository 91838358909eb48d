"""Verifies AP2 mandates, signed quotes, receipts, ledger exports and dispute files, offline.

A refusal is a `Result`. An argument that is missing or malformed raises `UnusableInput`. Every `now` is in Unix
seconds, and defaults to the present.
"""

from __future__ import annotations

from collections.abc import Sequence

from ._native import UnusableInput
from ._result import Json, Money, Pending, Result, Status, Usage, verify

__all__ = [
    "Money",
    "Pending",
    "Result",
    "Status",
    "UnusableInput",
    "Usage",
    "verify",
    "verify_ap2_receipt",
    "verify_dispute",
    "verify_envelope",
    "verify_intent",
    "verify_ledger",
    "verify_mandate_jws",
    "verify_pair",
    "verify_quote",
    "verify_receipt",
]


def _request(kind: str, arguments: Json) -> Json:
    """The request whose members are a function's arguments."""
    return {**arguments, "verify": kind}


def verify_pair(
    *,
    checkout_chain: str,
    payment_chain: str,
    checkout_jwt: str,
    seller_jwk: Json,
    issuer_jwks: Json,
    expected_aud: str,
    expected_nonce: str,
    expected_payee: str | None = None,
    credential_types: Sequence[str] = (),
    issuer_roots: Sequence[str] = (),
    agent_key: str | None = None,
    merchant_category: str | None = None,
    merchant_refundable: bool = False,
    charges_at_once: bool = True,
    explain: bool = False,
    now: int | None = None,
) -> Pending:
    """Checks a pair of AP2 v0.2 mandates. Only the two chains may come from the buyer."""
    return Pending(_request("ap2", locals()))


def verify_mandate_jws(
    *,
    mandate_jws: str,
    checkout_jwt: str,
    seller_jwk: Json,
    issuer_jwks: Json,
    expected_iss: str,
    expected_aud: str,
    agent_key: str,
    merchant_category: str | None = None,
    merchant_refundable: bool = False,
    explain: bool = False,
    now: int | None = None,
) -> Pending:
    """Checks a `mandate_jws`. `agent_key` is in the details of `verify_envelope`'s result."""
    return Pending(_request("mandate_jws", locals()))


def verify_envelope(
    *,
    envelope: str,
    buyer_jwks: Json,
    expected_aud: str,
    operation: str,
    input: Json,
    explain: bool = False,
    now: int | None = None,
) -> Result:
    """Verifies that a buyer signed one call."""
    return verify(_request("envelope", locals()))


def verify_quote(
    *, quote_jws: str, bundle: Json, signer: Json, explain: bool = False, now: int | None = None
) -> Result:
    """Verifies that a seller signed a quote, and that it is still open. Compare its items with what you asked for."""
    return verify(_request("quote", locals()))


def verify_receipt(
    *,
    receipt_jws: str,
    quote_jws: str,
    bundle: Json,
    signer: Json,
    receipt_signer: Json | None = None,
    explain: bool = False,
    now: int | None = None,
) -> Result:
    """Verifies that a seller signed a receipt for the whole of a quote."""
    return verify(_request("receipt", locals()))


def verify_ap2_receipt(*, receipt: str, chain: str, seller_jwk: Json, explain: bool = False) -> Result:
    """Verifies that a seller signed an AP2 checkout or payment receipt, which reports success for `chain`."""
    return verify(_request("ap2_receipt", locals()))


def verify_intent(*, intent: Json, action: Json, explain: bool = False) -> Result:
    """Judges an action against a KATA intent or an AP2 v0.1 Intent Mandate."""
    return verify(_request("intent", locals()))


def verify_ledger(*, export: str, bundle: Json | None, explain: bool = False) -> Result:
    """Verifies a ledger export. With `bundle=None` it trusts the export's own keys, which anyone could have made."""
    return verify(_request("ledger", locals()))


def verify_dispute(
    *, file: Json | str, bundle: Json | None, policy: str | None = None, explain: bool = False, now: int | None = None
) -> Result:
    """Verifies a dispute file. With `bundle=None` it trusts the file's own keys, which anyone could have made."""
    return verify(_request("dispute", locals()))
