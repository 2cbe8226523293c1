"""Pickled models, which only their owner may load. Shared by the server and the client."""

import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from coverset_client.errors import IncompatibleModel

OTHER_WAYS_IN = (
    "Serve it from the environment that made it, with `coverset wrap MODEL --port PORT "
    "--register NAME`, or export it to ONNX there and push that file."
)


def load_joblib(path: Path) -> Any:
    """Unpickle a file, which runs its code."""
    with path.open("rb") as file, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return import_module("joblib").load(file)
        except Exception as error:
            raise IncompatibleModel(
                f"joblib cannot load {path.name} here: {error!r:.300}. {OTHER_WAYS_IN}"
            ) from error
        finally:
            # Another version explains a failure. After a success, the converted file would
            # carry this version's number, and pass any later check.
            for warning in caught:
                if writer := getattr(warning.message, "original_sklearn_version", None):
                    check_version(writer)


def check_version(writer: str) -> None:
    here = import_module("sklearn").__version__
    if writer.split(".")[:2] != here.split(".")[:2]:
        raise IncompatibleModel(
            f"The model was saved by scikit-learn {writer:.20}, and is being read by {here}. "
            f"Models do not carry over between minor versions. {OTHER_WAYS_IN} "
            f"Or fit it again with scikit-learn=={here}."
        )
