"""Each method's sets for the test rows. The methods of one family share their fitted models."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from mapie.classification import SplitConformalClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.set_size.data import Rows
from coverset.arrays import Bools, Floats
from coverset.blackbox.base import BlackBox, Member
from coverset.blackbox.compiled.engine import CompiledModels
from coverset.blackbox.sklearn.files.skops_file import load_model
from coverset.blackbox.sklearn.model import SklearnModels
from coverset.blackbox.sklearn.training.fitted_schema import fitted_schema
from coverset.blackbox.sklearn.training.fitting import fit_members
from coverset.blackbox.sklearn.training.recipes import Recipe
from coverset.conformal import CalibrationSpec, assign_folds
from coverset.conformal.copies import bundle_copies
from coverset.tables.schema import Column, Label, Schema
from coverset.tables.table import Table

ALPHA = 0.1
FOREST = Recipe("random_forest", {"calibrate": False})
OPTIONS = {
    "Default": {},
    "`difficulty`, score `auto`": {"scope": "difficulty", "score": "auto"},
    "Score `lac`": {"score": "lac"},
}


class Outcome(NamedTuple):
    method: str
    # Of shape (test rows, classes).
    sets: Bools
    probabilities: Floats
    cpu_seconds: float


def ours(rows: Rows, n_folds: int, seed: int) -> Iterator[Outcome]:
    yield from _cv_plus(rows, Recipe("auto"), OPTIONS, n_folds, seed)
    # Ten forests on n-grams would take longer than all the rest.
    if not rows.is_text:
        yield from _cv_plus(rows, FOREST, {"Plain `random_forest`": {}}, n_folds, seed)


def _cv_plus(
    rows: Rows, recipe: Recipe, options: dict[str, dict[str, str]], n_folds: int, seed: int
) -> Iterator[Outcome]:
    """What a refit does, without its server."""
    table, n, labels = _table(rows, recipe), rows.n, rows.labels[: rows.n]
    classes = tuple(range(rows.labels.max() + 1))
    kinds = np.unique(table.values[:n], axis=0, return_inverse=True)[1]
    bundles = bundle_copies(table.values[:n], kinds, labels)
    folds = assign_folds(n, n_folds, seed, bundles)
    trains = [np.flatnonzero(folds != fold) for fold in range(n_folds)]
    started = time.process_time()
    members = fit_members(recipe, table, rows.labels, classes, trains, seed, bundles=bundles)
    seconds = time.process_time() - started

    left_out, tested = np.empty((n, len(classes))), []
    for fold, member in enumerate(members):
        engine, own = _engine(member, table.schema, classes), np.flatnonzero(folds == fold)
        left_out[own] = engine.probabilities(table.take(own))[0]
        tested.append(engine.probabilities(table.take(slice(n, None)))[0])
    u = np.random.default_rng([seed, 1]).random(len(table))
    for name, chosen in options.items():
        spec = CalibrationSpec.model_validate(
            {"alpha": ALPHA, "seed": seed, "randomization": "fresh", **chosen}
        )
        calibrator = spec.fit(left_out, labels, u=u[:n], method="cv_plus", folds=folds)
        sets = calibrator.predict(np.array(tested), u=u[n:]).as_mask()
        yield Outcome(name, sets, np.mean(tested, axis=0), seconds)


def _table(rows: Rows, recipe: Recipe) -> Table:
    if rows.is_text:
        codes, texts = pd.factorize(rows.features)
        table = Table(Schema((Column("text", "text"),)), 1.0 * codes[:, None], {0: tuple(texts)})
    else:
        columns = tuple(Column(f"x{at}") for at in range(rows.features.shape[1]))
        table = Table(Schema(columns), np.array(rows.features, np.float64))
    return Table(fitted_schema(recipe, table), table.values, table.unseen)


def _engine(member: Member, schema: Schema, classes: tuple[Label, ...]) -> BlackBox:
    if member.program:
        return CompiledModels([member.program])
    return SklearnModels([load_model(member.skops)], schema, classes)


def mapie(rows: Rows, seed: int) -> Iterator[Outcome]:
    """Split, the one method under which MAPIE has all three scores."""
    n, cut, started = rows.n, rows.n * 7 // 10, time.process_time()
    x = rows.features
    if rows.is_text:
        x = TfidfVectorizer().fit(x[:cut]).transform(x).astype(np.float32).toarray()
    forest = RandomForestClassifier(random_state=seed).fit(x[:cut], rows.labels[:cut])
    seconds = time.process_time() - started
    # MAPIE refuses a label that the forest never saw, and RAPS one with a single row.
    counts = np.bincount(rows.labels[cut:n])[rows.labels[cut:n]]
    usable = cut + np.flatnonzero(np.isin(rows.labels[cut:n], forest.classes_) & (counts > 1))
    for score in ("aps", "raps", "lac"):
        model = SplitConformalClassifier(forest, 1 - ALPHA, score, random_state=seed)
        model.conformalize(x[usable], rows.labels[usable])
        params = {} if score == "lac" else {"include_last_label": "randomized"}
        sets = np.zeros((len(x) - n, rows.labels.max() + 1), bool)
        sets[:, forest.classes_] = model.predict_set(x[n:], params)[1][:, :, 0]
        # As ours do, an empty set gets the top label.
        empty = np.flatnonzero(~sets.any(axis=1))
        sets[empty, forest.predict(x[n:])[empty]] = True
        yield Outcome(f"MAPIE {score.upper()}", sets, forest.predict_proba(x[n:]), seconds)
