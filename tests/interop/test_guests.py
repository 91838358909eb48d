"""Guests, against a zone that dnspython signs and serves on loopback."""

import socketserver
import threading
import time
import uuid

import dns.dnssec
import dns.flags
import dns.message
import dns.rrset
import pytest
from buyer import Buyer, new_key, public, sign
from cryptography.hazmat.primitives.asymmetric import ec


class Zone(socketserver.UDPServer):
    """A signed root that holds the guests' records itself."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Answer)
        self.key, self.records = ec.generate_private_key(ec.SECP256R1()), {}
        self.dnskey = dns.dnssec.make_dnskey(self.key.public_key(), "ECDSAP256SHA256", flags=257)
        self.add(dns.rrset.from_rdata(".", 60, self.dnskey))
        self.add(dns.rrset.from_text(".", 60, "IN", "NS", "ns."))

    def add(self, served, signed=None, unsigned=False):
        signature = dns.dnssec.sign(signed or served, self.key, ".", self.dnskey, time.time() - 60, lifetime=3600)
        proof = [] if unsigned else [dns.rrset.from_rdata(served.name, 60, signature)]
        self.records[served.name, served.rdtype] = [served, *proof]


class Answer(socketserver.BaseRequestHandler):
    def handle(self):
        data, socket = self.request
        reply = dns.message.make_response(dns.message.from_wire(data))
        reply.flags |= dns.flags.AA | dns.flags.RA
        reply.answer = self.server.records.get((reply.question[0].name, reply.question[0].rdtype), [])
        socket.sendto(reply.to_wire(), self.client_address)


@pytest.fixture
def zone():
    with Zone() as zone:
        threading.Thread(target=zone.serve_forever, daemon=True).start()
        yield zone
        zone.shutdown()


@pytest.fixture
def tables(zone, tmp_path):
    (tmp_path / "anchor").write_text(f". 60 IN DNSKEY {zone.dnskey.to_text(chunksize=0)}\n")
    return f"""
        [guests]
        accepted = true
        ceiling_minor = 20000
        purchases_per_day = 3
        attempts_per_domain_per_day = 2
        resolver = "127.0.0.1:{zone.server_address[1]}"
        trust_anchor_file = "anchor"
    """


def record(domain, key):
    jwk = public(key)
    text = f'"v=agentkey1; kty=EC; crv=P-256; " "x={jwk["x"]}; y={jwk["y"]}"'
    return dns.rrset.from_text(f"_agent-keys.{domain}.", 60, "IN", "TXT", text)


def guest(shop, zone, domain, **how):
    buyer = Buyer(shop.url, new_key())
    buyer.domain = domain
    zone.add(record(domain, buyer.key), **how)
    return buyer


def buy(shop, buyer, adults=1, **changes):
    quote = shop.anonymous_search(adults=adults, airlines=["IB"])
    now = int(time.time())
    claims = {
        "iss": f"https://{buyer.domain}",
        "aud": shop.url,
        "jti": str(uuid.uuid4()),
        "iat": now,
        "exp": now + 300,
        "stage": "cart",
        "quote_hash": quote["quote_hash"],
        "cnf": {"jkt": buyer.key.thumbprint()},
        "currency": "EUR",
        "max_amount": 10**7,
    }
    mandate = sign(buyer.key, "mandate+jwt", {**claims, **changes})
    arguments = {
        "quote_id": quote["id"],
        "merchant_id": "demo-travel-seller",
        "currency": "EUR",
        "mandate_jws": mandate,
    }
    status, reply = buyer.call("create_checkout", arguments)
    return "ok" if status == 200 else reply["error"]["code"]


def test_a_guest_needs_a_signed_and_unaltered_record(shop, zone):
    assert buy(shop, guest(shop, zone, "signed.test")) == "ok"
    assert buy(shop, guest(shop, zone, "unsigned.test", unsigned=True)) == "signer_unknown"
    assert buy(shop, guest(shop, zone, "altered.test", signed=record("altered.test", new_key()))) == "signer_unknown"


def test_another_names_signed_record_proves_nothing(shop, zone):
    guest(shop, zone, "victim.test")
    impostor = guest(shop, zone, "impostor.test")
    own, victims = (record(domain, impostor.key) for domain in ("impostor.test", "victim.test"))
    zone.records[victims.name, victims.rdtype] += zone.records[own.name, own.rdtype]
    impostor.domain = "victim.test"
    assert buy(shop, impostor) == "signer_unknown"


def test_a_guest_cannot_pass_for_anyone_listed(shop, zone):
    assert buy(shop, guest(shop, zone, Buyer.domain)) == "signer_unknown"
    assert buy(shop, guest(shop, zone, "python-authority.test")) == "signer_unknown"
    buyer = guest(shop, zone, "guest.test")
    assert buy(shop, buyer, iss="https://python-authority.test") == "issuer_untrusted"
    assert buy(shop, buyer, iss="https://another-guest.test") == "issuer_untrusted"
    assert buy(shop, shop.buyer) == "issuer_untrusted"


def test_a_guest_is_held_to_the_merchants_limits(shop, zone):
    first, sibling = guest(shop, zone, "a.first.test"), guest(shop, zone, "b.first.test")
    assert buy(shop, first, adults=9) == "amount_exceeds_cap"
    assert buy(shop, first, exp=int(time.time()) + 3600) == "constraint_violated"

    assert buy(shop, first, payment_instrument={"type": "card", "id": "sim_decline"}) == "payment_declined"
    assert [buy(shop, sibling), buy(shop, first)] == ["ok", "budget_exhausted"]

    others = [guest(shop, zone, f"other{number}.test") for number in range(3)]
    assert [buy(shop, other) for other in others] == ["ok", "ok", "budget_exhausted"]
