"""A table with every kind of column, and a pipeline for it."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.samples import blobs


def frame(n, seed):
    random, data = np.random.default_rng(seed), blobs(n, seed)
    rows = pd.DataFrame(data["rows"], columns=["heat", "noise", "flow"]).astype({"noise": "f4"})
    rows.loc[random.random(n) < 0.1, "flow"] = np.nan
    rows["starts"] = random.integers(5, size=n)
    rows["old"] = random.random(n) < 0.5
    rows["site"] = random.choice(["NA", "007", "north"], size=n)
    return rows, pd.Series(data["labels"])


def pipeline():
    rows, labels = frame(200, 0)
    # A pandas Index as the columns, which skops cannot write.
    steps = [("numbers", SimpleImputer(), rows.columns[:5])]
    steps.append(("site", OneHotEncoder(handle_unknown="ignore"), ["site"]))
    return make_pipeline(ColumnTransformer(steps), LogisticRegression()).fit(rows, labels)
