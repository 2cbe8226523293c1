"""Turn a fitted estimator into what is stored of it."""

from typing import Any

from coverset.blackbox.base import Member
from coverset.blackbox.compiled.build import compile_checked
from coverset.blackbox.sklearn.model import SklearnModels
from coverset.tables.schema import Label
from coverset.tables.table import Table


def member_of(estimator: Any, skops: bytes, classes: tuple[Label, ...], sample: Table) -> Member:
    reference = SklearnModels([estimator], sample.schema, classes)
    return Member(skops, *compile_checked(estimator, sample.schema, classes, reference, sample))
