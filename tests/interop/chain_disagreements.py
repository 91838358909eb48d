"""The classes of contracts/ap2-differences.md, as tests that a disagreement must meet."""

import re
from typing import NamedTuple

RS, JS, SDK = "sd-jwt-rs", "@sd-jwt/core", "SDK"


class TheyRefuse(NamedTuple):
    peers: list
    message: str
    holds: object

    def covers(self, peer, change, case, ours, theirs):
        return bool(
            theirs and peer in self.peers and re.search(self.message, theirs, re.S) and self.holds(change, case)
        )


class WeRefuse(NamedTuple):
    """By the change's name; or, for one that was picked blindly, by what we say."""

    changes: dict
    message: str = "$^"

    def covers(self, peer, change, case, ours, theirs):
        if ours and change.name == "any-value":
            return peer == SDK and bool(re.search(self.message, ours))
        return bool(ours) and change.name in self.changes.get(peer, "").split()


class BareDigest:
    """`bare_disclosures` counts those of a mandate that a bare digest names: its own, any nested in it, or a decoy."""

    def covers(self, peer, change, case, ours, theirs):
        least, message = {JS: (1, "Unreferenced disclosure"), SDK: (2, "ValidationError|requires a 'cnf'")}.get(
            peer, (1, "$^")
        )
        return bool(theirs) and case["bare_disclosures"] >= least and bool(re.search(message, theirs))


class UnderABareDigest:
    def covers(self, peer, change, case, ours, theirs):
        is_nested = peer == SDK and case["kind"] == "wallet-open" and case["bare_disclosures"] > 1
        return is_nested and bool(
            re.search(r"wallet's hop: (constraints:|(checkout|payment)\.|.* the typ )", ours or "")
        )


class BeyondOneSegment:
    def covers(self, peer, change, case, ours, theirs):
        return bool(ours) and peer != SDK and change.layer == "chain"


class KeyBindingIgnored:
    def covers(self, peer, change, case, ours, theirs):
        is_its_key = case["form"][0] == "B" and change.detail.startswith("cnf")
        return bool(ours) and peer == SDK and (case["kind"] == "key-binding" or is_its_key)


def has_a_bare_jwt(_, case):
    return any("~" not in part for side in ("checkout", "payment") for part in case[f"{side}_chain"].split("~~")[:-1])


CLASSES = {
    "bare-digest": BareDigest(),
    "no-disclosures": TheyRefuse([SDK], "missing disclosure separator", has_a_bare_jwt),
    "beyond-one-segment": BeyondOneSegment(),
    "key-binding": KeyBindingIgnored(),
    "header": WeRefuse({RS: "crit", JS: "crit alg-es384"}),
    "padding": WeRefuse({JS: "padded-signature", SDK: "padded-signature padded-disclosure"}),
    "repeated-member": WeRefuse(dict.fromkeys([RS, JS, SDK], "repeated-member")),
    "unused-disclosure": WeRefuse(dict.fromkeys([RS, SDK], "unreferenced-disclosure")),
    "disclosure-shape": WeRefuse(
        {
            RS: "four-part-disclosure named-in-array numeric-salt sd-not-an-array",
            SDK: "numeric-salt numeric-digest sd-not-an-array",
        }
    ),
    "reserved-name": WeRefuse({RS: "nested-sd-alg", SDK: "nested-sd-alg reserved-name"}),
    "times": WeRefuse({RS: "future-iat", SDK: "future-nbf stale"}),
    "hop-claims": WeRefuse({SDK: "no-iat no-aud no-nonce"}),
    "credential": WeRefuse({SDK: "typ-jwt unlisted-type disclosable-core-claim"}),
    "certificates": WeRefuse({SDK: "expired-leaf leaf-as-ca x5c-url-safe"}),
    "withheld-limit": WeRefuse({SDK: "withheld-constraint"}),
    "unbounded": WeRefuse({}, r"must disclose an exp|needs a [\w.]+ constraint"),
    "defaults": WeRefuse({}, r'must have the vct|the type "" is not one|not a JWK with kty EC and crv'),
    "coercion": WeRefuse({}, "invalid type|not an ISO 4217"),
    "the-sale": WeRefuse({}, r"^(checkout_jwt|checkout_hash|transaction_id|payment_amount|payee\.id) is "),
    "line-items": WeRefuse({}, r"checkout\.line_items: (the item|the mandate is for)"),
    "under-a-bare-digest": UnderABareDigest(),
}


def classify(peer, change, case, ours, theirs):
    return next((name for name, kind in CLASSES.items() if kind.covers(peer, change, case, ours, theirs)), None)
