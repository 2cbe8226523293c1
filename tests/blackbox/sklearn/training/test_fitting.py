import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from coverset.blackbox.sklearn.training.templates import template_of
from coverset.errors import InvalidInput, NotRefittable
from coverset.export import to_skops
from tests.blackbox.samples import numbers, people, refit

HALF = np.arange(45)


def test_a_clone_is_fitted_on_the_real_labels_and_its_own_rows_alone():
    frame, labels = people()
    frame = frame[["age", "floor"]]
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight={"cow": 9}))
    _, answer = refit(model.fit(frame, labels), frame, labels, [HALF])
    expected = clone(model).fit(frame[:45], labels[:45]).predict_proba(frame)
    np.testing.assert_allclose(answer[0], expected)


def test_selectors_by_dtype_keep_their_columns():
    frame, labels = people()
    frame = frame.astype({"city": "category"})
    columns = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include=["category", "int64", bool])),
        (StandardScaler(), make_column_selector(dtype_include=float)),
    )
    model = GridSearchCV(
        make_pipeline(columns, LogisticRegression()), {"logisticregression__C": [2]}, cv=2
    )
    _, answer = refit(model.fit(frame, labels), frame, labels, [HALF])
    expected = clone(model).fit(frame[:45], labels[:45]).predict_proba(frame)
    np.testing.assert_allclose(answer[0], expected)


def test_histogram_boosting_keeps_its_categorical_columns():
    frame, labels = people()
    frame = frame.drop(columns="id").astype({"city": "category", "floor": "category"})
    model = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=3)
    _, answer = refit(model.fit(frame, labels), frame, labels, [HALF])
    expected = clone(model).fit(frame[:45], labels[:45]).predict_proba(frame)
    np.testing.assert_allclose(answer[0], expected)


@pytest.mark.parametrize(
    "steps",
    [
        (OneHotEncoder(), LogisticRegression()),
        (OneHotEncoder(drop="first"), LogisticRegression()),
        (OrdinalEncoder(), LogisticRegression()),
        (OrdinalEncoder(dtype=np.uint8), CategoricalNB()),
    ],
)
def test_a_category_that_only_other_folds_hold_is_taken(steps):
    frame, labels = people()
    frame = frame[["city", "floor"]]
    model = make_pipeline(*steps).fit(frame, labels)
    frame.loc[80] = ["rome", 9]
    schema, answer = refit(model, frame, labels, [HALF])
    assert [column.categories[-1] for column in schema.columns] == ["rome", 9]
    assert not any(column.takes_unseen for column in schema.columns)
    np.testing.assert_allclose(answer.sum(axis=2), 1)


def test_unset_random_states_get_the_seed():
    values, labels = numbers()
    folds = StratifiedKFold(2, shuffle=True)
    model = CalibratedClassifierCV(RandomForestClassifier(2), cv=folds).fit(values, labels)
    first, again, other = (refit(model, values, labels, [HALF], seed)[1] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


FITTED = LogisticRegression().fit(*numbers())


@pytest.mark.parametrize(
    "model",
    [
        FrozenEstimator(FITTED),
        make_pipeline(StandardScaler(), CalibratedClassifierCV(FrozenEstimator(FITTED))),
        make_pipeline(FrozenEstimator(StandardScaler().fit(*numbers())), LogisticRegression()),
        make_pipeline(SelectFromModel(FITTED, prefit=True), LogisticRegression()),
        StackingClassifier([("a", FITTED)], cv="prefit"),
        GridSearchCV(
            make_pipeline(LogisticRegression()), {"logisticregression": [FrozenEstimator(FITTED)]}
        ),
        GridSearchCV(LogisticRegression(), {"C": [1]}, cv=[(np.arange(30), np.arange(30, 60))]),
    ],
)
def test_a_model_that_keeps_anything_of_its_old_rows_is_not_refitted(model):
    data = to_skops(model.fit(*numbers()))
    with pytest.raises(NotRefittable, match="calibrate"):
        template_of(data)


def test_a_failed_fit_gives_the_reason():
    values, labels = numbers()
    model = CalibratedClassifierCV(LogisticRegression()).fit(values, labels)
    with pytest.raises(InvalidInput, match="n_splits=5"):
        refit(model, values, labels, [np.arange(6)])
