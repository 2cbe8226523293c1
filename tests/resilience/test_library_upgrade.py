"""Stored versions whose scikit-learn files no longer load."""

import hashlib
import io
import zipfile

import msgspec
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression

from tests.resilience.test_storage import record_of
from tests.resilience.tools import QUICK_FIT, answer, database, upload
from tests.samples import as_csv, blobs
from tests.servers import Server, ok, problem

ROWS, LABELS = blobs(40, 0).values()
HELD_OUT = as_csv(["heat", "noise", "flow"], **blobs(60, 1))


def of_another_release(skops):
    """The file, naming modules that this scikit-learn lacks."""
    source, changed = zipfile.ZipFile(io.BytesIO(skops)), io.BytesIO()
    with zipfile.ZipFile(changed, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'"sklearn.', b'"sklearn._moved.'))
    return changed.getvalue()


def swap_blob(server, old, change):
    folder = server.folder / ".state" / "blobs"
    data = change((folder / old).read_bytes())
    (folder / (new := hashlib.sha256(data).hexdigest())).write_bytes(data)
    with database(server) as connection:
        connection.execute("UPDATE versions SET record = replace(record, ?, ?)", (old, new))
        for table in ("blobs", "blob_holds"):
            connection.execute(f"UPDATE {table} SET digest = ? WHERE digest = ?", (new, old))


def each_file(blob):
    return msgspec.msgpack.encode(list(map(of_another_release, msgspec.msgpack.decode(blob))))


@pytest.mark.slow
def test_compiled_versions_serve_on_and_the_others_come_back_from_their_rows(tmp_path):
    process = GaussianProcessClassifier(optimizer=None).fit(ROWS, LABELS)
    with Server(tmp_path / "models") as server:
        linear = LogisticRegression().fit(ROWS, LABELS)
        assert ok(upload(server, "compiled", linear, HELD_OUT), 201)["engine"] == "compiled"
        assert ok(upload(server, "plain", process, HELD_OUT), 201)["engine"] == "scikit-learn"
        server.refitted(server.post("compiled", "refit", **blobs(90, 2), folds=3))
        stored = [("compiled", 1), ("compiled", 2), ("plain", 1)]
        before = [answer(server, *at) for at in stored]
        server.stop()
        upload_box, refit_box, plain_box = (record_of(server, *at).box for at in stored)
        for part in (*upload_box.parts, *refit_box.parts, *plain_box.parts):
            swap_blob(server, part.skops_blob, each_file)
        swap_blob(server, refit_box.template_blob, of_another_release)
        server.start()

        assert [answer(server, *at) for at in stored[:2]] == before[:2]
        ok(server.post("compiled", "calibrate", **blobs(60, 3), activate=False), 201)
        refused = server.post("plain", "predict_set", rows=ROWS)
        assert "from_version" in problem(refused, 503, "unavailable")
        for name in ("compiled", "plain"):
            refused = server.post(name, "refit", from_version=1)
            assert "`estimator`" in problem(refused, 409, "not_refittable")

        ok(upload(server, "plain", process), 201)
        ok(server.post("plain", "calibrate", 2, from_version=1), 201)
        assert answer(server, "plain") == before[2]
        named = server.refitted(server.post("compiled", "refit", from_version=2, **QUICK_FIT))
        assert named["n"] == 90
        assert answer(server, "compiled") == answer(server, "compiled", named["version"])
