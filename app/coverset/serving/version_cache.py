"""Each process's view of which version a name means, and its switch from one to the next."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from coverset.errors import CoversetError, Unavailable
from coverset.registry import queries
from coverset.registry.policy import NO_POLICY, StoredPolicy
from coverset.registry.queries import LIVE, Routes
from coverset.registry.registry import Registry
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.loader import Loader
from coverset.settings import Settings

_MOST_BACKGROUND_LOADS = 4

_Key = tuple[str, str]


@dataclass
class _Swap:
    """An alias whose new version is yet to be loaded."""

    uid: str
    former: str
    # After a change made on this machine, requests wait for the new version, except in an outage.
    former_serves: bool


class VersionCache:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry = registry
        self._shared_revision = registry.shared_revision
        self._settings = settings
        self._loader = Loader(registry, settings)
        self._routes = Routes(-1, frozenset(), {})
        self._swaps: dict[_Key, _Swap] = {}
        self._fetching: set[str] = set()
        self._lock = threading.Lock()
        self._database_is_down = False

    @property
    def nbytes(self) -> int:
        return self._loader.nbytes

    def policy(self, name: str) -> StoredPolicy:
        """As fresh as the version that `peek` or `get` last gave."""
        return self._routes.policies.get(name, NO_POLICY)

    def peek(self, name: str, selector: str) -> LoadedVersion | None:
        """The version, if it can be had without waiting."""
        routes = self._routes
        if self._shared_revision.revision > routes.revision and not self._database_is_down:
            return None
        return self._at_hand(routes, (name, selector))

    def _at_hand(self, routes: Routes, key: _Key) -> LoadedVersion | None:
        loaded = self._loader.loaded.get(routes.uids.get(key, ""))
        if loaded is None and (swap := self._swaps.get(key)) and swap.former_serves:
            loaded = self._loader.loaded.get(swap.former)
        if loaded:
            loaded.last_used = time.monotonic()
        return loaded

    def get(self, name: str, selector: str) -> LoadedVersion:
        routes, key = self._routes, (name, selector)
        if key not in routes.uids:
            routes = self._refresh()
        elif self._shared_revision.revision > routes.revision:
            with suppress(Unavailable):
                routes = self._refresh()
        if key not in routes.uids:
            raise queries.no_such_version(name, selector, name in routes.models)
        try:
            return self._at_hand(routes, key) or self.load(routes.uids[key])
        except Unavailable:
            if former := self._at_hand(routes, key):
                return former
            raise

    def load(self, uid: str) -> LoadedVersion:
        outage = False
        try:
            return self._loader.load(uid)
        except Unavailable as error:
            outage = error.passing
            raise
        finally:
            self._settle_swaps(uid, outage)

    def _settle_swaps(self, uid: str, outage: bool) -> None:
        """An outage postpones a swap. Damage does not, or it would go unseen."""
        with self._lock:
            for key, swap in list(self._swaps.items()):
                if swap.uid == uid and outage:
                    swap.former_serves = True
                elif swap.uid == uid:
                    del self._swaps[key]

    def _refresh(self) -> Routes:
        known = self._routes
        try:
            with self._registry.database.read() as connection:
                unchanged = queries.current_revision(connection) == known.revision
                routes = known if unchanged else queries.read_routes(connection)
        except Unavailable:
            self._database_is_down = True
            raise
        self._database_is_down = False
        with self._lock:
            # Older than what was known before the read: the database came back from a backup.
            rewound = known is self._routes and routes.revision < known.revision
            if rewound or routes.revision > self._routes.revision:
                self._adopt(routes)
            return self._routes

    def _adopt(self, new: Routes) -> None:
        old, swaps = self._routes, {}
        changed_here = self._shared_revision.revision > old.revision
        for key, uid in new.uids.items():
            was, pending = old.uids.get(key), self._swaps.get(key)
            if uid in self._loader.loaded:
                continue
            if pending and pending.uid == uid:
                swaps[key] = pending
            elif pending or was in self._loader.loaded:
                swaps[key] = _Swap(uid, pending.former if pending else was or "", not changed_here)
            elif was is None and key[1] == LIVE and old.revision >= 0:
                swaps[key] = _Swap(uid, "", former_serves=False)
        self._swaps, self._routes = swaps, new
        self._loader.keep_only(set(new.uids.values()))

    def follow(self) -> None:
        """Catch up with other machines' changes, loading a version before switching to it."""
        announced = self._shared_revision.revision
        routes = self._refresh()
        with self._lock:
            waiting = {swap.uid for swap in self._swaps.values()} - self._fetching
        # In threads, so that a large model cannot hold up another's swap, or its own rollback.
        for uid in list(waiting)[: _MOST_BACKGROUND_LOADS - len(self._fetching)]:
            self._fetching.add(uid)
            threading.Thread(target=self._fetch, args=(uid,), name="fetch", daemon=True).start()
        if announced > routes.revision:
            # The announcer is committing, which the lock waits for, or it died first.
            with self._registry.database.write() as connection:
                self._shared_revision.announce(queries.current_revision(connection))

    def _fetch(self, uid: str) -> None:
        try:
            with suppress(CoversetError):
                self.load(uid)
        finally:
            with self._lock:
                self._fetching.remove(uid)

    def preload(self, seconds: float) -> None:
        """Load live versions while time and memory last. The rest load when first asked for."""
        deadline = time.monotonic() + seconds
        for (_, selector), uid in self._refresh().uids.items():
            if time.monotonic() > deadline or self.nbytes > self._settings.model_cache_bytes / 2:
                return
            if selector == LIVE:
                with suppress(CoversetError):
                    self.load(uid)
