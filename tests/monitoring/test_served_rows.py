"""Served rows and their late labels, as both databases must keep them."""

import time

import numpy as np
import pytest
import sqlalchemy as sa

from coverset.monitoring import ledger_queries, served_rows
from coverset.monitoring.ledger_queries import Moment, Totals, Window
from coverset.monitoring.served_rows import MEMBER, Batch, ServedRow
from coverset.storage.group_commit import ROWS_AT_ONCE
from coverset.storage.tables import late_labels, ledgers
from tests.registry.versions import at_once, publish
from tests.samples import CLASSES


@pytest.fixture
def version(registry):
    return publish(registry)


def members(*positions):
    return np.array(positions, MEMBER).tobytes()


def serve(registry, version, ids, fingerprint=-(2**63)):
    """Each row got the set of classes 0 and 2. Gives the ids that other rows have too."""
    rows = [ServedRow(each, fingerprint, members(0, 2), b"\0\xff", False) for each in ids]
    with registry.database.write(exclusive=False) as connection:
        return served_rows.keep(connection, [Batch(version, 0.1, 1.5, rows)])[0].reused


def label(registry, version, positions):
    labels = {row_id: CLASSES[position] for row_id, position in positions.items()}
    with registry.database.write(exclusive=False) as connection:
        return served_rows.credit(connection, registry.database, version.model, labels, {})


def record(registry, version):
    """The totals, and whether each labelled row was covered."""
    with registry.database.read() as connection:
        ledger = ledger_queries.ledger_of(connection, version.uid)
        rows = [
            row for piece in ledger_queries.changed_labels(connection, ledger, 0) for row in piece
        ]
        return ledger_queries.totals(connection, ledger), {
            row.position: row.covered for row in rows
        }


def test_labels_meet_their_rows_and_can_be_corrected(registry, version):
    ids = ["a", "A", "a ", "nul\0", "é" * 255]
    assert serve(registry, version, ids) == []
    given = dict(zip([*ids[:4], "unknown"], [0, 1, 2, 1, 0], strict=True))
    assert label(registry, version, given) == (set(ids[:4]), set())
    label(registry, version, {"A": 2})
    assert record(registry, version) == (Totals(5, 10, 7.5), {0: True, 1: True, 2: True, 3: False})
    with registry.database.read() as connection:
        span = (
            ledger_queries.ledger_of(connection, version.uid).number,
            Window(Moment(0), Moment(time.time() + 1)),
        )
        newest = ledger_queries.newest_labelled(connection, *span, limit=1)
        waiting = ledger_queries.unlabelled_keys(connection, *span, limit=9)
    assert [(row.cells, row.fingerprint) for row in newest] == [(b"\0\xff", -(2**63))]
    assert [served_rows.id_of(key) for key in waiting] == ids[4:]


def test_a_retry_counts_once_and_a_reused_id_takes_no_label(registry, version):
    assert serve(registry, version, ["a", "b"]) == serve(registry, version, ["a"]) == []
    assert serve(registry, version, ["b"], fingerprint=1) == ["b"]
    assert label(registry, version, {"a": 0, "b": 0}) == ({"a"}, {"b"})
    assert record(registry, version) == (Totals(3, 6, 4.5), {0: True})


def test_replicas_at_once_lose_and_repeat_nothing(registry, open_registry, version):
    replicas = [registry, open_registry()]

    def work(number):
        for step in range(5):
            ids = [f"shared-{step}", f"own-{number}-{step}"]
            serve(replicas[number % 2], version, ids)
            label(replicas[number % 2], version, dict.fromkeys(ids, 0))

    at_once(4, work)
    assert record(registry, version) == (Totals(25, 50, 37.5), dict.fromkeys(range(25), True))


def test_a_deleted_model_takes_its_rows_along(registry, version):
    ids = [str(number) for number in range(ROWS_AT_ONCE)]
    serve(registry, version, ids)
    assert label(registry, version, dict.fromkeys(ids, 0))[0] == set(ids)
    registry.delete_model("m")
    assert serve(registry, version, ["late"]) == []
    assert label(registry, publish(registry), {"0": 0, "late": 0}) == (set(), set())
    with registry.database.write() as connection:
        while (ledger := served_rows.overdue_ledger(connection, cutoff=0)) is not None:
            served_rows.delete_oldest(connection, ledger, cutoff=0)
        for table in (ledgers, late_labels, served_rows.served):
            assert connection.scalar(sa.select(sa.func.count()).select_from(table)) == 0
