"""The Debian package, unpacked. Installing it would change the machine."""

import gzip
import json
import os
import pathlib
import shlex
import shutil
import subprocess

from conftest import BINARY
from releases import upgraded

REPOSITORY = pathlib.Path(__file__).parents[2]


def test_the_package_has_its_pages_and_its_unit_upgrades_a_release_1_folder(tmp_path):
    def run(*command, **options):
        return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout

    package = run(REPOSITORY / "packaging/deb", BINARY, env={**os.environ, "CARGO_TARGET_DIR": tmp_path}).strip()
    root, folder = tmp_path / "root", tmp_path / "seller"
    run("dpkg-deb", "--extract", package, root)
    assert "libc6" in run("dpkg-deb", "--field", package, "Depends")
    assert b"rehearse" in gzip.decompress((root / "usr/share/man/man1/counterfoil-doctor.1.gz").read_bytes())
    script = root / "usr/share/bash-completion/completions/counterfoil"
    ask = "COMP_WORDS=(counterfoil doc) COMP_CWORD=1; _counterfoil counterfoil doc counterfoil; echo $COMPREPLY"
    assert run("bash", "-c", f"source {shlex.quote(str(script))}; {ask}") == "doctor\n"

    unit = (root / "lib/systemd/system/counterfoil.service").read_text()
    program, *arguments = unit.split("ExecStart=/")[1].splitlines()[0].split()
    shutil.copytree(REPOSITORY / "fixtures/releases/0.1", folder)
    config = folder / "counterfoil.toml"
    config.write_text('listen = "127.0.0.1:0"\n' + upgraded(config.read_text().partition("\n")[2]))
    with subprocess.Popen([root / program, *arguments], cwd=folder, env={}, stdout=subprocess.PIPE) as server:
        try:
            url = f"http://{json.loads(server.stdout.readline())['listen']}"
            run(root / program, "buy", "--url", url, cwd=folder, env={})
            run(root / program, "ledger", "verify", "--since", "checkpoint", cwd=folder, env={})
        finally:
            server.terminate()
