import numpy as np
import pytest
from scipy.stats import binomtest

from tests.samples import (
    CLASSES,
    as_csv,
    blobs,
    coverage,
    outputs,
    probabilities_model,
    warning_codes,
)
from tests.servers import ok, problem


@pytest.mark.parametrize(
    "options", [{}, {"scope": "label", "confidence": 0.9}, {"score": "raps", "temperature": 2}]
)
def test_the_report_describes_the_sets_that_predict_set_gives(server, name, options):
    probabilities_model(server, name, 500, **options)
    data, level = outputs(800, 1), {"alpha": 0.15, "allow_empty": True}
    report = ok(server.post(name, "evaluate", **data, **level))
    answer = ok(server.post(name, "predict_set", rows=data["rows"], **level))
    sizes, labels = np.array([len(each) for each in answer["sets"]]), np.array(data["labels"])
    covered = np.array([label in each for each, label in zip(answer["sets"], labels, strict=True)])

    assert (report["n"], report["guarantee"]) == (800, answer["guarantee"])
    assert report["coverage"] == covered.mean()
    interval = binomtest(int(covered.sum()), 800).proportion_ci()
    assert report["coverage_interval"] == pytest.approx(list(interval))
    assert report["mean_size"] == sizes.mean()
    assert report["mean_size_covered"] == sizes[covered].mean()
    assert report["empty_rate"] == (sizes == 0).mean()
    assert report["singleton_rate"] == (sizes == 1).mean()
    for key, values in (("label", labels), ("size", sizes)):
        expected = {each: covered[values == each].mean() for each in np.unique(values).tolist()}
        assert {part[key]: part["coverage"] for part in report[f"by_{key}"]} == expected
        gap = max(abs(each - 0.85) for each in expected.values())
        assert report["largest_gaps"][key] == pytest.approx(gap)
    for point in report["curve"][::4]:
        at = {"alpha": point["alpha"], "allow_empty": True}
        sets = ok(server.post(name, "predict_set", rows=data["rows"], **at))["sets"]
        assert point["coverage"] == coverage(sets, data["labels"])
        assert point["mean_size"] == np.mean([len(each) for each in sets])


def test_coverage_by_columns_that_the_model_does_not_use(server, name):
    probabilities_model(server, name, 500)
    data = outputs(600, 1)
    rows = [[*row, "ab"[at % 2], at if at % 100 else None] for at, row in enumerate(data["rows"])]
    table = as_csv([*CLASSES, "site", "age"], rows, data["labels"])
    report = ok(server.post_file(name, "evaluate", table, label_column="label", by=["site", "age"]))
    sets = ok(server.post(name, "predict_set", rows=data["rows"]))["sets"]
    sites, ages = report["by_column"]["site"], report["by_column"]["age"]
    assert [(part["value"], part["coverage"]) for part in sites] == [
        (site, coverage(sets[at::2], data["labels"][at::2])) for at, site in enumerate("ab")
    ]
    assert [part["value"] for part in ages[:2] + ages[-1:]] == ["[1, 60)", "[60, 120)", None]
    assert [part["n"] for part in ages[:2] + ages[-1:]] == [59, 59, 6]
    assert sum(part["n"] for part in ages) == 600
    assert "nope" in problem(
        server.post(name, "evaluate", **data, by=["nope"]), 422, "invalid_input"
    )


def test_the_worst_slab_finds_the_column_where_coverage_fails(server, name):
    columns = ["a", "b", "c", "region"]
    random = np.random.default_rng(0)

    def with_region(data):
        rows = [[*row, random.normal()] for row in data["rows"]]
        return {"columns": columns, "rows": rows, "labels": data["labels"]}

    training = with_region(blobs(600, 0))
    server.refitted(server.post(name, "refit", **training, estimator="naive_bayes", folds=3))
    data = with_region(blobs(4000, 1))
    for at, row in enumerate(data["rows"]):
        if row[3] > 1:
            data["labels"][at] = CLASSES[CLASSES.index(data["labels"][at]) - 1]
    slab = ok(server.post(name, "evaluate", **data))["worst_slab"]
    assert slab["coverage_interval"][0] < slab["coverage"] < slab["coverage_interval"][1] < 0.5
    assert 200 < slab["n"] < 700
    assert slab["columns"][0]["column"] == "region"


def test_every_row_covered(server, name):
    probabilities_model(server, name, 12)
    report = ok(server.post(name, "evaluate", **outputs(200, 1), alpha=0.01))
    assert (report["coverage"], report["worst_slab"]["coverage"]) == (1, 1)
    assert report["worst_slab"]["columns"] == []
    assert ok(server.post(name, "evaluate", **outputs(1, 1)))["worst_slab"] is None


def test_rows_that_would_flatter_the_version_are_refused(server, name):
    server.refitted(server.post(name, "refit", **blobs(200, 0), estimator="naive_bayes", folds=2))
    ok(server.post(name, "calibrate", **blobs(100, 1)), 201)
    problem(server.post(name, "evaluate", **blobs(200, 0)), 422, "rows_seen_in_training")
    problem(server.post(name, "evaluate", **blobs(100, 1)), 422, "rows_already_stored")
    ok(server.post(name, "evaluate", version=1, **blobs(100, 1)))


def test_a_dry_run_stores_nothing_and_compares_with_live(server, name):
    live = probabilities_model(server, name, 500, score="lac")
    shifted = outputs(2000, 1)
    shifted["labels"][::4] = outputs(500, 2)["labels"]
    report = ok(server.post(name, "calibrate", **shifted, dry_run=True))
    assert len(ok(server.http.get(f"/models/{name}"))["versions"]) == 2
    assert report["n_held_out"] == report["live"]["n"] == report["candidate"]["n"] == 600
    assert (report["live"]["version"], report["live"]["threshold"]) == (2, live["threshold"])
    assert report["live"]["coverage"] < 0.86 < report["candidate"]["coverage"]
    assert report["live"]["mean_size"] < report["candidate"]["mean_size"]
    real = ok(server.post(name, "calibrate", **shifted), 201)
    assert (real["n"], real["threshold"]) == (report["n"], report["threshold"])

    again = ok(server.post(name, "calibrate", **shifted, dry_run=True))
    assert again["live"] is None
    assert warning_codes(again) == ["not_compared"]
    assert ok(server.post(name, "calibrate", **outputs(9, 3), dry_run=True))["candidate"] is None
