"""Each library's models, as objects and as files."""

import pickle

import catboost
import joblib
import lightgbm
import numpy as np
import orjson
import pandas as pd
import pytest
import sklearn.base
import xgboost
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

from coverset.errors import IncompatibleModel, UnknownLabel
from coverset.export import to_skops
from coverset_client.model_files import model_files
from coverset_client.uploads import upload_form
from tests.client import pumps
from tests.samples import CLASSES, blobs


def sample(n, seed):
    data = blobs(n, seed)
    return np.array(data["rows"], np.float32), np.array(data["labels"])


ROWS, LABELS = sample(150, 0)
CODES = np.searchsorted(CLASSES, LABELS)


@pytest.fixture(scope="module")
def fitted():
    named = pd.DataFrame(ROWS, columns=["heat", "noise", "flow"])
    cat = catboost.CatBoostClassifier(5, verbose=0, thread_count=1, allow_writing_files=False)
    return {
        "xgboost": xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(ROWS, CODES),
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1).fit(
            named, LABELS
        ),
        "catboost": cat.fit(ROWS, LABELS),
        "logistic": LogisticRegression().fit(ROWS, LABELS),
    }


@pytest.fixture
def without_skops(monkeypatch):
    monkeypatch.setattr("coverset_client.model_files.find_spec", lambda name: None)


def sent(model, classes=None):
    body = upload_form(model_files(model)[0], None, {"classes": classes})
    return body.files["model"][1], orjson.loads(body.fields.get("classes", "null"))


@pytest.mark.usefixtures("without_skops")
def test_objects_are_sent_as_their_own_files_with_their_labels(fitted):
    tree, light, cat, linear = fitted.values()
    for model in (tree, tree.get_booster()):
        content, classes = sent(model)
        copy = xgboost.Booster(model_file=bytearray(content))
        assert (copy.inplace_predict(ROWS) == tree.predict_proba(ROWS)).all()
        assert classes is None
    text = light.booster_.model_to_string().encode()
    assert (sent(light), sent(light.booster_)) == ((text, list(CLASSES)), (text, None))
    copy = catboost.CatBoostClassifier().load_model(blob=sent(cat)[0])
    assert (copy.predict_proba(ROWS) == cat.predict_proba(ROWS)).all()
    assert list(copy.classes_) == list(CLASSES)
    proto = to_onnx(linear, ROWS[:1])
    assert sent(proto) == (proto.SerializeToString(), None)


@pytest.mark.parametrize("classes", [["1", "2", "007"], [3, 1, 2], [False, True]])
def test_labels_keep_their_types(fitted, classes):
    for given in (classes, np.array(classes), pd.Index(classes)):
        assert repr(sent(fitted["lightgbm"].booster_, given)[1]) == repr(classes)


@pytest.mark.usefixtures("without_skops")
def test_a_wrapper_answers_as_it_did_or_is_refused():
    model = xgboost.XGBClassifier(n_estimators=30, early_stopping_rounds=3, n_jobs=1)
    model.fit(ROWS, CODES, eval_set=[(ROWS, CODES[::-1])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    copy = xgboost.Booster(model_file=bytearray(sent(model)[0]))
    assert (copy.inplace_predict(ROWS) == model.predict_proba(ROWS)).all()
    with pytest.raises(IncompatibleModel, match="-999 as missing"):
        sent(model.set_params(missing=-999))
    for unfitted in (xgboost.XGBClassifier, lightgbm.LGBMClassifier, catboost.CatBoostClassifier):
        with pytest.raises(IncompatibleModel, match="fitted classifier"):
            sent(unfitted())


def test_the_content_says_what_is_unpickled_but_never_against_the_name(fitted, tmp_path):
    booster, path = fitted["xgboost"].get_booster(), tmp_path / "model.bin"
    for compress in (0, "zlib", "gzip", "bz2", "xz", "lzma"):
        joblib.dump(booster, path, compress=compress)
        assert sent(path) == sent(booster)
    for file, content in {
        "native.joblib": bytes(booster.save_raw("json")),
        "pickle.onnx": pickle.dumps(booster),
    }.items():
        (tmp_path / file).write_bytes(content)
        assert sent(tmp_path / file)[0] == content


def test_what_cannot_be_pushed_gets_its_cause_and_a_way_in(client, name, tmp_path, monkeypatch):
    # As scikit-learn 1.5 writes a ColumnTransformer: with a class that later ones lack.
    old = pumps.pipeline()
    gone = type("_Gone", (), {"__module__": "sklearn.base"})
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.5.2")
        patch.setattr(sklearn.base, "_Gone", gone, raising=False)
        old[0].later = gone()
        joblib.dump(old, tmp_path / "old.joblib")
    (tmp_path / "cut.joblib").write_bytes(pickle.dumps(LABELS)[:20])
    (tmp_path / "logged").mkdir()
    (tmp_path / "logged/MLmodel").touch()
    for model, cause in [
        (tmp_path / "old.joblib", r"scikit-learn 1\.5\.2"),
        (tmp_path / "cut.joblib", "joblib cannot load"),
        (tmp_path, "is a folder"),
        (tmp_path / "logged", "MLflow"),
        (lambda rows: rows, "is a function"),
    ]:
        with pytest.raises(IncompatibleModel, match=f"{cause}.*coverset wrap.*ONNX"):
            client.push(name, model)


def test_rows_without_names_bind_to_a_files_columns_by_position(client, name, tmp_path):
    model, (rows, labels) = pumps.pipeline(), pumps.frame(80, 1)
    (file := tmp_path / "model.skops").write_bytes(to_skops(model))
    first = client.push(name, file, rows.to_numpy(), labels)
    assert (first.n, first.threshold) == (80, client.calibrate(name, rows, labels).threshold)
    with pytest.raises(UnknownLabel, match=r"^rows\[7\]: the label 'elk'"):
        client.push(name, file, rows.to_numpy(), labels.mask(labels.index == 7, "elk"))


def served_as(client, name, model, original, classes=None, expected=CLASSES):
    rows, labels = sample(60, 1)
    labels = [expected[CLASSES.index(label)] for label in labels]
    version = client.push(name, model, rows, labels, classes=classes)
    assert (version.n, repr(version.classes)) == (60, repr(list(expected)))
    answer = client.predict_set(name, rows, include=["probabilities"])
    named = getattr(original, "feature_names_in_", None)
    own = original.predict_proba(rows if named is None else pd.DataFrame(rows, columns=named))
    np.testing.assert_allclose(answer.probabilities, own, atol=1e-5)


@pytest.mark.slow
@pytest.mark.usefixtures("without_skops")
@pytest.mark.parametrize(
    ("library", "classes"), [("xgboost", CLASSES), ("lightgbm", None), ("catboost", None)]
)
def test_a_native_object_is_served(client, name, fitted, library, classes):
    served_as(client, name, fitted[library], fitted[library], classes)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [["1", "2", "007"], [30, 10, 20]])
def test_a_native_file_is_served_with_its_labels_types(client, name, fitted, tmp_path, classes):
    fitted["lightgbm"].booster_.save_model(tmp_path / "model.txt")
    served_as(client, name, tmp_path / "model.txt", fitted["lightgbm"], classes, classes)


@pytest.mark.slow
def test_a_wrapper_that_skops_cannot_carry_is_served_natively(client, name):
    model = xgboost.XGBClassifier(n_estimators=5, n_jobs=1, eval_metric=lambda *_: 0.0)
    served_as(client, name, model.fit(ROWS, CODES), model, CLASSES)


@pytest.mark.slow
def test_an_onnx_object_is_served(client, name, fitted):
    served_as(client, name, to_onnx(fitted["logistic"], ROWS[:1]), fitted["logistic"])
