"""A fitted model, and the rows to calibrate it on, as one form."""

import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from coverset_client.bodies import form, is_path, read_file, rows_and_fields
from coverset_client.errors import IncompatibleModel, InvalidInput
from coverset_client.transport import Body

_LABEL_COLUMN = "coverset_label"


def _unpickle(path: str | PathLike[str]) -> Any:
    import joblib
    from sklearn.exceptions import InconsistentVersionWarning

    with Path(path).open("rb") as file:
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                estimator = joblib.load(file)
        except Exception as error:
            raise IncompatibleModel(
                f"{path} is not a `.skops` file, and joblib cannot load it: {error!r}."
            ) from error
    for warning in caught:
        if isinstance(mismatch := warning.message, InconsistentVersionWarning):
            saved, here = mismatch.original_sklearn_version, mismatch.current_sklearn_version
            # Once converted, the file would carry this version's name, and pass on the server.
            if saved.split(".")[:2] != here.split(".")[:2]:
                raise IncompatibleModel(
                    f"{path} was saved by scikit-learn {saved}, and this is {here}. "
                    "Fit and save it again with this version."
                )
    return estimator


def _as_skops(estimator: Any) -> tuple[str, bytes]:
    from coverset_client.export import to_skops

    try:
        return "model.skops", to_skops(estimator)
    except Exception as error:
        raise IncompatibleModel(
            f"skops cannot write this model: {error!r}. Run it yourself, and `register` it."
        ) from error


def upload_form(model: Any, data: Any, options: Mapping[str, Any]) -> Body:
    if is_path(model) and Path(model).suffix == ".skops":
        files = {"model": read_file(model)}
    else:
        model = _unpickle(model) if is_path(model) else model
        files = {"model": _as_skops(model)}
    if data is None:
        return form(options, **files)
    if is_path(data):
        return form(options, file=read_file(data), **files)

    from coverset_client.parquet import to_parquet

    rows, fields = rows_and_fields(data, options)
    if "labels" not in fields:
        raise InvalidInput("The rows need `labels`.")
    names = list(getattr(model, "feature_names_in_", ()))
    table = to_parquet(rows, names, {_LABEL_COLUMN: fields["labels"]})
    return form(fields | {"labels": _LABEL_COLUMN}, file=("rows.parquet", table), **files)
