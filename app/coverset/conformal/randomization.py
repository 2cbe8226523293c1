"""Each row's number u in [0, 1]."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coverset.arrays import Floats, Hashes, Ints, kernel, mix
from coverset.conformal.options import Randomization
from coverset.errors import InvalidInput

# Each use of the seed has a stream of its own.
_U_STREAM = 1
# Enough that u is unrelated to a model's output, few enough that an error of 1e-6 barely moves it.
_TURNS_PER_DOUBLING = 64
# Smaller numbers lose their digits in float32.
_LEAST_SCALE = 1e-36
# No whole number of doublings, so that a missing cell is like no usual value.
_MISSING_HEIGHT = 0x19E3779B97F4A7
_GAIN_ROWS, _FEWEST_TURNS, _LARGEST_GAIN = 2000, 48, 2**36


@kernel
def hashed_u(fingerprints: Hashes, seed: int) -> Floats:
    """The same u for the same row and seed. Stored calibrations rely on it never changing."""
    key = mix(np.uint64(seed) + np.uint64(0x9E3779B97F4A7C15))
    u = np.empty(len(fingerprints))
    for row in range(len(u)):
        u[row] = (mix(mix(fingerprints[row] ^ key) + key) >> np.uint64(11)) / 2.0**53
    return u


def phase_weights(n_columns: int, seed: int, gain: float = 1.0) -> Floats:
    """Turns of u for each doubling of a column, and last for a doubling of the row's scale."""
    draws = 2 * hashed_u(np.arange(n_columns, dtype=np.uint64), seed) - 1
    # The scale's weight is over twice any column's, so that they never cancel.
    weights: Floats = np.append(draws + np.copysign(0.5, draws), 4)
    # Rounding errors add up as the root of the number of columns.
    weights *= gain * _TURNS_PER_DOUBLING / min(max(n_columns, 1) ** 0.5, 32)
    return weights


@kernel
def _log2(value: float) -> int:
    """A float's bits: 2⁵² times a piecewise linear logarithm, the same on every processor."""
    return int(np.float64(value).view(np.int64))


@kernel
def _phase(row: Floats, positions: Ints, weights: Floats) -> float:
    largest = second = 0.0
    for position in positions:
        size = abs(row[position])
        if size > second:
            largest, second = max(size, largest), min(size, largest)
    # Below the knee a number counts linearly, so that noise around zero moves nothing. By the
    # second largest, as the largest of an overconfident model's probabilities is always 1.
    knee = min(max(second if len(positions) > 1 else largest, _LEAST_SCALE), 1.0) / 10
    origin = _log2(knee)
    phase = weights[-1] * (origin - _log2(0.1))
    for at, position in enumerate(positions):
        value = row[position]
        height = _MISSING_HEIGHT if np.isnan(value) else _log2(abs(value) + knee) - origin
        phase += weights[at] * (-height if value < 0 else height)
    return float(phase / 2.0**52)


@kernel
def smooth_u(values: Floats, positions: Ints, weights: Floats, offsets: Floats) -> Floats:
    """A u that is continuous in the numbers at `positions`, so their last digits barely move it.

    `offsets` holds one u for each row's categories, or one for all. Stored calibrations rely on
    this never changing.
    """
    u = np.empty(len(values))
    for row in range(len(u)):
        phase = _phase(values[row], positions, weights) + offsets[min(row, len(offsets) - 1)]
        u[row] = phase - np.floor(phase)
    return u


def choose_gain(values: Floats, positions: Ints, seed: int) -> float:
    """1, unless the numbers vary so little for their size, as timestamps do, that u would not."""
    weights = phase_weights(len(positions), seed)
    sample = values[:: -(-len(values) // _GAIN_ROWS)]
    phases = np.unique([_phase(row, positions, weights) for row in sample])
    gain, spread = 1.0, np.subtract(*np.quantile(phases, [0.75, 0.25]))
    while 0 < gain * spread < _FEWEST_TURNS and gain < _LARGEST_GAIN:
        gain *= 4
    return gain


def complete_draws(u: Floats, seed: int) -> Floats:
    """For calibration rows under `fresh`: each keeps the u that it has, and NaN gets a draw."""
    drawn = np.random.default_rng([seed, _U_STREAM, len(u)]).random(len(u))
    return np.where(np.isnan(u), drawn, u)


class Features(NamedTuple):
    """What the hashed u follows: the columns `numbers` of `values`, and a hash of the rest."""

    values: Floats
    numbers: Ints
    hashes: Hashes | None = None

    @classmethod
    def of(cls, features: "Features | ArrayLike") -> "Features":
        if isinstance(features, Features):
            return features
        values = np.ascontiguousarray(features, np.float64)
        return cls(values, np.arange(values.shape[1]))


class Randomizer:
    """Gives each row its u. Without a `gain`, the hashed u follows the features' hash alone."""

    def __init__(self, mode: Randomization, seed: int, gain: float | None) -> None:
        self._mode, self._seed, self._is_smooth = mode, seed, gain is not None
        self._weights = cache(partial(phase_weights, seed=seed, gain=gain or 1.0))
        self._offset = hashed_u(np.full(1, 2**63, np.uint64), seed)

    def u(self, features: Features, draws: ArrayLike | None) -> Floats:
        values, numbers, hashes = features
        if draws is not None:
            if self._mode != "fresh":
                raise InvalidInput(
                    f"`u` goes with the randomization fresh, not with {self._mode}. Leave it out."
                )
            return np.ascontiguousarray(draws, np.float64)
        if self._mode != "hashed":
            n = len(values)
            return np.ones(n) if self._mode == "none" else np.random.default_rng().random(n)
        offsets = self._offset if hashes is None else hashed_u(hashes, self._seed)
        if not self._is_smooth:
            return offsets
        return smooth_u(values, numbers, self._weights(len(numbers)), offsets)
