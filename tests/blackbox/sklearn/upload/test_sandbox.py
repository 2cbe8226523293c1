import io
import os
import pickle
import subprocess
import sys
import time
import zipfile

import joblib
import numpy as np
import pytest
import sklearn
import skops.io
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from coverset.blackbox.sklearn.upload.sandbox import inspect_model, unpickle
from coverset.errors import IncompatibleModel, TooLarge, UnsafeModel, UnsupportedFormat
from coverset.export import to_skops
from coverset.settings import Limits
from tests.blackbox.samples import answers, numbers

LIMITS = Limits()
MODEL = make_pipeline(StandardScaler(), LogisticRegression()).fit(*numbers())
DATA = to_skops(MODEL)


class OnLoad:
    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


def with_schema(change):
    source, out = zipfile.ZipFile(io.BytesIO(DATA)), io.BytesIO()
    with zipfile.ZipFile(out, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, change(content) if name == "schema.json" else content)
    return out.getvalue()


def test_an_upload_is_described_and_compiled():
    found = inspect_model(DATA, LIMITS)
    assert (found.name, found.classes) == ("LogisticRegression", (0, 1, 2))
    assert found.schema.names == ("x0", "x1", "x2", "x3")
    assert found.member.program
    assert len(np.unique(found.sample.values, axis=0)) > 3
    np.testing.assert_allclose(
        answers([found.member], found.sample, found.classes)[0],
        MODEL.predict_proba(found.sample.values),
    )


def test_the_operator_may_use_joblib(tmp_path):
    joblib.dump(MODEL, tmp_path / "model.joblib", compress=3)
    assert inspect_model(unpickle(tmp_path / "model.joblib", LIMITS), LIMITS).classes == (0, 1, 2)


def test_a_pickle_is_refused_without_being_loaded(tmp_path):
    with pytest.raises(UnsupportedFormat, match="Pickle"):
        inspect_model(pickle.dumps(OnLoad(os.mkdir, str(tmp_path / "loaded"))), LIMITS)
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize("data", [b"", DATA[:-30], b"PK\x05\x06" + bytes(18)], ids=len)
def test_other_files_are_refused(data):
    with pytest.raises(UnsupportedFormat):
        inspect_model(data, LIMITS)


@pytest.mark.parametrize(
    "schema", [b"{", b"[]", b'{"__loader__": "ListNode"}', b"[" * 10**5], ids=len
)
def test_a_damaged_schema_is_refused(schema):
    with pytest.raises(UnsafeModel, match="damaged"):
        inspect_model(with_schema(lambda _: schema), LIMITS)


def test_an_archive_that_unpacks_too_large_is_refused():
    data = skops.io.dumps(np.zeros(10**6), compression=zipfile.ZIP_DEFLATED)
    with pytest.raises(TooLarge, match="COVERSET_MAX_UNPACKED_BYTES"):
        inspect_model(data, Limits(max_unpacked_bytes=10**6))


@pytest.mark.parametrize("limit", ["max_classes", "max_columns"])
def test_a_model_past_a_limit_is_refused(limit):
    with pytest.raises(TooLarge, match=limit.upper()):
        inspect_model(DATA, Limits(**{limit: 2}))


def test_another_minor_version_is_refused_naming_both():
    ours = sklearn.__version__
    with pytest.raises(IncompatibleModel, match=rf"1\.6\.1.*{ours}"):
        inspect_model(with_schema(lambda text: text.replace(ours.encode(), b"1.6.1")), LIMITS)
    patch = f"{ours.rpartition('.')[0]}.99".encode()
    assert inspect_model(with_schema(lambda text: text.replace(ours.encode(), patch)), LIMITS)


def test_a_model_that_answers_at_random_is_refused():
    model = DummyClassifier(strategy="stratified", random_state=0).fit(*numbers())
    with pytest.raises(IncompatibleModel, match="random"):
        inspect_model(to_skops(model), LIMITS)


@pytest.mark.parametrize(
    ("trouble", "message"),
    [(OnLoad(os.abort), "crashed"), (OnLoad(time.sleep, 60), "COVERSET_MAX_INSPECT_SECONDS")],
)
def test_a_crash_or_a_hang_costs_only_the_child(tmp_path, trouble, message):
    assert inspect_model(DATA, LIMITS)
    joblib.dump(trouble, tmp_path / "model.joblib")
    with pytest.raises(UnsafeModel, match=message):
        unpickle(tmp_path / "model.joblib", Limits(max_inspect_seconds=1))
    assert inspect_model(DATA, LIMITS)


def test_the_sandbox_and_recipes_import_no_heavy_library():
    package = "coverset.blackbox.sklearn"
    code = f"import sys, {package}.upload.sandbox, {package}.training.recipes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "skops", "pandas"} & set(loaded)


def test_a_model_is_admitted_where_limits_cannot_be_set(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib, resource\n"
        "def refuse(*_):\n"
        "    pathlib.Path(__file__).with_name('asked').touch()\n"
        "    raise ValueError('current limit exceeds maximum limit')\n"
        "resource.setrlimit = refuse\n"
    )
    script = (
        "import sys; from coverset.blackbox.sklearn.upload.sandbox import Limits, inspect_model; "
        "print(inspect_model(sys.stdin.buffer.read(), Limits()).name)"
    )
    data = to_skops(LogisticRegression().fit([[0], [1]], [0, 1]))
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    result = subprocess.run(
        [sys.executable, "-c", script], input=data, env=env, capture_output=True
    )
    assert result.stdout == b"LogisticRegression\n"
    assert (tmp_path / "asked").exists()
