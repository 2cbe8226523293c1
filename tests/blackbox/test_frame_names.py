"""The names of the frame that a model was fitted on work, even where the model lost them."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

from coverset.blackbox.sklearn.upload.checks import check_model
from coverset.errors import InvalidInput
from coverset.export import to_skops
from coverset.settings import Limits
from coverset.tables.read.files.options import FileOptions
from coverset.tables.read.json.source import JsonSource
from tests.blackbox.samples import answers, numbers, saved

VALUES, LABELS = numbers()
SPACED = pd.DataFrame(VALUES, columns=["axle load", "top speed", "age", "wheel_base"])
LIGHT = LGBMClassifier(n_estimators=3, min_child_samples=3, verbose=-1, n_jobs=1)


@pytest.mark.parametrize(
    ("model", "frame", "write"),
    [
        (LIGHT, SPACED, to_skops),
        (LIGHT, SPACED, lambda model: saved(model, "txt")),
        (LIGHT, pd.DataFrame(VALUES), to_skops),
        (LogisticRegression(), pd.DataFrame(VALUES), to_skops),
    ],
    ids=["spaces", "spaces in a text file", "numbered in LightGBM", "numbered"],
)
def test_records_columns_and_files_bind_in_any_order(model, frame, write):
    found = check_model(write(model.fit(frame, LABELS)), Limits())
    sent = frame.iloc[:, ::-1].rename(columns=str)
    sources = [
        JsonSource(Limits(), records=sent.to_dict("records")),
        JsonSource(Limits(), records=sent[:1].to_dict("records")),
        JsonSource(Limits(), rows=sent.to_numpy().tolist(), columns=list(sent)),
        FileOptions(header=True).open(sent.to_csv(index=False).encode(), "rows.csv", Limits()),
    ]
    for source in sources:
        table = source.read(found.schema).table
        got = answers([found.member], table, found.classes)[0]
        np.testing.assert_allclose(got, model.predict_proba(frame)[: len(table)], atol=1e-9)


def test_numbers_that_could_count_from_one_are_refused():
    schema = check_model(to_skops(LogisticRegression().fit(VALUES, LABELS)), Limits()).schema
    for keys in (range(1, 5), range(5)):
        with pytest.raises(InvalidInput, match="x0"):
            JsonSource(Limits(), records=[dict.fromkeys(map(str, keys), 1.0)]).read(schema)
