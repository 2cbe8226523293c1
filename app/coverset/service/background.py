"""A serving process's background threads: start up, follow the registry, expire rows, tell."""

import gc
import threading
from collections.abc import Callable
from functools import partial

import numpy as np
import structlog

from coverset.blackbox.compiled import engine
from coverset.blackbox.precomputed import as_probabilities
from coverset.conformal import CalibrationSpec
from coverset.errors import Unavailable
from coverset.service.announcer import Announcer
from coverset.service.context import Service
from coverset.service.manifests import import_manifests
from coverset.serving.scoring import feature_hashes
from coverset.tables.schema import Column, Schema
from coverset.tables.table import Table

_FOLLOW_SECONDS = 0.2
_SWEEP_SECONDS = 300
_ALARM_SECONDS = 0.5
_ANNOUNCE_SECONDS = 0.25
_EXPIRE_SECONDS = 1
_PRELOAD_SECONDS = 1.5
_EXIT_SECONDS = 2

log = structlog.get_logger()


def warm_up() -> None:
    """Load the kernels, so that no request waits for numba."""
    engine.warm_up()
    table = Table(Schema((Column("a"), Column("b"))), np.full((1, 2), 0.5))
    probabilities = as_probabilities(table.values, 2, logits=False)
    feature_hashes(table)
    CalibrationSpec(alpha=0.5).fit(probabilities[0], [0]).predict(probabilities)


class BackgroundTasks:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._stop = threading.Event()
        announcer = Announcer(service.registry.database, service.settings)
        # Apart, so that a long deletion cannot delay a swap.
        chores = (
            (self._follow, _FOLLOW_SECONDS),
            (self._expire, _EXPIRE_SECONDS),
            (service.registry.blobs.sweep, _SWEEP_SECONDS),
            (service.alarms.run, _ALARM_SECONDS),
            (announcer.log_new, _ANNOUNCE_SECONDS),
            (partial(announcer.post_due, self._stop.is_set), _ANNOUNCE_SECONDS),
        )
        self._threads = [
            threading.Thread(target=self._repeat, args=chore, name="background", daemon=True)
            for chore in chores
        ]
        self.ready = False
        self.manifest_faults: dict[str, str] = {}

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(_EXIT_SECONDS)

    def _repeat(self, chore: Callable[[], None], pause_seconds: float) -> None:
        while not self._stop.is_set():
            try:
                chore()
                self._stop.wait(pause_seconds)
            except Unavailable as error:
                log.warning("registry_unavailable", reason=error.detail)
                self._stop.wait(1)
            except Exception:
                # Without this thread, the process would never hear of another machine's swap.
                log.exception("upkeep_error")
                self._stop.wait(1)

    def _follow(self) -> None:
        if not self.ready:
            self._start_up()
        self._service.cache.follow()

    def _expire(self) -> None:
        self._service.recorder.expire(self._stop.is_set)
        self._service.monitor.forget_deleted()

    def _start_up(self) -> None:
        warm_up()
        self.manifest_faults = import_manifests(self._service, self._stop.is_set)
        # Otherwise each full collection walks all that was imported, and stalls a request.
        gc.freeze()
        # Decoding a batch makes a list for each row, which would set off a collection every 700.
        gc.set_threshold(20_000)
        self._service.cache.preload(_PRELOAD_SECONDS)
        self.ready = True
        log.info("ready")
