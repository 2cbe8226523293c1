"""Fit the models of a refit, from a named estimator or from a clone of an uploaded one."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier

from coverset.arrays import Floats, Ints
from coverset.blackbox.base import Member
from coverset.blackbox.boosters import library_of, suit_to_folds
from coverset.blackbox.compiled.build import member_of
from coverset.blackbox.sklearn.model import (
    LABELS_ATTRIBUTE,
    reason_of,
    run_quietly_on_one_thread,
    use_one_thread,
)
from coverset.blackbox.sklearn.tracing import note_dtypes
from coverset.blackbox.sklearn.training.fit_arguments import place_categoricals
from coverset.blackbox.sklearn.training.pipelines import fit_recipe
from coverset.blackbox.sklearn.training.preparation import recipe_format
from coverset.blackbox.sklearn.training.recipes import Recipe
from coverset.blackbox.sklearn.training.templates import (
    Template,
    format_for,
    tolerate_absent_categories,
)
from coverset.blackbox.sklearn.training.weights import weight_arguments
from coverset.errors import InvalidInput
from coverset.export import parts, to_skops
from coverset.tables.schema import Label, spell
from coverset.tables.table import Table

_CHECK_ROWS = 32


def fit_members(
    template: Recipe | bytes,
    table: Table,
    labels: Ints,
    classes: tuple[Label, ...],
    trains: Sequence[Ints],
    seed: int,
    weights: Floats | None = None,
    bundles: Ints | None = None,
) -> list[Member]:
    """One model for each set of training rows. `table` has the schema from `fitted_schema`.

    Rows with the same number in `bundles` stay together in any inner hold-out.
    """
    learner = template if isinstance(template, Recipe) else _Clones(template, table, seed)
    use_one_thread()
    targets = _targets(classes)
    members = []
    with warnings.catch_warnings(action="ignore"):
        for train in trains:
            if weights is not None and not len(train := train[weights[train] > 0]):
                raise InvalidInput("Every row that a fold learns from has the weight 0.")
            rows, own = table.take(train), labels[train]
            own_weights = None if weights is None else weights[train]
            own_bundles = None if bundles is None else bundles[train]
            chosen: dict[str, float] = {}
            # For what has no `random_state` to set, such as `mutual_info_classif`.
            np.random.seed(seed % 2**31)  # noqa: NPY002
            try:
                if isinstance(learner, _Clones):
                    estimator = learner.fit(rows, own, classes, own_weights)
                elif np.ptp(own) == 0:
                    given = recipe_format(table.schema).build(rows)
                    estimator = DummyClassifier().fit(given, targets[own])
                else:
                    estimator, chosen = fit_recipe(
                        learner, rows, targets[own], own_weights, own_bundles, seed
                    )
            except (ValueError, TypeError, KeyError, IndexError) as error:
                raise InvalidInput(
                    f"The estimator cannot be fitted on these rows: {reason_of(error)}"
                ) from error
            sample = rows.take(slice(_CHECK_ROWS))
            member = member_of(estimator, to_skops(estimator), classes, sample)
            members.append(replace(member, chosen=chosen))
    return members


class _Clones:
    """Fits clones of an uploaded model."""

    def __init__(self, template: bytes, table: Table, seed: int) -> None:
        original = Template.load(template)
        self._blank, self._format = original.estimator, format_for(original, table.schema)
        self._categoricals = original.categoricals
        tolerate_absent_categories(self._blank, table)
        _prepare(self._blank, seed)
        self._needs_codes = any(library_of(part) == "xgboost" for part in parts(self._blank))

    def fit(
        self, rows: Table, labels: Ints, classes: tuple[Label, ...], weights: Floats | None
    ) -> Any:
        present, codes = np.unique(labels, return_inverse=True)
        estimator = clone(self._blank) if len(present) > 1 else DummyClassifier()
        given = codes if self._needs_codes else _targets(classes)[labels]
        if self._categoricals:
            columns = [column.name for column in rows.schema.columns if column.feature]
            place_categoricals(
                estimator, self._categoricals, columns, self._format.build(rows), given
            )
        estimator.fit(self._format.build(rows), given, **weight_arguments(estimator, weights))
        if self._needs_codes:
            setattr(estimator, LABELS_ATTRIBUTE, [classes[at] for at in present])
        note_dtypes(estimator, self._format)
        return estimator


def _prepare(estimator: Any, seed: int) -> None:
    for part in parts(estimator):
        state = getattr(part, "__dict__", {})
        if isinstance(part, BaseEstimator):
            run_quietly_on_one_thread(part)
            suit_to_folds(part)
        if state.get("random_state", 0) is None and not _is_ordered_splitter(part):
            part.random_state = seed % 2**31


def _is_ordered_splitter(part: Any) -> bool:
    return hasattr(part, "get_n_splits") and not getattr(part, "shuffle", True)


def _targets(classes: tuple[Label, ...]) -> NDArray[Any]:
    """The labels themselves, or their spelling where scikit-learn would refuse them as classes."""
    targets = np.array(classes)
    fractional = targets.dtype.kind == "f" and bool((targets % 1).any())
    if fractional or targets.dtype == object or len(set(map(type, classes))) > 1:
        return np.array([spell(label) for label in classes])
    return targets
