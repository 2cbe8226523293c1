"""Write a registry for later releases to open: `python -m tests.resilience.make_stored`.

Run it once for each release that changes what is stored, and never again for that release.
"""

import json
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

from sklearn.neighbors import KNeighborsClassifier

from tests.resilience.tools import blob_files, database, upload
from tests.samples import CLASSES, as_csv, blobs, outputs, probabilities_model
from tests.servers import Server, ok

STORED = Path(__file__).parent / "stored"


def with_sites(data):
    sites = ["north", "south"] * len(data["rows"])
    rows = [[*row, site] for row, site in zip(data["rows"], sites, strict=False)]
    return {**data, "rows": rows, "columns": [*CLASSES, "site"]}


def fill(server):
    """Make the models. Return the route that appends to each, and its source of rows."""
    trees = {"name": "random_forest", "params": {"n_estimators": 3, "max_depth": 3}}
    fitted = server.post("cv_plus", "refit", **with_sites(blobs(60, 0)), estimator=trees, folds=3)
    assert server.refitted(fitted)["engine"] == "compiled"

    neighbours = KNeighborsClassifier(7).fit(*blobs(60, 1).values())
    rows = as_csv(["x0", "x1", "x2"], **blobs(40, 2))
    assert ok(upload(server, "uploaded", neighbours, rows), 201)["engine"] == "scikit-learn"

    probabilities_model(server, "probabilities", 40)
    ok(
        server.post("probabilities", "calibrate", **outputs(90, 3), score="raps", scope="label"),
        201,
    )
    ok(server.http.put("/models/probabilities/aliases/canary", json={"version": 2}))

    ok(server.post("groups", "versions", kind="logits", classes=CLASSES), 201)
    ok(server.post("groups", "calibrate", **with_sites(blobs(60, 4)), group_by="site"), 201)
    return {
        "cv_plus": ("refit", lambda *draw: with_sites(blobs(*draw))),
        "uploaded": ("calibrate", blobs),
        "probabilities": ("calibrate", outputs),
        "groups": ("calibrate", lambda *draw: with_sites(blobs(*draw))),
    }


def expectations(server, models):
    def prediction(name, selector, make):
        request = {key: value for key, value in make(8, 5).items() if key != "labels"}
        request["include"] = ["p_values"]
        answer = ok(server.post(name, "predict_set", selector, **request))
        expected = {key: answer[key] for key in ("version", "sets", "p_values")}
        return {"model": name, "selector": selector, "request": request, "answer": expected}

    predictions, appends = [], []
    for name, (route, make) in models.items():
        model = ok(server.http.get(f"/models/{name}"))
        predictions += [prediction(name, alias, make) for alias in model["aliases"]]
        n = model["versions"][-1]["n"] + 10
        appends.append({"model": name, "route": route, "rows": make(10, 6), "n": n})
    return {"predictions": predictions, "appends": appends}


def main():
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch) / "models") as server:
        models = fill(server)
        expected = expectations(server, models)
        # A delete sweeps away what the finished job held.
        ok(server.post("passing", "versions", kind="logits", classes=CLASSES), 201)
        ok(server.http.delete("/models/passing"), 204)
        server.stop()
        copy = Path(scratch) / "registry.db"
        with database(server) as connection:
            connection.execute("VACUUM INTO ?", [str(copy)])
        target = STORED / f"{version('coverset')}.zip"
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("expected.json", json.dumps(expected))
            archive.write(copy, ".state/registry.db")
            for file in sorted(blob_files(server)):
                archive.write(file, f".state/blobs/{file.name}")


if __name__ == "__main__":
    main()
