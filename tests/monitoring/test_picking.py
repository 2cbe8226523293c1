"""Labels that were picked by set size prove nothing, and a random or late sample still does."""

import numpy as np
import pytest

from tests.conformal.diagnostics import alarm_simulation
from tests.monitoring.traffic import gauges, label, monitor, serve, spoiled
from tests.samples import probabilities_model, warning_codes
from tests.servers import ok


def label_some(server, name, ids, labels, chosen):
    rows = np.flatnonzero(chosen)
    label(server, name, [ids[at] for at in rows], [labels[at] for at in rows])


def from_a_declared_sample(server, name):
    window = {"random_sample": True}
    return ok(server.post(name, "calibrate", from_feedback=window, activate=False), 201)


def test_labels_for_large_sets_alone_are_unverified_until_the_rest_come(service, name):
    probabilities_model(service, name, 1000)
    ids, labels, sets = serve(service, name, 2000)
    several = np.array([len(each) > 1 for each in sets])
    labels = spoiled(labels, sets, ~several, 0.4)
    label_some(service, name, ids, labels, several)
    report = monitor(service, name)
    assert (report["status"], report["coverage"] > 0.9) == ("unverified", True)
    assert gauges(service, name)["unverified", None] == 1
    version = from_a_declared_sample(service, name)
    assert version["guarantee"]["proven"] is None
    assert "picked_labels" in set(warning_codes(version)) & set(warning_codes(report))
    label(service, name, ids, labels)
    assert monitor(service, name)["status"] == "undercovering"


@pytest.mark.parametrize(("level", "status"), [(0.72, "unverified"), (0.1, "undercovering")])
def test_picked_labels_raise_the_alarm_only_if_no_other_rows_could_help(
    server, name, level, status
):
    probabilities_model(server, name, 1000)
    ids, labels, sets = serve(server, name, 3000)
    single = [len(each) == 1 for each in sets]
    label_some(server, name, ids, spoiled(labels, sets, single, level), single)
    report = monitor(server, name)
    assert (report["status"], "picked_labels" in warning_codes(report)) == (status, True)


def test_a_random_sample_that_lags_stays_ok(service, name):
    probabilities_model(service, name, 1000)
    ids, labels, _ = serve(service, name, 2000)
    serve(service, name, 1000, seed=2, alpha=0.01)
    label_some(service, name, ids, labels, np.random.default_rng(0).random(2000) < 0.3)
    assert monitor(service, name)["status"] == "ok"
    assert from_a_declared_sample(service, name)["guarantee"]["proven"] == 0.9


@pytest.mark.parametrize("share", [0.01, 0.3, 0.95])
def test_a_random_sample_rarely_looks_picked(share):
    assert alarm_simulation.picked_rate(5000, share, share, runs=100, looks=5) <= 0.01


@pytest.mark.parametrize(
    ("count", "single", "several"), [(100, 0, 1), (5000, 0.1, 0.2), (10**5, 0.01, 0)]
)
def test_picking_is_seen(count, single, several):
    assert alarm_simulation.picked_rate(count, single, several, runs=40) >= 0.95


def test_lag_with_drifting_sizes_and_a_choice_of_alpha_are_no_picking():
    random, age = np.random.default_rng(0), np.linspace(1, 0, 20_000)
    sizes = random.geometric(0.2 + 0.7 * age)
    assert not alarm_simulation.looks_picked(sizes, random.random(20_000) < age)
    strict = random.random(20_000) < 0.5
    assert alarm_simulation.looks_picked(sizes + strict, strict)
    assert not alarm_simulation.looks_picked(sizes + strict, strict, np.where(strict, 0.01, 0.1))


def test_picking_is_seen_when_it_has_just_begun_and_long_after_it_ended():
    random = np.random.default_rng(0)
    sizes = random.geometric(0.6, 200_000)
    for stretch in (slice(-1000, None), slice(30_000)):
        is_labelled = random.random(200_000) < 0.4
        is_labelled[stretch] = sizes[stretch] > 1
        assert alarm_simulation.looks_picked(sizes, is_labelled)
