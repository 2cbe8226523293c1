"""Public data sets, from upload to sets, as they were published."""

import random

import pytest

from tests.servers import ok
from tests.shared_data import shared_file

GIVEAWAYS = ["MouseID", "Genotype", "Treatment", "Behavior"]
QUICK = {"estimator": "logistic_regression", "folds": 3}


def cut(file, parts, header=True):
    lines = shared_file(f"data/{file}").read_bytes().splitlines(keepends=True)
    top, rows = lines[:header], [line.rstrip(b"\r\n") + b"\r" for line in lines[header:]]
    random.Random(0).shuffle(rows)
    return [b"".join(top + rows[at::parts]) for at in range(parts)]


def test_the_main_job_on_the_mice(server, name):
    first, second = cut("mice_protein.csv", 2)
    fitted = server.refitted(
        server.post_file(name, "refit", first, label_column="class", exclude=GIVEAWAYS)
    )
    assert (fitted["method"], len(fitted["columns"]), len(fitted["classes"])) == ("cv_plus", 77, 8)
    report = ok(server.post_file(name, "evaluate", second, label_column="class"))
    assert report["coverage"] > 0.88
    assert report["mean_size"] < 1.7
    before = ok(server.post_file(name, "predict_set", second))

    ok(server.post_file(name, "calibrate", second, label_column="class"), 201)
    assert ok(server.post_file(name, "predict_set", second))["guarantee"]["method"] == "split"
    ok(server.http.put(f"/models/{name}/aliases/live", json={"version": 1}))
    assert ok(server.post_file(name, "predict_set", second)) == before


def test_the_two_mice_files_give_the_same_version(server, name):
    seen = []
    for at, file in enumerate(["mice_protein.csv", "mice_protein_semicolon.csv"]):
        data, model = shared_file(f"data/{file}").read_bytes(), f"{name}-{at}"
        fields = {"label_column": "class", "exclude": GIVEAWAYS, **QUICK}
        version = server.refitted(server.post_file(model, "refit", data, **fields))
        answer = ok(server.post_file(model, "predict_set", data, include=["p_values", "u"]))
        seen.append((version | {"model": "", "created_at": ""}, answer | {"model": ""}))
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("file", "label"),
    [("penguins_raw.csv", "Species"), ("winequality-white.csv", "quality"), ("ecoli.csv", "8")],
)
def test_raw_files_go_from_upload_to_sets(server, name, file, label):
    whole = shared_file(f"data/{file}").read_bytes()
    version = server.refitted(server.post_file(name, "refit", whole, label_column=label, **QUICK))
    if label.isdigit():
        # With no header, nothing would tell which column is the one too many.
        whole = b"\n".join(line.rpartition(b",")[0] for line in whole.splitlines())
    sets = ok(server.post_file(name, "predict_set", whole))["sets"]
    assert len(sets) == version["n"]
    assert 1 <= sum(map(len, sets)) / len(sets) < 3


def test_a_hold_out_of_data_that_repeats_by_nature_is_accepted(server, name):
    first, second = cut("winequality-white.csv", 2)
    server.refitted(server.post_file(name, "refit", first, label_column="quality", **QUICK))
    version = ok(server.post_file(name, "calibrate", second, label_column="quality"), 201)
    assert version["classes"] == [3, 4, 5, 6, 7, 8, 9]
