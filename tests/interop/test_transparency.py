"""Checkpoints and proofs, checked from RFC 9162 and the C2SP formats alone."""

import base64
import hashlib

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def sha256(*parts):
    return hashlib.sha256(b"".join(parts)).digest()


def open_checkpoint(note, vkey):
    name, key_id, key = vkey.split("+", 2)
    key = base64.b64decode(key)
    assert key[0] == 1 and sha256(name.encode(), b"\n", key)[:4].hex() == key_id
    text, signature = note.split("\n\n")
    dash, signer, blob = signature.rstrip("\n").split(" ")
    blob = base64.b64decode(blob)
    assert (dash, signer, blob[:4].hex()) == ("—", name, key_id)
    Ed25519PublicKey.from_public_bytes(key[1:]).verify(blob[4:], f"{text}\n".encode())
    origin, size, root = text.split("\n")
    assert origin == name
    return int(size), base64.b64decode(root)


def climb(index, last, start, proof):
    """The root of the whole tree, and the root of the tree that ends at `start`."""
    new = old = start
    for sibling in proof:
        assert last > 0
        if index % 2 or index == last:
            new, old = sha256(b"\1", sibling, new), sha256(b"\1", sibling, old)
            while index and index % 2 == 0:
                index, last = index // 2, last // 2
        else:
            new = sha256(b"\1", new, sibling)
        index, last = index // 2, last // 2
    assert last == 0
    return new, old


def test_checkpoints_and_both_kinds_of_proof(shop):
    buyer, token, checkpoints = shop.buyer, shop.token(), []
    vkey = buyer.svid(buyer.get("/.well-known/spiffe-svid.json"))["checkpoint_vkey"]
    for _ in range(7):
        sale = shop.checkout(shop.anonymous_search(airlines=["IB"]), token)
        checkpoints.append(open_checkpoint(buyer.text("/ledger/checkpoint"), vkey))
        assert buyer.audited_ledger()[checkpoints[-1][0] - 1]["hash"] == sale["evidence"]["completion_hash"]
    size, root = checkpoints.pop()

    for entry in buyer.audited_ledger():
        head, note = buyer.text(f"/ledger/proof/{entry['seq']}").split("\n\n", 1)
        header, index, *proof = head.split("\n")
        assert (header, index) == ("c2sp.org/tlog-proof@v1", f"index {entry['seq'] - 1}")
        assert open_checkpoint(note, vkey) == (size, root)
        leaf = sha256(b"\0", entry["hash"].encode())
        assert climb(entry["seq"] - 1, size - 1, leaf, map(base64.b64decode, proof))[0] == root

    for old_size, old_root in checkpoints:
        proof = [
            base64.b64decode(node) for node in buyer.get(f"/ledger/consistency?from={old_size}&to={size}")["proof"]
        ]
        if old_size & (old_size - 1) == 0:
            proof.insert(0, old_root)
        index, last = old_size - 1, size - 1
        while index % 2:
            index, last = index // 2, last // 2
        assert climb(index, last, proof[0], proof[1:]) == (root, old_root)

    with pytest.raises(InvalidSignature):
        open_checkpoint(note.replace(f"\n{size}\n", f"\n{size - 1}\n"), vkey)
