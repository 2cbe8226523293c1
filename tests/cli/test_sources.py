"""Rows from standard input and from late labels, and models from other libraries."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from coverset_client import operations
from tests.monitoring.traffic import label, serve
from tests.samples import CLASSES, as_csv, outputs, probabilities_model


def test_a_dash_is_standard_input(server, run, name):
    probabilities_model(server, name)
    Path("rows.csv").write_bytes(table := as_csv(CLASSES, **outputs(50, 1)))
    for line in ("predict {} {}", "predict {} {} --json", "evaluate {} {} -l label"):
        from_file = run(line.format(name, "rows.csv")).stdout
        assert run(line.format(name, "-"), stdin=table).stdout == from_file
    run(f"predict {name} - -o new.csv", stdin=table)
    assert len(Path("new.csv").read_text().splitlines()) == 51
    assert json.loads(run(f"calibrate {name} - -l label --json", stdin=table).stdout)["n"] == 50
    assert "Error" in run(f"predict {name} -", 1, stdin=b"").stderr


def test_a_warning_is_printed_once(server, name):
    probabilities_model(server, name, n=12)
    line = f"-m coverset predict {name} - --alpha 0.01 --json --url {server.url}"
    table = b"ant,bee,cow\n0.5,0.3,0.2\n"
    done = subprocess.run([sys.executable, *line.split()], input=table, capture_output=True)
    assert (done.returncode, done.stderr.count(b"too_few_rows")) == (0, 1)


def test_late_labels_take_the_place_of_a_file(server, run, name):
    probabilities_model(server, name)
    label(server, name, *serve(server, name, 80)[:2])
    line = f"calibrate {name} --from-feedback --json"
    assert json.loads(run(f"{line} --since 2020-01-01 --random-sample").stdout)["n"] == 80
    assert json.loads(run(f"{line} --latest 30").stdout)["n"] == 30
    assert "candidate" in run(f"{line} --dry-run").stdout
    run(f"{line} --until 2020-01-01T12:00Z", 1)
    assert "not_refittable" in run(f"fit {name} --from-feedback", 1).stderr
    for wrong in ("", "fresh.csv", "fresh.csv -l fault --from-feedback", "--from-feedback -l y"):
        run(f"calibrate {name} {wrong}", 2)
    assert "--from-feedback" in run(f"fit {name} fresh.csv -l fault --latest 3", 2).stderr


def test_a_versions_rows_take_the_place_of_a_file(server, run, name):
    probabilities_model(server, name, n=70)
    assert json.loads(run(f"calibrate {name} --from-version 2 --json").stdout)["n"] == 70
    assert "not_refittable" in run(f"fit {name} --from-version 2", 1).stderr
    for other in ("--from-feedback", "fresh.csv -l fault"):
        run(f"calibrate {name} --from-version 2 {other}", 2)


@pytest.mark.parametrize(
    ("flags", "sent"),
    [
        ("--classes 3 --classes -1", "[3,-1]"),
        ("--classes 007 --classes 1", '["007","1"]'),
        ("""--classes '["1", "a,b"]'""", '["1","a,b"]'),
    ],
)
def test_classes_are_typed_as_a_files_labels_are(run, name, monkeypatch, flags, sent):
    bodies, write = [], operations.upload_form
    monkeypatch.setattr(operations, "upload_form", lambda *a: bodies.append(write(*a)) or bodies[0])
    # The address is refused before anything is sent.
    run(f"push not/a/name new.csv {flags}", 1)
    assert bodies[0].fields == {"classes": sent}


def test_a_folder_gets_its_way_in(run, name):
    assert "coverset wrap" in run(f"push {name} .", 1).stderr
    assert "Repeat --classes" in run(f"push {name} new.csv --classes a,b", 2).stderr


@pytest.mark.slow
def test_a_native_file_goes_to_sets_in_two_commands(run, name):
    import pandas as pd
    import xgboost

    rows = pd.read_csv("train.csv").drop(columns="site")
    codes, classes = pd.factorize(rows.pop("fault"))
    xgboost.XGBClassifier(n_estimators=10, n_jobs=1).fit(rows, codes).save_model("model.json")
    named = " ".join(f"--classes {each}" for each in classes)
    run(f"push {name} model.json fresh.csv -l fault {named}")
    report = json.loads(run(f"evaluate {name} test.csv -l fault --min-coverage 0.85 --json").stdout)
    assert report["mean_size"] < 2
