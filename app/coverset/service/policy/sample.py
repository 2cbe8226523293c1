"""The latest labelled rows that are a random sample of those served, and new to the model."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import compress, groupby
from typing import Any

import sqlalchemy as sa

from coverset.errors import ResultWarning, TooFewRows
from coverset.monitoring import ledger_queries
from coverset.monitoring.ledger_queries import Moment, Window
from coverset.registry import queries
from coverset.registry.policy import Policy
from coverset.registry.records import Version
from coverset.service import from_feedback
from coverset.service.context import Service
from coverset.tables.read.builder import enforce_size
from coverset.tables.schema import Schema, spell
from coverset.tables.source import Source

Row = sa.Row[*tuple[Any, ...]]
# How far behind the newest label a complete stretch may end.
_LABELS_BEHIND = 2000
# Among picked labels, a shorter stretch may be complete by chance.
_SHORTEST_STRETCH = 200
_MOST_GAPS = 20_000
_EVER = Moment(0)
_REMEDIES = (
    "Label every row, or the audited ones under an `audit_rate`. If they were picked at random, "
    "set `recalibrate.random_sample`.",
    "The model's /audit lists those that wait.",
)


@dataclass(frozen=True)
class Sample:
    # In the order of serving.
    rows: list[Row]
    # By ledger.
    versions: dict[int, Version]
    schema: Schema
    audited: bool = False
    warnings: tuple[ResultWarning, ...] = ()

    def source(self, service: Service) -> Source:
        enforce_size(service.settings, len(self.rows), len(self.schema.columns))
        return from_feedback.source_of(
            self.rows, self.versions, self.schema, self.warnings, service.settings
        )

    def only(self, kept: Sequence[bool]) -> "Sample":
        return replace(self, rows=list(compress(self.rows, kept)))

    def knows(self, live: Version) -> list[bool]:
        """Whether each row's label is one of its classes."""
        classes = set(map(spell, live.record.box.classes))
        return [spell(label) in classes for label in from_feedback.labels_of(self.rows)]


def serving(
    connection: sa.Connection, live: Version, ledgers: Sequence[Row]
) -> tuple[dict[int, Version], Schema]:
    """The versions of those ledgers whose rows `live` can read, and the columns that it needs."""
    assert live.record.calibration is not None
    schema = from_feedback.columns_needed(live, [], live.record.calibration.options.group_by)
    versions = {
        ledger.number: queries.get_by_uid(connection, ledger.version, pruned_too=True)
        for ledger in ledgers
    }
    usable = {at: each for at, each in versions.items() if from_feedback.suits(each, live, schema)}
    return usable, schema


def latest_sample(
    connection: sa.Connection,
    live: Version,
    policy: Policy,
    sizes: range,
    *,
    since: Moment = _EVER,
    new_keys: Set[bytes] | None = None,
) -> Sample:
    """Of one of these `sizes`, served from `since` on, and with some of `new_keys`."""
    ledgers = ledger_queries.ledgers_of(connection, live.model)
    declared = policy.recalibrate is not None and policy.recalibrate.random_sample
    reasons = []
    for audited in (False, True) if policy.audit_rate else (False,):
        limit = sizes[-1] + (0 if declared else _LABELS_BEHIND)
        start = max(since[0], ledger_queries.start_of_newest(connection, ledgers, limit, audited))
        versions, schema = serving(connection, live, [x for x in ledgers if x.served_at >= start])
        window = Window(since, Moment(math.inf), audited)
        rows = from_feedback.newest_rows(connection, list(versions), window, limit)
        which = "audited rows" if audited else "rows"
        if len(rows) < sizes[0]:
            reasons.append(f"Only {len(rows):,} {which} have a label, of {sizes[0]:,} needed.")
            continue
        window = Window(Moment(*rows[0][:3]), Moment(*rows[-1][:3]), audited)
        if declared and from_feedback.look_picked(connection, list(versions), window):
            reasons.append(
                f"The labelled {which} have other set sizes or decisions than those served around "
                "them, so they are no random sample, whatever `random_sample` says."
            )
            continue
        for stretch in [rows] if declared else _complete(connection, versions, window, rows, sizes):
            stretch = stretch[-sizes[-1] :]
            if new_keys is None or any(row.key in new_keys for row in stretch):
                return Sample(stretch, versions, schema, audited)
        reasons.append(
            f"The new labels are for older {which} than the window's."
            if declared
            else f"Some {which} around the newly labelled ones have no label, so those may have "
            f"been picked, and are no random sample. {_REMEDIES[audited]}"
        )
    raise TooFewRows(" ".join(reasons))


def _complete(
    connection: sa.Connection,
    versions: dict[int, Version],
    window: Window,
    rows: list[Row],
    sizes: range,
) -> Iterator[list[Row]]:
    """The long enough stretches in which every row has a label, the latest first."""
    labelled, gaps, known_from = {row.key for row in rows}, [], window.first[:]
    for ledger in versions:
        own = ledger_queries.newest_unlabelled(connection, ledger, window, _MOST_GAPS)
        gaps += [row[:3] for row in own if row.key not in labelled]
        if len(own) == _MOST_GAPS:
            known_from = max(known_from, own[-1][:3])
    gaps.sort()
    fewest = max(sizes[0], min(sizes[-1], _SHORTEST_STRETCH) if gaps else 0)
    newest_first = (row for row in reversed(rows) if row[:3] >= known_from)
    for _, group in groupby(newest_first, lambda row: bisect(gaps, row[:3])):
        if len(stretch := list(group)) >= fewest:
            yield stretch[::-1]


def without_training_rows(service: Service, live: Version, sample: Sample) -> Sample:
    """Rows that it was only calibrated on stay, since one window overlaps the next."""
    if live.record.box.training_blob is None:
        return sample
    run = live.record.recalibration
    trained = replace(
        live,
        created_at=run.root_created_at if run else live.created_at,
        record=replace(live.record, calibration=None),
    )
    table = from_feedback.served_table(sample.rows, sample.versions, sample.schema)
    unseen = from_feedback.unseen_by(service.registry.blobs, trained, sample.rows, table)
    return sample.only(unseen.tolist())
