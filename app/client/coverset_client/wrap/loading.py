"""A file, an MLflow folder or `module:function`, as something to call."""

import os
import pickle
import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from coverset_client.errors import CoversetError, IncompatibleModel, InvalidInput, quote
from coverset_client.wrap.columns import Inputs, of_estimator, of_signature

_IMPORT_PATH = re.compile(r"([\w.]+):([\w.]+)")


@dataclass(frozen=True)
class Loaded:
    """`inputs` and `classes` are None where the model does not record them."""

    call: Callable[[Any], Any]
    inputs: Inputs | None = None
    classes: list[Any] | None = None
    logits: bool = False


def load(target: str) -> Loaded:
    """It runs whatever code the model holds."""
    # A pickle names the modules of its own classes, which often lie beside the caller.
    sys.path.append(os.curdir)
    path, imported = Path(target), _IMPORT_PATH.fullmatch(target)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                if path.is_dir():
                    return _of_mlflow(path)
                if path.exists():
                    return _of_object(_unpickle(path))
                if imported:
                    module = import_module(imported[1].removesuffix(".py"))
                    return _of_object(reduce(getattr, imported[2].split("."), module))
            finally:
                _refuse_other_version([each.message for each in caught])
    except CoversetError:
        raise
    except Exception as error:
        raise IncompatibleModel(
            f"{quote(target)} does not load here ({type(error).__name__}: {error}). Run "
            "`coverset wrap` in the environment that the model was made in. It takes a joblib or "
            "pickle file, an MLflow model folder, or module:function."
        ) from None
    raise InvalidInput(f"{quote(target)} is no file or folder, and is not module:function.")


def _refuse_other_version(warned: list[Any]) -> None:
    """Such a model may load, and still give other answers than it did."""
    for warning in warned:
        if saved := getattr(warning, "original_sklearn_version", None):
            current = warning.current_sklearn_version
            if saved.split(".")[:2] != current.split(".")[:2]:
                raise IncompatibleModel(
                    f"The model was saved by scikit-learn {saved}, and this environment has "
                    f"{current}. Run `coverset wrap` in one with scikit-learn=={saved}."
                )


def _unpickle(path: Path) -> Any:
    if find_spec("joblib"):
        return import_module("joblib").load(path)
    return pickle.loads(path.read_bytes())


def _of_object(model: Any) -> Loaded:
    classes = getattr(model, "classes_", None)
    if classes is not None:
        classes = classes.tolist() if hasattr(classes, "tolist") else list(classes)
        if any(hasattr(each, "__len__") and not isinstance(each, str) for each in classes):
            raise IncompatibleModel(
                "The model has several outputs. Multi-label classification is not served."
            )
    if hasattr(model, "predict_proba"):
        return Loaded(model.predict_proba, of_estimator(model), classes)
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    # Such an SVC scores pairs of classes, of which three classes have three too.
    by_pairs = any(isinstance(each, str) and each == "ovo" for each in parameters.values())
    if hasattr(model, "decision_function") and classes and not by_pairs:
        return Loaded(model.decision_function, of_estimator(model), classes, logits=True)
    if callable(model):
        return Loaded(model)
    raise IncompatibleModel(
        f"This is a {type(model).__name__}, which has no `predict_proba` and is no function. Write "
        "a function that returns its probabilities, and wrap that as module:function."
    )


def _of_mlflow(folder: Path) -> Loaded:
    if not (folder / "MLmodel").is_file():
        raise InvalidInput(
            f"The folder {quote(str(folder))} has no MLmodel file. Name one that has."
        )
    model = import_module("mlflow.pyfunc").load_model(str(folder.resolve()))
    try:
        raw = model.get_raw_model()
    except (AttributeError, NotImplementedError):
        raw = None
    if raw is None and "sklearn" in model.metadata.flavors:
        raw = import_module("mlflow.sklearn").load_model(str(folder.resolve()))
    # A classifier's pyfunc answers with labels, unless it was saved otherwise.
    is_classifier = hasattr(raw, "predict_proba") or hasattr(raw, "classes_")
    loaded = _of_object(raw) if is_classifier else Loaded(model.predict)
    inputs = of_signature(model.metadata.get_input_schema(), loaded.inputs)
    return Loaded(loaded.call, inputs, loaded.classes, loaded.logits)
