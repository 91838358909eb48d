"""Seeded pairs with one thing changed, judged by us and by other implementations.

COUNTERFOIL_CASES picks the seeds. AP2_SDK_PYTHON, an interpreter that has the official SDK, adds that as a peer.
"""

import collections
import dataclasses
import json
import os
import pathlib
import re
import subprocess

import pytest
from chain_changes import CHANGES
from chain_disagreements import CLASSES, classify
from chains import BANK_HEADERS, BANK_JWKS, CARD, FORMS, ROOT_PEM, SIDES, Mint, Sale, key
from conftest import BINARY
from mailpit import PATH, TARGET

HERE = pathlib.Path(__file__).parent
FIRST, END = map(int, os.environ.get("COUNTERFOIL_CASES", "0..2000").split(".."))
BATCH = 500
SEGMENT_PEERS = {
    "sd-jwt-rs": [TARGET / "debug/examples/peer"],
    "@sd-jwt/core": ["node", HERE.parent / "sd-jwt-js/peer.cjs"],
}


def checkout(mint):
    def totals(amount):
        return [{"type": kind, "amount": amount} for kind in ("subtotal", "total")]

    lines = [
        {
            "id": item,
            "item": {"id": item, "title": item, "price": 250},
            "quantity": count,
            "totals": totals(250 * count),
        }
        for item in mint.rng.sample(["mug", "tea", "lamp"], mint.rng.randint(1, 2))
        for count in [mint.rng.randint(1, 3)]
    ]
    claims = {"id": mint.decoy(), "merchant": {"id": "shop", "name": "Shop"}, "status": "ready_for_complete"}
    claims |= {"currency": "EUR", "links": [], "line_items": lines}
    claims["totals"] = totals(sum(250 * line["quantity"] for line in lines))
    return key("seller").sign({"alg": "ES256", "typ": "JWT"}, claims)


def generate(seed):
    """The change, the pair as `verify` reads it, and each segment with the key that should have signed it."""
    mint = Mint(seed, varied=True)
    change = mint.change = dataclasses.replace(mint.rng.choice(CHANGES))
    form, kind = mint.rng.choice([(form, kind) for form in FORMS for kind in FORMS[form] if kind in change.kinds])
    mint.target, sale = (kind, mint.rng.choice(SIDES)), Sale(checkout(mint), "shop")
    credential = mint.credential(mint.rng.choice(list(BANK_HEADERS))) if "credential" in FORMS[form] else None
    chains = mint.pair(form, sale, credential)
    assert change.was_made
    case = {
        "now": mint.now,
        "issuer_jwks": BANK_JWKS if credential else {"keys": [{**mint.authority.jwk, "kid": mint.authority.kid}]},
        "issuer_roots": [ROOT_PEM] * bool(credential),
        "credential_types": [CARD] * bool(credential),
        "expected_aud": sale.aud,
        "expected_nonce": sale.nonce,
        "seller_jwk": key("seller").jwk,
        "checkout_jwt": sale.jwt,
        "checkout_chain": chains[0],
        "payment_chain": chains[1],
    }
    case |= {"seed": seed, "form": form, "kind": kind, "reference": mint.reference}
    case["bare_disclosures"] = mint.bare_disclosures
    return change, case, [{"segment": text, "jwk": jwk} for text, jwk in mint.keys.items()]


def ask(command, questions):
    environment = {"PATH": PATH, "NODE_PATH": str(TARGET / "node/node_modules")}
    lines = "".join(json.dumps(question) + "\n" for question in questions)
    ran = subprocess.run(command, input=lines, env=environment, text=True, stdout=subprocess.PIPE, check=True)
    answers = [json.loads(line) for line in ran.stdout.splitlines()]
    assert len(answers) == len(questions)
    return answers


def refusals(batch, folder):
    """By implementation, why it refuses each case, or None."""
    files = [folder / f"{case['seed']}.json" for _, case, _ in batch]
    for file, (_, case, _) in zip(files, batch):
        file.write_text(json.dumps(case))
    ran = subprocess.run([BINARY, "verify", "--json", *files], text=True, capture_output=True)
    assert (ran.returncode, ran.stderr) in [(0, ""), (1, "")]
    for file in files:
        file.unlink()
    verdicts = map(json.loads, ran.stdout.splitlines())
    found = {"ours": [each["message"] if each["verdict"] == "refuse" else None for each in verdicts]}
    for peer, command in SEGMENT_PEERS.items():
        answers = iter(ask(command, [segment for *_, segments in batch for segment in segments]))
        found[peer] = [next(filter(None, [next(answers) for _ in segments]), None) for *_, segments in batch]
    if python := os.environ.get("AP2_SDK_PYTHON"):
        found["SDK"] = ask([python, HERE / "ap2_sdk_peer.py"], [case for _, case, _ in batch])
    return found


@pytest.mark.parametrize("first", range(FIRST, END, BATCH))
def test_each_case_gets_its_verdict_and_each_disagreement_has_a_class(first, tmp_path, record_property):
    batch = [generate(seed) for seed in range(first, min(first + BATCH, END))]
    found, faults, tally = refusals(batch, tmp_path), [], collections.Counter()
    for index, ((change, case, _), ours) in enumerate(zip(batch, found.pop("ours"), strict=True)):
        what = f"seed {case['seed']}, {case['form']}, {case['kind']}, {change.name} {change.detail}"
        if change.verdict not in (None, "refuse" if ours else "accept"):
            faults.append(f"{what}: expected {change.verdict}; we say {ours}")
        for peer, answers in found.items():
            theirs = answers[index]
            if bool(ours) == bool(theirs):
                tally[f"{peer}: both {'refuse' if ours else 'accept'}"] += 1
            elif name := classify(peer, change, case, ours, theirs):
                tally[f"{peer}: {name}"] += 1
            else:
                faults.append(f"{what}: we say {ours!r}; {peer} says {theirs!r:.300}")
    record_property("tally", json.dumps(tally))
    assert not faults, "\n".join(faults)
    # A peer that refused everything, or nothing, would show nothing.
    assert all(tally[f"{peer}: both {verdict}"] for peer in found for verdict in ("accept", "refuse"))


def test_the_contract_explains_each_class():
    table = (HERE.parents[1] / "contracts/ap2-differences.md").read_text()
    assert re.findall(r"^\| `([\w-]+)` \|", table, re.M) == list(CLASSES)
