"""Release 0.1's flags, routes and configuration. With COUNTERFOIL set to that release's binary, these pass too."""

import json
import pathlib
import re
import shutil
import subprocess

from conftest import BINARY

from buyer import Buyer

RELEASES = pathlib.Path(__file__).parents[2] / "fixtures/releases"
FROZEN = RELEASES / "0.1-interface"


def test_every_command_takes_its_flags_and_their_values():
    for command, flags in json.loads((FROZEN / "flags.json").read_text()).items():
        for flag, values in flags.items():
            for value in [[]] if values is None else [[each] for each in values]:
                asked = subprocess.run([BINARY, *command.split(), flag, *value, "-h"], capture_output=True)
                assert asked.returncode == 0, asked.stderr
        usage = subprocess.check_output([BINARY, *command.split(), "-h"], text=True)
        assert [flag for flag, values in flags.items() if values == [] and not re.search(f"{flag} <", usage)] == []


def test_every_key_is_read_and_every_route_answers_as_it_did(tmp_path):
    shutil.copytree(RELEASES / "0.1/sandbox", tmp_path / "sandbox")
    shutil.copy(RELEASES / "0.1/products.csv", tmp_path)
    shutil.copy(FROZEN / "counterfoil.toml", tmp_path)
    with subprocess.Popen([BINARY, "serve", "--json"], cwd=tmp_path, env={}, stdout=subprocess.PIPE) as server:
        try:
            ready = json.loads(server.stdout.readline())
            public, metrics = (Buyer(f"http://{ready[name]}", None) for name in ("listen", "metrics"))
            subprocess.run([BINARY, "buy", "--url", public.url], cwd=tmp_path, env={}, check=True)
            routes, answers = (FROZEN / "routes.txt").read_text().splitlines(), []
            for _, method, path in map(str.split, routes):
                sent = (metrics if path == "/metrics" else public).send(method, path, None if method == "GET" else b"[")
                answers.append(f"{sent[0]} {method} {path}")
        finally:
            server.kill()
    assert answers == routes
