"""The figures of docs/guides/shift.md and of the test for moved rows: python -m benchmarks.shift"""

import sys
from itertools import product

import numpy as np
from scipy.special import softmax

from coverset.conformal import CalibrationSpec, Target
from coverset.conformal.diagnostics.two_samples import (
    FEWEST_ROWS,
    WINDOWS,
    Categories,
    Numbers,
    moved,
)


def draw_labels(probabilities, random):
    draws = random.random((len(probabilities), 1))
    return (draws > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


def multinomial(random):
    """The paper's model, by the share of its hard rows."""
    beta = random.normal(size=(10, 10))

    def draw(n, hard):
        rows = random.normal(size=(n, 10))
        rows[:, 0] = np.where(random.random(n) < hard, 1, -8)
        probabilities = softmax(rows @ beta, axis=1)
        return rows, probabilities, draw_labels(probabilities, random)

    return draw


def clusters(random):
    """Ten classes, of which the first is the hardest, by how many times as common that one is."""
    centres = np.diag([2.0] + [3.2] * 9)

    def draw(n, factor):
        shares = np.array([factor] + [1] * 9) / (factor + 9)
        labels = random.choice(10, n, p=shares)
        rows = centres[labels] + random.normal(size=(n, 10))
        return rows, softmax(rows @ centres - (centres**2).sum(axis=0) / 2, axis=1), labels

    return draw


def trial(draw, before, after, shift, alpha, n=2000):
    """Coverage, size and effective rows: plain, reweighed, and with the target's own labels."""
    (rows, own, labels), (new_rows, theirs, their_labels) = draw(n, before), draw(n, after)
    _, test, truth = draw(5000, after)
    spec = CalibrationSpec(alpha=alpha, score="lac", randomization="none")
    target = Target(shift, theirs, np.concatenate([rows, new_rows]))
    fits = (
        spec.fit(own, labels),
        spec.fit(own, labels, target=target),
        spec.fit(theirs, their_labels),
    )
    sets = [each.predict(test) for each in fits]
    return [
        (each.cover(truth).mean(), each.sizes.mean(), fit.calibration.effective_n)
        for each, fit in zip(sets, fits, strict=True)
    ]


def steady_columns(random, n):
    """The kinds that are hardest on the test: ties, long tails, gaps and rare levels."""
    return {
        "normal": random.normal(size=n),
        "long tail": random.lognormal(sigma=3, size=n),
        "count": random.poisson(2, n).astype(float),
        "mostly 0": (random.random(n) < 0.1) * random.exponential(size=n),
        "gaps": np.where(random.random(n) < 0.3, np.nan, random.random(n)),
        "few levels": random.integers(4, size=n).tolist(),
        "many levels": random.integers(300, size=n).tolist(),
    }


def references_of(columns):
    return {
        name: (Categories if isinstance(cells, list) else Numbers)(cells)
        for name, cells in columns.items()
    }


def first_warning(references, stream, step, start=FEWEST_ROWS):
    """After how many rows, looking at every `step`, and what it names."""
    for stop in range(start, len(stream["normal"]) + 1, step):
        recent = {name: cells[max(stop - WINDOWS[-1], 0) : stop] for name, cells in stream.items()}
        if found := moved(references, recent):
            return stop, found
    return None


def report_shifts(repetitions):
    for name, model, *case in (
        ("hard rows from 20% to 90%", multinomial, 0.2, 0.9, "covariate", 0.1),
        ("no change", multinomial, 0.2, 0.2, "covariate", 0.1),
        ("one class 30 times as common", clusters, 1, 30, "label", 0.05),
        ("no change", clusters, 1, 1, "label", 0.05),
    ):
        runs = [trial(model(np.random.default_rng(seed)), *case) for seed in range(repetitions)]
        print(case[2], name, np.mean(runs, axis=0).round(3).tolist(), flush=True)


def report_false_warnings(runs):
    false = 0
    for seed in range(runs):
        random = np.random.default_rng(seed)
        references = references_of(steady_columns(random, (200, 1000, 5000)[seed % 3]))
        false += first_warning(references, steady_columns(random, 100_000), 200) is not None
    print(f"{false} of {runs} steady runs warned", flush=True)


def report_delays(runs):
    for n, column in product((200, 1000), ("normal", "long tail", "count", "mostly 0")):
        delays = []
        for seed in range(runs):
            random = np.random.default_rng(seed)
            references, stream = (
                references_of(steady_columns(random, n)),
                steady_columns(random, 1200),
            )
            stream[column][1000:] *= 100
            stop, found = first_warning(references, stream, 10, 1010) or (np.inf, [column])
            delays.append(stop - 1000 if found == [column] else np.inf)
        share, median = np.isfinite(delays).mean(), np.median(delays)
        print(f"{column} × 100, n = {n}: {share:.0%} within 200 rows, median {median}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] != ["steady"]:
        report_shifts(20)
    if sys.argv[1:] != ["shifts"]:
        report_delays(100)
        report_false_warnings(300)
