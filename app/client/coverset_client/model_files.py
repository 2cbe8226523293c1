"""A fitted model as a file that the server reads. It imports only the model's own library."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from coverset_client.errors import IncompatibleModel
from coverset_client.pickles import OTHER_WAYS_IN, load_joblib
from coverset_client.rows import as_list

# A pickle, and one in each of joblib's compressions.
_PICKLE_STARTS = (b"\x80", b"x", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"]\x00", b'\x04"M\x18')
_PICKLE_SUFFIXES = (".joblib", ".pkl", ".pickle")
# Whoever pushes a file of such a name expects no code to run, whatever it holds.
_INERT_SUFFIXES = (".skops", ".onnx", ".json", ".ubj", ".txt", ".cbm")


@dataclass(frozen=True, slots=True)
class ModelFile:
    name: str
    content: bytes
    # The model's labels, where its file does not hold them.
    classes: list[Any] | None = None
    # For rows without names: the model's, which may be none. None if only the server can tell.
    columns: list[str] | None = None


def model_files(model: Any) -> list[Callable[[], ModelFile]]:
    """The ways to send an object or a path, the best first."""
    if isinstance(model, str | PathLike):
        path = Path(model)
        if not _is_pickle(path):
            return [lambda: ModelFile(path.name, path.read_bytes())]
        model = load_joblib(path)
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    ways = [write for library, write in _NATIVE.items() if library in libraries]
    # A wrapper's skops file holds all its parameters, which refits need. Its native one does not.
    if not ways or ("sklearn" in libraries and "catboost" not in libraries and not _lacking()):
        ways.insert(0, _skops)
    return [partial(write, model) for write in ways]


def _is_pickle(path: Path) -> bool:
    if path.is_dir():
        what = "an MLflow model's folder" if (path / "MLmodel").exists() else "a folder"
        raise IncompatibleModel(
            f"{path} is {what}, and `push` takes one file: skops, joblib, XGBoost, LightGBM, "
            f"CatBoost or ONNX. {OTHER_WAYS_IN}"
        )
    with path.open("rb") as file:
        start = file.read(8)
    suffix = path.suffix.lower()
    # Pickle's oldest protocols are text, with no mark of their own.
    is_old = suffix in _PICKLE_SUFFIXES and start.startswith((b"c", b"("))
    return is_old or (start.startswith(_PICKLE_STARTS) and suffix not in _INERT_SUFFIXES)


def _lacking() -> str:
    return " ".join(name for name in ("skops", "pandas") if not find_spec(name))


def _skops(model: Any) -> ModelFile:
    if not hasattr(model, "get_params"):
        raise IncompatibleModel(
            f"The model is a {type(model).__name__}, and `push` takes those of scikit-learn, "
            f"XGBoost, LightGBM, CatBoost and ONNX. {OTHER_WAYS_IN}"
        )
    if lacking := _lacking():
        raise IncompatibleModel(
            f"A scikit-learn model is sent as a skops file, which needs `pip install {lacking}`. "
            "The server reads it only if it has the same minor version of scikit-learn. "
            f"If not: {OTHER_WAYS_IN}"
        )
    from coverset_client.export import converted

    names = list(getattr(model, "feature_names_in_", ()))
    return ModelFile("model.skops", converted(model), columns=names)


def _fitted(read: Callable[[], Any]) -> Any:
    try:
        return read()
    except Exception as error:
        raise IncompatibleModel(
            f"The model cannot be saved: {error!r:.300}. Push a fitted classifier."
        ) from error


def _xgboost(model: Any) -> ModelFile:
    booster = model
    if hasattr(model, "get_booster"):
        booster = _fitted(model.get_booster)
        if model.missing is not None and not math.isnan(model.missing):
            raise IncompatibleModel(
                f"The model takes {model.missing} as missing, which XGBoost's own file does not "
                f"record. {OTHER_WAYS_IN}"
            )
        # The wrapper answers with the trees up to its best round, and the booster with all.
        if (best := booster.attr("best_iteration")) and model.booster != "gblinear":
            booster = booster[: int(best) + 1]
    content = bytes(_fitted(lambda: booster.save_raw("ubj")))
    return ModelFile("model.ubj", content, _own_labels(model))


def _lightgbm(model: Any) -> ModelFile:
    text = _fitted(lambda: (model.booster_ if hasattr(model, "fit") else model).model_to_string())
    return ModelFile("model.txt", text.encode(), _own_labels(model))


def _own_labels(model: Any) -> list[Any] | None:
    labels = as_list(getattr(model, "classes_", []), "classes")
    numbered = all(type(label) is int and label == at for at, label in enumerate(labels))
    return None if numbered else labels


def _catboost(model: Any) -> ModelFile:
    """Its file holds its labels."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.cbm")
        _fitted(lambda: model.save_model(str(path)))
        return ModelFile(path.name, path.read_bytes())


def _onnx(model: Any) -> ModelFile:
    return ModelFile("model.onnx", _fitted(lambda: model.SerializeToString()))


# By the module of the object's class, or of one of its bases.
_NATIVE = {
    "xgboost": _xgboost,
    "lightgbm": _lightgbm,
    "catboost": _catboost,
    "onnx": _onnx,
    "onnx_ml_pb2": _onnx,
}
