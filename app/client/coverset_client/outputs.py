"""A model's outputs as other tools give them: for each row, labels with their scores."""

from collections.abc import Mapping
from typing import Any

from coverset_client.errors import InvalidInput
from coverset_client.rows import Rows, as_list, floored, spell, to_json


def _plain(output: Any) -> Any:
    """The server refuses any other shape, and names the row."""
    if isinstance(output, Mapping):
        return {spell(label): floored(score) for label, score in output.items()}
    if isinstance(output, list | tuple):
        return list(map(_plain, output))
    return floored(output)


class Outputs(Rows):
    @classmethod
    def of(cls, data: Any, columns: Any = None) -> "Outputs":
        if columns is not None:
            raise InvalidInput("`outputs` name their own labels. Leave out `columns`.")
        return cls(as_list(data, "outputs"), None)

    @property
    def field(self) -> str:
        return "outputs"

    @property
    def width(self) -> int:
        """A label and a score for each entry."""
        return 2 * len(self.data[0]) if self.data and hasattr(self.data[0], "__len__") else 0

    def _as_json(self) -> bytes:
        return to_json(list(map(_plain, self.data)))
