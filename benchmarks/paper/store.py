"""Finished trials, in SQLite: a run that is killed keeps each trial whole or not at all."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.paper.grid import Cell, Trial
from benchmarks.paper.trial import Record


class Store:
    def __init__(self, path: Path) -> None:
        self._path = path
        with closing(sqlite3.connect(path)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS trials (trial TEXT PRIMARY KEY, records TEXT)"
            )

    def add(self, records: list[Record]) -> None:
        key = json.dumps(_trial_of(records[0]))
        with closing(sqlite3.connect(self._path)) as database, database:
            database.execute("REPLACE INTO trials VALUES (?, ?)", (key, json.dumps(records)))

    def records(self) -> list[Record]:
        with closing(sqlite3.connect(self._path)) as database:
            trials = database.execute("SELECT records FROM trials ORDER BY trial").fetchall()
        return [record for (records,) in trials for record in json.loads(records)]

    def done(self) -> set[Trial]:
        return {_trial_of(record) for record in self.records()}


def _trial_of(record: Record) -> Trial:
    return Trial(Cell(*(record[field] for field in Cell._fields)), record["repetition"])
