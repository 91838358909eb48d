"""fixtures/ as another implementer gets it: alone, with their own verifier."""

import pathlib
import shutil
import subprocess
import sys

import pytest
from conftest import BINARY


@pytest.fixture
def score(tmp_path):
    kit = shutil.copytree(pathlib.Path(__file__).parents[2] / "fixtures", tmp_path / "kit")

    def run(*arguments):
        ran = subprocess.run([sys.executable, "-I", kit / "conformance.py", *arguments], text=True, capture_output=True)
        return ran.returncode, ran.stdout + ran.stderr

    return run


def test_we_get_the_full_score(score):
    assert score(BINARY, "verify", "--json") == (0, "mandates: 84 of 84\nwallets: 26 of 26\n")


@pytest.mark.parametrize(
    ("script", "passed"),
    [
        ("""echo '{"verdict": "accept"}'""", 9),
        ("""echo '{"verdict": "refuse"}'""", 17),
        ("""echo '{"verdict": "refuse", "ap2_error": "other"}'""", 0),
        ("""echo '{"verdict": "accept", "derived": {"checkout_hash": "other"}}'""", 0),
        # The first, and the replay that it calls the same as its original.
        ("""echo '{"verdict": "accept", "mandates": ["one"]}'""", 2),
        ("""echo "$0" | cat - "$0" | grep -q 'verdict\\|w01' && echo '{"verdict": "accept"}'""", 0),
        ("exit 1", 0),
    ],
)
def test_a_poor_verifier_gets_a_poor_score(score, script, passed):
    status, said = score("--only", "wallets", "sh", "-c", script)
    assert (status, said.splitlines()[-1], said.count("FAIL ")) == (1, f"wallets: {passed} of 26", 26 - passed)


def test_a_command_that_is_not_there_is_named(score):
    status, said = score("no-such-verifier")
    assert status == 2 and "cannot run no-such-verifier" in said
