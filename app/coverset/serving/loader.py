"""The versions that one process holds in memory."""

import threading
import time
from collections.abc import Set
from concurrent.futures import Future
from weakref import WeakValueDictionary

import structlog

from coverset.blackbox.base import BlackBox
from coverset.blackbox.kinds import KINDS
from coverset.conformal import Calibrator
from coverset.errors import CoversetError, RemoteFailed, Unavailable
from coverset.registry import queries
from coverset.registry.records import Version
from coverset.registry.registry import Registry
from coverset.serving.loaded_version import LoadedVersion
from coverset.settings import Settings
from coverset.storage.packing import unpack

_RETRY_FAILED_LOAD_SECONDS = 2

log = structlog.get_logger()


class Loader:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry = registry
        self._settings = settings
        self.loaded: dict[str, LoadedVersion] = {}
        self._loading: dict[str, Future[LoadedVersion]] = {}
        self._failures: dict[str, tuple[float, str, bool]] = {}
        # Recalibrations share their black box, which makes their swap immediate.
        self._boxes: WeakValueDictionary[frozenset[str], BlackBox] = WeakValueDictionary()
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return sum(loaded.nbytes for loaded in list(self.loaded.values()))

    def keep_only(self, uids: Set[str]) -> None:
        with self._lock:
            for uid in self.loaded.keys() - uids:
                del self.loaded[uid]

    def load(self, uid: str) -> LoadedVersion:
        """Load it once, however many threads ask."""
        with self._lock:
            if loaded := self.loaded.get(uid):
                return loaded
            retry_at, reason, passing = self._failures.get(uid, (0, "", False))
            if time.monotonic() < retry_at:
                raise Unavailable(reason, passing=passing)
            mine: Future[LoadedVersion] = Future()
            loading = self._loading.setdefault(uid, mine)
        if loading is mine:
            try:
                mine.set_result(self._load(uid))
            except Exception as error:
                mine.set_exception(error)
            finally:
                del self._loading[uid]
        return loading.result()

    def _load(self, uid: str) -> LoadedVersion:
        with self._registry.database.read() as connection:
            # A request may have been routed to it just before it was pruned.
            version = queries.get_by_uid(connection, uid, pruned_too=True)
        try:
            loaded = self._open(version)
        except RemoteFailed:
            raise
        except Exception as error:
            # Stored models meet libraries that they were not made with, and fail in any way.
            cause = error if isinstance(error, CoversetError) else repr(error)
            reason = f"Cannot serve {version}. {cause}"
            passing = isinstance(error, Unavailable) and error.passing
            self._failures[uid] = time.monotonic() + _RETRY_FAILED_LOAD_SECONDS, reason, passing
            log.error("version_unavailable", model=version.model, reason=reason)
            raise Unavailable(reason, passing=passing) from error
        loaded.last_used = time.monotonic()
        with self._lock:
            excess = self.nbytes + loaded.nbytes - self._settings.model_cache_bytes
            # The newest is added first, so that a swap never finds neither version.
            by_age = sorted(self.loaded.values(), key=lambda each: each.last_used)
            self.loaded[uid] = loaded
            for old in by_age:
                if excess <= 0:
                    break
                excess -= self.loaded.pop(old.version.uid).nbytes
        return loaded

    def _open(self, version: Version) -> LoadedVersion:
        record, blobs = version.record, self._registry.blobs
        kind, contents = KINDS[record.box.kind], frozenset(record.box.blobs)
        box = self._boxes.get(contents) or kind.open(record.box, blobs, self._settings)
        if kind.shares_engines:
            self._boxes[contents] = box
        calibrator = None
        if (stored := record.calibration) is not None:
            arrays = unpack(blobs.read(stored.scores_blob))
            calibrator = Calibrator.restore(stored.options, stored, arrays, record.box.classes)
        return LoadedVersion(version, box, calibrator, self._settings, blobs)
