"""Each row's number u in [0, 1]."""

import numpy as np

from coverset.arrays import Floats, Hashes, kernel


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    """SplitMix64's output function: a bijection in which every bit moves every other."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def hashed_u(fingerprints: Hashes, seed: int) -> Floats:
    """The same u for the same row and seed. Stored calibrations rely on it never changing."""
    key = _mix(np.uint64(seed) + np.uint64(0x9E3779B97F4A7C15))
    u = np.empty(len(fingerprints))
    for row in range(len(u)):
        u[row] = (_mix(_mix(fingerprints[row] ^ key) + key) >> np.uint64(11)) / 2.0**53
    return u
