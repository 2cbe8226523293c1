"""What the sections of one run share."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from sklearn.linear_model import LogisticRegression

from benchmarks.speed import data
from benchmarks.speed.data import Rows
from benchmarks.speed.measure import ON_SERVER_CORE
from coverset.client import Client
from coverset.settings import Settings
from tests.servers import Server, wait_for

FOLDS = 10


class _InOurSession(Server):
    """Linux shares cores out by session, so a niced fit gives way to wrk only within one."""

    def start(self) -> Self:
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=self._env, stdout=log, stderr=log, process_group=0
            )
        wait_for(self.is_ready, "the server")
        return self


def predict_url(server: Server, name: str) -> str:
    return f"{server.url}/models/{name}/predict_set"


@dataclass
class Bench:
    pool: Rows
    scratch: Path
    images: Path
    readme: Path
    quick: bool

    def size(self, usual: int, quick: int) -> int:
        return quick if self.quick else usual

    def sizes(self, usual: int, quick: int) -> list[int]:
        """The usual size and ten times that."""
        return [quick] if self.quick else [usual, 10 * usual]

    def split(self, rows: Rows) -> tuple[Rows, Rows, Rows]:
        """Rows to train on, to calibrate on, and to send."""
        n = self.size(5000, 300)
        return rows[:n], rows[n : 2 * n], rows[2 * n : 4 * n]

    def __post_init__(self) -> None:
        self.train, self.calibration, self.fresh = self.split(self.pool)
        self.trees = self.size(100, 5)
        self.rounds = self.size(3, 1)
        self.load_seconds = self.size(2, 1)

    @cached_property
    def linear(self) -> Any:
        return LogisticRegression(max_iter=1000).fit(self.train.features, self.train.labels)

    @cached_property
    def forest(self) -> Any:
        return data.forest(self.trees).fit(self.train.features, self.train.labels)

    def push(self, client: Client, name: str, model: Any, rows: Rows | None = None) -> None:
        """Upload and calibrate."""
        rows = rows or self.calibration
        client.push(name, model, rows.features, rows.labels)

    def server(self, registry: str, *, pinned: bool = False, **settings: Any) -> Server:
        """`coverset serve` with its default settings, on a registry that lasts for the run."""
        # The tests' servers have their own default for this one.
        settings.setdefault("fit_niceness", Settings.model_fields["fit_niceness"].default)
        prefix = ON_SERVER_CORE if pinned else ()
        return _InOurSession(self.scratch / registry, prefix=prefix, **settings)

    @contextmanager
    def serving(self, registry: str, **options: Any) -> Iterator[tuple[Server, Client]]:
        with (
            self.server(registry, **options) as server,
            Client(server.url, "", retries=0) as client,
        ):
            yield server, client
