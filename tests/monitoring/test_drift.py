"""What /monitor shows before any label arrives."""

import numpy as np
from typer.testing import CliRunner

from coverset.cli.main import app
from coverset.conformal.diagnostics.two_samples import moved
from coverset.monitoring.drift import class_mix_of_sets, column_references, quantities
from coverset.monitoring.served_rows import MEMBER
from coverset.tables.schema import Column, Schema
from coverset.tables.table import Table
from tests.monitoring.traffic import gauges, monitor, serve
from tests.samples import blobs, outputs, probabilities_model, warning_codes
from tests.servers import ok

STEADY = {"rows": 1000, "confidence": False, "class_mix": False, "columns": []}


def plants(n, seed, scale=1, sites=("north", "south", None)):
    data, random = blobs(n, seed), np.random.default_rng([seed, 1])
    rows = [[a, scale * b, c, sites[random.integers(len(sites))]] for a, b, c in data["rows"]]
    return {**data, "rows": rows, "columns": ["a", "b", "c", "site"]}


def test_a_cv_plus_forest_is_quiet_until_a_column_moves_and_after(service, name):
    """Its models are far surer of the stored rows than of new ones."""
    estimator = {"name": "random_forest", "params": {"n_estimators": 10, "min_samples_leaf": 1}}
    service.refitted(service.post(name, "refit", **plants(600, 0), folds=3, estimator=estimator))
    serve(service, name, 49, 1, plants(49, 1, 100))
    assert monitor(service, name)["drift"] == {
        **STEADY,
        "rows": 0,
        "confidence": None,
        "class_mix": None,
    }
    serve(service, name, 1000, 2, plants(1000, 2))
    report = monitor(service, name)
    assert (report["drift"], report["warnings"]) == (STEADY, [])
    assert gauges(service, name)["rows_moved", None] == 0

    serve(service, name, 200, 3, plants(200, 3, 100))
    report = monitor(service, name)
    assert (report["status"], report["drift"]["columns"]) == ("no_labels", ["b"])
    assert warning_codes(report) == ["rows_moved"]
    assert "the column 'b'" in report["warnings"][0]["message"]
    figures = gauges(service, name)
    assert figures["rows_moved", None] == figures["column_moved", None] == 1
    shown = CliRunner().invoke(app, f"monitor {name} --url {service.url}").stdout
    assert "columns that moved b" in " ".join(shown.split())

    serve(service, name, 1000, 4, plants(1000, 4, sites=("north", "harbour", None)))
    assert monitor(service, name)["drift"]["columns"] == ["site"]
    serve(service, name, 1000, 5, plants(1000, 5))
    assert monitor(service, name)["drift"] == STEADY


def test_confidence_and_class_mix_move_apart(server, name):
    probabilities_model(server, name, 1000, temperature=2)
    rows = np.array(outputs(1000, 1)["rows"])
    for seed, (changed, found) in enumerate(
        [(rows, (False, False)), (np.sort(rows), (False, True)), (rows / 2 + 1 / 6, (True, False))]
    ):
        serve(server, name, 1000, seed, {"rows": changed.tolist(), "labels": None})
        drift = monitor(server, name)["drift"]
        assert (drift["confidence"], drift["class_mix"]) == found


def test_a_remote_model_shows_its_class_mix_by_its_stored_sets():
    reference = {"top_classes": np.array([0, 1] * 100)}
    sets = [np.array(members, MEMBER).tobytes() for members in ([1, 0], [1]) * 100]
    assert moved(*class_mix_of_sets(reference, sets))
    assert not moved(*class_mix_of_sets(reference, [*sets[:100], *[bytes(4)] * 100]))
    assert class_mix_of_sets(reference, [*sets, b""]) == class_mix_of_sets({}, sets) == ({}, {})


def test_new_dates_and_texts_are_no_move_but_cut_texts_and_lost_dates_are():
    schema = Schema((Column("at", "date"), Column("note", "text")))

    def table(start, spell=lambda at: f"note {at:05}" + "!" * (at % 9)):
        values = np.column_stack([start + np.arange(500.0), np.arange(500.0)])
        return Table(schema, values, {1: tuple(spell(start + at) for at in range(500))})

    references, broken = column_references(table(0)), table(500, lambda at: str(at))
    assert moved(references, quantities(table(500))) == []
    broken.values[::4, 0] = np.nan
    assert moved(references, quantities(broken)) == ["note", "at"]


def test_later_dates_and_new_texts_neither_warn_nor_put_a_target_out_of_reach(server, name):
    def dated(n, seed):
        data, first = blobs(n, seed), np.datetime64(f"{2020 + seed}-01-01")
        rows = [
            [
                *row,
                str(first + at % 300),
                f"pump {seed}{at:04} sounds {('fine', 'rough')[row[0] > 1]}",
            ]
            for at, row in enumerate(data["rows"])
        ]
        return {**data, "rows": rows, "columns": ["a", "b", "c", "day", "note"]}

    options = {"column_kinds": {"day": "date", "note": "text"}, "method": "split"}
    server.refitted(
        server.post(name, "refit", **dated(400, 0), **options, estimator="logistic_regression")
    )
    serve(server, name, 400, 2, dated(400, 2))
    assert monitor(server, name)["drift"]["columns"] == []
    made = server.post(
        name, "calibrate", **dated(300, 1), shift="covariate", target={"served": 400}
    )
    assert ok(made, 201)["effective_n"] > 250
    serve(server, name, 400, 3, dated(400, 3))
    assert monitor(server, name)["drift"]["columns"] == []
