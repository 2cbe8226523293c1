import pytest

from coverset.errors import InUse, InvalidInput, NotCalibrated, NotFound
from coverset.registry import queries
from coverset.registry.idempotency import Receipt
from coverset.registry.registry import LiveMoved
from coverset.storage.blobs import Draft
from tests.registry.versions import UNCALIBRATED, at_once, publish


def numbers(registry, name="m"):
    return [version.number for version in registry.model(name).versions]


def test_a_version_reads_back_the_same_elsewhere(registry, open_registry):
    version = publish(registry)
    other = open_registry()
    assert other.version("m", "1") == other.version("m", "live") == version
    for name, selector in [("m", "2"), ("m", "9" * 9), ("m", "9" * 30), ("m", "x"), ("M", "1")]:
        with pytest.raises(NotFound):
            other.version(name, selector)


def test_models_are_listed_by_code_point(registry):
    names = ["B", "a-c", "a.b", "a_a", "ab"]
    for name in reversed(names):
        publish(registry, name)
    assert [model.name for model in registry.models()] == names
    with registry.database.read() as connection:
        assert [version.model for version in queries.live_versions(connection)] == names


def test_writers_at_once_get_a_number_each(open_registry):
    registries = [open_registry(), open_registry()]
    made = at_once(6, lambda number: publish(registries[number % 2], seed=number))
    assert sorted(version.number for version in made) == [1, 2, 3, 4, 5, 6]
    assert registries[0].model("m").aliases == {"live": 6}


def test_numbers_are_not_used_again(registry):
    publish(registry)
    publish(registry, activate=False)
    registry.delete_version("m", 2)
    publish(registry)
    assert numbers(registry) == [1, 3]


def test_aliases_point_only_at_calibrated_versions_and_keep_them(registry):
    first = publish(registry)
    publish(registry, seed=1)
    with pytest.raises(NotCalibrated):
        registry.set_alias("canary", registry.publish("m", UNCALIBRATED, Draft(), activate=False))
    registry.set_alias("canary", first)
    assert registry.model("m").aliases == {"live": 2, "canary": 1}
    with pytest.raises(InUse, match="canary"):
        registry.delete_version("m", 1)
    with pytest.raises(InUse):
        registry.delete_alias("m", "live")
    registry.delete_alias("m", "canary")
    registry.delete_version("m", 1)
    assert numbers(registry) == [2, 3]


def test_a_write_that_must_follow_live_sees_a_move_there_and_back(registry):
    first = publish(registry)
    with registry.database.read() as connection:
        moved_at = queries.live_moved_at(connection, "m")
    publish(registry, seed=1, live_moved_at=moved_at)
    registry.set_alias("live", first)
    with pytest.raises(LiveMoved):
        publish(registry, seed=2, live_moved_at=moved_at)
    assert numbers(registry) == [1, 2]


def test_retries_at_once_make_one_version(open_registry):
    registries, receipt = [open_registry(), open_registry()], Receipt("m", "key", "contents")
    made = at_once(4, lambda number: publish(registries[number % 2], receipt=receipt))
    assert len({version.uid for version in made}) == 1
    assert numbers(registries[0]) == [1]
    with pytest.raises(InvalidInput, match="another request"):
        publish(registries[1], receipt=Receipt("m", "key", "other contents"))


def test_a_deleted_model_leaves_nothing(registry):
    receipt = Receipt("m", "key", "contents")
    old = publish(registry, receipt=receipt)
    registry.delete_model("m")
    assert (registry.models(), registry.store.names()) == ([], set())
    with pytest.raises(NotFound):
        publish(registry, base=old)
    new = publish(registry, receipt=receipt)
    assert new.number == 1
    assert new.uid != old.uid
