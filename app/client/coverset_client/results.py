"""The results that are more than the server's answer."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from coverset_client.answers import PredictionSets
from coverset_client.errors import ResultWarning, quote_some
from coverset_client.rows import spell

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import polars as pl
    from numpy.typing import NDArray

# Any other list in a prediction has an entry for each row.
_NOT_PER_ROW = ("classes", "warnings")
# Their columns' prefixes, as in the server's CSV.
_MATRICES = {"probabilities": "probability", "p_values": "p_value"}


class Prediction(PredictionSets, dict=True):
    def per_row(self) -> dict[str, list[Any]]:
        """The lists that have an entry for each row, by field."""
        fields = {name: getattr(self, name) for name in self.__struct_fields__}
        return {
            name: values
            for name, values in fields.items()
            if isinstance(values, list) and name not in _NOT_PER_ROW
        }

    def mask(self) -> "NDArray[np.bool_]":
        """The sets as booleans of shape (rows, classes)."""
        import numpy as np

        # By type too, since True equals 1.
        position = {(type(label), label): at for at, label in enumerate(self.classes)}
        mask = np.zeros((len(self.sets), len(self.classes)), np.bool_)
        rows = np.repeat(np.arange(len(self.sets)), list(map(len, self.sets)))
        mask[rows, [position[type(label), label] for each in self.sets for label in each]] = True
        return mask

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each row sent. If those were a DataFrame, it has the same index."""
        import pandas as pd

        # Beside a None, pandas would turn integer labels into floats.
        types = {"id": str, "set": object, "size": "int64", "decision": object, "audit": bool}
        columns = self._columns().items()
        frame = pd.DataFrame(
            {name: pd.Series(c, dtype=types.get(name, float)) for name, c in columns}
        )
        index = vars(self).get("_index")
        return frame if index is None else frame.set_axis(index)

    def to_polars(self) -> "pl.DataFrame":
        """A row for each row sent."""
        import polars as pl

        label = pl.Series(self.classes, strict=False).dtype
        types: dict[str, Any] = {"id": pl.String, "set": pl.List(label), "size": pl.Int64}
        types |= {"decision": label, "audit": pl.Boolean}
        columns = self._columns().items()
        return pl.DataFrame(
            [pl.Series(name, c, types.get(name, pl.Float64)) for name, c in columns]
        )

    def _columns(self) -> dict[str, list[Any]]:
        lists = self.per_row()
        columns = {"id": lists.pop("ids")} if "ids" in lists else {}
        columns |= {"set": lists.pop("sets"), "size": list(map(len, self.sets))}
        if "decisions" in lists:
            columns["decision"] = lists.pop("decisions")
        for name, values in lists.items():
            if name in _MATRICES:
                for at, label in enumerate(self.classes):
                    columns[f"{_MATRICES[name]}_{spell(label)}"] = [row[at] for row in values]
            else:
                columns[name] = values
        return columns

    def __reduce__(self) -> tuple[Any, ...]:
        """msgspec's own leaves out the index."""
        return (*super().__reduce__()[:2], vars(self))

    def __repr__(self) -> str:
        return (
            f"Prediction(model={self.model!r}, version={self.version}, alpha={self.alpha}, "
            f"sets=[{quote_some(self.sets, 5)}], warnings={self.warnings})"
        )


class CsvPrediction(Struct):
    csv: bytes
    version: int
    alpha: float
    warning_codes: list[str]

    @property
    def warnings(self) -> list[ResultWarning]:
        message = "A CSV has only the code. `predict_set` gives this warning in full."
        return [ResultWarning(code, message) for code in self.warning_codes]
