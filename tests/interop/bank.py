"""A bank that issues card credentials and serves their status lists, and completions under AP2."""

import http.server
import threading
import time
import zlib

from buyer import b64
from chains import BANK_HEADERS, key


class Bank(http.server.ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.asked, self.answers = f"http://127.0.0.1:{self.server_address[1]}", [], {}
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def publish(self, statuses, bits=1, named="kid", signer="bank", typ="statuslist+jwt", path=None, **claims):
        """Serves a list of those bytes, and gives a function from an index to a `status` claim."""
        path = path or f"/private-list-{len(self.answers)}"
        listed = {"bits": bits, "lst": b64(zlib.compress(statuses))}
        claims = {"sub": self.url + path, "iat": time.time(), "status_list": listed, **claims}
        self.answers[path] = (200, key(signer).sign({"alg": "ES256", "typ": typ, **BANK_HEADERS[named]}, claims))
        return lambda index: {"status_list": {"uri": self.url + path, "idx": index}}

    def answering(self, status, body):
        path = f"/private-list-{len(self.answers)}"
        self.answers[path] = (status, body)
        return {"status_list": {"uri": self.url + path, "idx": 0}}


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.asked.append(self.path)
        status, body = self.server.answers.get(self.path, (200, '{"status": "active"}'))
        self.send_response(status)
        self.send_header("Location", body if status == 302 else "")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True


def completion(chains, token=None, kind="PAYMENT_GATEWAY", instrument="card-1", handler="stripe"):
    """With a token, the payment mandate goes beside it."""
    ap2 = {"checkout_mandate": chains[0]} | ({"payment_mandate": chains[1]} if token else {})
    credential = {"type": kind, "token": token or chains[1]}
    sent = {"id": instrument, "handler_id": handler, "type": "card", "credential": credential}
    return {"ap2": ap2, "payment": {"instruments": [sent]}}
