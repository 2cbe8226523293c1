"""Rows decided and time taken, beside MAPIE: python -m benchmarks.decisions DATA_FOLDER

The folder holds the three .npz files named below. The table in the decisions guide is renewed.
"""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from mapie.risk_control import BinaryRisk, MultiClassificationLTTController
from sklearn.ensemble import RandomForestClassifier

from benchmarks.markdown import ROOT, markdown, with_block
from coverset.arrays import Floats, Ints
from coverset.conformal.decisions import Decider, TopLabels

RUNS, CALIBRATION_ROWS = 100, 2000
Decide = Callable[[Floats], Ints]

_ERROR = BinaryRisk(
    risk_occurrence=lambda truth, decided: decided != truth,
    risk_condition=lambda truth, decided: ~np.isnan(decided),
    higher_is_better=False,
)


def ours(probabilities: Floats, labels: Ints, max_error: float) -> Decide:
    decider = Decider(TopLabels.of(probabilities, labels), (), 0.95, proven=True)
    decider.rule(max_error)
    return lambda new: decider.decide(new, None, max_error)


def mapie(probabilities: Floats, labels: Ints, max_error: float) -> Decide:
    # Its default thresholds end at 0.99, which a sure network needs to pass.
    thresholds = np.quantile(probabilities.max(axis=1), np.linspace(0, 0.99, 100))
    controller = MultiClassificationLTTController(
        np.asarray,
        [_ERROR],
        [max_error],
        confidence_level=0.95,
        list_predict_params=thresholds,
        classes=np.arange(probabilities.shape[1]),
    ).calibrate(probabilities, labels)
    if not len(controller.valid_predict_params):
        return lambda new: np.full(len(new), -1)
    # Left alone, it takes the valid threshold with the least error, which decides the fewest.
    controller.best_predict_param = controller.valid_predict_params.min()
    return lambda new: np.nan_to_num(controller.predict(new), nan=-1).astype(np.int64)


def network(file: Path) -> tuple[Floats, Ints]:
    with np.load(file) as data:
        probabilities = data["probs"].astype(np.float64)
        return probabilities / probabilities.sum(axis=1, keepdims=True), data["y"].astype(np.int64)


def forest(file: Path) -> tuple[Floats, Ints]:
    with np.load(file) as data:
        rows, labels = data["X"], data["y"].astype(np.int64)
    model = RandomForestClassifier(random_state=0).fit(rows[:2000], labels[:2000])
    return model.predict_proba(rows[2000:12000]), labels[2000:12000]


def measure(probabilities: Floats, labels: Ints, max_error: float) -> list[str]:
    random = np.random.default_rng(0)
    outcomes = np.empty((2, RUNS, 4))
    for run in range(RUNS):
        rows = random.integers(len(labels), size=CALIBRATION_ROWS)
        for side, calibrate in enumerate((ours, mapie)):
            start = time.process_time()
            decide = calibrate(probabilities[rows], labels[rows], max_error)
            middle = time.process_time()
            decisions = decide(probabilities)
            end, decided = time.process_time(), decisions >= 0
            broken = (decisions != labels)[decided].sum() > max_error * decided.sum()
            outcomes[side, run] = decided.mean(), broken, middle - start, end - middle
    shares, broken = outcomes[:, :, :2].mean(axis=1).T
    own_times, their_times = np.median(outcomes[:, :, 2:], axis=1)
    speed_ups = (f"{ratio:.1f}x" for ratio in their_times / own_times)
    return [*(f"{share:.2f}" for share in shares), f"{broken[0]:.0%}", *speed_ups]


def main(folder: Path) -> None:
    warnings.simplefilter("ignore", UserWarning)
    cases = [
        ("CIFAR-10, a network", 0.02, network(folder / "cifar10_softmax.npz")),
        ("CIFAR-100, a network", 0.05, network(folder / "cifar100_softmax.npz")),
        ("Fashion-MNIST, a forest", 0.05, forest(folder / "fashion_mnist_pca50.npz")),
    ]
    table = markdown(
        [(name, level, *measure(*data, level)) for name, level, data in cases],
        ["Data", "`max_error`", "Decided", "By MAPIE", "Bound broken", "Calibrating", "Deciding"],
    )
    print(table)
    page = ROOT / "docs/guides/decisions.md"
    page.write_text(with_block(page.read_text(), "decisions", table))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
