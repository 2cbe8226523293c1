"""Other packages' steps, against what the model answers in its owner's process."""

import category_encoders
import numpy as np
import pandas as pd
import pytest
import skops.io
import skrub
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_samplers
from imblearn.under_sampling import RandomUnderSampler
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from coverset.blackbox.sklearn.files.skops_file import load_model
from coverset.blackbox.sklearn.files.trust import untrusted
from coverset.errors import UnsafeModel
from coverset.export import to_skops
from coverset_client.pandas_parts import with_pandas, without_pandas
from tests.blackbox import team_steps
from tests.blackbox.samples import fit, people, refit, served

pytestmark = pytest.mark.filterwarnings("ignore")

TEAM = "tests.blackbox.team_steps"
FRAME, LABELS = people()
FRAME = FRAME.drop(columns="id")
NUMBERS = FRAME[["age", "floor"]]
DIARY = FRAME.assign(
    note=[f"{label} number {row}" for row, label in enumerate(LABELS)],
    day=pd.date_range("2021-03-13", periods=90).strftime("%d/%m/%Y"),
)


@pytest.fixture(autouse=True)
def trusted(monkeypatch):
    listed = f"imbalanced-learn,category_encoders,skrub,{TEAM}"
    monkeypatch.setenv("COVERSET_TRUSTED_PACKAGES", listed)


def cities(encoder=None):
    return make_column_transformer((encoder or OneHotEncoder(), ["city"]), remainder="passthrough")


def ending(*steps, make=make_pipeline):
    return make(*steps, LogisticRegression(C=0.1, solver="newton-cholesky"))


def short_text():
    return skrub.StringEncoder(n_components=3, random_state=0)


# The model, its rows, and the first letter of each column's kind.
CASES = {
    # It cuts its new rows to a frame's integers, of which the model keeps no record.
    "smote": (ending(SMOTE(random_state=0), make=with_samplers), NUMBERS.astype(float), "nn"),
    "sampler first": (
        ending(RandomUnderSampler(random_state=0), cities(), make=with_samplers),
        *(FRAME, "ncnn"),
    ),
    "balanced forest": (BalancedRandomForestClassifier(3, random_state=0), NUMBERS, "nn"),
    "target": (ending(category_encoders.TargetEncoder()), FRAME, "ncnn"),
    "binary": (ending(category_encoders.BinaryEncoder(cols=list(FRAME)[1:])), FRAME, "ncnn"),
    "leave one out": (ending(cities(category_encoders.LeaveOneOutEncoder())), FRAME, "ncnn"),
    "hashing": (
        ending(category_encoders.HashingEncoder(cols=list(FRAME)[1:], max_process=1)),
        *(FRAME, "ntnn"),
    ),
    "hashed numbers": (
        ending(category_encoders.HashingEncoder(cols=list(NUMBERS), max_process=1)),
        *(NUMBERS, "nn"),
    ),
    "table": (ending(skrub.TableVectorizer(high_cardinality=short_text())), DIARY, "ncnntt"),
    "one column": (
        ending(make_column_transformer((short_text(), "note"), ("passthrough", ["age"]))),
        *(DIARY, "niiiti"),
    ),
    "derived": (ending(team_steps.AgePerFloor(), cities()), FRAME, "ncnn"),
    "picked": (ending(team_steps.Picked()), FRAME[["age", "floor", "city"]], "nnt"),
    "array": (ending(team_steps.WithSquare()), NUMBERS.to_numpy(), "nn"),
    "lookup": (ending(team_steps.Frequency()), FRAME, "ntnn"),
    "function": (ending(FunctionTransformer(team_steps.shouted), cities()), FRAME, "ntnn"),
}


QUICK = ("smote", "target", "hashing", "derived", "function")


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=() if case in QUICK else pytest.mark.slow) for case in CASES]
)
def test_served_and_refitted_as_in_its_own_process(case):
    model, rows, kinds = CASES[case]
    schema, predict = served(fit(model, rows, LABELS))
    if schema.named:
        assert sorted(schema.names) == sorted(rows)
    assert "".join(column.kind[0] for column in schema.columns) == kinds
    np.testing.assert_allclose(predict(rows), model.predict_proba(rows), atol=1e-6)

    _, answer = refit(model, rows, LABELS, [np.arange(70)])
    expected = fit(clone(model), rows[:70], LABELS[:70]).predict_proba(rows)
    np.testing.assert_allclose(answer[0], expected, atol=1e-5)


@pytest.mark.parametrize("listed", ["", "imb", "skrub"])
def test_a_refusal_names_the_package_and_the_setting(listed, monkeypatch):
    monkeypatch.setenv("COVERSET_TRUSTED_PACKAGES", listed)
    with pytest.raises(UnsafeModel, match=r"install .imblearn. .*COVERSET_TRUSTED_PACKAGES"):
        load_model(to_skops(SMOTE()))


def test_trust_covers_only_what_the_package_defines():
    names = {f"{TEAM}.shouted", f"{TEAM}.getcwd", f"{TEAM}.__main__.run", "posix.getcwd"}
    assert untrusted(names) == names - {f"{TEAM}.shouted"}
    with pytest.raises(UnsafeModel, match="cannot import"):
        untrusted({f"{TEAM}.Renamed"})


def test_pandas_objects_survive_a_file():
    frame = FRAME.astype({"floor": "Int64", "city": "category"}).set_index(["member", "age"])
    frame.loc[frame.index[0], "floor"] = pd.NA
    series = pd.Series([1, -2], index=pd.Index(["a", np.nan], dtype=object), name="n")
    held = without_pandas({"frame": frame, "inner": [(series, FRAME["city"])]})
    back = with_pandas(skops.io.loads(skops.io.dumps(held), trusted=["numpy.dtype"]))
    pd.testing.assert_frame_equal(back["frame"], frame)
    pd.testing.assert_series_equal(back["inner"][0][0], series)
    pd.testing.assert_series_equal(back["inner"][0][1], FRAME["city"])
