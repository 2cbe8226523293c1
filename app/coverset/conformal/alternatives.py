"""What other scores and scopes would make of the same rows."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from coverset.arrays import Floats, Ints
from coverset.conformal.calibrator import Calibrator
from coverset.conformal.options import Scope
from coverset.conformal.scores import ScoreName
from coverset.conformal.spec import Auto, CalibrationSpec
from coverset.errors import ResultWarning, TooFewRows

_CHOICES = (
    *(("marginal", score) for score in ("aps", "raps", "lac", "auto")),
    *(("difficulty", score) for score in ("aps", "lac", "auto")),
)
_HARD_SHARE = 0.2
_NEEDLESS_GROWTH = 1.5
# Enough to tell a ratio of sizes, few enough to add little to any calibration.
_FEWEST_ROWS_TRIED, _MOST_ROWS_TRIED, _MOST_CELLS_TRIED = 600, 2500, 200_000


@dataclass(frozen=True)
class Alternative:
    """The options to send, and their sets on held-out rows.

    The hard rows are the fifth that the model is least sure of.
    """

    score: ScoreName | Auto
    scope: Scope
    coverage: float
    mean_size: float
    singleton_rate: float
    hard_row_coverage: float


def _fit_with(
    spec: CalibrationSpec, scope: str, score: str, outputs: Floats, labels: Ints, logits: bool
) -> Calibrator:
    # Independent draws are what any sound u comes to, and need no features.
    randomization = "none" if spec.randomization == "none" else "fresh"
    other = spec.updated({"scope": scope, "score": score, "randomization": randomization})
    return other.fit(outputs, labels, logits=logits)


def alternatives(
    spec: CalibrationSpec, outputs: Floats, labels: Ints, held: Ints, *, logits: bool = False
) -> list[Alternative]:
    """Each is calibrated without the rows `held`, and tried on them, unless the rest is too few."""
    rest = np.setdiff1d(np.arange(len(labels)), held)
    draws = np.random.default_rng(spec.seed).random(len(held))
    u = None if spec.randomization == "none" else draws
    found: list[Alternative] = []
    hard = None
    for scope, score in _CHOICES:
        with suppress(TooFewRows):
            calibrator = _fit_with(spec, scope, score, outputs[rest], labels[rest], logits)
            if hard is None:
                tops = calibrator.prepare(outputs[None, held])[0].max(axis=1)
                hard = np.argsort(tops, kind="stable")[: max(1, int(_HARD_SHARE * len(held)))]
            sets = calibrator.predict(outputs[held], u=u)
            covered = sets.cover(labels[held])
            means = (covered, sets.sizes, sets.sizes == 1, covered[hard])
            own = calibrator.spec
            found.append(Alternative(own.score, own.scope, *(float(m.mean()) for m in means)))
    return found


def needlessly_large(
    calibrator: Calibrator, outputs: Floats, labels: Ints
) -> tuple[ResultWarning, ...]:
    """The warning, if a stronger promise could be kept with much smaller sets.

    The label and group scopes, and weighted rows, promise something else,
    so they are not compared.
    """
    spec, size = calibrator.spec, calibrator.profile.mean_size
    is_best = (spec.scope, spec.score) == ("difficulty", "auto")
    if is_best or spec.scope not in ("marginal", "difficulty") or size <= _NEEDLESS_GROWTH:
        return ()
    if calibrator.calibration.weighting:
        return ()
    most = np.clip(_MOST_CELLS_TRIED // outputs.shape[1], _FEWEST_ROWS_TRIED, _MOST_ROWS_TRIED)
    rows = np.random.default_rng(spec.seed).permutation(len(labels))[:most]
    logits = calibrator.fit.tempers_logits
    try:
        other = _fit_with(spec, "difficulty", "auto", outputs[rows], labels[rows], logits)
    except TooFewRows:
        return ()
    if size <= _NEEDLESS_GROWTH * other.profile.mean_size:
        return ()
    message = (
        f'The sets hold {size:.2f} labels on average. With {{"scope": "difficulty", "score": '
        f'"auto"}} they would hold about {other.profile.mean_size:.2f}, and the promise would hold '
        "for hard and easy rows alike."
    )
    return (ResultWarning("large_sets", message),)
