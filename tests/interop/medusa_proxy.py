"""A proxy in front of Medusa, which can be down, lose a reply, or do something first."""

import http.client
import http.server
import re
import threading


class Proxy(http.server.ThreadingHTTPServer):
    request_queue_size, daemon_threads = 256, True

    def __init__(self, medusa):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.target = f"http://127.0.0.1:{self.server_address[1]}", medusa.address
        # Each call as a step, such as "POST /admin/orders/*/cancel". A trap is run once its step has been carried
        # out, and the reply is then lost.
        self.steps, self.traps, self.is_down = [], {}, False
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
        step = f"{self.command} {re.sub('[a-z_]+_[0-9A-Z]{26}', '*', self.path.split('?')[0])}"
        proxy.steps.append(step)
        connection = http.client.HTTPConnection(proxy.target, timeout=120)
        connection.request(self.command, self.path, body, dict(self.headers))
        with connection.getresponse() as reply:
            status, answer = reply.status, reply.read()
        connection.close()
        if trap := proxy.traps.pop(step, None):
            return trap()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_HEAD = do_GET = do_POST = do_DELETE = forward
