"""The results that are more than the server's answer."""

from typing import TYPE_CHECKING

from msgspec import Struct

from coverset_client.answers import PredictionSets
from coverset_client.errors import quote_some

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Prediction(PredictionSets):
    def mask(self) -> "NDArray[np.bool_]":
        """The sets as booleans of shape (rows, classes)."""
        import numpy as np

        # By type too, since True equals 1.
        position = {(type(label), label): at for at, label in enumerate(self.classes)}
        mask = np.zeros((len(self.sets), len(self.classes)), np.bool_)
        rows = np.repeat(np.arange(len(self.sets)), list(map(len, self.sets)))
        mask[rows, [position[type(label), label] for each in self.sets for label in each]] = True
        return mask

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
