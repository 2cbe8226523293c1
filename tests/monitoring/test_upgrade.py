"""Served rows and labels from before there were policies and decisions."""

from contextlib import closing

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from coverset.monitoring import ledger_queries, served_rows
from coverset.monitoring.ledger_queries import Totals
from coverset.registry.records import RECORD_JSON
from coverset.storage.database import Database
from coverset.storage.tables import late_labels
from tests.monitoring.test_served_rows import members
from tests.registry.versions import UNCALIBRATED


def test_they_keep_their_figures_and_take_labels(settings, tmp_path):
    url = settings.database_url or f"sqlite:///{tmp_path / 'old.db'}"
    engine = sa.create_engine(url.replace("postgresql://", "postgresql+psycopg://"))
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "coverset.storage:migrations")
        command.upgrade(config, "0002")
        record, sets = RECORD_JSON.dump_json(UNCALIBRATED).decode(), [members(0, 2), members(1)]
        for table, *values in (
            ("models", "m", 1, 0),
            ("versions", "uid", "m", 1, record, 0),
            ("ledgers", 1, "uid", 2, 3, 3.0, 0, 1.0, 1),
            ("served", 1, 0, b"m/a", 7, False, 1.0, 0.1, sets[0], b"", 0, 0.0, 0),
            ("served", 1, 1, b"m/b", 8, False, 1.0, 0.1, sets[1], b"", 2, 1.5, 0),
            ("late_labels", 1, 0, 1.0, 0.1, '"ant"', True, 1),
        ):
            old = sa.Table(table, sa.MetaData(), autoload_with=connection)
            connection.execute(old.insert().values(values))
    engine.dispose()
    with closing(Database(url)) as database, database.write() as connection:
        assert served_rows.credit(connection, database, "m", {"b": "cow"}, {}) == ({"b"}, set())
        ledger = ledger_queries.ledger_of(connection, "uid")
        assert ledger_queries.totals(connection, ledger) == Totals(2, 3, 3.0)
        columns = late_labels.c["size", "covered", "wrong", "audited"]
        rows = connection.execute(sa.select(*columns).order_by(late_labels.c.position)).all()
    assert rows == [(2, True, None, None), (1, False, None, None)]
