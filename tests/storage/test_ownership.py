"""One store, one registry."""

import shutil
from contextlib import closing

import pytest

from coverset.errors import Unavailable
from coverset.registry.registry import Registry
from coverset.settings import Settings
from coverset.storage.stores import MARK
from tests.registry.versions import at_once, publish


@pytest.fixture
def second(settings, tmp_path):
    """Another database, on the same store."""
    url = settings.blob_url or (settings.state_dir / "blobs").as_uri()
    return Settings(models_dir=tmp_path / "second", database_url=None, blob_url=url)


def test_a_second_registry_is_refused(registry, second):
    with pytest.raises(Unavailable, match="belongs to another registry"):
        Registry(second)
    publish(registry)


def test_replicas_that_start_together_share_their_mark(open_registry):
    for number, replica in enumerate(at_once(4, lambda _: open_registry())):
        publish(replica, seed=number)


def test_an_unmarked_store_goes_to_the_registry_whose_blobs_it_holds(
    registry, open_registry, second
):
    publish(registry)
    mark = registry.store.read(MARK)
    registry.store.delete(MARK)
    registry.store.write("0" * 64, b"made while a backup ran")
    with pytest.raises(Unavailable, match="blobs of another registry"):
        Registry(second)
    assert open_registry().store.read(MARK) == mark


def test_a_store_that_was_down_at_the_start_is_checked_before_a_write(
    registry, second, monkeypatch
):
    def down(*_):
        raise ConnectionError("down")

    blobs = publish(registry).record.blobs
    with monkeypatch.context() as patch:
        patch.setattr(type(registry.store), "read", down)
        late = Registry(second)
    with closing(late), pytest.raises(Unavailable, match="another registry"):
        publish(late)
    assert registry.store.names() == blobs


def test_nothing_is_deleted_from_a_store_that_has_changed_hands(registry):
    blobs = publish(registry).record.blobs
    registry.store.write(MARK, b"another")
    registry.delete_model("m")
    assert registry.store.names() == blobs


def test_a_copy_of_both_parts_opens_elsewhere(tmp_path):
    with closing(Registry(Settings(models_dir=tmp_path / "first"))) as registry:
        blobs = publish(registry).record.blobs
    shutil.copytree(tmp_path / "first", tmp_path / "restored")
    with closing(Registry(Settings(models_dir=tmp_path / "restored"))) as restored:
        assert restored.store.names() == blobs
        restored.delete_model("m")
        assert restored.store.names() == set()
