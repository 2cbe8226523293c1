"""A model server whose every fault the tests choose."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np


def softmax(rows, sharpness=1.8):
    weights = np.exp(sharpness * np.array(rows, float))
    return weights / weights.sum(axis=1, keepdims=True)


def rows_of(body):
    if "dataframe_split" in body:
        return body["dataframe_split"]["data"]
    if isinstance(body["inputs"][0], list):
        return body["inputs"]
    parts = [np.reshape(np.array(each["data"], object), each["shape"]) for each in body["inputs"]]
    return np.hstack(parts).tolist()


def serving(model=softmax):
    """Answers in the protocol that it is asked in."""

    def respond(handler, body):
        values = model(rows_of(body))
        output = {"name": "p", "shape": values.shape, "data": values.ravel().tolist()}
        answer = {"outputs": [output]} if "outputs" in body else {"predictions": values.tolist()}
        handler.reply(200, answer)

    return respond


def replying(status, content=b"", **headers):
    return lambda handler, _: handler.reply(status, content, **headers)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append((self.path, self.headers, body))
        with contextlib.suppress(ConnectionError):
            self.server.respond(self, body)

    def reply(self, status, content, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}/infer"
        self.reset()

    def reset(self):
        self.calls, self.respond = [], serving()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
