import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline

from coverset.blackbox.compiled.engine import CompiledModels
from coverset.blackbox.sklearn.auto import kernel, learners, lesson, tempering
from coverset.blackbox.sklearn.auto.lesson import Lesson
from coverset.blackbox.sklearn.auto.trial_sets import mean_size
from coverset.blackbox.sklearn.training.fitted_schema import fitted_schema
from coverset.blackbox.sklearn.training.fitting import fit_members
from coverset.blackbox.sklearn.training.recipes import Recipe
from coverset.tables.schema import Column, Schema
from tests.blackbox.samples import answers, number_table, table_of
from tests.conformal import definitions

AUTO = Recipe("auto")


def learn(table, labels, n, recipe=AUTO, **more):
    """The model of the first n rows, and its probabilities for the others, on both engines."""
    classes = tuple(range(labels.max() + 1))
    (member,) = fit_members(recipe, table, labels, classes, [np.arange(n)], 0, **more)
    rest = table.take(slice(n, None))
    stored = answers([member], rest, classes)[0]
    assert member.obstacle is None
    compiled = CompiledModels([member.program]).probabilities(rest)[0]
    np.testing.assert_allclose(compiled, stored, atol=1e-9)
    return member, stored


def test_its_sets_are_smaller_than_a_tempered_forests_and_those_than_a_plain_ones():
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    recipes = [AUTO, Recipe("random_forest"), Recipe("random_forest", {"calibrate": False})]
    fits = [learn(number_table(x[order]), y[order], 600, recipe) for recipe in recipes]
    auto, tempered, plain = (mean_size(answer, y[order][600:]) - 1 for _, answer in fits)
    assert auto < 0.8 * tempered < 0.5 * plain
    assert "kernel_ridge" in fits[0][0].chosen
    assert [list(fit[0].chosen) for fit in fits[1:]] == [
        ["random_forest_calibrated"],
        ["random_forest"],
    ]


def test_an_estimator_that_is_calibrated_already_is_left_alone():
    random = np.random.default_rng(0)
    y = random.integers(2, size=1010)
    table = number_table(random.normal(y[:, None], 1, (1010, 2)))
    member, _ = learn(table, y, 1000, Recipe("logistic_regression"))
    assert member.chosen == {"logistic_regression": 1}


def test_rows_outside_the_fold_change_nothing():
    random = np.random.default_rng(0)
    y = random.integers(3, size=140)
    x = random.normal(y[:, None], 1, (140, 3))
    _, first = learn(number_table(x), y, 100)
    x[120:], y[100:] = 1e6, 0
    _, second = learn(number_table(x), y, 100)
    assert np.array_equal(first[:20], second[:20])


def test_groups_are_held_out_whole_so_that_recognising_one_earns_no_confidence():
    random = np.random.default_rng(0)
    groups = np.arange(600) // 6
    x = random.normal(size=(100, 8))[groups] + random.normal(0, 0.05, (600, 8))
    y = random.integers(2, size=100)[groups]
    _, parted = learn(number_table(x), y, 360)
    _, whole = learn(number_table(x), y, 360, bundles=groups)
    assert whole.max(axis=1).mean() < 0.72 < parted.max(axis=1).mean()


def test_kernel_scores_equal_fits_without_each_bundle():
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(30, 3)), random.uniform(0.5, 2, 30)
    own = Lesson.of(np.arange(30) % 3, random.integers(18, size=30), weights, 0)
    _, scores = kernel._exact(kernel._rbf(x, x, 0.4), 0.2, own, np.arange(30))
    targets = np.eye(3)[own.labels] - 1 / 3
    for bundle in np.unique(own.bundles):
        out = own.bundles == bundle
        model = KernelRidge(0.2, kernel="rbf", gamma=0.4)
        model.fit(x[~out], targets[~out], own.weights[~out])
        np.testing.assert_allclose(scores[out], model.predict(x[out]), atol=1e-9)


def test_trial_sets_have_the_size_of_the_definition():
    random = np.random.default_rng(0)
    shares = random.dirichlet(np.full(4, 0.5), 3000)
    labels = (random.random(3000)[:, None] > shares.cumsum(axis=1)).sum(axis=1)
    draws = zip(shares, random.random(3000), strict=True)
    scores = np.array([[definitions.score(p, y, u) for y in range(4)] for p, u in draws])
    sizes = (scores <= np.quantile(scores[np.arange(3000), labels], 0.9)).sum(axis=1)
    assert mean_size(shares, labels) == pytest.approx(np.maximum(sizes, 1).mean(), rel=0.02)


@pytest.mark.parametrize("many_rows", [400, 10_000])
def test_every_learner_of_a_large_table_compiles(monkeypatch, many_rows):
    monkeypatch.setattr(lesson, "FEW_ROWS", 100)
    monkeypatch.setattr(learners, "_MANY_ROWS", many_rows)
    monkeypatch.setattr("coverset.blackbox.sklearn.auto.choose.budget", lambda *_: 0.3)
    monkeypatch.setattr("coverset.blackbox.sklearn.auto.blending._LEAST_GAIN", -1)
    random = np.random.default_rng(0)
    x = random.normal(size=(1700, 4))
    y = (x[:, 0] * x[:, 1] > 0) * 1
    y[0], x[::9, 2], x[1:, 3] = 2, np.nan, np.nan
    member, answer = learn(number_table(x), y, 1500, weights=random.uniform(0.5, 2, 1700))
    assert len(member.chosen) == 5
    assert (answer.argmax(axis=1) == y[1500:]).mean() > 0.9


def awkward(shape):
    random = np.random.default_rng(0)
    y = np.arange(160) % 2
    x = random.normal(3 * y[:, None], 1, (160, 1500 if shape == "wide" else 3))
    if shape == "wide":
        x[:, 30:] = random.normal(size=(160, 1470))
    elif shape == "rare classes":
        y[:3] = 2, 3, 3
    elif shape == "outliers":
        x[::13, 0], x[:, 1] = 1e30, np.exp(5 * x[:, 1])
    elif shape == "gaps alone tell":
        x = np.where(y[:, None], np.nan, random.normal(size=(160, 1)))
    elif shape == "categories":
        frame = pd.DataFrame(x.round().astype(str)).add_prefix("c").mask(x > 4.5)
        schema = Schema(tuple(Column(name, "category") for name in frame))
        return table_of(frame, fitted_schema(AUTO, table_of(frame, schema))), y
    return number_table(x), y


@pytest.mark.parametrize(
    "shape", ["tiny", "wide", "rare classes", "outliers", "gaps alone tell", "categories"]
)
def test_it_learns_from_awkward_tables(shape):
    table, y = awkward(shape)
    n = 6 if shape == "tiny" else 80
    _, answer = learn(table, y, n)
    assert answer[np.arange(160 - n), y[n:]].mean() > 0.8
    assert answer.min() > 0


def test_without_any_signal_it_answers_with_the_class_shares():
    y = (np.arange(210) % 4 == 0) * 1
    _, answer = learn(number_table(np.ones((210, 2))), y, 200)
    np.testing.assert_allclose(answer[:, 1], 0.25, atol=0.03)


def test_out_of_bag_votes_come_from_trees_that_saw_no_copy():
    random = np.random.default_rng(0)
    copies = np.arange(400) // 2
    x, y = random.normal(size=(200, 4))[copies], random.integers(2, size=200)[copies]
    forest = make_pipeline(RandomForestClassifier(40, random_state=0)).fit(x, y)
    accuracies = []
    for bundles in (None, copies):
        rows, votes = tempering._out_of_bag(forest, x, Lesson.of(y, bundles, None, 0))
        accuracies.append((votes.argmax(axis=1) == y[rows]).mean())
    assert accuracies[0] > 0.8 > 0.6 > accuracies[1]
