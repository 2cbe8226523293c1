"""The work of admitting a model, done in the sandbox's child process."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from coverset.blackbox.base import Inspected
from coverset.blackbox.boosters.catboost_model import CatBoostModel
from coverset.blackbox.boosters.formats import library_of_file
from coverset.blackbox.boosters.lightgbm_model import LightGBMModel
from coverset.blackbox.boosters.native import NativeModel
from coverset.blackbox.boosters.xgboost_model import XGBoostModel
from coverset.blackbox.compiled.build import member_of
from coverset.blackbox.declaration import named_classes
from coverset.blackbox.sklearn.files.skops_file import load_new_model
from coverset.blackbox.sklearn.model import (
    LABELS_ATTRIBUTE,
    SklearnModels,
    final_step,
    labels_of,
    reason_of,
)
from coverset.blackbox.sklearn.tracing import input_width
from coverset.blackbox.sklearn.upload.columns import describe_with_sample
from coverset.errors import CoversetError, IncompatibleModel, UnsafeModel
from coverset.export import to_skops
from coverset.settings import Limits
from coverset.tables.schema import Label
from coverset.tables.table import Table

_NATIVE: dict[str, type[NativeModel]] = {
    model.library: model for model in (XGBoostModel, LightGBMModel, CatBoostModel)
}


def check_model(data: bytes, limits: Limits, classes: Sequence[Label] | None = None) -> Inspected:
    warnings.simplefilter("ignore")
    try:
        estimator, data = _load(data, limits, classes)
    except CoversetError:
        raise
    except Exception as error:
        raise UnsafeModel(
            f"The model file is damaged ({reason_of(error)}). Save the model again."
        ) from error
    try:
        return _inspect(estimator, data, limits)
    except CoversetError:
        raise
    except Exception as error:
        raise IncompatibleModel(
            f"The model loads, but its columns and classes cannot be read: {reason_of(error)}"
        ) from error


def _load(data: bytes, limits: Limits, classes: Sequence[Label] | None) -> tuple[Any, bytes]:
    """The model, and the skops file that is stored of it."""
    if library := library_of_file(data):
        estimator = _NATIVE[library].read(data, classes)
    else:
        estimator = load_new_model(data, limits)
        if classes is None:
            return estimator, data
        setattr(estimator, LABELS_ATTRIBUTE, list(named_classes(labels_of(estimator), classes)))
    return estimator, to_skops(estimator)


def _inspect(estimator: Any, data: bytes, limits: Limits) -> Inspected:
    n_classes = len(labels_of(estimator))
    if n_classes < 2:
        raise IncompatibleModel("The model knows one class only. Fit it on at least two.")
    limits.enforce("max_classes", n_classes, "classes")
    limits.enforce("max_columns", input_width(estimator), "columns")
    classes, sample = describe_with_sample(estimator)
    _check_repeatable(estimator, classes, sample)
    member = member_of(estimator, data, classes, sample)
    return Inspected(classes, member, type(final_step(estimator)).__name__, sample)


def _check_repeatable(estimator: Any, classes: tuple[Label, ...], sample: Table) -> None:
    model = SklearnModels([estimator], sample.schema, classes)
    rows = np.arange(len(sample))
    alone = np.concatenate(
        [model.probabilities(sample.take(rows[row : row + 1])) for row in rows], axis=1
    )
    together = model.probabilities(sample.take(np.tile(rows, 4)))
    if not np.allclose(np.tile(alone, (1, 4, 1)), together, rtol=0, atol=1e-4):
        raise IncompatibleModel(
            "The model's answer for a row is random, or depends on the rows sent with it, so its "
            "calibration would not hold. Remove the step that samples or that compares rows."
        )
