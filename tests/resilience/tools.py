"""What the resilience tests share."""

import contextlib
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import psutil
from sklearn.ensemble import RandomForestClassifier

from coverset.export import to_skops as dump_model
from coverset.storage.stores import MARK
from tests.samples import blobs
from tests.servers import ok

# Three columns that sum to 1, so that models of every kind take them.
ROWS = [[0.7, 0.2, 0.1], [0.05, 0.9, 0.05], [0.3, 0.3, 0.4], [0.0, 0.45, 0.55]]
QUICK_FIT = {"estimator": {"name": "naive_bayes"}, "folds": 3}
ENDLESS_FIT = {
    "estimator": {"name": "mlp", "params": {"hidden_layer_sizes": [2000, 2000], "batch_size": 1}},
    "folds": 3,
}


def forest(seed=0):
    data = blobs(90, seed)
    return RandomForestClassifier(3, random_state=seed).fit(data["rows"], data["labels"])


def upload(server, name, model, rows=None, headers=None):
    """Upload an estimator or a file's bytes, and calibrate it on `rows`, a CSV, if given."""
    files = {"model": model if isinstance(model, bytes) else dump_model(model)}
    if rows is not None:
        files["file"] = rows
    fields = {"label_column": "label"} if rows is not None else {}
    path = f"/models/{name}/versions/file"
    return server.http.post(path, files=files, data=fields, headers=headers)


def answer(server, name, version=None):
    """All that a version says of `ROWS`."""
    include = ["probabilities", "p_values"]
    body = ok(server.post(name, "predict_set", version, rows=ROWS, include=include))
    return {field: body[field] for field in ("sets", *include)}


def versions(server, name):
    return ok(server.http.get(f"/models/{name}"))["versions"]


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(lambda call: call(), calls))


def blob_files(server):
    return {file for file in (server.folder / ".state" / "blobs").iterdir() if file.name != MARK}


@contextlib.contextmanager
def database(server):
    file = server.folder / ".state" / "registry.db"
    with contextlib.closing(sqlite3.connect(file, timeout=30, isolation_level=None)) as connection:
        yield connection


def processes(server, containing=""):
    """The living processes that the server started, even those that have lost their parent."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            ours = os.getsid(process.pid) == server.process.pid
            if ours and process.status() != "zombie" and containing in " ".join(process.cmdline()):
                found.append(process)
    return found
