import json
import re
from pathlib import Path

import numpy as np
import pytest

from coverset.blackbox.sklearn.files.skops_file import load_model
from coverset.blackbox.sklearn.training.fitted_schema import fitted_schema
from coverset.blackbox.sklearn.training.fitting import fit_members
from coverset.blackbox.sklearn.training.recipes import (
    RECIPE_NAMES,
    Recipe,
    check_recipe,
    full_params,
)
from coverset.errors import InvalidInput, TooLarge
from coverset.settings import Limits
from coverset.tables.schema import Column, Schema
from tests.blackbox.samples import answers, number_table, numbers, people, table_of

QUICK = {
    "random_forest": {"n_estimators": 5},
    "extra_trees": {"n_estimators": 5},
    "gradient_boosting": {"max_iter": 5},
    "mlp": {"max_iter": 30, "learning_rate_init": 0.02, "hidden_layer_sizes": [8]},
}
RECIPES = [pytest.param(Recipe(name, QUICK.get(name, {})), id=name) for name in RECIPE_NAMES]


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_learns_from_a_table_with_gaps_and_takes_unseen_values(recipe):
    frame, labels = people()
    frame["empty"] = np.nan
    frame.loc[::7, "age"] = frame.loc[::11, "city"] = np.nan
    columns = (Column("id", "ignored"), Column("age"), Column("city", "category"), Column("empty"))
    schema = Schema((*columns, Column("floor", feature=False)))
    schema = fitted_schema(recipe, table_of(frame, schema))
    assert schema.columns[2].categories == ("007", "NA", "oslo")
    classes, codes = ("ant", "bee", "cow"), np.unique(labels, return_inverse=True)[1]
    members = fit_members(recipe, table_of(frame, schema), codes, classes, [np.arange(90)], 0)
    frame.loc[0, "city"], frame.loc[1, "empty"] = "rome", 3.0
    answer = answers(members, table_of(frame, schema), classes)[0]
    assert (answer.argmax(axis=1) == codes).mean() > 0.7


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_fits_tiny_folds(recipe):
    values, _ = numbers(7)
    values[4] = values[5] = values[6]
    table, labels = number_table(values), np.array([0, 0, 1, 1, 0, 1, 2])
    trains = [np.arange(7), np.array([0, 6]), np.array([2, 3]), np.array([4, 5, 6])]
    answer = answers(fit_members(recipe, table, labels, (5, 6, 7), trains, 0), table, (5, 6, 7))
    np.testing.assert_allclose(answer.sum(axis=2), 1)
    assert not answer[1][:, 1].any()
    assert (answer[2][:, 1] == 1).all()


def test_text_and_a_column_of_many_categories():
    labels = np.arange(300) % 2
    frame = {"note": np.array(["so good", "so bad"])[labels], "shop": np.arange(300).astype(str)}
    recipe = Recipe("logistic_regression", {"calibrate": False})
    schema = Schema((Column("note", "text"), Column("shop", "category")))
    table = table_of(frame, fitted_schema(recipe, table_of(frame, schema)))
    members = fit_members(recipe, table, labels, (0, 1), [np.arange(200)], 0)
    assert (answers(members, table, (0, 1))[0].argmax(axis=1) == labels).all()
    widths = load_model(members[0].skops)[0].output_indices_
    assert widths["categories"] == slice(0, 100)


def test_the_seed_decides_the_fit():
    values, labels = numbers()
    table, recipe = number_table(values), Recipe("extra_trees", {"n_estimators": 3})
    first, again, other = (
        answers(
            fit_members(recipe, table, labels, (0, 1, 2), [np.arange(30)], seed), table, (0, 1, 2)
        )
        for seed in (2**40, 2**40, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("classes", [(0.5, 1.5), (True, False), (2, "two"), (2**70, 1), ("b", "a")])
def test_labels_of_any_type_give_the_same_model(classes):
    values, labels = numbers(classes=2)
    table, recipe = number_table(values), Recipe("naive_bayes")
    plain, typed = (
        fit_members(recipe, table, labels, c, [np.arange(60)], 0) for c in ((0, 1), classes)
    )
    np.testing.assert_allclose(answers(typed, table, classes), answers(plain, table, (0, 1)))
    assert typed[0].program


@pytest.mark.parametrize(
    ("name", "params", "error", "message"),
    [
        ("forest", {}, InvalidInput, "random_forest"),
        ("random_forest", {"n_jobs": 4}, InvalidInput, "no parameter 'n_jobs'.*max_depth"),
        ("random_forest", {"n_estimators": True}, InvalidInput, "n_estimators.*integer"),
        ("random_forest", {"max_features": 1.5}, InvalidInput, "max_features"),
        ("svc", {"kernel": "precomputed"}, InvalidInput, "'rbf'"),
        ("svc", {"C": float("nan")}, InvalidInput, "finite"),
        ("mlp", {"hidden_layer_sizes": []}, InvalidInput, "at least 1"),
        ("extra_trees", {"n_estimators": 10**6}, TooLarge, "COVERSET_MAX_TREES"),
        ("gradient_boosting", {"max_iter": 10**4}, TooLarge, "COVERSET_MAX_TREES"),
        ("logistic_regression", {"max_iter": 10**9}, TooLarge, "COVERSET_MAX_ITERATIONS"),
        ("mlp", {"hidden_layer_sizes": [5000, 5000]}, TooLarge, "COVERSET_MAX_HIDDEN_UNITS"),
    ],
)
def test_bad_parameters_are_refused(name, params, error, message):
    with pytest.raises(error, match=message):
        check_recipe(Recipe(name, params), Limits())


@pytest.mark.parametrize("name", [name for name in RECIPE_NAMES if name != "auto"])
def test_the_guide_lists_every_parameter_with_its_default(name):
    page = (Path(__file__).parents[4] / "docs/guides/training.md").read_text(encoding="utf-8")
    params = full_params(Recipe(name))
    del params["random_state"], params["calibrate"]
    listed = ", ".join(f"`{key}` {json.dumps(value)}" for key, value in params.items())
    assert re.search(rf"^\| `{name}` \|.*\| {re.escape(listed)} \|$", page, re.MULTILINE)
