import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa

from coverset.errors import InUse, InvalidInput, NotFound, Unavailable
from coverset.registry.registry import Registry
from coverset.registry.transfer import copy_registry
from coverset.settings import Settings
from tests.registry.versions import publish
from tests.samples import blobs
from tests.scale.deployment import PROBE, predictions
from tests.servers import Server, environment, ok

pytestmark = pytest.mark.slow


def contents(settings):
    with closing(Registry(settings)) as registry, registry.database.read() as connection:
        found = sa.MetaData()
        found.reflect(connection)
        tables = found.tables.items()
        rows = {name: set(connection.execute(table.select())) for name, table in tables}
        # A blob that nothing holds only awaits the next sweep, and is not copied.
        held = {hold.digest for hold in rows["blob_holds"]}
        return rows, held & registry.store.names()


@pytest.fixture
def source(tmp_path):
    settings = Settings(models_dir=tmp_path / "models", database_url=None, blob_url=None)
    with closing(Registry(settings)) as registry:
        publish(registry, seed=1)
        publish(registry, seed=2)
    return settings


@pytest.fixture
def target(source, shared_storage):
    return source.model_copy(update=shared_storage)


def test_every_version_gives_the_same_sets_afterwards(tmp_path, shared_storage, s3):
    folder = tmp_path / "models"
    refit = {"folds": 3, "estimator": {"name": "logistic_regression"}}

    def migrate():
        command = [sys.executable, "-m", "coverset", "migrate", f"--models={folder}"]
        env = environment(**shared_storage)
        return subprocess.run(command, env=env, capture_output=True, text=True)

    def calibrate(server):
        headers = {"Idempotency-Key": "once"}
        return ok(server.http.post("/models/m/calibrate", json=blobs(50, 2), headers=headers), 201)

    def observe(server):
        listings = [ok(server.http.get(path)) for path in ("/models", "/jobs")]
        monitor = ok(server.http.get("/models/m/monitor"))
        listings.append([monitor[field] for field in ("served", "labelled", "coverage")])
        return listings, [predictions(server, "m", version) for version in (1, 2, "live", "old")]

    with Server(folder) as embedded:
        embedded.refitted(embedded.post("m", "refit", **blobs(90, 1), **refit))
        calibrated = calibrate(embedded)
        ok(embedded.post("m", "predict_set", rows=PROBE[:2], ids=["early", "late"]))
        ok(embedded.post("m", "feedback", ids=["early"], labels=["ant"]))
        ok(embedded.http.put("/models/m/aliases/old", json={"version": 1}))
        before = observe(embedded)
        assert "Stop the server" in migrate().stderr

    result = migrate()
    assert (result.returncode, result.stderr) == (0, "")
    assert "versions 2" in result.stdout
    local = Settings(models_dir=folder, database_url=None, blob_url=None)
    assert contents(Settings(**shared_storage)) == contents(local)

    with Server(tmp_path / "absent", run_jobs=False, **shared_storage) as replica:
        assert observe(replica) == before
        assert calibrate(replica) == calibrated
        assert ok(replica.post("m", "calibrate", **blobs(50, 3)), 201)["version"] == 3
        ok(replica.post("m", "predict_set", rows=PROBE[:1], ids=["new"]))
        labelled = ok(replica.post("m", "feedback", ids=["late", "new"], labels=["ant", "bee"]))
        assert labelled["matched"] == 2
    assert not replica.folder.exists()


def test_any_table_is_carried_with_its_counter(source, target):
    later = sa.Table(
        "later",
        sa.MetaData(),
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("flag", sa.Boolean),
        sa.Column("data", sa.LargeBinary),
    )
    for settings in (source, target):
        with closing(Registry(settings)) as registry, registry.database.write() as connection:
            later.create(connection)
            if settings is source:
                connection.execute(later.insert(), [{"flag": True, "data": b"\0\xff"}] * 2500)
    assert copy_registry(target)["later"] == 2500
    assert contents(target) == contents(source)
    with closing(Registry(target)) as registry, registry.database.write() as connection:
        assert connection.scalar(later.insert().returning(later.c.id)) == 2501


def test_a_target_that_is_not_empty_is_refused(source, target):
    with closing(Registry(target)) as registry:
        registry.store.write("another-registrys", b"blob")
        with pytest.raises(InUse, match="blob store is not empty"):
            copy_registry(target)
        registry.store.delete("another-registrys")
        publish(registry, "other")
    before = contents(target)
    with pytest.raises(InUse, match="database is not empty"):
        copy_registry(target)
    assert contents(target) == before


def test_a_copy_that_fails_leaves_no_rows_and_can_be_run_again(source, target):
    blob = next((source.state_dir / "blobs").glob("?" * 64))
    data = blob.read_bytes()
    blob.write_bytes(b"damaged")
    with pytest.raises(Unavailable, match="corrupt"):
        copy_registry(target)
    assert contents(target)[0]["versions"] == set()
    blob.write_bytes(data)
    copy_registry(target)
    assert contents(target) == contents(source)


def test_both_ends_must_be_named(source, target, tmp_path):
    with pytest.raises(InvalidInput, match="COVERSET_DATABASE_URL"):
        copy_registry(source)
    with pytest.raises(NotFound, match="--models"):
        copy_registry(target.model_copy(update={"models_dir": tmp_path / "typo"}))
