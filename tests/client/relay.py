"""A proxy on loopback in front of a real server, which misbehaves when told to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        relay = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        relay.seen.append((self.command, self.path, self.headers))
        fault = 413 if len(body) > relay.most_bytes else relay.faults and relay.faults.pop(0)
        if isinstance(fault, int):
            self.answer(fault, b"<html>No</html>")
            return
        headers = {key: value for key, value in self.headers.items() if key != "Host"}
        response = relay.target.http.request(self.command, self.path, content=body, headers=headers)
        relay.after_each()
        if fault != "lose the answer":
            self.answer(response.status_code, response.content)

    do_GET = do_POST = do_PUT = do_DELETE = handle_any

    def answer(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Relay(ThreadingHTTPServer):
    """`faults` has an entry for each coming request: a status, or "lose the answer"."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.target, self.seen, self.faults = target, [], []
        self.most_bytes, self.after_each = float("inf"), lambda: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
