"""Find out what steps take by trying made-up rows on them."""

import re
import warnings
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import chain, combinations, islice
from typing import Any

import pandas as pd

from coverset.blackbox.sklearn.uses import Origins
from coverset.errors import IncompatibleModel
from coverset.export import parts

_MOST_TRIALS = 300
_MOST_KEYS = 200
# Values that rounding, clipping, stripping or a change of case would alter.
_NUMBERS, _TEXTS = (1.5, 1234.25), (" Some Text", "other text ")


@dataclass(frozen=True)
class Input:
    """Stands in for a first step that records its input."""

    feature_names_in_: Sequence[str] | None
    n_features_in_: int


class Trials:
    """`steps` in a row, on a frame with these `columns`, or on an array of that many."""

    def __init__(self, steps: Sequence[Any], columns: Sequence[str] | int) -> None:
        self._steps = steps
        self._names = None if isinstance(columns, int) else list(columns)
        self._width = columns if isinstance(columns, int) else len(columns)
        # The names that the steps looked for in vain.
        self.missed: list[str] = []

    def output(self, texts: Set[int], cells: Sequence[str] = _TEXTS, only: int = -1) -> Any:
        """A frame, or None if a step fails. With `only`, that column alone varies, over `cells`."""
        rows = self._rows(texts, cells, only)
        try:
            with warnings.catch_warnings(action="ignore"):
                given = rows if self._names is not None else rows.to_numpy()
                for step in self._steps:
                    given = _apply(step, given)
            return pd.DataFrame(given.toarray() if hasattr(given, "toarray") else given)
        except (KeyError, AttributeError) as error:
            self.missed += [name for name in _names_in(error) if name not in (self._names or ())]
        except Exception:
            return None
        return None

    def _rows(self, texts: Set[int], cells: Sequence[str] = _TEXTS, only: int = -1) -> Any:
        def column(at: int) -> list[Any]:
            usual = _TEXTS if at in texts else _NUMBERS
            return list(usual if only < 0 else cells if at == only else usual[:1] * len(cells))

        names = self._names or range(self._width)
        return pd.DataFrame({name: column(at) for at, name in enumerate(names)})

    def needed_texts(self) -> set[int] | None:
        """The fewest columns that must be strings. None if no choice that was tried works."""
        every = range(self._width)
        few = chain.from_iterable(combinations(every, count) for count in (1, 2, 3))
        for choice in chain([()], islice(few, _MOST_TRIALS), [every]):
            if self.output(set(choice)) is not None:
                return set(choice)
            if self.missed:
                break
        return None

    def text_columns(self) -> set[int]:
        """Those, and the ones where a number would pass only as an unknown string."""
        if (texts := self.needed_texts()) is None:
            return set()
        usual, cells = self.output(texts), [_TEXTS[0], *islice(self._keys(), _MOST_KEYS)]
        for at in set(range(min(self._width, _MOST_TRIALS))) - texts:
            tried = self.output(texts, cells, at)
            if tried is None or _numeric(tried) != _numeric(usual):
                continue
            name = self._names[at] if self._names else at
            spelt = name in usual and not _numeric(usual[[name]])[0]
            if spelt or len(tried.astype(str).drop_duplicates()) > 1:
                texts = texts | {at}
        return texts

    def passed_on(self, texts: Set[int]) -> Origins:
        """For each output, the column of that name if it comes through unchanged."""
        if self._names is None or (output := self.output(texts)) is None:
            return []
        rows = self._rows(texts)
        return [
            self._names.index(name)
            if name in rows and cells.tolist() == rows[name].tolist()
            else None
            for name, cells in output.items()
        ]

    def _keys(self) -> Iterator[str]:
        """A few strings from each table that the steps could look a cell up in."""
        pending = [vars(part) for part in parts(self._steps) if hasattr(part, "get_params")]
        pending = [value for state in pending for value in state.values()]
        for table in pending:
            if isinstance(table, pd.Series | pd.DataFrame):
                table = table.index
            if isinstance(table, dict | set | list | pd.Index):
                yield from (key for key in islice(table, 5) if isinstance(key, str))
            if isinstance(table, dict):
                pending.extend(islice(table.values(), _MOST_KEYS))


def find_input(steps: Sequence[Any], names: Sequence[str] | None, width: int) -> Input:
    """What `steps` take, which do not record it, given what the step after them takes."""
    for count in range(width, 0, -1)[:_MOST_TRIALS] if names is None else ():
        output = Trials(steps, count).output(set())
        if output is not None and output.shape[1] == width:
            return Input(None, count)
    columns = list(names or ())
    while (texts := (trials := Trials(steps, columns)).needed_texts()) is None:
        if not trials.missed or len(columns) > width + _MOST_TRIALS:
            raise IncompatibleModel(
                f"The model's first step, {type(steps[0]).__name__}, does not record its columns. "
                "Have its `fit` set `feature_names_in_` and `n_features_in_`, or serve the model "
                "through `coverset wrap`."
            )
        columns += dict.fromkeys(trials.missed)
    strings = {columns[at] for at in texts}
    for name in columns[:_MOST_TRIALS]:
        # A column that the steps make themselves is none to ask callers for.
        others = [other for other in columns if other != name]
        output = Trials(steps, others).output({at for at, n in enumerate(others) if n in strings})
        if output is not None and (name in output if names else output.shape[1] == width):
            columns = others
    return Input(columns, len(columns))


def _apply(step: Any, rows: Any) -> Any:
    if hasattr(step, "transform"):
        # skrub's encoders take a column, not a table.
        if hasattr(step, "__single_column_transformer__"):
            rows = pd.DataFrame(rows).iloc[:, 0]
        return step.transform(rows.copy())
    return step.predict_proba(rows) if hasattr(step, "predict_proba") else step.predict(rows)


def _numeric(frame: Any) -> list[bool]:
    return [getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes]


def _names_in(error: Exception) -> list[str]:
    """The columns that pandas says it lacks."""
    if isinstance(error, AttributeError):
        return [error.name] if error.name and isinstance(error.obj, pd.DataFrame) else []
    message = error.args[0] if error.args else None
    if not isinstance(message, str) or message in _TEXTS:
        return []
    if listed := re.search(r"\[('.*?')\]", message, re.DOTALL):
        return re.findall(r"'([^']*)'", listed[1])
    return [message]
