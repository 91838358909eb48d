"""The verifier's wheel and npm package, as tests/packages installs them in empty folders."""

import json
import pathlib
import shutil
import subprocess

from mailpit import PATH, TARGET

ROOT = pathlib.Path(__file__).parents[2]
INSTALLED = TARGET / "packages"
PYTHON, NODE = INSTALLED / "python/bin/python", shutil.which("node", path=PATH)
PEERS = {"python": [PYTHON, "-I", ROOT / "tests/interop/verify_peer.py"], "js": [NODE, INSTALLED / "js/peer.mjs"]}
PAGE = INSTALLED / "js/node_modules/counterfoil-verify/verify.html"
VECTORS = sorted(ROOT.glob("fixtures/*-vectors/*.json"))


def vector(name):
    (file,) = (each for each in VECTORS if each.name.startswith(name))
    return json.loads(file.read_bytes())


def ask(package, requests):
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    ran = subprocess.run(PEERS[package], input=lines.encode(), stdout=subprocess.PIPE, check=True)
    answers = [json.loads(line) for line in ran.stdout.splitlines()]
    assert len(answers) == len(requests)
    return answers
