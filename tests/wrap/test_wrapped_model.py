"""What is read from a model, and what is made of its answers."""

import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from coverset_client.errors import CoversetError
from coverset_client.wrap.columns import numbered, with_flags
from coverset_client.wrap.loading import Loaded, load
from coverset_client.wrap.model import WrappedModel, choose_classes

FRAME = pd.DataFrame(
    {"size": np.arange(24.0), "site": ["n", "s"] * 12, "note": ["loud hum", "leak", "fine"] * 8}
)
LABELS = [0, 1, 2] * 8


def encoded(*parts):
    return make_pipeline(make_column_transformer(*parts), LogisticRegression())


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return lambda model: load(joblib.dump(model, tmp_path / "model.joblib")[0])


BOTH = encoded((OneHotEncoder(), ["site"]), (TfidfVectorizer(), "note"))
PAIR = FRAME[["size", "site"]]


@pytest.mark.parametrize(
    ("model", "rows", "kinds"),
    [
        (BOTH, FRAME, "number text text"),
        (GridSearchCV(BOTH, {}, cv=2), FRAME, "number text text"),
        (CalibratedClassifierCV(BOTH, cv=2), FRAME, "number text text"),
        (encoded((OneHotEncoder(), slice("site", "note"))), FRAME, "number text text"),
        (encoded((OneHotEncoder(), [1])), PAIR.to_numpy(), "number text"),
        (
            HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=2),
            PAIR.astype({"site": "category"}),
            "number text",
        ),
        (make_pipeline(TfidfVectorizer(), LogisticRegression()), FRAME["note"], "text"),
        (LinearSVC(), FRAME[["size"]].to_numpy(), "number"),
    ],
)
def test_columns_and_classes_come_from_the_fit(saved, model, rows, kinds):
    loaded = saved(model.fit(rows, LABELS))
    assert [column.kind for column in loaded.inputs.columns] == kinds.split()
    wrapped = WrappedModel(loaded, loaded.inputs, loaded.classes, False)
    expected = (model.decision_function if wrapped.logits else model.predict_proba)(rows)
    np.testing.assert_allclose(wrapped.outputs(pd.DataFrame(rows).values.tolist()), expected)
    assert wrapped.classes == [0, 1, 2]


@pytest.mark.parametrize(
    ("model", "labels", "words"),
    [
        (LinearRegression(), LABELS, "no `predict_proba`"),
        (SVC(decision_function_shape="ovo"), LABELS, "no `predict_proba`"),
        (DecisionTreeClassifier(), np.eye(3)[LABELS], "Multi-label"),
    ],
)
def test_a_model_without_a_number_for_each_class_is_refused(saved, model, labels, words):
    with pytest.raises(CoversetError, match=words):
        saved(model.fit(FRAME[["size"]], labels))


def answering(answer, n_rows=1):
    model = WrappedModel(Loaded(lambda _: answer), numbered(1), ["no", "yes"], False)
    return model.outputs([[0.0]] * n_rows)


@pytest.mark.parametrize(
    "answer",
    [
        np.array([0.75]),
        [(0.25, 0.75)],
        [{"yes": 0.75, "no": 0.25}],
        [[{"label": "yes", "score": 0.75}, {"label": "no", "score": 0.25}]],
        pd.DataFrame({"yes": [0.75], "no": [0.25]}),
    ],
)
def test_answers_go_by_class(answer):
    assert answering(answer) == [[0.25, 0.75]]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (["yes"], "labels"),
        (np.array([1]), "labels"),
        (np.array([0.0, 1.0] * 10), "labels"),
        ([[0.2, 0.3, 0.5]], "--class"),
        ([[np.nan, 1]], "NaN"),
        ([{"yes": 1}], "each of its classes"),
    ],
)
def test_a_wrong_answer_is_refused(answer, words):
    with pytest.raises(CoversetError, match=words):
        answering(answer, len(answer))


def test_flags_name_what_the_model_does_not_and_never_reorder_it():
    assert with_flags(numbered(2), ["a", "b:text"], None, False).names == ["a", "b"]
    assert choose_classes([0, 1], ["no", "yes"]) == ["no", "yes"]
    for wrong, words in (
        (lambda: with_flags(None, [], None, False), "--n-columns"),
        (lambda: with_flags(numbered(2), ["a"], None, False), "once for each"),
        (lambda: with_flags(None, ["a:string"], None, False), "text"),
        (lambda: choose_classes(None, []), "--class"),
        (lambda: choose_classes(["no", "yes"], ["yes", "no"]), "in that order"),
    ):
        with pytest.raises(CoversetError, match=words):
            wrong()
