"""Boosters' own files and other packages' steps, on a real server and its workers."""

import json
import os

import numpy as np
import pytest
from category_encoders import TargetEncoder
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression

from coverset.export import to_skops
from tests.blackbox import team_steps
from tests.blackbox.boosters.test_native import cat, lgb, xgb
from tests.blackbox.samples import fit, people, saved
from tests.conftest import ROOT
from tests.servers import Server, ok, problem

pytestmark = pytest.mark.slow

FRAME, LABELS = people(600)
FRAME = FRAME.drop(columns="id").replace({"NA": "rome"})
CATEGORICAL = FRAME.astype({"city": "category"})
NAMES = ["ant", "bee", "cow"]
CODES = np.searchsorted(NAMES, LABELS)
TRAIN, HELD, TEST = slice(150), slice(150, 300), slice(300, 600)
HELD_OUT = FRAME.assign(label=LABELS)[HELD].to_csv(index=False).encode()
STEPS = make_pipeline(team_steps.AgePerFloor(), TargetEncoder(), SMOTE(), LogisticRegression())
MODELS = {
    "json": (xgb(), CATEGORICAL),
    "ubj": (xgb(), CATEGORICAL),
    "txt": (lgb(), CATEGORICAL),
    "cbm": (cat(cat_features=["city"]), FRAME),
    "skops": (STEPS, FRAME),
}


def file_of(suffix):
    model, rows = MODELS[suffix]
    fit(model, rows[TRAIN], CODES[TRAIN])
    return to_skops(model) if suffix == "skops" else saved(model, suffix)


def push(server, name, data, classes):
    files, fields = {"model": data, "file": HELD_OUT}, {"label_column": "label", "classes": classes}
    return server.http.post(f"/models/{name}/versions/file", files=files, data=fields)


def predicted(server, name, version=None):
    records = FRAME[TEST].to_dict("records")
    body = ok(server.post(name, "predict_set", version, records=records, include=["probabilities"]))
    return body["sets"], body["probabilities"]


def check_sets(sets):
    assert np.mean([label in each for each, label in zip(sets, LABELS[TEST], strict=True)]) > 0.82
    assert np.mean(list(map(len, sets))) < 2


@pytest.fixture(scope="module")
def trusting(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native") / "models"
    folder.mkdir()
    (folder / "trees.txt").write_bytes(file_of("txt"))
    (folder / "held.csv").write_bytes(HELD_OUT)
    (folder / "declared.toml").write_text(
        f'model = "trees.txt"\nclasses = {NAMES}\nfile = "held.csv"\nlabel_column = "label"\n'
    )
    listed = f"imblearn,category_encoders,{team_steps.__name__}"
    with Server(folder, trusted_packages=listed, env={"PYTHONPATH": _path()}) as server:
        yield server


def _path():
    return os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))


@pytest.mark.parametrize("suffix", MODELS)
def test_a_file_is_served_as_its_library_answers_and_is_refitted_in_workers(trusting, suffix):
    # A field for each label, or one JSON array.
    classes = NAMES if suffix == "ubj" else json.dumps(NAMES)
    assert ok(push(trusting, suffix, file_of(suffix), classes), 201)["classes"] == NAMES
    (model, rows), (sets, probabilities) = MODELS[suffix], predicted(trusting, suffix)
    np.testing.assert_allclose(probabilities, model.predict_proba(rows[TEST]), atol=1e-5)
    check_sets(sets)

    refit = trusting.post_file(suffix, "refit", HELD_OUT, label_column="label", folds=3)
    if suffix in ("json", "ubj"):
        assert "not the settings" in problem(refit, 409, "not_refittable")
    else:
        assert trusting.refitted(refit)["method"] == "cv_plus"
        check_sets(predicted(trusting, suffix)[0])


def test_bad_classes_and_a_file_that_crashes_its_library_leave_the_server_running(trusting, name):
    data = file_of("ubj")
    for classes in ('["ant", "bee"]', '["ant", "ant", "bee"]', "ant,bee,cow"):
        problem(push(trusting, name, data, classes), 422, "invalid_input")
    problem(push(trusting, name, data[: -len(data) // 8], NAMES), 422, "unsafe_model")
    assert trusting.is_ready()


def test_a_server_that_trusts_nothing_names_the_package_and_the_setting(server, name):
    detail = problem(push(server, name, file_of("skops"), NAMES), 422, "unsafe_model")
    assert "imblearn" in detail
    assert "COVERSET_TRUSTED_PACKAGES" in detail


def test_a_manifest_is_imported_and_every_version_outlasts_a_restart(trusting):
    expected = MODELS["txt"][0].predict_proba(CATEGORICAL[TEST])
    np.testing.assert_allclose(predicted(trusting, "declared")[1], expected, atol=1e-5)

    def answers():
        models = ok(trusting.http.get("/models"))["models"]
        return {
            (each["name"], version["version"]): predicted(
                trusting, each["name"], version["version"]
            )
            for each in models
            for version in ok(trusting.http.get(f"/models/{each['name']}"))["versions"]
        }

    before = answers()
    trusting.stop()
    trusting.start()
    assert answers() == before
