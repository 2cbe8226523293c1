"""Writing served rows and their late labels, and deleting them.

An id leads to the newest row that it was given to, once for each version that answered that row.
Earlier rows with the same id are set aside under a key that no label can reach.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa

from coverset.registry.records import RECORD_JSON, Version
from coverset.storage.database import Database
from coverset.storage.group_commit import ROWS_AT_ONCE
from coverset.storage.tables import late_labels, ledgers, models, served, versions
from coverset.tables.schema import Label, spell

MEMBER = np.dtype("<i4")

_Fields = dict[str, Any]
_TOTALS = ("sizes", "expected_sizes", "unseen", "bounded", "decided")


class ServedRow(NamedTuple):
    id: str
    fingerprint: int
    # Positions among the version's classes, as `MEMBER`s.
    members: bytes
    cells: bytes
    unseen: bool
    # A position among the classes, or -1 for a person. None where no `max_error` applied.
    decision: int | None = None
    # Whether the policy picks its id now. None where it picks no rows.
    audited: bool | None = None
    difficulty: int | None = None
    padded: bool = False


class Kept(NamedTuple):
    """What became of a batch."""

    # The ids that other rows have too.
    reused: list[str]
    # For each row, what was settled when its id was first served.
    audited: list[bool]


@dataclass(slots=True)
class Batch:
    """Rows of one request."""

    version: Version
    alpha: float
    # The mean size of the calibration rows' sets at this α.
    expected_size: float
    rows: list[ServedRow]
    max_error: float | None = None
    pinned: bool = False

    def __len__(self) -> int:
        return len(self.rows)


def key_of(model: str, row_id: str) -> bytes:
    return f"{model}/{row_id}".encode()


def _aside(key: bytes, fingerprint: int) -> bytes:
    return b"%d:%b" % (fingerprint, key)


def id_of(key: bytes) -> str:
    return key.partition(b"/")[2].decode()


# Built once: for a small group, building statements costs more than running them.
_LOCK_MODEL = (
    sa.select(models.c.name)
    .where(models.c.name == sa.bindparam("model"))
    .with_for_update(key_share=True)
)
_LEDGER = (
    sa.select(ledgers)
    .select_from(versions.outerjoin(ledgers))
    .where(versions.c.uid == sa.bindparam("uid"))
    .with_for_update(read=True, key_share=True, of=versions)
)
_SAVE_LEDGER = ledgers.update().where(ledgers.c.number == sa.bindparam("ledger"))
_SET_KEY = served.update().where(
    served.c.ledger == sa.bindparam("of"), served.c.position == sa.bindparam("at")
)
# The outer join makes SQLite start from the keys.
_BY_KEY = (
    sa.select(
        *served.c["key", "ledger", "position", "fingerprint", "reused", "audited"],
        *served.c["served_at", "alpha", "members", "max_error", "decision", "decided"],
        served.c.difficulty,
        ledgers.c.version,
    )
    .select_from(served.outerjoin(ledgers, ledgers.c.number == served.c.ledger))
    .where(served.c.key.in_(sa.bindparam("keys", expanding=True)))
)
_ADD_ROWS: dict[str, sa.sql.compiler.SQLCompiler] = {}


def _add_rows(connection: sa.Connection, rows: list[_Fields]) -> None:
    """Straight to the driver: SQLAlchemy's work on each value costs more than storing it."""
    dialect = connection.dialect
    if (adding := _ADD_ROWS.get(dialect.name)) is None:
        adding = _ADD_ROWS[dialect.name] = served.insert().compile(dialect=dialect)
    order = adding.positiontup
    connection.exec_driver_sql(
        adding.string, list(map(itemgetter(*order), rows)) if order else rows
    )


def lock_model(connection: sa.Connection, model: str) -> None:
    """Take turns with all other writers of this model's rows. SQLite's writers always do."""
    if connection.dialect.name != "sqlite":
        connection.execute(_LOCK_MODEL, {"model": model})


def _find(connection: sa.Connection, keys: Collection[bytes]) -> list[sa.Row[*tuple[Any, ...]]]:
    found = connection.execute(_BY_KEY, {"keys": list(keys)}).all() if keys else []
    return [row for row in found if row.version is not None]


def keep(connection: sa.Connection, batches: list[Batch]) -> list[Kept]:
    """Store the rows that are not retries."""
    kept: dict[int, Kept] = {}
    # In the order of names, so that two processes cannot each hold a lock that the other needs.
    order = sorted(range(len(batches)), key=lambda at: batches[at].version.model)
    for model, group in groupby(order, lambda at: batches[at].version.model):
        own = list(group)
        entries = _Entries(connection, model, [row for at in own for row in batches[at].rows])
        for at in own:
            kept[at] = entries.add(batches[at])
        entries.write()
    return [kept[at] for at in range(len(batches))]


def _running_totals(ledger: sa.Row[*tuple[Any, ...]]) -> _Fields:
    return {
        "ledger": ledger.number,
        "served": ledger.served,
        # Never backwards, whatever the machines' clocks say.
        "served_at": max(ledger.served_at, time.time()),
        **{total: getattr(ledger, total) for total in _TOTALS},
    }


class _Entries:
    """What one transaction adds to one model's ledgers."""

    def __init__(self, connection: sa.Connection, model: str, rows: list[ServedRow]) -> None:
        lock_model(connection, model)
        self._connection, self._model = connection, model
        self._ledgers: dict[str, _Fields | None] = {}
        self._new: list[_Fields] = []
        self._moved: list[_Fields] = []
        keys = [key_of(model, row.id) for row in rows]
        self._holders: dict[bytes, list[_Fields]] = {}
        for held in _find(connection, keys):
            self._holders.setdefault(held.key, []).append(held._asdict())
        asides = [
            _aside(key, row.fingerprint)
            for key, row in zip(keys, rows, strict=True)
            if key in self._holders and self._holders[key][0]["reused"]
        ]
        self._set_aside = {(row.key, row.ledger) for row in _find(connection, asides)}

    def _ledger(self, uid: str) -> _Fields | None:
        """None where the version was deleted after it answered."""
        if uid not in self._ledgers:
            row = self._connection.execute(_LEDGER, {"uid": uid}).first()
            if row and row.number is None:
                zeros = dict.fromkeys((*_TOTALS, "served", "served_at", "stamp"), 0)
                opening = ledgers.insert().values(version=uid, **zeros).returning(ledgers)
                row = self._connection.execute(opening).one()
            self._ledgers[uid] = None if row is None else _running_totals(row)
        return self._ledgers[uid]

    def add(self, batch: Batch) -> Kept:
        if (ledger := self._ledger(batch.version.uid)) is None:
            return Kept([], [False] * len(batch))
        reused_ids, audits, number = [], [], ledger["ledger"]
        for row in batch.rows:
            key = key_of(self._model, row.id)
            holders = self._holders.setdefault(key, [])
            differs = bool(holders) and holders[0]["fingerprint"] != row.fingerprint
            reused = differs or (bool(holders) and holders[0]["reused"])
            audited = holders[0]["audited"] if holders else row.audited
            if reused and audited:
                audited = False  # It can take no label.
            audits.append(bool(audited))
            if reused:
                reused_ids.append(row.id)
                if (_aside(key, row.fingerprint), number) in self._set_aside:
                    continue
            if differs:
                self._displace(holders)
            if holders and any(held["ledger"] == number for held in holders):
                continue
            entry = {
                **ledger,
                "position": ledger["served"],
                "key": key,
                "fingerprint": row.fingerprint,
                "reused": reused,
                "alpha": batch.alpha,
                "members": row.members,
                "cells": row.cells,
                "audited": audited,
                "max_error": batch.max_error,
                "decision": row.decision,
                "difficulty": row.difficulty,
                "padded": row.padded,
                "pinned": batch.pinned,
            }
            del entry["served"]
            holders.append(entry)
            self._new.append(entry)
            ledger["served"] += 1
            ledger["sizes"] += len(row.members) // MEMBER.itemsize
            ledger["expected_sizes"] += batch.expected_size
            ledger["unseen"] += row.unseen
            if row.decision is not None:
                ledger["bounded"] += 1
                ledger["decided"] += row.decision >= 0
        return Kept(reused_ids, audits)

    def _displace(self, holders: list[_Fields]) -> None:
        for held in holders:
            held["key"] = _aside(held["key"], held["fingerprint"])
            self._set_aside.add((held["key"], held["ledger"]))
            self._moved.append({"of": held["ledger"], "at": held["position"], "key": held["key"]})
        holders.clear()

    def write(self) -> None:
        if self._new:
            _add_rows(self._connection, self._new)
            self._connection.execute(_SAVE_LEDGER, list(filter(None, self._ledgers.values())))
        if self._moved:
            self._connection.execute(_SET_KEY, self._moved)


# By version uid and then by spelling, each class as a `MEMBER`.
ClassMembers = dict[str, dict[str, bytes]]


def _class_members(connection: sa.Connection, uid: str) -> dict[str, bytes]:
    record = connection.scalar(sa.select(versions.c.record).where(versions.c.uid == uid))
    classes = RECORD_JSON.validate_json(record).box.classes if record else ()
    return {spell(label): MEMBER.type(at).tobytes() for at, label in enumerate(classes)}


def _holds(members: bytes, member: bytes | None) -> bool:
    size = MEMBER.itemsize
    return member in [members[at : at + size] for at in range(0, len(members), size)]


def credit(
    connection: sa.Connection,
    database: Database,
    model: str,
    labels: Mapping[str, Label],
    classes: ClassMembers,
) -> tuple[set[str], set[str]]:
    """Give each id's row its label. Returns the ids that took one, and those of several rows.

    `classes` is filled as versions are met, since one may be newer than the upload of labels.
    """
    lock_model(connection, model)
    ids = {key_of(model, row_id): row_id for row_id in labels}
    matched, reused = set(), set()
    entries: defaultdict[int, list[_Fields]] = defaultdict(list)
    for row in _find(connection, ids):
        key, ledger, position, _, is_reused, audited, *answer, uid = row
        served_at, alpha, members, max_error, decision, decided, difficulty = answer
        if is_reused:
            reused.add(ids[key])
            continue
        matched.add(ids[key])
        label = labels[ids[key]]
        if uid not in classes:
            classes[uid] = _class_members(connection, uid)
        member = classes[uid].get(spell(label))
        is_decided = decision is not None and decision >= 0
        entries[ledger].append(
            {
                "position": position,
                "served_at": served_at,
                "alpha": alpha,
                "size": len(members) // MEMBER.itemsize,
                "decided": decided,
                "audited": audited,
                "max_error": max_error,
                "difficulty": difficulty,
                "label": orjson.dumps(label).decode(),
                "covered": _holds(members, member),
                "wrong": MEMBER.type(decision).tobytes() != member if is_decided else None,
            }
        )
    for ledger, rows in entries.items():
        _write_labels(connection, database, ledger, rows)
    return matched, reused


def _write_labels(
    connection: sa.Connection, database: Database, ledger: int, rows: Iterable[_Fields]
) -> None:
    alive = (ledgers.c.number == ledger) & ledgers.c.version.is_not(None)
    stamping = ledgers.update().where(alive).values(stamp=ledgers.c.stamp + 1)
    if (stamp := connection.scalar(stamping.returning(ledgers.c.stamp))) is None:
        return
    adding = database.insert(late_labels)
    upsert = adding.on_conflict_do_update(
        index_elements=["ledger", "position"],
        set_={name: adding.excluded[name] for name in ("label", "covered", "wrong", "stamp")},
        where=late_labels.c.label != adding.excluded.label,
    )
    connection.execute(upsert, [{**row, "ledger": ledger, "stamp": stamp} for row in rows])


def overdue_ledger(connection: sa.Connection, cutoff: float) -> int | None:
    """One whose version is gone, or whose oldest row was served before `cutoff`."""
    own = sa.select(served.c.served_at).where(served.c.ledger == ledgers.c.number)
    oldest = own.order_by(served.c.position).limit(1).scalar_subquery()
    overdue = ledgers.c.version.is_(None) | (oldest < cutoff)
    number: int | None = connection.scalar(sa.select(ledgers.c.number).where(overdue).limit(1))
    return number


def delete_oldest(connection: sa.Connection, ledger: int, cutoff: float) -> None:
    """Delete a batch of an overdue ledger's rows."""
    this = ledgers.c.number == ledger
    model = connection.scalar(sa.select(versions.c.model).join(ledgers).where(this))
    if model is not None:
        lock_model(connection, model)
    own = sa.select(served.c.position, served.c.served_at).where(served.c.ledger == ledger)
    oldest = connection.execute(own.order_by(served.c.position).limit(ROWS_AT_ONCE)).all()
    if due := [position for position, served_at in oldest if model is None or served_at < cutoff]:
        for table in (served, late_labels):
            gone = (table.c.ledger == ledger) & (table.c.position <= due[-1])
            connection.execute(table.delete().where(gone))
    elif model is None:
        connection.execute(ledgers.delete().where(this))
