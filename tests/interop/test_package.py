"""The wheel, and the Debian package. That one is only unpacked, since installing it would change the machine."""

import gzip
import json
import os
import pathlib
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import tomllib

import pytest
from conftest import BINARY
from helpers import eventually
from mailpit import free_address
from new_shop import NewShop
from releases import upgraded

REPOSITORY = pathlib.Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def test_the_package_has_its_pages_and_its_units_upgrade_and_back_up_a_release_1_folder(tmp_path):
    package = run(REPOSITORY / "packaging/deb", BINARY, env={**os.environ, "CARGO_TARGET_DIR": tmp_path}).strip()
    root, folder = tmp_path / "root", tmp_path / "seller"
    run("dpkg-deb", "--extract", package, root)
    assert "libc6" in run("dpkg-deb", "--field", package, "Depends")
    assert b"rehearse" in gzip.decompress((root / "usr/share/man/man1/counterfoil-doctor.1.gz").read_bytes())
    script = root / "usr/share/bash-completion/completions/counterfoil"
    ask = "COMP_WORDS=(counterfoil doc) COMP_CWORD=1; _counterfoil counterfoil doc counterfoil; echo $COMPREPLY"
    assert run("bash", "-c", f"source {shlex.quote(str(script))}; {ask}") == "doctor\n"

    # systemd checks that each program exists, so the units must name the unpacked one.
    units = root / "lib/systemd/system"
    for file in units.iterdir():
        moved = file.read_text().replace("/usr/bin/counterfoil", f"{root}/usr/bin/counterfoil")
        file.write_text(moved.replace("/var/backups/counterfoil", str(tmp_path)))
    checked = run("systemd-analyze", "verify", *units.iterdir(), stderr=subprocess.STDOUT)
    assert "counterfoil" not in checked

    def command(unit):
        line = (units / unit).read_text().split("ExecStart=")[1].splitlines()[0]
        return shlex.split(line.replace("$$", "$").replace("%%", "%"))

    program, *arguments = command("counterfoil.service")
    shutil.copytree(REPOSITORY / "fixtures/releases/0.1", folder)
    config = folder / "counterfoil.toml"
    config.write_text('listen = "127.0.0.1:0"\n' + upgraded(config.read_text().partition("\n")[2]))
    with subprocess.Popen([program, *arguments], cwd=folder, env={}, stdout=subprocess.PIPE) as server:
        try:
            url = f"http://{json.loads(server.stdout.readline())['listen']}"
            run(program, "buy", "--url", url, cwd=folder, env={})
            run(program, "ledger", "verify", "--since", "checkpoint", cwd=folder, env={})
            run(*command("counterfoil-backup.service"), cwd=folder, env={"PATH": "/usr/bin:/bin"})
        finally:
            server.terminate()
    (backup,) = tmp_path.glob("*.backup")
    run(program, "restore", backup, cwd=folder, env={})


def test_the_wheel_installs_the_program_with_no_compiler(tmp_path):
    wheel = run(REPOSITORY / "packaging/wheel", BINARY).strip()
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--target", tmp_path, wheel)
    os.remove(wheel)
    assert "it passes all ten checks" in run(tmp_path / "bin/counterfoil", "demo", cwd=tmp_path, env={})


def test_a_purchase_goes_through_caddy(tmp_path, request):
    public = free_address().replace("127.0.0.1", "localhost")
    authority = tmp_path / "caddy/pki/authorities/local/root.crt"
    with NewShop(tmp_path, "--shop", "--sandbox", SSL_CERT_FILE=str(authority)) as shop:
        site = (REPOSITORY / "config/Caddyfile").read_text().replace("127.0.0.1:8787", shop.listen)
        site = site.replace("shop.example {", f"https://{public} {{\nbind 127.0.0.1")
        options = "{\nadmin off\nlocal_certs\nskip_install_trust\nauto_https disable_redirects\n}\n"
        (tmp_path / "Caddyfile").write_text(options + site)
        home = {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
        caddy = subprocess.Popen([shutil.which("caddy"), "run"], cwd=tmp_path, env=home, stderr=subprocess.DEVNULL)
        request.addfinalizer(caddy.kill)
        eventually(lambda: list(tmp_path.glob("caddy/certificates/**/*.json")), seconds=30)
        shop.edit('# public_url = "https://shop.example"', f'public_url = "https://{public}"')
        assert shop.start().buy("--url", f"https://{public}")["order"]["permalink_url"].startswith(f"https://{public}/")

        old = ssl.create_default_context(cafile=authority)
        old.maximum_version = ssl.TLSVersion.TLSv1_2
        with socket.create_connection(tuple(public.split(":"))) as plain, pytest.raises(ssl.SSLError, match="PROTOCOL"):
            old.wrap_socket(plain, server_hostname="localhost")


def test_the_images_build_is_given_every_crate_and_every_file_that_is_compiled_in():
    given = set(re.findall(r"(?m)^!(.*)", (REPOSITORY / ".dockerignore").read_text()))
    members = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["workspace"]["members"]
    needed = {pathlib.Path(member).parts[0] for member in members}
    for source in (REPOSITORY / "src").rglob("*.rs"):
        for name in re.findall(r'include_str!\("(.*?)"\)', source.read_text()):
            needed.add((source.parent / name).resolve().relative_to(REPOSITORY.resolve()).parts[0])
    assert "examples" in needed and needed <= given
