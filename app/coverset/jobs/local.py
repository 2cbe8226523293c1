"""A refit's fits, and running them in other processes of this machine."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from coverset.arrays import Floats, Ints
from coverset.blackbox.base import Member
from coverset.blackbox.sklearn.training.recipes import Recipe
from coverset.processes import follow_parent
from coverset.settings import Settings
from coverset.tables.schema import Label
from coverset.tables.table import Table

# Options of `joblib.Parallel`, so that each result is stored, and shows as progress, at once.
AS_THEY_FINISH = {"return_as": "generator_unordered", "batch_size": 1}


class FitProcessDied(Exception):
    pass


@dataclass(frozen=True)
class FitInputs:
    """What all fits share. Model k is fitted on the rows whose fold is not k."""

    template: Recipe | bytes
    table: Table
    labels: Ints
    classes: tuple[Label, ...]
    folds: Ints
    seed: int
    weights: Floats | None = None
    # Rows with the same number are a group, or copies.
    bundles: Ints | None = None


def fit(inputs: FitInputs, models: range) -> tuple[range, list[Member]]:
    from coverset.blackbox.sklearn.training.fitting import fit_members

    trains = [np.flatnonzero(inputs.folds != model) for model in models]
    return models, fit_members(
        *(inputs.template, inputs.table, inputs.labels, inputs.classes, trains, inputs.seed),
        weights=inputs.weights,
        bundles=inputs.bundles,
    )


def _start_fit_process(parent: int, niceness: int) -> None:
    follow_parent(parent, signal.SIGKILL)
    # Ctrl-C reaches the whole process group, and the worker must be the one to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(niceness)


@contextmanager
def on_this_machine(inputs: FitInputs, settings: Settings) -> Iterator[tuple[Any, object]]:
    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    # With one process, joblib would fit in this one, where a crash takes the worker along.
    processes = max(2, settings.fit_processes or joblib.cpu_count())
    try:
        with joblib.parallel_config(
            "loky",
            inner_max_num_threads=1,
            initializer=_start_fit_process,
            initargs=(os.getpid(), settings.fit_niceness),
        ):
            yield joblib.Parallel(processes, max_nbytes=None, **AS_THEY_FINISH), inputs
    except TerminatedWorkerError as error:
        exit_codes = str(error).rpartition("The exit codes of the workers are")[2]
        how = exit_codes.strip().partition("\n")[0][:80]
        raise FitProcessDied(f"a fitting process ended with {how}") from error
