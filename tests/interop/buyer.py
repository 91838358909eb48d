"""A buyer agent written from contracts/ alone. It shares no code with the server."""

import base64
import hashlib
import json
import time
import urllib.error
import urllib.request
import uuid

import rfc8785
from jwcrypto import jwk, jws
from sd_jwt.common import SDObj
from sd_jwt.issuer import SDJWTIssuer

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def b64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def unb64(text):
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def digest(data):
    return b64(hashlib.sha256(data.encode() if isinstance(data, str) else data).digest())


def new_key():
    return jwk.JWK.generate(kty="EC", crv="P-256")


def public(key):
    return key.export_public(as_dict=True)


def sign(key, typ, claims):
    token = jws.JWS(json.dumps(claims).encode())
    token.add_signature(key, protected={"alg": "ES256", "typ": typ, "kid": key.thumbprint()})
    return token.serialize(compact=True)


def header_of(compact):
    return json.loads(unb64(compact.split(".")[0]))


def verify(compact, key, typ):
    token = jws.JWS()
    token.deserialize(compact)
    token.verify(key, alg="ES256")
    assert token.jose_header["typ"] == typ
    return json.loads(token.payload)


def segment(key, header, content, claims=None):
    """One segment of a chain, with the mandate as the one disclosed element of delegate_payload."""
    payload = {**(claims or {}), "delegate_payload": [SDObj(content)]}
    return SDJWTIssuer(payload, key, extra_header_parameters=header).sd_jwt_issuance


class Hashable(dict):
    """The SD-JWT library wraps only values that it can hash."""

    def __hash__(self):
        return id(self)


class Authority:
    def __init__(self):
        self.key = new_key()

    def root(self, content):
        return segment(self.key, {"typ": "example+sd-jwt", "kid": self.key.thumbprint()}, Hashable(content))

    def open_mandates(self, agent_key, merchant, item_id, cap, quantity=1):
        now = int(time.time())
        common = {"iat": now, "exp": now + 3600, "cnf": {"jwk": public(agent_key)}}
        items = [SDObj(Hashable(id=item_id, title="What the person asked for"))]
        lines = {"type": "checkout.line_items", "items": [{"id": "1", "quantity": quantity, "acceptable_items": items}]}
        merchants = {"type": "checkout.allowed_merchants", "allowed": [SDObj(Hashable(merchant))]}
        checkout = self.root({"vct": "mandate.checkout.open.1", "constraints": [lines, merchants], **common})
        constraints = [
            {"type": "payment.amount_range", "currency": "EUR", "max": cap},
            {"type": "payment.reference", "conditional_transaction_id": digest(checkout)},
        ]
        return checkout, self.root({"vct": "mandate.payment.open.1", "constraints": constraints, **common})


def closed_contents(checkout_jwt, payee, amount, instrument=None):
    payment = {
        "vct": "mandate.payment.1",
        "transaction_id": digest(checkout_jwt),
        "payee": payee,
        "payment_amount": amount,
        "payment_instrument": instrument or {"type": "card", "id": "card-1"},
    }
    return {"vct": "mandate.checkout.1", "checkout_jwt": checkout_jwt, "checkout_hash": digest(checkout_jwt)}, payment


class Buyer:
    domain = "python-buyer.test"

    def __init__(self, url, key):
        self.url, self.audience, self.key = url, url, key

    def send(self, method, path, body=None, headers=None):
        request = urllib.request.Request(self.url + path, body, headers or {}, method=method)
        try:
            with DIRECT.open(request) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read()

    def text(self, path):
        status, body = self.send("GET", path)
        assert status == 200, body
        return body.decode()

    def get(self, path):
        return json.loads(self.text(path))

    def envelope(self, operation, arguments):
        now = int(time.time())
        claims = {
            "iss": f"spiffe://{self.domain}/agent",
            "aud": self.audience,
            "iat": now,
            "exp": now + 120,
            "jti": str(uuid.uuid4()),
            "operation": operation,
            "input_hash": digest(rfc8785.dumps(arguments)),
        }
        return sign(self.key, "request+jwt", claims)

    def call(self, operation, arguments):
        headers = {"Authorization": f"Bearer {self.envelope(operation, arguments)}", "Content-Type": "application/json"}
        status, body = self.send("POST", f"/v1/{operation}", json.dumps(arguments).encode(), headers)
        return status, json.loads(body)

    def svid(self, document):
        bundle = self.get("/.well-known/spiffe-bundle.json")["keys"]
        (anchor,) = [k for k in bundle if k["use"] == "jwt-svid" and k["kid"] == header_of(document["svid"])["kid"]]
        claims = verify(document["svid"], jwk.JWK(**{**anchor, "use": "sig"}), "JWT")
        assert claims["aud"] == [f"{self.audience}/ledger"]
        assert claims["sub"] == document["spiffe_id"]
        assert claims["iat"] <= time.time() < claims["exp"]
        return claims

    def sellers_claims(self, compact, typ):
        """Follows the token's kid to the SVID, and the SVID to the trust bundle."""
        kid = header_of(compact)["kid"]
        key = jwk.JWK(**self.svid(self.get(f"/.well-known/spiffe-svid.json?kid={kid}"))["cnf"]["jwk"])
        assert key.thumbprint() == kid
        return verify(compact, key, typ)

    def close(self, root, content, nonce):
        claims = {"iat": int(time.time()), "aud": self.audience, "nonce": nonce, "sd_hash": digest(root)}
        return root + "~" + segment(self.key, {"typ": "kb+sd-jwt"}, Hashable(content), claims)

    def checkout_input(self, roots, quote_jws):
        quote = self.sellers_claims(quote_jws, "quote+jwt")
        amount = {"amount": quote["total"], "currency": quote["currency"]}
        contents = closed_contents(quote_jws, quote["merchant"], amount)
        checkout, payment = (self.close(root, content, quote["jti"]) for root, content in zip(roots, contents))
        return {
            "quote_id": quote["jti"],
            "quote_hash": hashlib.sha256(unb64(quote_jws.split(".")[1])).hexdigest(),
            "merchant_id": quote["merchant_id"],
            "currency": quote["currency"],
            "mandate_ap2": {"checkout": checkout, "payment": payment},
        }

    def audited_ledger(self):
        """Every entry, after recomputing its hash, its link and its signature."""
        entries, after, previous = [], 0, None
        while after is not None:
            page = self.get(f"/ledger?after={after}&limit=3")
            keys = {doc["spiffe_id"]: jwk.JWK(**self.svid(doc)["cnf"]["jwk"]) for doc in page["signers"]}
            for entry in page["entries"]:
                hashed = {n: entry[n] for n in ("at", "type", "correlation_id", "facts", "previous_hash", "signer")}
                assert hashlib.sha256(rfc8785.dumps(hashed)).hexdigest() == entry["hash"]
                assert (entry["seq"], entry["previous_hash"]) == (len(entries) + 1, previous)
                es256 = jws.JWA.signing_alg("ES256")
                es256.verify(keys[entry["signer"]], entry["hash"].encode(), unb64(entry["signature"]))
                entries.append(entry)
                previous = entry["hash"]
            after = page["next"]
        return entries
