"""aics-witness, an independent witness, as a process on loopback."""

import socket
import subprocess

from helpers import eventually
from mailpit import TARGET, free_address


class Witness:
    def __init__(self, folder, name):
        self.name, self.address, self.server = name, free_address(), None
        self.config = folder / name / "witness.json"
        self.config.parent.mkdir()
        self.key = self.run("init", "--name", f"witness.example/{name}", "--listen", self.address).strip()

    def command(self, verb, *arguments):
        return [TARGET / "witness/bin/aics-witness", verb, "--config", self.config, *arguments]

    def run(self, *arguments):
        return subprocess.run(self.command(*arguments), check=True, text=True, capture_output=True).stdout

    def table(self):
        return f'[[witnesses]]\nurl = "http://{self.address}"\nkey = "{self.key}"\n'

    def learn(self, log_key):
        self.run("add-log", "--origin", log_key.split("+")[0], "--vkey", log_key)
        self.start()

    def start(self):
        self.stop()
        self.server = subprocess.Popen(self.command("serve", "--listen", self.address), stderr=subprocess.DEVNULL)
        host, port = self.address.split(":")

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex((host, int(port))) == 0

        eventually(is_listening)

    def stop(self):
        if self.server:
            self.server.kill()
            self.server.wait()
