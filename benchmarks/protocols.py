"""The server's CPU time for each protocol's call. Run: python -m benchmarks.protocols"""

import http.client
import json
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from tests.samples import outputs, probabilities_model
from tests.servers import Server

CLASSES, ROUNDS = list(range(20)), 3
CALLS_BY_ROWS = {1: 1000, 1000: 50}

Request = tuple[str, bytes, dict[str, str]]


def requests(rows: np.ndarray) -> dict[str, Request]:
    def encode(**fields: object) -> bytes:
        return json.dumps(fields).encode()

    tensor = {"name": "rows", "datatype": "FP64", "shape": rows.shape}
    head = encode(
        inputs=[{**tensor, "parameters": {"binary_data_size": rows.nbytes}}],
        parameters={"binary_data_output": True},
    )
    length, infer = {"Inference-Header-Content-Length": str(len(head))}, "/v2/models/m/infer"
    return {
        "predict_set": ("/models/m/predict_set", encode(rows=rows.tolist()), {}),
        "infer, JSON": (infer, encode(inputs=[{**tensor, "data": rows.ravel().tolist()}]), {}),
        "infer, binary": (infer, head + rows.tobytes(), length),
        "invocations": ("/models/m/invocations", encode(inputs=rows.tolist()), {}),
    }


def cpu_seconds(server: Server, request: Request, calls: int) -> float:
    process = psutil.Process(server.process.pid)
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    before = sum(process.cpu_times()[:2])
    for _ in range(calls):
        connection.request("POST", *request)
        response = connection.getresponse()
        body = response.read()
        assert response.status == 200, body
    connection.close()
    return (sum(process.cpu_times()[:2]) - before) / calls


def main() -> None:
    rows = np.array(outputs(max(CALLS_BY_ROWS), 1, CLASSES)["rows"])
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "models") as server:
        # The cheapest model, so that the time is the protocol's.
        probabilities_model(server, "m", 1000, CLASSES)
        for n_rows, calls in CALLS_BY_ROWS.items():
            cases = requests(rows[:n_rows])
            rounds = [
                {name: cpu_seconds(server, request, calls) for name, request in cases.items()}
                for _ in range(ROUNDS)
            ]
            for name in cases:
                seconds = median(each[name] for each in rounds)
                ratio = median(each[name] / each["predict_set"] for each in rounds)
                print(f"{n_rows:>5} rows  {name:<14} {seconds * 1e6:>7.0f} µs  {ratio:.2f}×")


if __name__ == "__main__":
    main()
