"""Each process's loaded versions, and its view of which one a name means."""

import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from weakref import WeakValueDictionary

import structlog

from coverset.blackbox.base import BlackBox
from coverset.errors import CoversetError, RemoteFailed, Unavailable
from coverset.registry import catalog
from coverset.registry.boxes import open_box
from coverset.registry.catalog import LIVE, Routes
from coverset.registry.loaded import LoadedVersion, unpack_calibration
from coverset.registry.records import Version
from coverset.registry.registry import Registry
from coverset.settings import Settings

_RETRY_FAILED_LOAD_SECONDS = 2

log = structlog.get_logger()


class VersionCache:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry = registry
        self._beacon = registry.beacon
        self._settings = settings
        self._routes = Routes(-1, frozenset(), {})
        self._loaded: dict[str, LoadedVersion] = {}
        self._loading: dict[str, Future[LoadedVersion]] = {}
        self._failures: dict[str, tuple[float, str]] = {}
        # Recalibrations share their black box, which makes their swap immediate.
        self._boxes: WeakValueDictionary[frozenset[str], BlackBox] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._database_is_down = False

    @property
    def nbytes(self) -> int:
        return sum(loaded.nbytes for loaded in list(self._loaded.values()))

    def peek(self, name: str, selector: str) -> LoadedVersion | None:
        """The version, if it can be had without waiting."""
        routes = self._routes
        if self._beacon.revision > routes.revision and not self._database_is_down:
            return None
        loaded = self._loaded.get(routes.uids.get((name, selector), ""))
        if loaded:
            loaded.last_used = time.monotonic()
        return loaded

    def get(self, name: str, selector: str) -> LoadedVersion:
        routes = self._routes
        if (name, selector) not in routes.uids:
            routes = self._adopt(self._read_routes())
        elif self._beacon.revision > routes.revision:
            with suppress(Unavailable):
                routes = self._adopt(self._read_routes())
        if uid := routes.uids.get((name, selector)):
            return self.load(uid)
        raise catalog.no_such_version(name, selector, name in routes.models)

    def load(self, uid: str) -> LoadedVersion:
        """Load it once, however many threads ask."""
        with self._lock:
            if loaded := self._loaded.get(uid):
                return loaded
            failed_at, reason = self._failures.get(uid, (None, ""))
            if failed_at and time.monotonic() - failed_at < _RETRY_FAILED_LOAD_SECONDS:
                raise Unavailable(reason)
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
            version = catalog.get_by_uid(connection, uid)
        try:
            loaded = self._open(version)
        except RemoteFailed:
            raise
        except Exception as error:
            # Stored models meet libraries that they were not made with, and fail in any way.
            cause = error if isinstance(error, CoversetError) else repr(error)
            reason = f"Cannot serve {version}. {cause}"
            self._failures[uid] = time.monotonic(), reason
            log.error("version_unavailable", model=version.model, reason=reason)
            raise Unavailable(reason) from error
        loaded.last_used = time.monotonic()
        with self._lock:
            excess = self.nbytes + loaded.nbytes - self._settings.model_cache_bytes
            for old in sorted(self._loaded.values(), key=lambda each: each.last_used):
                if excess <= 0:
                    break
                excess -= self._loaded.pop(old.version.uid).nbytes
            self._loaded[uid] = loaded
        return loaded

    def _open(self, version: Version) -> LoadedVersion:
        record, blobs = version.record, self._registry.blobs
        contents = frozenset(record.box.blobs)
        box = self._boxes.get(contents) or open_box(blobs, record.box)
        if record.box.parts:
            self._boxes[contents] = box
        if record.calibration is None:
            return LoadedVersion(version, box, None)
        scores = blobs.read(record.calibration.scores_blob)
        calibration = unpack_calibration(record.calibration, len(record.box.classes), scores)
        return LoadedVersion(version, box, calibration)

    def _read_routes(self) -> Routes:
        try:
            with self._registry.database.read() as connection:
                unchanged = catalog.current_revision(connection) == self._routes.revision
                routes = self._routes if unchanged else catalog.read_routes(connection)
        except Unavailable:
            self._database_is_down = True
            raise
        self._database_is_down = False
        return routes

    def _adopt(self, routes: Routes) -> Routes:
        with self._lock:
            if routes.revision > self._routes.revision:
                self._routes = routes
                for uid in self._loaded.keys() - set(routes.uids.values()):
                    del self._loaded[uid]
            return self._routes

    def follow(self) -> None:
        """Catch up with other machines' changes, loading a version before switching to it."""
        announced = self._beacon.revision
        old, new = self._routes, self._read_routes()
        if new is not old:
            for key, uid in new.uids.items():
                was = old.uids.get(key)
                newly_live = was is None and key[1] == LIVE and old.revision >= 0
                if was != uid and (newly_live or was in self._loaded):
                    with suppress(CoversetError):
                        self.load(uid)
            self._adopt(new)
        if announced > new.revision:
            # The announcer is committing, which the lock waits for, or it died first.
            with self._registry.database.write() as connection:
                self._beacon.announce(catalog.current_revision(connection))

    def preload(self, seconds: float) -> None:
        """Load live versions while time and memory last. The rest load when first asked for."""
        deadline = time.monotonic() + seconds
        for (_, selector), uid in self._adopt(self._read_routes()).uids.items():
            if time.monotonic() > deadline or self.nbytes > self._settings.model_cache_bytes / 2:
                return
            if selector == LIVE:
                with suppress(CoversetError):
                    self.load(uid)
