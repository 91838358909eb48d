"""A proxy in front of a shop system, which can be down, lose a reply, or do something first."""

import http.client
import http.server
import re
import threading


class Proxy(http.server.ThreadingHTTPServer):
    request_queue_size, daemon_threads = 256, True

    def __init__(self, system):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.target = f"http://127.0.0.1:{self.server_address[1]}", system.address
        # Each call as a step, such as "POST /admin/orders/*/cancel". A trap is run once its step has been carried
        # out, and the reply is then lost.
        self.steps, self.traps, self.is_down = [], {}, False
        # Called with each request, which it may change. If it returns a status and a body, they are the answer.
        self.meddle = lambda request: None
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, *_):
        """A client that was killed is no news."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def forward(self):
        proxy, body = self.server, self.rfile.read(int(self.headers["Content-Length"] or 0))
        if proxy.is_down:
            return self.send_error(502)
        if answer := proxy.meddle(self):
            return self.answer(*answer)
        step = f"{self.command} {re.sub('[a-z_]+_[0-9A-Z]{26}|(?<=/)[0-9]+', '*', self.path.split('?')[0])}"
        proxy.steps.append(step)
        connection = http.client.HTTPConnection(proxy.target, timeout=120)
        connection.request(self.command, self.path, body, dict(self.headers))
        with connection.getresponse() as reply:
            status, answer = reply.status, reply.read()
            headers = [(name, reply.headers[name]) for name in ("Cart-Token", "Location") if name in reply.headers]
        connection.close()
        if trap := proxy.traps.pop(step, None):
            return trap()
        self.answer(status, answer, headers)

    def answer(self, status, answer, headers=()):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_HEAD = do_GET = do_POST = do_DELETE = forward
