"""An operator's webhook, on loopback."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

ADMIN, OTHER_ADMIN, READER = "first-admin", "second-admin", "reader"
SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        event = Webhook(SECRET).verify(body, dict(self.headers))
        assert self.headers["webhook-id"] == event["id"]
        self.server.tried.append(event)
        if (status := self.server.answer(event)) == 204:
            self.server.taken.append(event)
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Keeps the events whose signatures hold. `answer` gives each one's status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tried, self.taken, self.answer = [], [], lambda _: 204
        url = f"http://127.0.0.1:{self.server_port}/secret-path"
        self.settings = {"webhook_url": url, "webhook_secret": SECRET}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
