"""Admit a model file. It is first loaded in a child process, so a crash costs only that child."""

from collections.abc import Sequence
from pathlib import Path

from coverset.blackbox.base import Inspected
from coverset.blackbox.boosters.formats import library_of_file, require
from coverset.blackbox.sandbox import in_child
from coverset.blackbox.sklearn.files.archive import check_size, enforce_size, open_archive
from coverset.settings import Limits
from coverset.tables.schema import Label


def inspect_model(data: bytes, limits: Limits, classes: Sequence[Label] | None = None) -> Inspected:
    """Check, describe and compile an uploaded skops file, or a booster's own."""
    if library := library_of_file(data):
        require(library)
        enforce_size(len(data), limits)
    else:
        check_size(open_archive(data), limits)
    return in_child(limits, _check, data, limits, classes)


def unpickle(path: Path, limits: Limits) -> bytes:
    """The operator's own joblib file, as a skops file."""
    return in_child(limits, _convert, path.resolve())


def _check(data: bytes, limits: Limits, classes: Sequence[Label] | None) -> Inspected:
    from coverset.blackbox.sklearn.upload.checks import check_model

    return check_model(data, limits, classes)


def _convert(path: Path) -> bytes:
    from coverset.export import converted
    from coverset_client.pickles import load_joblib

    return converted(load_joblib(path))
