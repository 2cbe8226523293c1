"""Serve any fitted scikit-learn classifier through its own methods."""

import sys
import warnings
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.tree._tree import NODE_DTYPE, Tree
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from coverset.arrays import Floats
from coverset.blackbox.base import BadRow
from coverset.blackbox.boosters.wrappers import LIBRARIES, keep_to_one_thread, library_of
from coverset.blackbox.sklearn.batch_invariance import make_batch_invariant
from coverset.blackbox.sklearn.inputs import InputFormat
from coverset.blackbox.sklearn.tracing import trace
from coverset.errors import IncompatibleModel, quote
from coverset.export import parts
from coverset.tables.schema import Label, Schema, spell
from coverset.tables.table import Table

# Set on a model that had to be fitted on the codes 0, 1, ...: the labels that they stand for.
LABELS_ATTRIBUTE = "coverset_labels_"

# These solve for all rows at once, so a row's answer would depend on the rows beside it.
_JOINT_STEPS = frozenset({"NMF", "MiniBatchNMF"})
_CELLS_PER_CALL = 2**21
_LONGEST_REASON = 200


class SklearnModels:
    """Implements `BlackBox`. It adapts the estimators in place, so dump them before, not after."""

    seconds_per_row: float | None = None

    def __init__(
        self, estimators: Sequence[Any], schema: Schema, classes: tuple[Label, ...]
    ) -> None:
        # They warn of unseen categories and the like, which the service reports to its caller.
        warnings.filterwarnings("ignore", category=UserWarning, module=r"sklearn\.")
        positions = {spell(label): position for position, label in enumerate(classes)}
        self._models = [_Model(estimator, positions) for estimator in estimators]
        self._n_classes = len(classes)
        self._rows_per_call = max(1, _CELLS_PER_CALL // max(len(schema.columns), len(classes)))
        if any(model.joint for model in self._models):
            self._rows_per_call = 1
        self._by_format: dict[InputFormat, list[int]] = {}
        for index, model in enumerate(self._models):
            self._by_format.setdefault(model.input_format, []).append(index)

    @property
    def n_models(self) -> int:
        return len(self._models)

    @cached_property
    def nbytes(self) -> int:
        return sum(_size(part) for model in self._models for part in parts(model.estimator))

    def probabilities(self, table: Table) -> Floats:
        use_one_thread()
        out = np.zeros((self.n_models, len(table), self._n_classes))
        for start in range(0, len(table), self._rows_per_call):
            self._fill(out, table, start, min(start + self._rows_per_call, len(table)))
        return out

    def _fill(self, out: Floats, table: Table, start: int, stop: int) -> None:
        """Answer some rows. On a failure, halve them until the first row at fault is found."""
        rows = table.take(slice(start, stop))
        try:
            for input_format, indices in self._by_format.items():
                shared = input_format.build(rows)
                for index in indices:
                    model = self._models[index]
                    given = input_format.build(rows) if model.writes_to_input else shared
                    out[index, start:stop][:, model.columns] = model.predict(given)
        except MemoryError:
            raise
        except Exception as error:
            if stop - start == 1:
                raise BadRow(start, reason_of(error)) from error
        else:
            return
        middle = (start + stop) // 2
        self._fill(out, table, start, middle)
        self._fill(out, table, middle, stop)


class _Model:
    def __init__(self, estimator: Any, positions: dict[str, int]) -> None:
        labels = labels_of(estimator)
        if unknown := [label for label in labels if spell(label) not in positions]:
            raise IncompatibleModel(f"The model has a class, {quote(unknown[0])}, not on its list.")
        self.estimator = estimator
        self.columns = np.array([positions[spell(label)] for label in labels])
        self.input_format, _ = trace(estimator)
        steps = [part for part in parts(estimator) if isinstance(part, BaseEstimator)]
        self.joint = any(type(step).__name__ in _JOINT_STEPS for step in steps)
        self.writes_to_input = any(vars(step).get("copy") is False for step in steps)
        for step in steps:
            run_quietly_on_one_thread(step)
            make_batch_invariant(step)
            if "decision_function_shape" in vars(step):
                step.decision_function_shape = "ovr"
        self._has_probabilities = hasattr(estimator, "predict_proba")
        self._has_scores = hasattr(estimator, "decision_function")

    def predict(self, given: Any) -> Floats:
        with np.errstate(all="ignore"):
            answer = self._raw(given)
            totals = answer.sum(axis=1, keepdims=True)
            if not (np.isfinite(totals).all() and (totals > 0).all() and (answer >= 0).all()):
                raise ValueError("the model gives it no valid probabilities")
        # Models that work in 32 bits miss a sum of 1 by more than rounding in 64 bits would.
        return np.where(np.abs(totals - 1) > 1e-12, answer / totals, answer)

    def _raw(self, given: Any) -> Floats:
        if self._has_probabilities:
            return np.asarray(self.estimator.predict_proba(given), dtype=np.float64)
        if not self._has_scores:
            votes = self.estimator.predict(given)[:, None] == self.estimator.classes_
            return np.asarray(votes, dtype=np.float64)
        scores = np.asarray(self.estimator.decision_function(given), dtype=np.float64)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        return np.asarray(softmax(scores, axis=1))


def labels_of(estimator: Any) -> tuple[Label, ...]:
    """The classes of a fitted classifier with one output, as plain Python values."""
    name = type(estimator).__name__
    if not isinstance(estimator, BaseEstimator) or not is_classifier(estimator):
        raise IncompatibleModel(
            f"The model is a {name}, which is no classifier and does not end in one."
        )
    try:
        check_is_fitted(estimator)
        classes = vars(estimator).get(LABELS_ATTRIBUTE) or list(estimator.classes_)
    except (NotFittedError, AttributeError) as error:
        raise IncompatibleModel(f"The {name} is not fitted. Fit it, then save it.") from error
    labels = tuple(label.item() if isinstance(label, np.generic) else label for label in classes)
    if any(isinstance(label, np.ndarray) for label in labels) or _is_multilabel(estimator):
        raise IncompatibleModel(
            f"The {name} predicts several labels for each row. A prediction set covers one "
            "label: fit a model for each output."
        )
    if odd := [label for label in labels if not isinstance(label, Label)]:
        raise IncompatibleModel(
            f"The class {quote(odd[0])} is not a string, a number or a boolean. Fit the model on "
            "the labels' text."
        )
    return labels


def final_step(estimator: Any) -> Any:
    """The classifier inside any pipelines and searches."""
    if hasattr(estimator, "best_estimator_"):
        return final_step(estimator.best_estimator_)
    return final_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator


def _is_multilabel(estimator: Any) -> bool:
    state = vars(final_step(estimator))
    binarizer = state.get("_label_binarizer", state.get("label_binarizer_"))
    return bool(getattr(binarizer, "y_type_", "").startswith("multilabel"))


def run_quietly_on_one_thread(step: Any) -> None:
    state = vars(step)
    if library_of(step):
        keep_to_one_thread(step)
    else:
        if state.get("n_jobs") is not None:
            step.n_jobs = 1
        if state.get("verbose"):
            step.verbose = False


def use_one_thread() -> None:
    """Limit BLAS, and this thread's OpenMP, for good: undoing it would race with other calls."""
    _thread_pools(tuple(name in sys.modules for name in LIBRARIES)).limit(limits=1)


@cache
def _thread_pools(libraries_loaded: tuple[bool, ...]) -> Any:
    # Finding the pools is slow, so they are looked for again only after a library brings its own.
    return ThreadpoolController()


def reason_of(error: BaseException) -> str:
    """The first line of an error from inside a model."""
    return str(error).strip().partition("\n")[0][:_LONGEST_REASON] or type(error).__name__


def _size(part: Any) -> int:
    if isinstance(part, Tree):
        return int(part.node_count * NODE_DTYPE.itemsize + part.value.nbytes)
    if library_of(part) and type(part).__name__ == "Booster":
        return len(part.save_raw() if library_of(part) == "xgboost" else part.model_to_string())
    values = getattr(part, "__dict__", {}).values()
    items = (item for value in values for item in (value if type(value) is list else [value]))
    return sum(
        item.nbytes if isinstance(item, np.ndarray) else sys.getsizeof(item) for item in items
    )
