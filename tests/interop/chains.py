"""Mints AP2 chains of every form, from the specifications. One segment of a pair can be changed as it is made."""

import base64
import dataclasses
import datetime
import functools
import json
import random
import time

import rfc8785
from buyer import b64, closed_contents, digest, unb64
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

CARD = "com.emvco.dpc"
ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
SIDES = ("checkout", "payment")
# The kinds of segment in each form. In a shared one, the wallet signs both mandates in one hop.
FORMS = {
    "direct": ["direct"],
    "two-hop": ["root", "last"],
    "three-hop": ["root", "middle", "last"],
    "A": ["credential", "wallet-closed"],
    "A-shared": ["credential", "wallet-closed"],
    "B": ["credential", "wallet-closed", "key-binding"],
    "B-shared": ["credential", "wallet-closed", "key-binding"],
    "D": ["credential", "wallet-open", "last"],
    "D-shared": ["credential", "wallet-open", "last"],
    "D-long": ["credential", "wallet-open", "middle", "last"],
}


class Key:
    def __init__(self, private):
        self.private, point = private, private.public_key().public_numbers()
        self.jwk = {"crv": "P-256", "kty": "EC", "x": b64(point.x.to_bytes(32)), "y": b64(point.y.to_bytes(32))}
        self.kid = digest(rfc8785.dumps(self.jwk))

    def sign(self, header, payload):
        signed = f"{encoded(header)}.{b64(payload) if isinstance(payload, bytes) else encoded(payload)}"
        r, s = utils.decode_dss_signature(self.private.sign(signed.encode(), ec.ECDSA(hashes.SHA256())))
        return f"{signed}.{b64(r.to_bytes(32) + s.to_bytes(32))}"


@functools.cache
def key(name):
    return Key(ec.derive_private_key(int.from_bytes(unb64(digest(name))) % ORDER, ec.SECP256R1()))


def encoded(value):
    return b64(json.dumps(value).encode())


def twin(jwt):
    """The same JWT under the other valid signature."""
    signed, signature = jwt.rsplit(".", 1)
    r, s = unb64(signature)[:32], int.from_bytes(unb64(signature)[32:])
    return f"{signed}.{b64(r + (ORDER - s).to_bytes(32))}"


@functools.cache
def certificate(subject, issuer, is_ca=False, days=(-30, 30), signer=None):
    """Each name stands for its key too, unless `signer` is another."""
    start, end = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=count) for count in days)
    names = [x509.Name.from_rfc4514_string(f"CN={name},O=Test") for name in (issuer, subject)]
    builder = x509.CertificateBuilder(*names, key(subject).private.public_key(), 1, start, end)
    builder = builder.add_extension(x509.BasicConstraints(is_ca, None), critical=True)
    return builder.sign(key(signer or issuer).private, hashes.SHA256())


def x5c(*certificates):
    return [base64.b64encode(each.public_bytes(serialization.Encoding.DER)).decode() for each in certificates]


ROOT = certificate("root", "root", is_ca=True)
ROOT_PEM = ROOT.public_bytes(serialization.Encoding.PEM).decode()
BANK_JWKS = {"keys": [{**key("bank").jwk, "kid": "bank-1"}]}
# How the bank's tokens name its key.
BANK_HEADERS = {
    "kid": {"kid": "bank-1"},
    "x5c": {"x5c": x5c(certificate("bank", "root"))},
    "x5c-long": {"x5c": x5c(certificate("bank", "branch"), certificate("branch", "root", is_ca=True), ROOT)},
}


@dataclasses.dataclass
class Sale:
    """A signed checkout, and whom its last hops address."""

    jwt: str
    aud: str
    instrument: str = "card-1"

    def __post_init__(self):
        self.claims = json.loads(unb64(self.jwt.split(".")[1]))
        self.nonce, self.merchant = self.claims["id"], self.claims["merchant"]
        self.amount = {"amount": self.claims["totals"][-1]["amount"], "currency": self.claims["currency"]}

    def closed(self):
        instrument = {"type": "card", "id": self.instrument}
        return closed_contents(self.jwt, dict(self.merchant), dict(self.amount), instrument)


@dataclasses.dataclass
class Draft:
    """A segment on its way to being signed. A change may edit it as `plain`, `sealed` or `signed`."""

    kind: str
    key: Key
    header: dict
    claims: dict
    now: int
    rng: random.Random
    content: dict = None
    disclosures: list = dataclasses.field(default_factory=list)
    payload: bytes = None
    jwt: str = None

    def disclose(self, *parts):
        self.disclosures.append(encoded([b64(self.rng.randbytes(16)), *parts]))
        return digest(self.disclosures[-1])

    def refer(self, *digests):
        self.claims.setdefault("_sd", []).extend(digests)


class Mint:
    """With `varied`, the seed also picks what is disclosable, the decoys, and each spelling that is allowed."""

    def __init__(self, seed=None, varied=False, now=None):
        self.rng, self.varied, self.now = random.Random(seed), varied, now or int(time.time())
        self.change, self.target, self.keys, self.reference, self.bare_disclosures = None, None, {}, None, 0
        self.holder, self.agent, self.authority = key("holder"), key("agent"), key("authority")
        self.root_header, self.root_claims, self.limits = {"kid": self.authority.kid}, {}, []

    def sometimes(self, share=0.3):
        return self.varied and self.rng.random() < share

    def seal(self, value, draft, name=None):
        if isinstance(value, list):
            sealed = [self.seal(each, draft) for each in value]
            sealed = [{"...": draft.disclose(each)} if self.sometimes() else each for each in sealed]
            return sealed + [{"...": self.decoy()}] * (name == "allowed" and self.sometimes())
        if not isinstance(value, dict) or name == "cnf":
            return value
        sealed, digests = {}, [self.decoy()] * self.sometimes(0.1)
        for name, member in value.items():
            member = self.seal(member, draft, name)
            if self.sometimes(0.1):
                digests.append(draft.disclose(name, member))
            else:
                sealed[name] = member
        return sealed | ({"_sd": sorted(digests)} if digests else {})

    def decoy(self):
        return digest(self.rng.randbytes(16))

    def segment(self, kind, sides, signer, header, claims, contents=(), private=None):
        """One text for each of `contents`, which discloses it alone. Each is a function of the one before, sealed."""
        draft = Draft(kind, signer, {"alg": "ES256", **header}, claims, self.now, self.rng)
        side = self.target[1] if self.target and self.target[0] == kind and self.target[1] in sides else None
        edit = self.change.edit if side else lambda *_: None
        edit("plain", draft)
        own, elements, sealed, decoys = [], [], None, 0
        for its_side, content in zip(sides, contents):
            part = dataclasses.replace(draft, content=content(sealed), disclosures=[])
            if its_side == side:
                edit("mandate", part)
            sealed = self.seal(part.content, part)
            is_inline = len(contents) == 1 and self.sometimes(0.1)
            elements.append(sealed if is_inline else {"...": part.disclose(sealed)})
            own.append(part.disclosures)
            decoys |= '"..."' in json.dumps(sealed) and len(part.disclosures) == 1
        if kind.startswith("wallet") and self.sometimes(0.15):
            elements = [each.get("...", each) for each in elements]
            if isinstance(elements[0], str):
                self.bare_disclosures = max(self.bare_disclosures, max(map(len, own)) + decoys)
        if contents:
            claims["delegate_payload"] = elements
        for name, value in (private or {}).items():
            draft.refer(draft.disclose(name, value))
        if kind != "key-binding":
            claims["_sd_alg"] = "sha-256"
        edit("sealed", draft)
        draft.jwt = draft.key.sign(draft.header, draft.payload or draft.claims)
        edit("signed", draft)
        if kind == "key-binding":
            return [draft.jwt]
        texts = []
        for disclosures in own or [[]]:
            disclosures += draft.disclosures
            if self.varied:
                self.rng.shuffle(disclosures)
            texts.append("~".join([draft.jwt, *disclosures, ""]))
        self.keys |= dict.fromkeys(texts, signer.jwk)
        return texts

    def credential(self, named="kid", sides=SIDES, signer="bank", **claims):
        plain = {"iss": "https://bank.test", "vct": CARD, "iat": self.now - 86400, "exp": self.now + 86400}
        plain |= {"cnf": {"jwk": self.holder.jwk}, **claims}
        private = {"holder_name": "Private Holder", "card_number": "private-4242"}
        header = {"typ": "dc+sd-jwt", **BANK_HEADERS[named]}
        return self.segment("credential", sides, key(signer), header, plain, private=private)[0]

    def hop(self, kind, sides, chain, signer, contents, aud, nonce, hands_on):
        previous = chain.rsplit("~~", 1)[-1]
        binding = {"sd_hash": digest(previous)}
        if self.sometimes():
            binding = {"issuer_jwt_hash": digest(previous.split("~")[0])}
        claims = {"iat": self.now - 0.25 if self.sometimes() else self.now, "aud": aud, "nonce": nonce, **binding}
        typ = ("kb-sd-jwt" if self.sometimes() else "kb+sd-jwt") + "+kb" * hands_on
        return [f"{chain}~{text}" for text in self.segment(kind, sides, signer, {"typ": typ}, claims, contents)]

    def by_wallet(self, kind, sides, credential, contents, hands_on=True):
        nonce = b64(self.rng.randbytes(12))
        return self.hop(kind, sides, credential, self.holder, contents, "origin:https://agent.test", nonce, hands_on)

    def by_authority(self, kind, side, content):
        header = {"typ": "example+sd-jwt", **self.root_header}
        return self.segment(kind, [side], self.authority, header, dict(self.root_claims), [lambda _: content])[0]

    def open_mandate(self, side, sale, agent, reference=None):
        if side == "checkout":
            items = [
                {"id": str(number), "quantity": line["quantity"]}
                | {"acceptable_items": [{"id": line["item"]["id"], "title": "A thing"}]}
                for number, line in enumerate(sale.claims["line_items"])
            ]
            limits = [{"type": "checkout.line_items", "items": items}]
            limits += [{"type": "checkout.allowed_merchants", "allowed": [dict(sale.merchant)]}]
        else:
            limits = [{"type": "payment.reference", "conditional_transaction_id": reference}, *self.limits]
            limits += [{"type": "payment.allowed_payees", "allowed": [dict(sale.merchant)]}]
            limits += [{"type": "payment.amount_range", "currency": "EUR", "max": sale.amount["amount"]}]
        terms = {"iat": self.now, "exp": self.now + 3600, "cnf": {"jwk": dict(agent.jwk)}, "constraints": limits}
        return {"vct": f"mandate.{side}.open.1", **terms}

    def opened(self, form, sale, credential=None):
        """Both chains, up to the last open mandate."""
        first = key("planner") if "middle" in FORMS[form] else self.agent

        def cite(sealed):
            self.reference = digest(rfc8785.dumps(sealed))
            return self.open_mandate("payment", sale, first, self.reference)

        def sign(side, content):
            if credential:
                return self.by_wallet("wallet-open", [side], credential, [lambda _: content])[0]
            return self.by_authority("root", side, content)

        if form.endswith("shared"):
            contents = [lambda _: self.open_mandate("checkout", sale, first), cite]
            return self.by_wallet("wallet-open", SIDES, credential, contents)
        checkout = sign("checkout", self.open_mandate("checkout", sale, first))
        self.reference = digest(checkout.rsplit("~~", 1)[-1])
        chains = [checkout, sign("payment", self.open_mandate("payment", sale, first, self.reference))]
        for index, side in enumerate(SIDES if first is not self.agent else ()):
            content = [lambda _, side=side: self.open_mandate(side, sale, self.agent, self.reference)]
            (chains[index],) = self.hop("middle", [side], chains[index], first, content, "agent", "1", True)
        return chains

    def close(self, chains, sale, payment_to=None):
        addresses = [(sale.aud, sale.nonce), payment_to or (sale.aud, sale.nonce)]
        return [
            self.hop("last", [side], chain, self.agent, [lambda _, content=content: content], *address, False)[0]
            for side, chain, content, address in zip(SIDES, chains, sale.closed(), addresses)
        ]

    def approved(self, form, sale, credential):
        """Closed mandates from the wallet. In B they name the agent, whose key-binding JWT is still to come."""
        named = {"cnf": {"jwk": dict(self.agent.jwk)}} if form[0] == "B" else {}
        contents = [lambda _, content=content: content | named for content in sale.closed()]
        if form.endswith("shared"):
            return self.by_wallet("wallet-closed", SIDES, credential, contents, bool(named))
        return [
            self.by_wallet("wallet-closed", [side], credential, [content], bool(named))[0]
            for side, content in zip(SIDES, contents)
        ]

    def bind(self, chains, sale):
        def bound(side, chain):
            claims = {"iat": self.now, "aud": sale.aud, "nonce": sale.nonce}
            claims["sd_hash"] = digest(chain.rsplit("~~", 1)[-1])
            return chain + self.segment("key-binding", [side], self.agent, {"typ": "kb+jwt"}, claims)[0]

        return list(map(bound, SIDES, chains))

    def pair(self, form, sale, credential=None):
        if form == "direct":
            return [self.by_authority("direct", side, content) for side, content in zip(SIDES, sale.closed())]
        if form[0] in "AB":
            chains = self.approved(form, sale, credential)
            return self.bind(chains, sale) if form[0] == "B" else chains
        return self.close(self.opened(form, sale, credential), sale)
