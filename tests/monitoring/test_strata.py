"""The monitor and the verdict judge each label or group that has a promise of its own."""

import numpy as np
import pytest

from coverset.conformal import guarantees
from coverset.conformal.diagnostics.verdict import beyond_luck, strata_below
from tests.monitoring.traffic import (
    gauges,
    grouped_model,
    label,
    monitor,
    one_label_short,
    serve,
    spoiled,
    wards,
)
from tests.samples import CLASSES, outputs, probabilities_model
from tests.servers import ok


@pytest.mark.parametrize(
    ("scope", "status", "strata"),
    [
        ("label", "undercovering", ["cow"]),
        ("label_max", "undercovering", ["cow"]),
        ("marginal", "ok", []),
    ],
)
def test_one_short_label_breaks_only_a_promise_for_each(service, name, scope, status, strata):
    probabilities_model(service, name, 1500, scope=scope)
    data = one_label_short(service, name)
    label(service, name, *serve(service, name, len(data["rows"]), data=data)[:2])
    report, evaluation = monitor(service, name), ok(service.post(name, "evaluate", **data))
    assert report["coverage"] > 0.9
    assert report["by_label"][2]["coverage"] == pytest.approx(0.73, abs=0.01)
    assert (report["status"], report["alarm"]["strata"], report["by_group"]) == (status, strata, [])
    assert evaluation["verdict"] == {"status": status, "strata": strata, "unlucky_strata": []}


@pytest.mark.parametrize(
    ("names", "short", "spelt"),
    [
        (("east", "north", "south", "west", None), "west", "west"),
        (("east", "north", "south", "west", None), None, None),
        ((1, 2, 3.5, 4, 5), 4, "4"),
    ],
)
def test_one_short_group_is_named(service, name, names, short, spelt):
    grouped_model(service, name, names=names)
    data = wards(3000, 1, (*names, "new" if "east" in names else 9))
    ids, labels, sets = serve(service, name, 3000, data=data)
    label(service, name, ids, labels)
    assert monitor(service, name)["status"] == "ok"
    assert ok(service.post(name, "evaluate", **data))["verdict"]["strata"] == []

    groups = [row[-1] for row in data["rows"]]
    labels = spoiled(labels, sets, [each == short for each in groups])
    label(service, name, ids, labels)
    report = monitor(service, name)
    evaluation = ok(service.post(name, "evaluate", **{**data, "labels": labels}))
    assert (report["status"], report["alarm"]["strata"]) == ("undercovering", [spelt])
    assert evaluation["verdict"]["strata"] == [spelt]
    hits = {}
    for group, truth, members in zip(groups, labels, sets, strict=True):
        hits.setdefault(group and str(group), []).append(truth in members)
    expected = {group: (len(own), sum(own) / len(own)) for group, own in hits.items()}
    for parts in (report["by_group"], evaluation["by_group"]):
        assert {each["group"]: (each["n"], each["coverage"]) for each in parts} == expected
    scraped = gauges(service, name)
    assert scraped["group_coverage", spelt or ""] == expected[spelt][1]
    assert scraped["undercovering_strata", None] == 1


def test_a_new_class_breaks_a_promise_for_each_label(server, name):
    probabilities_model(server, name, 1500, scope="label")
    ids, labels, _ = serve(server, name, 3000)
    labels[::100] = ["doe"] * 30
    label(server, name, ids, labels, new_labels=True)
    assert monitor(server, name)["alarm"]["strata"] == ["doe"]


def test_a_promise_for_each_label_is_checked_under_any_mix_that_has_them_all(server, name):
    def uninformed(n, seed, shares):
        labels = np.random.default_rng(seed).choice(CLASSES, n, p=shares).tolist()
        return {
            "rows": np.random.default_rng(seed + 9).dirichlet([9] * 3, n).tolist(),
            "labels": labels,
        }

    ok(server.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    ok(server.post(name, "calibrate", **uninformed(1500, 0, None), scope="label"), 201)
    ids, labels, _ = serve(server, name, 3000, data=uninformed(3000, 1, [0.8, 0.1, 0.1]))
    ants = [row_id for row_id, truth in zip(ids[::3], labels[::3], strict=True) if truth == "ant"]
    label(server, name, ants, ["ant"] * len(ants))
    assert monitor(server, name)["status"] == "unverified"
    label(server, name, ids[::3], labels[::3])
    assert monitor(server, name)["status"] == "ok"


@pytest.mark.parametrize(("k", "n", "m"), [(2, 100, 2000), (10, 30, 500), (100, 30, 30)])
def test_a_sound_version_is_rarely_found_at_fault(k, n, m):
    random, rank = np.random.default_rng(0), guarantees.rank(n, 0.1)
    strata, faults = np.repeat(np.arange(k), m), 0
    for _ in range(400):
        covered = random.random(k * m) < random.beta(rank, n + 1 - rank, k)[strata]
        short = strata_below(covered, strata, 0.9)
        faults += len(beyond_luck(covered, strata, short, np.full(k, n), np.full(k, rank))) > 0
    assert faults / 400 < 0.04


def test_a_shortfall_within_a_small_calibrations_luck_is_told_apart(server, name):
    data = outputs(900, 0)
    cows = [at for at, truth in enumerate(data["labels"]) if truth == "cow"]
    # 19 rows of a class leave it under 0.73 in one calibration of 50.
    few_cows = {field: np.delete(values, cows[19:], 0).tolist() for field, values in data.items()}
    ok(server.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    ok(server.post(name, "calibrate", **few_cows, scope="label"), 201)
    verdict = ok(server.post(name, "evaluate", **one_label_short(server, name, 400)))["verdict"]
    assert verdict == {"status": "unlucky", "strata": [], "unlucky_strata": ["cow"]}
