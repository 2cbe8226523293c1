"""Each method's sets for the test rows. The methods of one family share their fitted models."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.paper.grid import ALPHA, FOLDS
from benchmarks.paper.quantiles import forest_quantiles, network_quantiles
from benchmarks.paper.sample import Sample
from coverset.arrays import Floats
from coverset.conformal import Calibration, Score, Sets, assign_folds
from coverset.conformal.options import Method, Scope

NamedSets = Iterator[tuple[str, Sets]]

APS, LAC = Score("aps"), Score("lac")


def _test_sets(sample: Sample, calibration: Calibration, probabilities: Floats) -> Sets:
    return calibration.predict(probabilities, sample.u[sample.test], ALPHA, allow_empty=True)


def _split_sets(sample: Sample, values: Floats, first: int, score: Score, scope: Scope) -> Sets:
    """Calibrate on the rows from `first` to n. `values` has a row for each from `first` on."""
    labels, u = sample.labels[first : sample.n], sample.u[first : sample.n]
    calibration = Calibration(
        score.of_true_labels(values[: len(u)], labels, u),
        sample.n_classes,
        score,
        scope=scope,
        strata=None if scope == "marginal" else labels,
    )
    return _test_sets(sample, calibration, values[None, len(u) :])


def split_family(sample: Sample, black_box: str) -> NamedSets:
    half = sample.n // 2
    probabilities = sample.fit(black_box, slice(half))(sample.features[half:])
    sets = partial(_split_sets, sample, probabilities, half)
    yield "split", sets(APS, "marginal")
    yield "label", sets(APS, "label")
    yield "label_max", sets(APS, "label_max")
    yield "hcc", sets(LAC, "marginal")


def _fold_sets(sample: Sample, black_box: str, n_folds: int, *methods: Method) -> NamedSets:
    folds = assign_folds(sample.n, n_folds, sample.seed)
    test_features = sample.features[sample.test]
    left_out = np.empty((sample.n, sample.n_classes))
    tested = np.empty((n_folds, len(test_features), sample.n_classes))
    for fold in range(n_folds):
        predict = sample.fit(black_box, np.flatnonzero(folds != fold))
        own = np.flatnonzero(folds == fold)
        probabilities = predict(np.vstack([sample.features[own], test_features]))
        left_out[own], tested[fold] = np.split(probabilities, [len(own)])
    scores = APS.of_true_labels(left_out, sample.labels[: sample.n], sample.u[: sample.n])
    for method in methods:
        calibration = Calibration(scores, sample.n_classes, APS, method=method, folds=folds)
        yield method, _test_sets(sample, calibration, tested)


def cv_family(sample: Sample, black_box: str) -> NamedSets:
    return _fold_sets(sample, black_box, FOLDS, "cv_plus")


def jackknife_family(sample: Sample, black_box: str) -> NamedSets:
    return _fold_sets(sample, black_box, sample.n, "jackknife_plus", "jackknife_minmax")


def cqc_family(sample: Sample, black_box: str) -> NamedSets:
    """{y : p(y|x) ≥ q(x) − c}, which is the `lac` rule applied to p − q.

    q is the α quantile of p(Y|x), or for `_upper` the 1 − α quantile that the authors' code takes.
    """
    third = sample.n // 3
    features = sample.features[third:]
    probabilities = sample.fit(black_box, slice(third))(features)
    targets = probabilities[np.arange(third), sample.labels[third : 2 * third]]
    levels = np.array([ALPHA, 1 - ALPHA])
    for name, regress in (("cqc", network_quantiles), ("cqc_rf", forest_quantiles)):
        quantiles = regress(features[:third], targets, levels, features[third:], sample.seed)
        for suffix, quantile in zip(("", "_upper"), quantiles.T, strict=True):
            margins = probabilities[third:] - quantile[:, None]
            yield name + suffix, _split_sets(sample, margins, 2 * third, LAC, "marginal")


FAMILY_SETS = {
    "split": split_family,
    "cv": cv_family,
    "jackknife": jackknife_family,
    "cqc": cqc_family,
}
