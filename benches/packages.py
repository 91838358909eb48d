"""Measures how fast the wheel, the npm package and the official AP2 SDK verify one pair, in alternate rounds.

Run `tests/packages js` and `tests/packages python dist` first.
AP2_SDK_PYTHON names an interpreter that has the SDK, which is otherwise left out.
"""

import gzip
import json
import os
import pathlib
import statistics
import subprocess

ROOT = pathlib.Path(__file__).parents[1]
INSTALLED = pathlib.Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "packages"
ROUNDS = 9
CHAINS = ["checkout_chain", "payment_chain"]
SELLERS_VALUES = ["checkout_jwt", "seller_jwk", "issuer_jwks", "expected_aud", "expected_nonce", "now"]

# Each program prints the seconds that one call takes, so that starting up and reading the pair are not counted.
PYTHON = """
import json, sys, time
from concurrent.futures import ThreadPoolExecutor
case, threads = json.loads(sys.argv[1]), int(sys.argv[2])
{setup}
def run(count):
    for _ in range(count):
        assert {accepts}
run(100)
start = time.perf_counter()
list(ThreadPoolExecutor(threads).map(run, [500] * threads))
print((time.perf_counter() - start) / 500 / threads)
"""
WHEEL = PYTHON.format(setup="from counterfoil_verify import verify_pair", accepts="verify_pair(**case).redeem({})")
SDK = PYTHON.format(setup="from ap2_sdk_peer import violations", accepts="not list(violations(case))")
NODE = """
import { verifyPair } from "counterfoil-verify";
const request = JSON.parse(process.argv[1]);
const run = (count) => {
  while (count--) if (!verifyPair(request).redeem(new Map()).accepted) throw new Error("refused");
};
run(100);
const start = performance.now();
run(200);
console.log((performance.now() - start) / 200e3);
"""


def main() -> None:
    vector = json.loads((ROOT / "fixtures/ap2-vectors/v01-two-hop.json").read_bytes())
    case = {name: vector[name] for name in CHAINS + SELLERS_VALUES}
    case |= {"issuer_roots": [], "credential_types": []}
    wheel = [str(INSTALLED / "python/bin/python"), "-c", WHEEL, json.dumps(case)]
    commands = {
        "WebAssembly": ["node", "--input-type=module", "-e", NODE, json.dumps(case)],
        "The wheel": [*wheel, "1"],
        "The wheel, on two threads": [*wheel, "2"],
    }
    if python := os.environ.get("AP2_SDK_PYTHON"):
        case |= {"form": "two-hop", "reference": vector["derived"]["open_checkout_hash"]}
        sdk = [python, "-B", "-c", SDK, json.dumps(case)]
        commands |= {"The AP2 SDK": [*sdk, "1"], "The AP2 SDK, on two threads": [*sdk, "2"]}
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests/interop")}
    rounds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            seconds = subprocess.check_output(command, cwd=INSTALLED / "js", env=environment, input=b"")
            rounds[name].append(float(seconds))
    for name, each in rounds.items():
        print(f"{name}: {statistics.median(each) * 1e3:.3f} ms a pair")
    page = (INSTALLED / "js/node_modules/counterfoil-verify/verify.html").read_bytes()
    print(f"verify.html: {len(page) / 1e3:.0f} KB, and {len(gzip.compress(page)) / 1e3:.0f} KB with gzip")


if __name__ == "__main__":
    main()
