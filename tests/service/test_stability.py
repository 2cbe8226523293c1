"""Answers that must not hang on how the same information is written."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.samples import CLASSES, blobs, outputs, warning_codes
from tests.servers import ok, problem


def test_a_float32_table_gets_the_same_sets_as_csv_and_as_parquet(server, name):
    def files(seed):
        data = blobs(2000, seed)
        frame = (pd.DataFrame(data["rows"], columns=list("abc")) / 3).astype(np.float32)
        frame, parquet = frame.assign(label=data["labels"]), io.BytesIO()
        frame.to_parquet(parquet)
        return frame.to_csv(index=False).encode(), parquet.getvalue()

    csv, parquet = files(0)
    fields = {"label_column": "label", "estimator": "naive_bayes", "folds": 3}
    server.refitted(server.post_file(name, "refit", csv, **fields))
    resent = server.post_file(name, "calibrate", parquet, label_column="label")
    problem(resent, 422, "rows_seen_in_training")
    first, second = (ok(server.post_file(name, "predict_set", each))["sets"] for each in files(1))
    assert sum(a != b for a, b in zip(first, second, strict=True)) <= 2


@pytest.mark.parametrize("tuned", [{}, {"score": "raps", "raps_lambda": "auto"}])
def test_a_fitted_temperature_gives_the_same_sets_at_any_scale(server, name, tuned):
    def cosines(n, seed, scale):
        data = outputs(n, seed, list(range(10)))
        rows = 0.3 + 0.01 * np.log(np.array(data["rows"]) + 1e-9)
        return data | {"rows": (scale * rows).tolist(), "u": np.linspace(0, 1, n).tolist()}

    ok(server.post(name, "versions", kind="logits", classes=list(range(10))), 201)
    answers, options = [], {"temperature": "auto", "randomization": "fresh", "activate": True}
    for scale in (1e-6, 1, 100, 1e7):
        version = ok(
            server.post(name, "calibrate", **cosines(2000, 0, scale), **options, **tuned), 201
        )
        assert version["temperature"] == pytest.approx(0.01 * scale, rel=0.15)
        new = cosines(300, 1, scale)
        answers.append(ok(server.post(name, "predict_set", rows=new["rows"], u=new["u"]))["sets"])
    assert answers == answers[:1] * 4


def test_a_group_whose_rows_all_went_to_tuning_keeps_every_label(server, name):
    data = outputs(60, 0)
    rows = [[*row, site] for row, site in zip(data["rows"], ["a"] * 58 + ["y", "z"], strict=True)]
    sent = {"columns": [*CLASSES, "site"], "labels": data["labels"], "group_by": "site"}
    ok(server.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    for seed in range(25):
        options = {"temperature": "auto", "seed": seed, "activate": True}
        ok(server.post(name, "calibrate", rows=rows, **sent, **options), 201)
        answer = ok(server.post(name, "predict_set", rows=[[1, 0, 0, site] for site in "yz?"]))
        assert (answer["sets"], warning_codes(answer)[-1]) == ([CLASSES] * 3, "too_few_rows")
