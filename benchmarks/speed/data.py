"""The rows and the models that are measured."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.paper.real import read_prepared
from coverset.arrays import Floats, Ints

_ROWS, _COLUMNS, _CLASSES = 20_000, 50, 10
# About the digits of the float32 values that the images come in.
DECIMALS = 6
_NUMBERS = [f"number{at}" for at in range(8)]
_CATEGORIES = [f"category{at}" for at in range(4)]


@dataclass(frozen=True)
class Rows:
    features: Any
    labels: Ints

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.features[rows], self.labels[rows])

    def as_json(self) -> dict[str, Any]:
        if not isinstance(self.features, pd.DataFrame):
            return {"rows": self.features.tolist()}
        cells = self.features.astype(object).where(self.features.notna(), None)
        return {"records": cells.to_dict("records")}

    def as_file(self, kind: str, *, labelled: bool) -> bytes:
        """`kind` is CSV or Parquet."""
        columns = {f"x{at}": column for at, column in enumerate(self.features.T)}
        table = pa.table(columns | ({"label": self.labels} if labelled else {}))
        file = io.BytesIO()
        {"CSV": pyarrow.csv.write_csv, "Parquet": pyarrow.parquet.write_table}[kind](table, file)
        return file.getvalue()

    def resampled(self, n: int) -> Self:
        """`n` rows, all different: draws from these, with a little noise."""
        random = np.random.default_rng(n)
        picks = random.integers(len(self), size=n)
        features = random.normal(0, 0.1, (n, self.features.shape[1]))
        features += self.features[picks]
        return type(self)(features.round(DECIMALS), self.labels[picks])


def images(directory: Path | None) -> Rows:
    """MNIST as 50 principal components, or overlapping clusters of the same shape."""
    if directory:
        features, labels = read_prepared("mnist", directory)
    else:
        random = np.random.default_rng(0)
        labels = random.integers(_CLASSES, size=_ROWS)
        centres = random.normal(size=(_CLASSES, _COLUMNS)) * np.geomspace(1.2, 0.05, _COLUMNS)
        features = StandardScaler().fit_transform(random.normal(centres[labels]))
    return Rows(features.round(DECIMALS), labels)


def mixed(rows: Rows) -> Rows:
    """Three classes, eight numbers with gaps, and four more columns cut into eight levels."""
    numbers = rows.features[:, : len(_NUMBERS)]
    gaps = np.random.default_rng(0).random(numbers.shape) < 0.02
    frame = pd.DataFrame(np.where(gaps, np.nan, numbers), columns=_NUMBERS)
    for at, name in enumerate(_CATEGORIES, len(_NUMBERS)):
        levels = np.digitize(rows.features[:, at], np.linspace(-1.5, 1.5, 7))
        frame[name] = [f"level {level}" for level in levels]
    return Rows(frame, rows.labels % 3)


def network_outputs(n: int, n_classes: int) -> Rows:
    """Peaked probabilities in float32, as a network gives, and labels drawn from them."""
    random = np.random.default_rng(n)
    logits: Floats = random.normal(0, 5, (n, n_classes))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    weights = np.exp(logits)
    return Rows((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32), labels)


def forest(trees: int) -> Any:
    return RandomForestClassifier(trees, min_samples_leaf=3, random_state=0)


def forest_recipe(trees: int) -> dict[str, Any]:
    """The same forest, for the server to fit."""
    params = forest(trees).get_params()
    plain = {"calibrate": False}
    chosen = ("n_estimators", "min_samples_leaf", "random_state")
    return {"name": "random_forest", "params": {name: params[name] for name in chosen} | plain}


def boosted_pipeline(rounds: int) -> Any:
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(
        ColumnTransformer([("numbers", numbers, _NUMBERS), ("levels", categories, _CATEGORIES)]),
        HistGradientBoostingClassifier(max_iter=rounds, random_state=0),
    )
