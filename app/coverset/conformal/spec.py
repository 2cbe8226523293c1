"""Each option of a calibration, declared once. Requests, records, views and clients follow it."""

from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal, Self, Unpack

from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, model_validator

from coverset.conformal.calibrator import Calibrator
from coverset.conformal.fitting import FitArguments, fit_calibrator
from coverset.conformal.options import Method, Randomization, Scope
from coverset.conformal.scores import Score, ScoreName
from coverset.errors import InvalidInput
from coverset.fields import Alpha, Count, NotBoolean, Options, Seed

Auto = Literal["auto"]
Penalty = Annotated[float, Field(ge=0, le=1000), NotBoolean]


def _option(default: object, title: str, text: str, *, off: object = None, **only_with: Any) -> Any:
    """`only_with` lists the values of other options, or of `method`, that it needs.

    `off` is the value that a later call sends to remove it.
    """
    extra: dict[str, Any] = {"x-only-with": only_with or None, "x-off": off, "x-default": default}
    return Field(
        default,
        title=title,
        description=text if default is None else f"{text} By default, {default}.",
        json_schema_extra={key: value for key, value in extra.items() if value is not None},
    )


class CalibrationSpec(Options):
    """The promise to make, and the score to keep it with."""

    model_config = ConfigDict(frozen=True)

    alpha: Alpha = _option(0.1, "α", "The share of sets that may miss their true label.")
    score: ScoreName | Auto = _option(
        "aps", "Score", "How a label's plausibility is measured, or `auto` for the smallest sets."
    )
    raps_lambda: Penalty | Auto | None = _option(
        None,
        "RAPS penalty",
        f"The penalty per rank; {Score.raps_lambda}. For split, `auto` tunes it and `raps_k`.",
        score=["raps"],
    )
    raps_k: Count | None = _option(
        None, "RAPS free ranks", f"The ranks free of the penalty; {Score.raps_k}.", score=["raps"]
    )
    saps_lambda: Penalty | None = _option(
        None, "SAPS penalty", f"The penalty per rank; {Score.saps_lambda}.", score=["saps"]
    )
    scope: Scope = _option("marginal", "Scope", "Where the promise holds.")
    group_by: str | None = _option(
        None, "Group by", "The column that holds the groups.", scope=["group"]
    )
    rare_labels: Literal["keep", "pool"] | None = _option(
        None,
        "Rare labels",
        "Labels with too few rows: `keep` them in every set, the default, or `pool` their rows.",
        off="keep",
        scope=["label"],
    )
    max_error: Annotated[float, Field(ge=0, lt=1), NotBoolean] | None = _option(
        None,
        "Decide up to an error of",
        "Adds `decisions`, of which at most this share is wrong. 0 turns it off.",
        off=0,
    )
    randomization: Randomization = _option(
        "hashed", "Randomization", "Where each row's number u comes from."
    )
    seed: Seed = _option(0, "Seed", "Seeds u, the folds and the fits.")
    confidence: Annotated[float, Field(ge=0, lt=1), NotBoolean] | None = _option(
        None,
        "Confidence",
        "For split: the probability that this very calibration covers 1 − α, and keeps to "
        "`max_error`. 0 turns it off.",
        off=0,
        method=["split"],
    )
    temperature: Annotated[float, Field(ge=1e-30, le=1e30), NotBoolean] | Auto | None = _option(
        None,
        "Temperature",
        "For split: rescales the probabilities, or `auto` to fit it. 1 turns it off.",
        off=1,
        method=["split"],
    )

    def fit(
        self, probabilities: ArrayLike, labels: ArrayLike, **arguments: Unpack[FitArguments]
    ) -> Calibrator:
        """Calibrate on rows that the model was not trained on.

        `probabilities` has the shape (rows, classes), and `labels` holds each row's class,
        counted from 0. `FitArguments` describes the rest.
        """
        spec = self.for_method(arguments.get("method", "split"), refuse=self.model_fields_set)
        return fit_calibrator(spec, probabilities, labels, **arguments)

    def updated(self, chosen: Mapping[str, Any], method: Method = "split") -> Self:
        """Lay new choices over these. One that does not apply is refused if new, else dropped.

        Those that only `method` rules out stay, for the next calibration that can honour them.
        """
        implied = {"scope": "group"} if "group_by" in chosen else {}
        values = _turned_off(vars(self) | implied | dict(chosen))
        spec = self.model_validate(_applicable(values | {"method": "split"}, refuse=chosen.keys()))
        spec.for_method(method, refuse=chosen.keys())
        if spec.scope == "group" and spec.group_by is None:
            raise InvalidInput(
                "The scope group needs `group_by`, the column that holds the groups."
            )
        return spec

    def for_method(self, method: Method, refuse: Container[str] = ()) -> Self:
        """Without the options that `method` cannot honour. Those in `refuse` are errors."""
        return self.model_validate(_applicable(vars(self) | {"method": method}, refuse))

    def set_aside_by(self, method: Method) -> list[str]:
        honoured = self.for_method(method)
        return [name for name, value in self if getattr(honoured, name) != value]

    @model_validator(mode="after")
    def _check(self) -> Self:
        vars(self).update(_turned_off(vars(self)))
        _applicable(vars(self) | {"method": "split"}, refuse=vars(self))
        return self


def _declared(name: str, key: str) -> Any:
    extra = CalibrationSpec.model_fields[name].json_schema_extra
    return extra.get(key) if isinstance(extra, dict) else None


def _turned_off(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: None if each == _declared(name, "x-off") else each for name, each in values.items()
    }


def _applicable(values: Mapping[str, Any], refuse: Container[str]) -> dict[str, Any]:
    """The options that are set and apply. `values` holds `method` too."""
    kept = {}
    for name in CalibrationSpec.model_fields:
        if values[name] is None:
            continue
        if (obstacle := _obstacle(name, values)) is None:
            kept[name] = values[name]
        elif name in refuse:
            raise InvalidInput(f"`{name}` {obstacle}. Leave it out.", field=name)
    return kept


def _obstacle(name: str, values: Mapping[str, Any]) -> str | None:
    for other, needed in (_declared(name, "x-only-with") or {}).items():
        if values[other] not in needed:
            return f"applies to the {other} {' or '.join(needed)}, not to {values[other]}"
    if name == "raps_lambda" and values[name] == "auto" and values["method"] != "split":
        return f"can be `auto` for split, not for {values['method']}"
    if name == "raps_k" and values["raps_lambda"] == "auto":
        return "is tuned too when `raps_lambda` is `auto`"
    return None
