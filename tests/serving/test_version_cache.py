import threading

import pytest

from coverset.errors import NotFound, Unavailable
from coverset.registry.revision import SharedRevision
from coverset.serving.version_cache import VersionCache
from coverset.storage.tables import aliases, state
from tests.registry.versions import at_once, publish
from tests.servers import wait_for


@pytest.fixture
def cache(registry, settings):
    """One that serves version 1."""
    publish(registry)
    cache = VersionCache(registry, settings)
    assert live(cache) == 1
    yield cache
    for thread in threading.enumerate():
        if thread.name == "fetch":
            thread.join()


@pytest.fixture
def elsewhere(open_registry):
    """The registry as another machine has it, which shares no memory with this one."""
    other = open_registry()
    other.shared_revision = SharedRevision(None)
    return other


def live(cache):
    return (cache.peek("m", "live") or cache.get("m", "live")).version.number


def follow_until(cache, number):
    wait_for(lambda: cache.follow() or live(cache) == number, f"version {number}", 20)


def hold_reads(registry, digest):
    """Reads of this blob wait until the event is set."""
    release, read = threading.Event(), registry.store.read
    registry.store.read = lambda wanted: (wanted != digest or release.wait(20)) and read(wanted)
    return release


def test_a_change_made_here_shows_at_once(registry, cache):
    publish(registry, seed=1)
    assert live(cache) == 2
    registry.delete_model("m")
    with pytest.raises(NotFound):
        live(cache)


def test_a_version_made_elsewhere_can_be_named_at_once(cache, elsewhere):
    version = publish(elsewhere, seed=1, activate=False)
    loaded = at_once(4, lambda _: cache.get("m", "2"))
    assert loaded[0].version == version
    assert all(each is loaded[0] for each in loaded)


def test_a_version_is_loaded_before_the_switch(registry, cache, elsewhere):
    release = hold_reads(registry, publish(elsewhere, seed=1).record.calibration.scores_blob)
    # Asking for an unknown name reads the new routes too.
    with pytest.raises(NotFound):
        cache.get("other", "live")
    cache.follow()
    assert cache.peek("m", "live").version.number == 1
    release.set()
    follow_until(cache, 2)


def test_a_slow_load_does_not_hold_up_the_next_swap(registry, cache, elsewhere):
    release = hold_reads(registry, publish(elsewhere, seed=1).record.calibration.scores_blob)
    cache.follow()
    publish(elsewhere, seed=2)
    follow_until(cache, 3)
    assert cache.peek("m", "2") is None
    release.set()


@pytest.mark.parametrize("writer", ["registry", "elsewhere"])
def test_an_outage_of_the_blob_store_postpones_a_swap(request, registry, cache, writer):
    publish(request.getfixturevalue(writer), seed=1)

    def refuse(_):
        raise ConnectionError("refused")

    registry.store.read = refuse
    with pytest.raises(Unavailable, match="refused"):
        cache.get("m", "2")
    assert cache.peek("m", "live").version.number == 1
    del registry.store.read
    follow_until(cache, 2)


def test_a_swap_to_a_damaged_version_shows(registry, cache, elsewhere):
    registry.store.write(publish(elsewhere, seed=1).record.calibration.scores_blob, b"")
    with pytest.raises(Unavailable, match="corrupt"):
        follow_until(cache, 2)


def test_a_deleted_model_never_stands_in_for_its_namesake(cache, elsewhere):
    elsewhere.delete_model("m")
    new = publish(elsewhere, seed=1)
    cache.follow()
    assert cache.get("m", "live").version == new


def test_it_follows_a_database_that_came_back_from_a_backup(registry, cache):
    with registry.database.read() as connection:
        backup = {table: connection.execute(table.select()).one() for table in (state, aliases)}
    publish(registry, seed=1)
    assert live(cache) == 2
    with registry.database.write() as connection:
        for table, row in backup.items():
            connection.execute(table.update().values(row._asdict()))
    follow_until(cache, 1)
    cache.follow()
    assert cache.peek("m", "live").version.number == 1


def test_past_its_budget_it_drops_the_least_used(registry, settings):
    for seed in range(3):
        publish(registry, seed=seed)
    size = VersionCache(registry, settings).get("m", "1").nbytes
    cache = VersionCache(registry, settings.model_copy(update={"model_cache_bytes": 2 * size}))
    for selector in "1213":
        cache.get("m", selector)
    assert [cache.peek("m", selector) is not None for selector in "123"] == [True, False, True]
