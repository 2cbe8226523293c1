"""Ranks, and the coverage that theory proves for them."""

from bisect import bisect_left
from fractions import Fraction
from math import ceil, log1p

from coverset.conformal.options import Method, Scope


def exact_level(level: float) -> Fraction:
    """The decimal that was typed: in floats, α = 0.45 and n = 99 give rank 56 for 55."""
    return Fraction(repr(float(level)))


def target_coverage(alpha: float) -> float:
    return float(1 - exact_level(alpha))


def rank(n: int, alpha: float, confidence: float | None = None) -> int:
    """Which of n rising scores is the threshold. Past n, every label is kept.

    With `confidence`, this very calibration covers 1 − α with that probability.
    """
    usual = ceil((1 - exact_level(alpha)) * (n + 1))
    if confidence is None:
        return usual
    from scipy.special import bdtr

    level = target_coverage(alpha)
    confident = 1 + bisect_left(range(n), confidence, key=lambda below: bdtr(below, n, level))
    return max(usual, confident)


def rows_needed(alpha: float, confidence: float | None = None) -> int:
    """The fewest rows with which a label can be left out."""
    usual = ceil(1 / exact_level(alpha)) - 1
    if confidence is None:
        return usual
    return max(usual, ceil(Fraction(log1p(-confidence)) / Fraction(log1p(-alpha))))


def coverage_floor(n: int, threshold_rank: int, probability: float) -> float:
    """A level that one split calibration's true coverage exceeds with this probability."""
    if threshold_rank > n:
        return 1.0
    from scipy.special import betaincinv

    return float(betaincinv(threshold_rank, n + 1 - threshold_rank, 1 - probability))


def proven_coverage(
    method: Method, scope: Scope, alpha: float, n: int, n_models: int
) -> float | None:
    """What holds for exchangeable rows. None where no theorem applies."""
    level = exact_level(alpha)
    if method in ("split", "jackknife_minmax"):
        return float(1 - level)
    slack = Fraction(0)
    if method == "cv_plus":
        # The proof needs folds of equal size, which they are not within a stratum.
        if scope != "marginal":
            return None
        folds = Fraction(n_models)
        slack = min(2 * (1 - 1 / folds) / (n / folds + 1), (1 - folds / n) / (folds + 1))
    return max(0.0, float(1 - 2 * level - slack))
