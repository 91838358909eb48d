"""What a verification returns."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterable, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypedDict

from ._native import UnusableInput, verify_json

Json = Mapping[str, Any]


class Money(TypedDict):
    """An amount in minor units, such as cents."""

    amount: int
    currency: str


class Usage(TypedDict):
    """What one mandate has bought. The amount is in minor units, and the time in Unix seconds."""

    total_uses: int
    total_amount: int
    last_used_at: int | None


class Status(TypedDict):
    """The entry of a Token Status List that says whether a mandate or a credential is revoked."""

    uri: str
    idx: int


@dataclass(frozen=True)
class Result:
    """A verdict. It is true only if it is an acceptance."""

    accepted: bool
    ap2_error: str | None
    """For a refused mandate: invalid_credential, invalid_mandate or unresolved_constraint."""
    reason: str
    """One sentence for people. Its wording may change."""
    amount: Money | None
    spends: dict[str, Usage]
    """The usage to store under each id, with this purchase counted. Without it, a replay is accepted."""
    statuses: list[Status] = field(repr=False)
    """The entries to look up before charging."""
    instrument: dict[str, Any] | None = field(repr=False)
    """The means of payment. Its id can be a credential, so keep it out of logs."""
    explanation: str | None = field(repr=False)
    """Each token and check, if `explain` was set."""
    details: dict[str, Any] = field(repr=False)
    """The verifier's whole answer."""

    def __bool__(self) -> bool:
        return self.accepted


def verify(case: Json) -> Result:
    """Verifies a test vector, or any request of the JSON entry point. A seller should call `verify_pair` instead."""
    try:
        request = json.dumps(case, allow_nan=False, default=_as_dict)
    except (TypeError, ValueError, RecursionError) as error:
        raise UnusableInput(f"an argument is not JSON: {error}") from error
    answer = json.loads(verify_json(request))
    return Result(
        accepted=answer["verdict"] == "accept",
        ap2_error=answer["ap2_error"],
        reason=answer["message"],
        amount=answer.get("amount"),
        spends=answer.get("spends", {}),
        statuses=answer.get("statuses", []),
        instrument=answer.get("instrument"),
        explanation=answer.get("explanation"),
        details=answer,
    )


def _as_dict(value: object) -> dict[object, object]:
    if not isinstance(value, Mapping):
        raise TypeError(f"it has a value of the type {type(value).__name__}")
    return dict(value)


# Two threads must not both find one mandate unspent.
_redeeming = threading.Lock()


class Pending:
    """A mandate that has been checked for everything but replay and revocation. `redeem` gives the verdict."""

    mandates: list[str]
    """The ids, of the mandates and the checkout, whose usage `redeem` reads and updates. Empty if it is refused."""
    statuses: list[Status]
    """The entries to look up before `redeem`. Most mandates have none."""

    def __init__(self, request: Json) -> None:
        self._request = {**request, "usage": {"total_uses": 0, "total_amount": 0}}
        self._checked_at = int(time.time())
        self._if_unused = verify(self._request)
        self.mandates = list(self._if_unused.spends)
        self.statuses = list(self._if_unused.statuses)

    def redeem(self, spent: MutableMapping[str, Usage], *, unrevoked: Iterable[Status] = ()) -> Result:
        """Gives the verdict, and records an accepted purchase in `spent`.

        `spent` has the usage of each of `mandates` that has bought before. `unrevoked` has those of `statuses` that
        you looked up and found valid. Any other status counts as revoked.
        """
        valid = list(unrevoked)
        with _redeeming:
            used = {mandate: spent[mandate] for mandate in self.mandates if mandate in spent}
            result = self._if_unused
            # The mandate may have expired while the caller read its records.
            if result and (used or result.statuses or int(time.time()) != self._checked_at):
                result = verify({**self._request, "usage_by_mandate": used, "unrevoked": valid})
            spent.update({mandate: usage.copy() for mandate, usage in result.spends.items()})
        return result

    def __bool__(self) -> NoReturn:
        raise TypeError("this mandate may be spent or revoked; call its redeem() for the verdict")
