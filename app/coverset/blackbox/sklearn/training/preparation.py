"""The steps that turn a table's columns into a learner's features."""

from collections.abc import Sequence
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from coverset.blackbox.sklearn.inputs import NUMBER, InputFormat, Slot
from coverset.blackbox.sklearn.steps import Calendar, Ngrams
from coverset.tables.schema import Column, Kind, Schema

_MOST_CATEGORIES = 100


def recipe_format(schema: Schema) -> InputFormat:
    slots = tuple(
        Slot("object") if column.holds_strings else NUMBER
        for column in schema.columns
        if column.feature
    )
    if all(slot == NUMBER for slot in slots):
        return InputFormat("array", slots)
    # A frame keeps numbers as floats, where an array of objects would box each one.
    return InputFormat("frame", slots, schema.names[: len(slots)])


def positions(schema: Schema, *kinds: Kind) -> list[int]:
    features = [column for column in schema.columns if column.feature]
    return [at for at, column in enumerate(features) if _treatment(column) in kinds]


def _treatment(column: Column) -> Kind:
    """Numbers that stand for categories, such as postcodes, are encoded as those."""
    return "category" if column.categories and column.kind == "number" else column.kind


def zero_for_missing(*, flagged: bool = False) -> Any:
    """After scaling, 0 is the centre. Filling in a constant is far quicker than finding one."""
    return SimpleImputer(
        strategy="constant", fill_value=0.0, keep_empty_features=True, add_indicator=flagged
    )


def preparation(
    schema: Schema, numeric_steps: Sequence[Any], ngrams: int = 0, *, sparse: bool = False
) -> list[tuple[str, Any]]:
    """A pipeline's first steps. The text columns share `ngrams` features, or are left out.

    Without `numeric_steps`, as for trees, numbers and the parts of dates stay as they are.
    """
    if len(positions(schema, "number")) == sum(column.feature for column in schema.columns):
        return list(numeric_steps)
    categories, texts = positions(schema, "category"), positions(schema, "text")
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=sparse)
    calendar = Calendar()
    if numeric_steps:
        cycles = OneHotEncoder(handle_unknown="ignore", sparse_output=sparse)
        calendar = Pipeline([("calendar", calendar), ("encode", cycles)])
    if any(len(schema.columns[at].categories) > _MOST_CATEGORIES for at in categories):
        encoder.set_params(max_categories=_MOST_CATEGORIES)
    numbers = Pipeline(list(numeric_steps)) if numeric_steps else "passthrough"
    branches = [
        ("numbers", numbers, positions(schema, "number", "date")),
        ("categories", encoder, categories),
        ("dates", calendar, positions(schema, "date")),
        *(
            (f"{unit}{at}", Ngrams(unit, max(1, ngrams // (2 * len(texts)))), at)
            for at in texts
            for unit in ("words", "characters")
            if ngrams
        ),
    ]
    used = [each for each in branches if each[2] != []]
    return [("columns", ColumnTransformer(used, sparse_threshold=float(sparse)))]
