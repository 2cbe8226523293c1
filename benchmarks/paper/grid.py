"""What is run. A trial is one repetition of the methods that share their fitted models."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

ALPHA = 0.1
TEST_ROWS = 5_000
FOLDS = 10
REPETITIONS = 100
MOST_JACKKNIFE_ROWS = 1_000

SIMULATED = ("multinomial", "tree")
SIZES = {
    **dict.fromkeys(SIMULATED, (1_000, 10_000)),
    "mice": (500, 1_000),
    **dict.fromkeys(("mnist", "fashion", "cifar10"), (500, 1_000, 5_000, 10_000)),
}
BLACK_BOXES = ("oracle", "svc", "forest", "nnet")
FAMILIES = ("split", "cv", "jackknife", "cqc")


class Cell(NamedTuple):
    dataset: str
    n: int
    black_box: str
    family: str


class Trial(NamedTuple):
    cell: Cell
    repetition: int


def full_grid() -> list[Cell]:
    """Every cell, those with few rows first."""
    cells = [
        Cell(dataset, n, black_box, family)
        for dataset, sizes in SIZES.items()
        for n, black_box, family in product(sizes, BLACK_BOXES, FAMILIES)
        if (black_box != "oracle" or dataset in SIMULATED)
        and (family != "jackknife" or n <= MOST_JACKKNIFE_ROWS)
    ]
    return sorted(cells, key=lambda cell: SIZES[cell.dataset].index(cell.n))


def pending(cells: Sequence[Cell], repetitions: int, done: set[Trial]) -> list[Trial]:
    """One repetition of every cell before the next, so that a run can stop at any time."""
    trials = (Trial(cell, repetition) for repetition in range(repetitions) for cell in cells)
    return [trial for trial in trials if trial not in done]
