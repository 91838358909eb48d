"""What a seller meets on a real host: systemd, several database hosts, and a connection pooler."""

import configparser
import contextlib
import os
import pathlib
import shutil
import socket
import subprocess
import tempfile
import urllib.parse

import pytest
from helpers import eventually
from mailpit import free_address

ROOT = pathlib.Path(__file__).parents[2]
on_postgres = pytest.mark.parametrize("database", ["postgres"], indirect=True)


def test_the_unit_keeps_restarting_until_the_database_is_up():
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(ROOT / "config/counterfoil.service")
    assert (unit["Unit"]["StartLimitIntervalSec"], unit["Service"]["Restart"]) == ("0", "always")
    assert "postgresql.service" in unit["Unit"]["After"]


@on_postgres
def test_a_silent_first_host_does_not_stop_the_failover(client):
    shop = client.shop
    url = urllib.parse.urlsplit(shop.environment["DATABASE_URL"])
    # A listener whose queue is full drops new connections unanswered, as a dead machine does.
    with socket.create_server(("127.0.0.1", 0), backlog=0) as dead, socket.create_connection(dead.getsockname()):
        hosts = url.netloc.replace("@", f"@127.0.0.1:{dead.getsockname()[1]},")
        shop.environment["DATABASE_URL"] = url._replace(netloc=hosts).geturl()
        shop.start()
        assert client.buy()


@contextlib.contextmanager
def pgbouncer(url, mode):
    """The URL of the same database through a real PgBouncer."""
    target, address = urllib.parse.urlsplit(url), free_address()
    host, port = address.split(":")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        login = f"user={target.username}" + f" password={target.password}" * bool(target.password)
        settings = pathlib.Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host={target.hostname} port={target.port} {login}\n[pgbouncer]\nauth_type = any\n"
            f"listen_addr = {host}\nlisten_port = {port}\nunix_socket_dir =\npool_mode = {mode}\n"
        )
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        with subprocess.Popen([program, "-q", *["-u", "nobody"] * (os.getuid() == 0), settings]) as pooler:
            try:
                eventually(lambda: is_listening(host, int(port)), seconds=10)
                yield target._replace(netloc=f"{target.username}@{address}").geturl()
            finally:
                pooler.kill()


def is_listening(*address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


@on_postgres
def test_a_pooler_works_in_session_mode_and_is_named_in_transaction_mode(client):
    shop, direct = client.shop, client.shop.environment["DATABASE_URL"]
    with pgbouncer(direct, "session") as shop.environment["DATABASE_URL"]:
        shop.start()
        assert client.buy()
        shop.stop()
    with pgbouncer(direct, "transaction") as shop.environment["DATABASE_URL"]:
        assert "transaction mode" in shop.run("serve", status=2)
