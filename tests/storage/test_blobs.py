import random

import pytest

from coverset.errors import InvalidInput, Unavailable
from coverset.storage.blobs import Draft
from coverset.storage.stores import open_store
from tests.registry.versions import at_once, publish


@pytest.mark.parametrize("size", [0, 1, 11 * 2**20])
def test_bytes_come_back_the_same(registry, size):
    data = random.Random(size).randbytes(size)
    digest = Draft().add(data)
    registry.store.write(digest, data)
    assert registry.blobs.read(digest) == data
    assert registry.store.names() == {digest}
    for _ in range(2):
        registry.store.delete(digest)
    with pytest.raises(FileNotFoundError):
        registry.store.read(digest)


def test_damage_is_named_and_not_taken_for_an_outage(registry):
    digest = publish(registry).record.calibration.scores_blob
    registry.store.write(digest, b"cut short")
    with pytest.raises(Unavailable, match="corrupt") as corrupt:
        registry.blobs.read(digest)
    registry.store.delete(digest)
    with pytest.raises(Unavailable, match=digest) as missing:
        registry.blobs.read(digest)
    assert not corrupt.value.passing
    assert not missing.value.passing


def test_a_shared_blob_stays_until_its_last_holder_goes(registry):
    version = publish(registry, "a")
    publish(registry, "b")
    registry.delete_model("a")
    assert registry.store.names() == version.record.blobs
    registry.delete_model("b")
    assert registry.store.names() == set()


def test_a_sweep_spares_a_write_in_progress_and_takes_a_failed_one(registry, open_registry):
    draft, sweeper, write = Draft(), open_registry(), registry.store.write
    digest = draft.add(b"rows")

    def write_and_sweep(*blob):
        write(*blob)
        sweeper.blobs.sweep()

    registry.store.write = write_and_sweep
    with pytest.raises(ZeroDivisionError), registry.blobs.storing(draft):
        assert sweeper.store.names() == {digest}
        raise ZeroDivisionError
    sweeper.blobs.sweep()
    assert sweeper.store.names() == set()


def test_deleting_and_storing_the_same_blobs_at_once_loses_none(open_registry):
    registries = [open_registry(), open_registry()]

    def churn(number):
        registry, name = registries[number], f"m{number}"
        for _ in range(8):
            for digest in publish(registry, name).record.blobs:
                assert registry.blobs.read(digest)
            registry.delete_model(name)

    at_once(2, churn)


@pytest.mark.parametrize("url", ["blobs", "gs://b", "file://host/b", "s3://", "s3://k:hunter2@b"])
def test_a_wrong_url_is_refused_and_not_quoted(url):
    with pytest.raises(InvalidInput, match="COVERSET_BLOB_URL") as refusal:
        open_store(url)
    assert "hunter2" not in refusal.value.detail


@pytest.mark.slow
def test_wrong_keys_are_named_and_not_taken_for_an_outage(shared_storage, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(PermissionError, match="AWS_SECRET_ACCESS_KEY"):
        open_store(shared_storage["blob_url"]).write("digest", b"rows")
