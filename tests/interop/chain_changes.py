"""Single changes to a valid chain, each with the verdict that the specifications give it."""

import dataclasses
import json
from collections.abc import Callable

from buyer import b64, digest, unb64
from chains import certificate, encoded, key, twin, x5c
from cryptography.hazmat.primitives.asymmetric import utils

HOPS = ["wallet-open", "wallet-closed", "middle", "last"]
MANDATES = ["direct", "root", *HOPS]
SEGMENTS = ["credential", *MANDATES]
LINKED = [*HOPS, "key-binding"]

ADDRESSED = ["last", "key-binding"]
# A change at or under one of these breaks the tie to the sale, or to the next key.
BINDING = {"vct", "checkout_jwt", "checkout_hash", "transaction_id", "payment_amount", "cnf", "currency"}
BINDING |= {"conditional_transaction_id"}


@dataclasses.dataclass
class Change:
    name: str
    # "segment" if one SD-JWT shows it. "chain" if it takes the chain, or AP2's own rules.
    layer: str
    kinds: list
    stage: str
    apply: Callable
    # None if it depends on what the seed picks. The change may then set it.
    verdict: str | None = "refuse"
    detail: str = ""

    def edit(self, stage, draft):
        if stage == self.stage:
            self.was_made = True
            if self.verdict is None:
                self.verdict, self.detail = self.apply(draft)
            else:
                self.apply(draft)


def claim(**claims):
    return lambda draft: draft.claims.update(claims)


def header(**members):
    return lambda draft: draft.header.update(members)


def timed(name, offset):
    return lambda draft: draft.claims.update({name: draft.now + offset})


def signature(rewrite):
    def change(draft):
        signed, text = draft.jwt.rsplit(".", 1)
        draft.jwt = f"{signed}.{rewrite(unb64(text))}"

    return change


def as_der(raw):
    return b64(utils.encode_dss_signature(int.from_bytes(raw[:32]), int.from_bytes(raw[32:])))


def unsigned(draft):
    draft.jwt = f"{encoded(draft.header | {'alg': 'none'})}.{draft.jwt.split('.')[1]}."


def edited_after_signing(draft):
    head, _, tail = draft.jwt.split(".")
    draft.jwt = f"{head}.{encoded(draft.claims | {'note': 1})}.{tail}"


def repeated_member(draft):
    draft.payload = b'{"note": 1, "note": 2, ' + json.dumps(draft.claims).encode()[1:]


def raw_disclosure(text):
    def change(draft):
        draft.disclosures.append(text)
        draft.refer(digest(text))

    return change


def sent_twice(draft):
    draft.refer(draft.disclose("note", 1))
    draft.disclosures.append(draft.disclosures[-1])


def collision(draft):
    draft.claims["note"] = 1
    draft.refer(draft.disclose("note", 2))


def rebound(value):
    def change(draft):
        draft.claims["sd_hash" if "sd_hash" in draft.claims else "issuer_jwt_hash"] = value

    return change


def unbound(draft):
    draft.claims.pop("sd_hash" if "sd_hash" in draft.claims else "issuer_jwt_hash")


def other_position(draft):
    typ = draft.header["typ"]
    draft.header["typ"] = typ.removesuffix("+kb") if typ.endswith("+kb") else f"{typ}+kb"


def made_disclosable(draft):
    name = draft.rng.choice(["iss", "vct", "cnf", "exp"])
    draft.refer(draft.disclose(name, draft.claims.pop(name)))


def certified(*certificates, spell=lambda text: text):
    return header(x5c=[spell(text) for text in x5c(*certificates)])


def places(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for name, member in members:
        yield value, name, (*path, name)
        yield from places(member, (*path, name))


def any_value(draft):
    """Drops, retypes or alters one value of a mandate, picked blindly."""
    parent, name, path = draft.rng.choice(list(places(draft.content)))
    old = parent[name]
    altered = [old + "x", ""] if isinstance(old, str) else [old + 1, old - 1, old + 0.5] if type(old) is int else []
    retyped = [None, True, [old], {"value": old}, 7 if isinstance(old, str) else str(old), type(old)()]
    new = draft.rng.choice([..., ..., *altered, *altered, *retyped])
    if new is ...:
        del parent[name]
    else:
        parent[name] = new
    detail = f"{'.'.join(map(str, path))} {'dropped' if new is ... else f'= {new!r:.40}'}"
    return "refuse" if BINDING & set(path) else None, detail


def unknown_limit(draft):
    draft.content["constraints"].append({"type": "example.unknown"})


def withheld_limit(draft):
    draft.content["constraints"].append({"...": digest("withheld")})


LEAF, OPEN = certificate("bank", "root"), ["root", "wallet-open", "middle"]
ON_A_SEGMENT = [
    ("nothing", "plain", lambda _: None, "accept"),
    ("unknown-claim", "plain", claim(note={"a": [1, None]}), "accept"),
    ("unknown-disclosure", "sealed", lambda draft: draft.refer(draft.disclose("note", "é")), "accept"),
    ("decoy", "sealed", lambda draft: draft.refer(digest("decoy")), "accept"),
    ("no-sd-alg", "sealed", lambda draft: draft.claims.pop("_sd_alg"), "accept"),
    ("fractional-exp", "plain", timed("exp", 600.5), "accept"),
    ("signature-twin", "signed", lambda draft: setattr(draft, "jwt", twin(draft.jwt)), "accept"),
    ("other-key", "plain", lambda draft: setattr(draft, "key", key("stranger"))),
    ("alg-none", "signed", unsigned),
    ("alg-es384", "plain", header(alg="ES384")),
    ("crit", "plain", header(crit=["example"], example=1)),
    ("der-signature", "signed", signature(as_der)),
    ("padded-signature", "signed", signature(lambda raw: b64(raw) + "==")),
    ("flipped-signature", "signed", signature(lambda raw: b64(raw[:-1] + bytes([raw[-1] ^ 1])))),
    ("edited-payload", "signed", edited_after_signing),
    ("repeated-member", "sealed", repeated_member),
    ("expired", "plain", timed("exp", -3600)),
    ("exp-as-text", "plain", claim(exp="never")),
    ("future-nbf", "plain", timed("nbf", 3600)),
    ("future-iat", "plain", timed("iat", 3600)),
    ("unreferenced-disclosure", "sealed", lambda draft: draft.disclose("note", 1)),
    ("disclosure-twice", "sealed", sent_twice),
    ("digest-twice", "sealed", lambda draft: draft.refer(*[draft.disclose("note", 1)] * 2)),
    ("decoy-twice", "sealed", lambda draft: draft.refer(*[digest("decoy")] * 2)),
    ("name-collision", "sealed", collision),
    ("reserved-name", "sealed", lambda draft: draft.refer(draft.disclose(draft.rng.choice(["_sd", "..."]), []))),
    ("nameless-in-object", "sealed", lambda draft: draft.refer(draft.disclose(1))),
    ("named-in-array", "sealed", lambda draft: draft.claims.update(note=[{"...": draft.disclose("a", 1)}])),
    ("four-part-disclosure", "sealed", lambda draft: draft.refer(draft.disclose("note", 1, 2))),
    ("numeric-salt", "sealed", raw_disclosure(encoded([1, "note", 1]))),
    ("padded-disclosure", "sealed", raw_disclosure(encoded(["salt", "note", 10]) + "=")),
    ("sd-not-an-array", "plain", claim(note={"_sd": "digest"})),
    ("numeric-digest", "sealed", lambda draft: draft.refer(7)),
    ("sd-alg-md5", "sealed", claim(_sd_alg="md5")),
    ("nested-sd-alg", "plain", claim(note={"_sd_alg": "sha-256"})),
]
ON_THE_CHAIN = [
    ("wrong-hash", LINKED, "plain", rebound(digest("another"))),
    ("no-hash", LINKED, "plain", unbound),
    (
        "both-hashes",
        HOPS,
        "plain",
        lambda draft: draft.claims.update({"sd_hash": "a", "issuer_jwt_hash": "a"} | draft.claims),
    ),
    ("typ-of-another-position", LINKED, "plain", other_position),
    ("typ-jwt", ["credential", *LINKED], "plain", header(typ="JWT")),
    ("no-iat", LINKED, "plain", lambda draft: draft.claims.pop("iat")),
    ("no-aud", LINKED, "plain", lambda draft: draft.claims.pop("aud")),
    ("no-nonce", LINKED, "plain", lambda draft: draft.claims.pop("nonce")),
    ("other-aud", ADDRESSED, "plain", claim(aud="another")),
    ("other-nonce", ADDRESSED, "plain", claim(nonce="another")),
    ("other-aud-earlier", HOPS[:3], "plain", claim(aud="another", nonce="another"), "accept"),
    ("stale", [*ADDRESSED, "wallet-closed"], "plain", timed("iat", -7200)),
    ("old-open-hop", ["wallet-open", "middle"], "plain", timed("iat", -7200), "accept"),
    ("key-binding-dropped", ["key-binding"], "signed", lambda draft: setattr(draft, "jwt", "")),
    ("key-binding-by-another", ["key-binding"], "plain", lambda draft: setattr(draft, "key", key("holder"))),
    ("unlisted-type", ["credential"], "plain", claim(vct="age-proof")),
    ("no-holder-key", ["credential"], "plain", lambda draft: draft.claims.pop("cnf")),
    ("disclosable-core-claim", ["credential"], "sealed", made_disclosable),
    ("other-root", ["credential"], "plain", certified(certificate("bank", "root", signer="stranger"))),
    ("expired-leaf", ["credential"], "plain", certified(certificate("bank", "root", days=(-30, -1)))),
    ("leaf-as-ca", ["credential"], "plain", certified(certificate("bank", "other"), certificate("other", "root"))),
    ("x5c-url-safe", ["credential"], "plain", certified(LEAF, spell=lambda text: b64(unb64(text)))),
    ("unknown-constraint", OPEN, "mandate", unknown_limit),
    ("withheld-constraint", OPEN, "mandate", withheld_limit),
    *[("any-value", MANDATES, "mandate", any_value, None)] * 20,
]
CHANGES = [Change(name, "segment", SEGMENTS, *rest) for name, *rest in ON_A_SEGMENT]
CHANGES += [Change(name, "chain", *rest) for name, *rest in ON_THE_CHAIN]
