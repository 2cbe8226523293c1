"""Against the real MLServer, MLflow and tritonclient, which .ci/setup.d/remote.sh installs."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.needs import require
from tests.samples import CLASSES, blobs
from tests.servers import PATIENCE_SECONDS, Server, free_port, ok, problem, wait_for

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
DATA = blobs(1500, 0)
LABELS = DATA["labels"]
RECORDS = [
    {"a": a, "b": b, "c": c, "visits": at % 5, "colour": ["red", "grün"][at % 2], "wild": a > 1}
    for at, (a, b, c) in enumerate(DATA["rows"])
]
COLUMNS = [
    *"abc",
    {"name": "visits", "datatype": "INT64"},
    {"name": "colour", "categories": ["grün", "red"]},
    {"name": "wild", "datatype": "BOOL"},
]
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}


def programs(peer):
    folder = HERE.parents[2] / f".venv-{peer}" / "bin"
    require((folder / peer).exists(), peer)
    return folder


def fit_models(peer, folder):
    """What each of the peer's models says of all the rows, worked out with no HTTP."""
    (folder / "data.json").write_text(json.dumps({"records": RECORDS, "labels": LABELS}))
    command = [programs(peer) / "python", HERE / "peer_models.py", peer, folder]
    subprocess.run(command, env=os.environ | QUIET, cwd=folder, check=True)
    return json.loads((folder / "expected.json").read_text())


@contextlib.contextmanager
def running(peer, folder, arguments, ready_url):
    path = f"{programs(peer)}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | QUIET | {"PATH": path}
    process = subprocess.Popen(
        [programs(peer) / peer, *arguments], env=environment, cwd=folder, start_new_session=True
    )

    def is_ready():
        assert process.poll() is None
        with contextlib.suppress(httpx.TransportError):
            return http.get(ready_url).status_code == 200

    try:
        with httpx.Client(trust_env=False) as http:
            wait_for(is_ready, peer)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("peers") / "models", remote_hosts="127.0.0.1") as started:
        yield started


def calibrate_remote(server, name, layout, **remote):
    columns = {"n_columns": 3} if layout == "tensor" else {"columns": COLUMNS}
    ok(server.post(name, "versions", kind="remote", classes=CLASSES, remote=remote, **columns), 201)
    return server.post(name, "calibrate", **rows(layout, 200), labels=LABELS[200:])


def rows(layout, start=0):
    return {"rows": DATA["rows"][start:]} if layout == "tensor" else {"records": RECORDS[start:]}


def check_remote(server, name, layout, expected, **remote):
    ok(calibrate_remote(server, name, layout, **remote), 201)
    answer = ok(server.post(name, "predict_set", **rows(layout), include=["probabilities"]))
    np.testing.assert_allclose(answer["probabilities"], expected[layout], atol=1e-12)


def test_mlserver(server, name, tmp_path):
    expected, port = fit_models("mlserver", tmp_path), free_port()
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
    settings = {"host": "127.0.0.1", "parallel_workers": 0, **ports}
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    models = f"http://127.0.0.1:{port}/v2/models"
    with running("mlserver", tmp_path, ["start", tmp_path], f"{models}/columns/ready"):
        for layout in ("columns", "tensor"):
            remote = {"url": f"{models}/{layout}/infer", "protocol": "open_inference"}
            check_remote(server, f"{name}-{layout}", layout, expected, **remote)
        labels_only = calibrate_remote(server, name, "tensor", **remote, output="predict")
        assert "Set `output`" in problem(labels_only, 502, "remote_failed")
    gone = server.post(f"{name}-tensor", "predict_set", rows=DATA["rows"][:1])
    assert "cannot be reached" in problem(gone, 502, "remote_failed")


def test_mlflow(server, name, tmp_path):
    expected = fit_models("mlflow", tmp_path)
    for layout in ("tensor", "columns"):
        url = f"http://127.0.0.1:{(port := free_port())}"
        arguments = ["models", "serve", "-m", tmp_path / layout, "--env-manager=local"]
        arguments += ["--host=127.0.0.1", f"--port={port}"]
        with running("mlflow", tmp_path, arguments, f"{url}/ping"):
            remote = {"url": f"{url}/invocations", "protocol": "mlflow"}
            check_remote(server, f"{name}-{layout}", layout, expected, **remote)

            if layout == "tensor":
                refused = server.post(f"{name}-{layout}", "predict_set", rows=[[None, 0, 0]])
                assert "HTTP 400. It said" in problem(refused, 502, "remote_failed")


@pytest.mark.parametrize("layout", ["tensor", "columns"])
def test_tritonclient(server, name, layout):
    python, estimator = programs("mlserver") / "python", {"name": "logistic_regression"}
    training = {**rows(layout), "labels": LABELS, "estimator": estimator, "folds": 2}
    server.refitted(server.post(name, "refit", **training))
    called = subprocess.run(
        [python, HERE / "triton_caller.py", f"127.0.0.1:{server.port}", name],
        input=json.dumps(RECORDS).encode(),
        stdout=subprocess.PIPE,
        check=True,
        timeout=PATIENCE_SECONDS,
    )
    report = json.loads(called.stdout)
    sets = ok(server.post(name, "predict_set", **rows(layout), alpha=0.2))["sets"]
    assert report.pop("sets") == [[sorted(each) for each in sets]] * 4
    assert report.pop("error").startswith("[400] `parameters.alpha`")
    assert report == {"up": True, "server": "coverset", "ready": [True, True, False]}
