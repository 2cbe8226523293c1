"""What a version's own calibration rows show, for choosing α and `max_error`."""

from dataclasses import dataclass

from coverset.conformal.diagnostics import profile as stored
from coverset.conformal.diagnostics.metrics import DecidedFigures
from coverset.errors import RemoteFailed
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.predictor import Predictor


@dataclass(frozen=True)
class DecisionPoint(DecidedFigures):
    """The decisions at `max_error`, beside the error of one-label sets with that level as α."""

    max_error: float
    singleton_error: float | None


@dataclass(frozen=True, kw_only=True)
class Profile(stored.Profile):
    """The calibration rows' scores, their mean set size against α, and their decisions."""

    curve: list[DecisionPoint]


def version_profile(loaded: LoadedVersion) -> Profile:
    predictor = loaded.derive(Predictor)
    profile = predictor.record.profile
    errors = dict(zip(profile.alphas, profile.singleton_errors, strict=False))
    try:
        rule = predictor.decider.rule
    except RemoteFailed:
        return Profile(**vars(profile), curve=[])
    curve = [
        DecisionPoint(**vars(rule(each).figures), max_error=each, singleton_error=errors.get(each))
        for each in sorted(
            {*profile.alphas, predictor.calibrator.spec.max_error or profile.alphas[0]}
        )
    ]
    return Profile(**vars(profile), curve=curve)
