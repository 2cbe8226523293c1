"""Text, dates and weights on their way to the fits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import murmurhash3_32

from coverset.blackbox.sklearn.steps import Calendar, Ngrams
from coverset.blackbox.sklearn.training.fitted_schema import fitted_schema
from coverset.blackbox.sklearn.training.fitting import fit_members
from coverset.blackbox.sklearn.training.recipes import Recipe
from coverset.blackbox.sklearn.training.templates import template_of
from coverset.errors import InvalidInput
from coverset.export import to_skops
from coverset.tables.schema import Column, Schema
from tests.blackbox.samples import answers, fit, number_table, table_of
from tests.blackbox.sklearn.training.test_recipes import RECIPES


def learn(recipe, frame, kinds, labels, n):
    schema = Schema(tuple(map(Column, frame, kinds)))
    table = table_of(frame, fitted_schema(recipe, table_of(frame, schema)))
    members = fit_members(recipe, table, labels, (0, 1), [np.arange(n)], 0)
    return members[0], answers(members, table, (0, 1))[0][n:].argmax(axis=1) == labels[n:]


def test_ngrams_are_scikit_learns_tf_idf():
    old, new = ["My card is lost", "a café card, a card", "lost it"], ["lost card card", "", "Cafe"]
    options = {"token_pattern": r"\w+", "ngram_range": (1, 2), "strip_accents": "unicode"}
    expected = TfidfVectorizer(sublinear_tf=True, **options).fit(old).transform(old + new)
    actual = Ngrams("words", 100).fit(old).transform(old + new)
    np.testing.assert_allclose((actual @ actual.T).toarray(), (expected @ expected.T).toarray())


def test_the_calendar_agrees_with_pandas():
    times = pd.date_range("1961-03-15", periods=400, freq="3001h")
    season, weekday, hour = Calendar().transform(times.as_unit("s").asi8[:, None]).T
    assert ((weekday + 3) % 7 == times.day_of_week).all()
    assert (hour == times.hour).all()
    assert (season + 1 == times.month)[(times.day > 3) & (times.day < 28)].all()


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_reads_text_with_gaps_beside_other_columns(recipe):
    labels = np.arange(120) % 2
    notes = np.array(["refund my order", "reset my password"], object)[labels]
    notes[100:] = np.array(["Refund my order now", "Reset my password now"])[labels[100:]]
    notes[:20:3] = None
    frame = {"note": notes, "blank": [None] * 120, "size": [1.0, np.nan, -2] * 40, "shop": "a"}
    _, right = learn(recipe, frame, ["text", "text", "number", "category"], labels, 100)
    assert right.all()


@pytest.mark.parametrize("name", ["random_forest", "svc", "knn"])
def test_a_temperature_can_be_tried_on_sparse_text(name):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=260)
    words = np.array([["late", "lost", "the", "card"], ["fee", "rate", "the", "card"]])
    notes = [" ".join(random.choice(words[label], 4)) for label in labels]
    _, right = learn(Recipe(name), {"note": notes}, ["text"], labels, 200)
    assert right.mean() > 0.85


def test_text_that_does_not_help_leaves_auto_on_the_compiled_engine():
    random = np.random.default_rng(0)
    labels = np.arange(300) % 2
    frame = {"note": random.choice(["no news", "all well"], 300), "x": random.normal(4 * labels)}
    member, right = learn(Recipe("auto"), frame, ["text", "number"], labels, 250)
    assert member.obstacle is None
    assert right.mean() > 0.9


def test_stored_ngrams_keep_their_hashes():
    stored = [Ngrams(unit, 9).fit(["A"]).hashes_.tolist() for unit in ("words", "characters")]
    expected = [["a"], [" a", "a ", " a "]]
    assert stored == [sorted([0, *(abs(murmurhash3_32(g)) % 2**30 for g in e)]) for e in expected]


@pytest.mark.parametrize("name", ["auto", "logistic_regression", "gradient_boosting"])
def test_a_weekday_is_learnt_from_dates_and_holds_later(name):
    seconds = 1.6e9 + np.sort(np.random.default_rng(0).uniform(0, 1e8, 400)).round()
    labels = (pd.to_datetime(seconds, unit="s").day_of_week >= 5) * 1
    seconds[:100:10] = np.nan
    member, right = learn(Recipe(name), {"at": seconds}, ["date"], labels, 300)
    assert right.mean() > 0.97
    assert member.obstacle is None


def weighted(template, weights):
    """The chance of class 1, where the features say nothing."""
    x, y = np.repeat(np.random.default_rng(0).normal(size=(50, 2)), 2, 0), np.arange(100) % 2
    if not isinstance(template, Recipe):
        template = template_of(to_skops(fit(template, x, y)))
    table = number_table(x)
    members = fit_members(
        *(template, table, y, (0, 1), [np.arange(100)], 0, np.tile(weights, 50)),
        bundles=np.arange(100) // 2,
    )
    return answers(members, table, (0, 1))[0, :, 1].mean()


SCALED = make_pipeline(StandardScaler(), LogisticRegression())


@pytest.mark.parametrize(
    "template",
    [
        *(recipe for recipe in RECIPES if recipe.id != "knn"),
        SCALED,
        GridSearchCV(SCALED, {"logisticregression__C": [1, 2]}, cv=2),
        VotingClassifier([("only", LogisticRegression())], voting="soft"),
    ],
)
def test_weights_reach_the_fit(template):
    assert weighted(template, [1.0, 9.0]) > 0.7


@pytest.mark.parametrize(
    ("template", "weights", "message"),
    [
        (Recipe("knn"), [1, 2], "KNeighborsClassifier takes no sample weights"),
        (CalibratedClassifierCV(KNeighborsClassifier()), [1, 2], "inside CalibratedClassifierCV"),
        (Recipe("auto"), [0, 0], "has the weight 0"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(template, weights, message):
    with pytest.raises(InvalidInput, match=message):
        weighted(template, np.array(weights, float))
