"""The options that callers choose, by request or by manifest, and how they are inherited."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, field_validator
from pydantic_core import from_json

from coverset.blackbox.record import BoxRecord
from coverset.blackbox.sklearn.training.recipes import AUTO, RECIPE_NAMES, Recipe
from coverset.conformal import CalibrationSpec
from coverset.conformal.options import Method
from coverset.errors import InvalidInput
from coverset.fields import Many, NotBoolean, Options, all_optional
from coverset.registry.history import Noted
from coverset.registry.records import Training, VersionRecord
from coverset.tables.read.builder import LARGEST

if TYPE_CHECKING:
    CalibrationOptions = Options
else:
    # Null leaves an option as the last version has it.
    CalibrationOptions = all_optional(CalibrationSpec, Options)


class ActivationOptions(Noted, CalibrationOptions):
    activate: bool | None = Field(
        None,
        description="Whether to point `live` at the new version. Left out, it is, unless someone "
        "moved `live` meanwhile, the labels were picked, or the sets are needlessly large.",
    )


class VersionOptions(ActivationOptions):
    mode: Literal["replace", "append"] = Field(
        "replace", description="`append` adds the rows to those that the base version stores."
    )


class Estimator(Options):
    name: str = Field(json_schema_extra={"enum": list(RECIPE_NAMES)})
    params: dict[str, Any] = Field(default_factory=dict, description="Under scikit-learn's names.")


class RefitOptions(VersionOptions):
    method: Method | None = Field(
        None, description="`cv_plus` by default.", json_schema_extra={"x-default": "cv_plus"}
    )
    folds: Annotated[int, Field(ge=2, lt=2**31), NotBoolean] | None = Field(
        None,
        description="For `cv_plus`; 10.",
        json_schema_extra={"x-only-with": {"method": ["cv_plus"]}},
    )
    estimator: Estimator | None = Field(
        None, description="By default the base version's, or `auto` for a new model."
    )
    exclude: Many[str] | None = Field(None, description="Columns to remove.")
    group_column: str | None = Field(
        None, description="Rows with the same value here share a fold. It is no feature."
    )
    ungrouped: bool = Field(False, description="These rows have no groups, though the last had.")
    column_kinds: dict[str, Literal["number", "category", "text", "date"]] | None = Field(
        None, description="Kinds by column name, where the guess would be wrong. Inherited."
    )
    weights: Many[Annotated[float, Field(ge=0, le=LARGEST), NotBoolean]] | None = Field(
        None, description="One per row: what it counts for in the fits, not in the calibration."
    )
    weight_column: str | None = Field(None, description="Holds the weights. It is no feature.")

    @property
    def starts_over(self) -> bool:
        """Whether the columns are chosen anew from the rows."""
        return self.estimator is not None and self.mode == "replace"

    @field_validator("column_kinds", mode="before")
    @classmethod
    def _from_json(cls, value: object) -> object:
        return from_json(value) if isinstance(value, str) else value

    @field_validator("estimator", mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        """A form or manifest gives a name, or JSON as text."""
        if not isinstance(value, str):
            return value
        return from_json(value) if value.lstrip().startswith("{") else {"name": value}


def resolve_spec(
    options: CalibrationOptions, predecessor: VersionRecord | None, method: Method = "split"
) -> CalibrationSpec:
    last = predecessor.calibration if predecessor else None
    given = {name: getattr(options, name) for name in CalibrationSpec.model_fields}
    chosen = {name: value for name, value in given.items() if value is not None}
    return (last.options if last else CalibrationSpec()).updated(chosen, method)


def carried_training(predecessor: VersionRecord | None, box: BoxRecord) -> Training | None:
    """What an uploaded model keeps of the last refit's options: all that it leaves open."""
    if predecessor is None or (last := predecessor.training) is None:
        return None
    exclude = tuple(name for name in last.exclude if name not in box.schema.positions)
    # Where it takes a column itself, that says what the column is.
    kinds = {
        name: kind for name, kind in last.column_kinds.items() if name not in box.schema.positions
    }
    weights = None if last.weight_column in box.schema.positions else last.weight_column
    return replace(
        last, recipe=None, exclude=exclude, ignored=(), column_kinds=kinds, weight_column=weights
    )


def resolve_training(
    options: RefitOptions, base: VersionRecord | None, predecessor: VersionRecord | None
) -> Training:
    last = (base.training or Training()) if base else Training(recipe=Recipe(AUTO))
    method = options.method or last.method
    untrained = base is not None and base.training is None
    unchosen = options.method is None and options.folds is None
    if untrained and unchosen and resolve_spec(options, predecessor).confidence:
        # No other method keeps that promise.
        method = "split"
    if options.folds is not None and method != "cv_plus":
        raise InvalidInput(f"`folds` applies to cv_plus, not to {method}. Leave it out.")
    named = options.estimator
    still_excluded = () if options.starts_over and options.exclude is not None else last.exclude
    if options.weights is not None and options.weight_column is not None:
        raise InvalidInput("Send either `weights` or `weight_column`, and not both.")
    weight_column = options.weight_column or last.weight_column
    if last.weight_column and last.weight_column != weight_column:
        still_excluded = (*still_excluded, last.weight_column)
    ignored = last.ignored
    if base and last.recipe is None:
        ignored = tuple(c.name for c in base.box.schema.columns if c.kind == "ignored")
    return replace(
        last,
        method=method,
        folds=options.folds or last.folds,
        recipe=Recipe(named.name, named.params) if named else last.recipe,
        exclude=tuple(dict.fromkeys([*still_excluded, *(options.exclude or ())])),
        ignored=ignored,
        weight_column=weight_column,
        column_kinds={**last.column_kinds, **(options.column_kinds or {})},
    )
