import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from coverset.blackbox.compiled.engine import CompiledModels
from coverset.blackbox.compiled.steps import categories, trees
from coverset.blackbox.sklearn.model import SklearnModels
from coverset.blackbox.sklearn.training.pipelines import build_recipe
from coverset.blackbox.sklearn.training.recipes import RECIPE_NAMES, Recipe
from coverset.blackbox.sklearn.upload.columns import describe
from coverset.tables.table import Table
from tests.blackbox.compiled import models
from tests.blackbox.compiled.models import (
    CASES,
    compile_model,
    fit,
    forest,
    hist,
    logistic,
    make_data,
    program_of,
    scaled,
    table_of,
)

MISMATCH = "differ from scikit-learn's"


class Subclass(pre.StandardScaler):
    pass


def fitted(name):
    return fit(CASES[name].estimator, *CASES[name].data(0))


def assert_agrees(model, rows):
    schema, classes = describe(model)
    table = table_of(schema, rows)
    actual = CompiledModels([program_of(model, schema, classes, table)]).probabilities(table)
    expected = SklearnModels([model], schema, classes).probabilities(table)
    np.testing.assert_allclose(actual, expected, 0, 1e-11)


@pytest.mark.parametrize(
    ("estimator", "obstacle"),
    [
        (KNeighborsClassifier(), "KNeighborsClassifier: the compiled engine has no such step"),
        (scaled(pre.PolynomialFeatures(), logistic()), "PolynomialFeatures: the compiled"),
        (make_pipeline(Subclass(), logistic()), "Subclass: the compiled"),
        (scaled(pre.FunctionTransformer(np.abs), logistic()), "FunctionTransformer: it calls"),
        (models.calibrated(SVC()), "SVC: its kernel is 'rbf'"),
        (GradientBoostingClassifier(n_estimators=1, init=GaussianNB()), "GradientBoosting"),
    ],
)
def test_an_obstacle_names_its_step(estimator, obstacle):
    program, reason = compile_model(fit(estimator, *make_data(0)))
    assert program is None
    assert reason.startswith(obstacle)


def test_a_damaged_model_is_an_obstacle():
    model = fitted("histogram")
    schema, classes = describe(model)
    model._predictors[0][0].nodes["left"][0] = 0
    assert "damaged" in compile_model(model, schema, classes)[1]

    model = fitted("logistic")
    model[-1].coef_ = model[-1].coef_[:, :2]
    assert compile_model(model, schema, classes)[1].startswith("LogisticRegression: it cannot")


@pytest.mark.parametrize("name", ["forest", "standard"])
def test_the_check_catches_a_comparison_that_is_one_float_off(name, monkeypatch):
    exact = trees.float_bounds
    monkeypatch.setattr(trees, "float_bounds", lambda *arguments: exact(*arguments) - 1)
    assert MISMATCH in compile_model(fitted(name))[1]


def test_the_check_catches_a_scaler_that_rounds_differently():
    model = fitted("robust")
    schema, classes = describe(model)
    nudged = fitted("robust")
    nudged[0].scale_ = np.nextafter(nudged[0].scale_, 0)
    reference = SklearnModels([nudged], schema, classes)
    assert MISMATCH in models.compile_checked(model, schema, classes, reference, None)[1]


@pytest.mark.parametrize("entry", [-1, -2], ids=["missing", "unseen"])
def test_the_check_catches_a_wrong_category(entry, monkeypatch):
    emit = categories.Program.emit

    def spoil(program, op, source, target, *arguments, **cost):
        if op == categories.Op.LOOKUP:
            arguments[1][entry] = 0
        return emit(program, op, source, target, *arguments, **cost)

    monkeypatch.setattr(categories.Program, "emit", spoil)
    assert MISMATCH in compile_model(fitted("one-hot"))[1]


@pytest.mark.parametrize(
    "estimator",
    [
        scaled(PCA(3, whiten=True), logistic()),
        make_pipeline(SimpleImputer(), pre.MinMaxScaler(), hist()),
        make_pipeline(models.one_hot(), logistic()),
        models.mlp("relu"),
        GaussianNB(),
    ],
)
def test_a_model_fitted_on_float32_compiles(estimator):
    x, y = make_data(0)
    assert_agrees(fit(estimator, x.astype(np.float32), y), pd.concat([x, make_data(1)[0]]))


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.filterwarnings("ignore:Skipping features")
def test_a_column_that_was_always_missing(keep):
    x, y = make_data(0, gaps=True)
    imputer = SimpleImputer(keep_empty_features=keep, add_indicator=True)
    assert_agrees(fit(make_pipeline(imputer, scaled(logistic())), x.assign(b=np.nan), y), x)


@pytest.mark.parametrize("marker", [None, np.nan, "red"])
def test_none_among_strings(marker):
    x, y = make_data(0, gaps=True, strings=True)
    x = x[models.STRINGS].astype(object)
    imputer = SimpleImputer(missing_values=marker, strategy="constant")
    pipeline = make_pipeline(imputer, models.one_hot(), logistic())
    assert_agrees(fit(pipeline, x.where(x.notna(), None), y), x)


def test_a_frozen_model_inside_a_calibration():
    x, y = make_data(0)
    frozen = FrozenEstimator(fit(scaled(LogisticRegression()), x, y))
    assert_agrees(fit(models.calibrated(frozen), x, y), x)


def test_values_at_the_ends_of_the_floats():
    x, y = make_data(0)
    x["a"] *= 1e-40
    rows = x[:8].copy()
    rows["a"] = rows["d"] = [0.0, -0.0, 5e-324, -5e-324, 1e-45, -1e-45, 3e38, -3e38]
    for estimator in (forest(), hist(), logistic(), models.mlp("tanh")):
        assert_agrees(fit(estimator, x.assign(d=x["d"] - 0.5), y), rows)


@pytest.mark.parametrize("name", [name for name in RECIPE_NAMES if name not in ("auto", "knn")])
def test_the_named_estimators_compile(name):
    x, y = make_data(0, gaps=True, strings=True, n_rows=120)
    schema, classes = describe(fitted("one-hot"))
    small = {
        "svc": {"kernel": "linear"},
        "naive_bayes": {},
        "random_forest": {"n_estimators": 3},
        "extra_trees": {"n_estimators": 3},
    }
    recipe = Recipe(name, small.get(name, {"max_iter": 3}))
    program_of(fit(build_recipe(recipe, schema, 0), x, y), schema, classes)


def test_a_model_may_know_strings_that_the_schema_does_not():
    x, y = make_data(0, strings=True)
    estimator = CASES["one-hot"].estimator
    known = ~x["colour"].isin(["red", "blue"])
    schema, classes = describe(fit(estimator, x[known], y[known]))
    model = fit(estimator, x, y)
    table = table_of(schema, x)
    before = table.values.copy()
    engine = CompiledModels([program_of(model, schema, classes)])
    np.testing.assert_allclose(engine.probabilities(table)[0], model.predict_proba(x), 0, 1e-11)
    assert np.array_equal(table.values, before)


def test_an_empty_sample_is_no_obstacle():
    model = fitted("forest")
    schema, classes = describe(model)
    assert program_of(model, schema, classes, Table(schema, np.empty((0, 4))))


@pytest.mark.parametrize("width", [7, 50, 300])
def test_naive_bayes_with_variances_near_zero(width):
    x = np.random.default_rng(0).normal(size=(90, width))
    model = GaussianNB().fit(x * (np.arange(width) > 0), np.arange(90) % 3)
    assert_agrees(model, pd.DataFrame(x))
