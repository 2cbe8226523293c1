"""A refit's clones are fitted as the uploaded model was."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, early_stopping
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBClassifier

from coverset.blackbox.sklearn.files.skops_file import load_model
from coverset.blackbox.sklearn.training.fitting import fit_members
from coverset.blackbox.sklearn.training.templates import template_of
from coverset.export import to_skops
from coverset.tables.schema import Column, Schema
from tests.blackbox.samples import answers, refit, table_of

pytestmark = pytest.mark.filterwarnings("ignore")

draws = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"zone": np.arange(600) % 3, "mass": draws.random(600), "shop": draws.integers(0, 30, 600)}
)
LABELS = draws.integers(0, 2, 30)[ROWS["shop"]]
TRAIN = np.flatnonzero(ROWS["zone"] != 1)


def lightgbm(**params):
    settings = {"n_estimators": 4, "num_leaves": 3, "min_data_per_group": 3, "cat_smooth": 1}
    return LGBMClassifier(verbose=-1, n_jobs=1, **settings | params)


def after(step):
    return Pipeline([("first", step), ("last", lightgbm())])


def one_hot():
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((encoder, ["zone"]), remainder="passthrough")


@pytest.mark.parametrize(
    ("model", "rows", "uploaded", "in_fold"),
    [
        (lightgbm(), ROWS, ["shop"], ["shop"]),
        (lightgbm(), ROWS.to_numpy(), [2], [2]),
        (GridSearchCV(lightgbm(), {"num_leaves": [3]}, cv=2), ROWS, [2], [2]),
        (after(FunctionTransformer(np.abs)), ROWS, [2], [2]),
        # The fold lacks a zone, so the shop's column moves.
        (after(one_hot()), ROWS, [4], [3]),
        (after(one_hot().set_output(transform="pandas")), ROWS, ["remainder__shop"], [3]),
    ],
)
def test_lightgbm_keeps_its_categorical_features(model, rows, uploaded, in_fold):
    argument = "last__" * isinstance(model, Pipeline) + "categorical_feature"
    fold = rows.take(TRAIN, axis=0), LABELS[TRAIN]
    expected = clone(model).fit(*fold, **{argument: in_fold}).predict_proba(rows)
    assert not np.allclose(expected, clone(model).fit(*fold).predict_proba(rows), atol=0.01)
    _, answer = refit(model.fit(rows, LABELS, **{argument: uploaded}), rows, LABELS, [TRAIN])
    np.testing.assert_allclose(answer[0], expected, atol=1e-9)


def test_a_categorical_feature_is_found_when_another_column_is_left_out():
    template = template_of(to_skops(lightgbm().fit(ROWS, LABELS, categorical_feature=[2])))
    rest = ROWS[["mass", "shop"]]
    table = table_of(rest, Schema((Column("mass"), Column("shop"))))
    members = fit_members(template, table, LABELS, (0, 1), [np.arange(600)], 0)
    expected = lightgbm().fit(rest, LABELS, categorical_feature=[1]).predict_proba(rest)
    np.testing.assert_allclose(answers(members, table, (0, 1))[0], expected, atol=1e-9)


def rounds_of_a_clone(model):
    return load_model(template_of(to_skops(model)))[0].n_estimators


def test_a_clone_runs_the_rounds_that_the_model_predicts_with():
    held_out = [(ROWS, LABELS ^ (np.arange(600) % 4 == 0))]
    stop = early_stopping(3, verbose=False)
    light = lightgbm(n_estimators=300).fit(ROWS, LABELS, eval_set=held_out, callbacks=[stop])
    assert rounds_of_a_clone(light) == light.best_iteration_ < 300
    extreme = XGBClassifier(n_estimators=300, early_stopping_rounds=3, n_jobs=1)
    extreme.fit(ROWS, LABELS, eval_set=held_out, verbose=False)
    assert rounds_of_a_clone(extreme) == extreme.best_iteration + 1 < 300

    first = XGBClassifier(n_estimators=4, n_jobs=1).fit(ROWS, LABELS)
    assert rounds_of_a_clone(clone(first).fit(ROWS, LABELS, xgb_model=first)) == 8


def test_a_template_without_the_list_of_categoricals_is_still_fitted():
    model = lightgbm().fit(ROWS, LABELS)
    older = to_skops(load_model(template_of(to_skops(model)))[:3])
    table = table_of(ROWS, Schema(tuple(map(Column, ROWS))))
    members = fit_members(older, table, LABELS, (0, 1), [np.arange(600)], 0)
    np.testing.assert_allclose(answers(members, table, (0, 1))[0], model.predict_proba(ROWS))
