"""A receiver of callbacks on loopback, which answers as each test tells it to."""

import threading
import uuid
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "whsec_" + "dGVzdHMg" * 5


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = self.server.statuses.get(self.path, 200)
        self.server.received[self.path].append((body, dict(self.headers)))
        self.send_response(status)
        self.send_header("Location", f"{self.path}/moved")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Listener(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.statuses = {}
        self.received = defaultdict(list)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def hook(self, status=200):
        """Return a new path that answers with `status`, and the request field that names it."""
        path = f"/{uuid.uuid4().hex}"
        self.statuses[path] = status
        return path, {"callback_url": f"http://{self.host}{path}"}

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
