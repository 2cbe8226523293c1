"""The options that callers choose, by request or by manifest, and how they are inherited."""

from dataclasses import fields, replace
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator
from pydantic_core import from_json

from coverset.blackbox.sklearn.training.recipes import RECIPE_NAMES, Recipe
from coverset.conformal import Score
from coverset.conformal.options import Method, Randomization, Scope, ScoreName
from coverset.errors import InvalidInput
from coverset.fields import Alpha, Count, Many, NotBoolean, Options, Seed
from coverset.registry.records import BoxRecord, Spec, Training, VersionRecord


class CalibrationOptions(Options):
    """None leaves an option as the base version has it."""

    alpha: Alpha | None = Field(None, description="The miss rate to serve by default; 0.1.")
    score: ScoreName | None = Field(None, description="`aps` by default.")
    raps_lambda: Annotated[float, Field(ge=0, le=1000), NotBoolean] | Literal["auto"] | None = (
        Field(
            None, description="RAPS's penalty per rank; 0.01. `auto` tunes it and `raps_k` (split)."
        )
    )
    raps_k: Count | None = Field(None, description="The ranks free of RAPS's penalty; 5.")
    scope: Scope | None = Field(None, description="Where the promise holds; `marginal`.")
    group_by: str | None = Field(None, description="The column for the `group` scope.")
    randomization: Randomization | None = Field(None, description="`hashed` by default.")
    seed: Seed | None = Field(None, description="Seeds u, the folds and the fits; 0.")
    confidence: Annotated[float, Field(ge=0, lt=1), NotBoolean] | None = Field(
        None,
        description="For split: the probability that this very calibration covers 1 − α. "
        "0 turns it off.",
    )
    temperature: Annotated[float, Field(ge=1e-30, le=1e30), NotBoolean] | Literal["auto"] | None = (
        Field(None, description="For split: rescales the probabilities. 1 turns it off.")
    )


class ActivationOptions(CalibrationOptions):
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
    name: str = Field(description=f"One of {', '.join(RECIPE_NAMES)}.")
    params: dict[str, Any] = Field(default_factory=dict, description="Under scikit-learn's names.")


class RefitOptions(VersionOptions):
    method: Method | None = Field(None, description="`cv_plus` by default.")
    folds: Annotated[int, Field(ge=2, lt=2**31), NotBoolean] | None = Field(
        None, description="For `cv_plus`; 10."
    )
    estimator: Estimator | None = Field(
        None, description="By default the base version's, or `random_forest` for a new model."
    )
    exclude: Many[str] | None = Field(None, description="Columns to remove.")
    group_column: str | None = Field(
        None, description="Rows with the same value here share a fold. It is no feature."
    )
    ungrouped: bool = Field(False, description="These rows have no groups, though the last had.")

    @property
    def starts_over(self) -> bool:
        """Whether the columns are chosen anew from the rows."""
        return self.estimator is not None and self.mode == "replace"

    @field_validator("estimator", mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        """A form or manifest gives a name, or JSON as text."""
        if not isinstance(value, str):
            return value
        return from_json(value) if value.lstrip().startswith("{") else {"name": value}


def resolve_options(
    choices: CalibrationOptions, predecessor: VersionRecord | None, method: Method
) -> Spec:
    """Lay the choices over the last. What does not apply is refused if chosen, else dropped."""
    last = predecessor.calibration.options if predecessor and predecessor.calibration else Spec()
    inherited = replace(last, **last.set_aside, set_aside={})
    chosen = {
        option.name: value
        for option in fields(Spec)
        if (value := getattr(choices, option.name, None)) is not None
    }
    if "group_by" in chosen:
        chosen.setdefault("scope", "group")
    options = replace(inherited, **chosen)

    def drop(name: str, reason: str) -> None:
        nonlocal options
        if name in chosen:
            raise InvalidInput(f"`{name}` {reason}. Leave it out.")
        nothing: dict[str, Any] = {name: None}
        options = replace(options, **nothing)

    if options.confidence == 0:
        options = replace(options, confidence=None)
    if options.temperature == 1:
        options = replace(options, temperature=None)
    if method != "split":
        for name in ("confidence", "temperature", "raps_lambda"):
            value = getattr(options, name)
            if value == "auto" or (value is not None and name != "raps_lambda"):
                drop(name, f"can be {value} for split, not for {method}")
                options = replace(options, set_aside={**options.set_aside, name: value})
    if options.score != "raps":
        drop("raps_lambda", f"applies to the score raps, not to {options.score}")
        drop("raps_k", f"applies to the score raps, not to {options.score}")
    elif options.raps_lambda == "auto":
        drop("raps_k", "is tuned too when `raps_lambda` is `auto`")
    if options.scope != "group":
        drop("group_by", f"applies to the scope group, not to {options.scope}")
    elif options.group_by is None:
        raise InvalidInput("The scope group needs `group_by`, the column that holds the groups.")
    return options


def fixed_score(options: Spec) -> Score:
    """The score before any tuning."""
    given: dict[str, Any] = {"raps_lambda": options.raps_lambda, "raps_k": options.raps_k}
    return Score(options.score, **{k: v for k, v in given.items() if v not in (None, "auto")})


def carried_training(predecessor: VersionRecord | None, box: BoxRecord) -> Training | None:
    """What an uploaded model keeps of the last refit's choices: all that it leaves open."""
    if predecessor is None or (last := predecessor.training) is None:
        return None
    exclude = tuple(name for name in last.exclude if name not in box.schema.positions)
    return replace(last, recipe=None, exclude=exclude, ignored=())


def resolve_training(
    choices: RefitOptions, base: VersionRecord | None, predecessor: VersionRecord | None
) -> Training:
    last = (base.training or Training()) if base else Training(recipe=Recipe("random_forest"))
    method = choices.method or last.method
    untrained = base is not None and base.training is None
    unchosen = (choices.method, choices.folds, choices.confidence) == (None, None, None)
    if untrained and unchosen and resolve_options(choices, predecessor, "split").confidence:
        # No other method keeps that promise.
        method = "split"
    if choices.folds is not None and method != "cv_plus":
        raise InvalidInput(f"`folds` applies to cv_plus, not to {method}. Leave it out.")
    named = choices.estimator
    still_excluded = () if choices.starts_over and choices.exclude is not None else last.exclude
    ignored = last.ignored
    if base and last.recipe is None:
        ignored = tuple(c.name for c in base.box.schema.columns if c.kind == "ignored")
    return replace(
        last,
        method=method,
        folds=choices.folds or last.folds,
        recipe=Recipe(named.name, named.params) if named else last.recipe,
        exclude=tuple(dict.fromkeys([*still_excluded, *(choices.exclude or ())])),
        ignored=ignored,
    )
