"""What tracing finds out about one input column."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from coverset.blackbox.sklearn.inputs import NUMBER, UNREAD, Dtype, Slot
from coverset.errors import IncompatibleModel, quote

# For each column at some point in a model, the input column whose values it still holds.
Origins = list[int | None]


@dataclass
class Use:
    """What a model does with one input column."""

    readers: list[int] = field(default_factory=list)
    # The categories of each encoder that reads it, without the missing one.
    encodings: list[list[Any]] = field(default_factory=list)
    text: bool = False
    # Some of the words that a vectorizer knows.
    words: list[str] = field(default_factory=list)
    # An example, where a step reads text of one form alone, such as dates.
    only_form: str | None = None
    dtype: Dtype = "float64"
    # Whether a step needs it as a pandas categorical.
    categorical: bool = False
    marker: tuple[Any, ...] = ()
    # A value that the model met in training, or one near those.
    typical: Any = None

    @property
    def categories(self) -> list[Any]:
        return list(dict.fromkeys(value for known in self.encodings for value in known))

    def take_text(self) -> None:
        self.text, self.dtype = True, "object"

    @property
    def slot(self) -> Slot:
        if not self.readers:
            return UNREAD
        if self.categorical:
            return Slot("category", levels=tuple(self.categories))
        if self.dtype == "float64" and not self.marker:
            return NUMBER
        return Slot(self.dtype, self.marker)


def encode(use: Use, categories: Any) -> None:
    blank = pd.isna(categories)
    known = categories[~blank]
    if categories.dtype == np.float32:
        # Callers send the decimals that they see, not those decimals rounded to 32 bits.
        use.encodings.append([float(str(value)) for value in known])
        use.dtype = "float32"
        return
    values = [value.item() if isinstance(value, np.generic) else value for value in known]
    if categories.dtype.kind in "mM" or not all(isinstance(v, str | Real) for v in values):
        raise IncompatibleModel(
            f"The model has categories such as {quote(known[0])}, which are neither strings nor "
            "numbers. Fit it on their text instead."
        )
    use.encodings.append(values)
    if categories.dtype.kind in "OU":
        use.dtype = "object"
        markers = list(categories[blank])
        if markers and not any(isinstance(marker, float) for marker in markers):
            use.marker = (markers[0],)
