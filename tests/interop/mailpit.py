"""Mailpit, a real SMTP server that keeps what it is sent."""

import contextlib
import itertools
import json
import os
import pathlib
import shutil
import socket
import subprocess

from buyer import DIRECT
from helpers import eventually

TARGET = pathlib.Path(os.environ.get("CARGO_TARGET_DIR") or pathlib.Path(__file__).parents[2] / "target")
# Where tests/run puts the programs that the machine lacks.
PATH = f"{TARGET}/tools/bin{os.pathsep}{os.environ['PATH']}"
# Each worker of pytest has a range of its own.
FIRST_PORT = 12000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
PORTS = itertools.cycle(range(FIRST_PORT, FIRST_PORT + 1000))


def free_address():
    """A port below those that the system hands out, so that no connection takes it before its server starts."""
    while True:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", next(PORTS))) as probe:
            return f"127.0.0.1:{probe.getsockname()[1]}"


class Mailpit:
    def __init__(self, folder):
        self.smtp, self.api, self.folder, self.server = free_address(), free_address(), folder, None

    def start(self):
        options = ["--smtp", self.smtp, "--listen", self.api, "--database", self.folder / "mailpit.db", "--quiet"]
        offline = ["--disable-version-check", "--smtp-disable-rdns"]
        self.server = subprocess.Popen([shutil.which("mailpit", path=PATH), *options, *offline])
        eventually(self.is_up, seconds=20)
        return self

    def is_up(self):
        try:
            socket.create_connection(tuple(self.smtp.split(":"))).close()
            return self.get("info")
        except OSError:
            return False

    def stop(self):
        self.server.kill()
        self.server.wait()

    def get(self, path):
        with DIRECT.open(f"http://{self.api}/api/v1/{path}") as reply:
            return json.load(reply)

    def inbox(self, address=None):
        """Oldest first."""
        messages = self.get("messages?limit=500")["messages"][::-1]
        return [each for each in messages if address in (None, *(to["Address"] for to in each["To"]))]

    def wait_for(self, address, subject):
        """The one whole message to that address with those words in its subject."""
        eventually(lambda: any(subject in each["Subject"] for each in self.inbox(address)))
        (found,) = (each for each in self.inbox(address) if subject in each["Subject"])
        return {**self.get(f"message/{found['ID']}"), "Headers": self.get(f"message/{found['ID']}/headers")}
