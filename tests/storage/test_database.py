import subprocess
import sys
import time

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from coverset.errors import InvalidInput, Unavailable
from coverset.registry import queries
from coverset.registry.keys import key_digest, make_first_key, stored_digests
from coverset.storage.database import Database
from coverset.storage.tables import metadata, state
from tests.registry.versions import at_once
from tests.servers import environment


def test_the_migrations_build_the_declared_tables(registry):
    with registry.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        # Alembic does not compare primary keys.
        for table in metadata.sorted_tables:
            built = sa.inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert built == [column.name for column in table.primary_key]


def test_processes_that_start_together_migrate_once(settings, open_registry):
    script = (
        "from coverset.registry.registry import Registry, Settings\n"
        "print(flush=True); input(); Registry(Settings()).close()"
    )
    env = environment(**settings.model_dump(exclude_defaults=True))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    starters = [subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) for _ in "abc"]
    for starter in starters:
        starter.stdout.readline()
    at_once(3, lambda number: starters[number].communicate(b"\n"))
    assert [starter.returncode for starter in starters] == [0, 0, 0]
    with open_registry().database.read() as connection:
        assert connection.scalars(sa.select(state.c.revision)).all() == [0]


def test_a_newer_layout_is_refused(registry, open_registry):
    with registry.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Unavailable, match="newer coverset"):
        open_registry()


def test_a_failed_transaction_leaves_nothing(registry):
    with pytest.raises(ZeroDivisionError), registry.database.write() as connection:
        registry.ensure_model(connection, "m")
        raise ZeroDivisionError
    assert registry.models() == []


def test_a_read_sees_one_moment(registry):
    with registry.database.read() as reader:
        before = queries.current_revision(reader)
        with registry.database.write() as writer:
            registry.ensure_model(writer, "m")
        assert queries.read_routes(reader) == queries.Routes(before, frozenset(), {})


def test_the_clock_is_in_unix_seconds(registry):
    before = time.time()
    with registry.database.read() as connection:
        now = connection.scalar(sa.select(registry.database.now()))
    assert before - 0.001 <= now <= time.time() + 0.001


def test_one_first_key_is_made_for_all(open_registry):
    databases = [open_registry().database for _ in range(4)]
    [key] = filter(None, at_once(4, lambda number: make_first_key(databases[number])))
    assert [stored_digests(each) for each in databases] == [[key_digest(key.encode())]] * 4


@pytest.mark.parametrize(
    "url", ["u:hunter2@db", "mysql://u:hunter2@db/x", "postgresql://u:hunter2@db:x/y", "sqlite://"]
)
def test_a_wrong_url_is_refused_and_not_quoted(url):
    with pytest.raises(InvalidInput, match="COVERSET_DATABASE_URL") as refusal:
        Database(url)
    assert "hunter2" not in refusal.value.detail


def test_a_missing_driver_names_its_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "coverset.storage.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(Unavailable, match=r"coverset\[postgres\]"):
        Database("postgresql://127.0.0.1/x")


@pytest.mark.slow
def test_a_slow_query_is_not_taken_for_a_frozen_server(shared_storage):
    database = Database(shared_storage["database_url"])
    with database.read() as connection:
        assert connection.scalar(sa.text("SELECT 7 FROM pg_sleep(3)")) == 7
    database.close()


@pytest.mark.slow
def test_a_writer_that_stalls_within_a_pipeline_loses_the_lock(shared_storage):
    database = Database(shared_storage["database_url"])
    with pytest.raises(Unavailable), database.write() as stalled:
        # What the driver has sent at one moment of inserting several rows.
        wire = stalled.connection.driver_connection.pgconn
        wire.enter_pipeline_mode()
        wire.send_query_params(b"UPDATE state SET revision = 1", None)
        wire.send_flush_request()
        wire.flush()
        with database.write() as connection:
            assert queries.current_revision(connection) == 0
    database.close()
