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
import time

ROOT = pathlib.Path(__file__).parents[1]
INSTALLED = pathlib.Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "packages"
ROUNDS, PAIRS = 5, 300

Command = list[str | pathlib.Path]


def seconds(command: Command, line: bytes, count: int, accepted: bytes) -> float:
    start = time.perf_counter()
    ran = subprocess.run(command, input=line * count, stdout=subprocess.PIPE, check=True)
    elapsed = time.perf_counter() - start
    if ran.stdout.count(accepted) != count:
        raise SystemExit(f"{command[0]} did not accept the pair: {ran.stdout[:200]!r}")
    return elapsed


def main() -> None:
    case = json.loads((ROOT / "fixtures/ap2-vectors/v01-two-hop.json").read_bytes())
    for_the_sdk = {"form": "two-hop", "reference": case["derived"]["open_checkout_hash"]}
    line = json.dumps(case | for_the_sdk | {"issuer_roots": [], "credential_types": []}).encode() + b"\n"
    peers: dict[str, tuple[Command, bytes]] = {
        "The wheel": ([INSTALLED / "python/bin/python", ROOT / "tests/interop/verify_peer.py"], b'"accept"'),
        "WebAssembly": (["node", INSTALLED / "js/peer.mjs"], b'"accept"'),
    }
    if sdk := os.environ.get("AP2_SDK_PYTHON"):
        peers["The AP2 SDK"] = ([sdk, ROOT / "tests/interop/ap2_sdk_peer.py"], b"null\n")
    rounds: dict[str, list[float]] = {name: [] for name in peers}
    for _ in range(ROUNDS):
        for name, (command, accepted) in peers.items():
            # Subtracting a shorter run takes out the time to start.
            short, long = (seconds(command, line, count, accepted) for count in (PAIRS, 3 * PAIRS))
            rounds[name].append((long - short) / (2 * PAIRS))
    wheel = statistics.median(rounds["The wheel"])
    for name, each in rounds.items():
        median = statistics.median(each)
        print(f"{name}: {median * 1e3:.2f} ms a pair, {median / wheel:.1f} × the wheel's time")
    page = (INSTALLED / "js/node_modules/counterfoil-verify/verify.html").read_bytes()
    print(f"verify.html: {len(page) / 1e3:.0f} KB, and {len(gzip.compress(page)) / 1e3:.0f} KB with gzip")


if __name__ == "__main__":
    main()
