"""Fit the models of a refit, from a named estimator or from a clone of an uploaded one."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier

from coverset.arrays import Ints
from coverset.blackbox.base import Member
from coverset.blackbox.boosters import library_of, suit_to_folds
from coverset.blackbox.compiled.build import member_of
from coverset.blackbox.sklearn.model import (
    LABELS_ATTRIBUTE,
    reason_of,
    run_quietly_on_one_thread,
    use_one_thread,
)
from coverset.blackbox.sklearn.training.fit_arguments import place_categoricals
from coverset.blackbox.sklearn.training.pipelines import build_recipe, fit_recipe, recipe_format
from coverset.blackbox.sklearn.training.recipes import Recipe
from coverset.blackbox.sklearn.training.templates import (
    Template,
    format_for,
    tolerate_absent_categories,
)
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
) -> list[Member]:
    """One model for each set of training rows. `table` has the schema from `fitted_schema`."""
    categoricals: Sequence[str] = ()
    columns = [column.name for column in table.schema.columns if column.feature]
    if isinstance(template, Recipe):
        blank = build_recipe(template, table.schema, seed)
        input_format = recipe_format(table.schema)
    else:
        original = Template.load(template)
        blank, input_format = original.estimator, format_for(original, table.schema)
        tolerate_absent_categories(blank, table)
        categoricals = original.categoricals
    _prepare(blank, seed)
    use_one_thread()
    needs_codes = any(library_of(part) == "xgboost" for part in parts(blank))
    targets = _targets(classes)
    members = []
    with warnings.catch_warnings(action="ignore"):
        for train in trains:
            rows = table.take(train)
            present, codes = np.unique(labels[train], return_inverse=True)
            estimator = clone(blank) if len(present) > 1 else DummyClassifier()
            given = codes if needs_codes else targets[labels[train]]
            # For what has no `random_state` to set, such as `mutual_info_classif`.
            np.random.seed(seed % 2**31)  # noqa: NPY002
            try:
                if isinstance(template, Recipe) and len(present) > 1:
                    fit_recipe(estimator, input_format, rows, given)
                else:
                    if categoricals:
                        place_categoricals(
                            estimator, categoricals, columns, input_format.build(rows), given
                        )
                    estimator.fit(input_format.build(rows), given)
            except (ValueError, TypeError, KeyError, IndexError) as error:
                raise InvalidInput(
                    f"The estimator cannot be fitted on these rows: {reason_of(error)}"
                ) from error
            if needs_codes:
                setattr(estimator, LABELS_ATTRIBUTE, [classes[at] for at in present])
            sample = rows.take(slice(_CHECK_ROWS))
            members.append(member_of(estimator, to_skops(estimator), classes, sample))
    return members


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
