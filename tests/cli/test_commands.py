import csv
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import joblib
import pandas as pd
import pytest

from coverset.export import to_skops
from coverset_client.transport import Transport
from tests.client import pumps
from tests.monitoring.traffic import label, one_label_short, serve
from tests.samples import CLASSES, as_csv, outputs, probabilities_model
from tests.servers import free_port, ok

QUICK = "-l fault --estimator logistic_regression --folds 2"


def test_from_a_table_to_monitored_sets(server, run, name):
    assert "cv_plus" in run(f"fit {name} train.csv {QUICK} --exclude site").stdout
    assert "candidate" in run(f"calibrate {name} fresh.csv -l fault --dry-run").stdout
    line = f"calibrate {name} fresh.csv -l fault --no-activate --temperature auto --json"
    assert json.loads(run(line).stdout) == ok(server.http.get(f"/models/{name}/versions/2"))
    run(f"promote {name} 2")
    assert run(f"models {name}").stdout.splitlines()[-1].split()[:2] == ["2", "live"]
    assert name in run("models").stdout

    rows = pd.read_csv("test.csv")
    rows.insert(0, "pump", [f"{row:04}" for row in range(len(rows))])
    rows.to_csv("served.csv", index=False)
    run(f"predict {name} served.csv --id-column pump --include p_values -o sets.csv")
    answers = list(csv.DictReader(Path("sets.csv").read_text().splitlines()))
    assert [each["pump"] for each in answers] == list(rows["pump"])
    sets = json.loads(run(f"predict {name} test.csv --json").stdout)["sets"]
    assert [json.loads(each["set"]) for each in answers] == sets
    assert "p_value_seal" in answers[0]

    assert "no_labels" in run(f"monitor {name}").stdout
    assert "400" in run(f"feedback {name} served.csv --id-column pump -l fault").stdout
    level = json.loads(run(f"monitor {name} --json").stdout)["coverage"]
    evaluate = f"evaluate {name} test.csv -l fault --by site --min-coverage"
    assert "harbour" in run(f"{evaluate} {level}").stdout
    assert "is below" in run(f"{evaluate} {level + 0.001}", 3).stderr

    rows.assign(fault="seal").to_csv("wrong.csv", index=False)
    run(f"feedback {name} wrong.csv --id-column pump -l fault")
    assert "undercovering" in run(f"monitor {name}", 3).stdout


def test_it_says_when_a_version_did_not_go_live(run, name):
    first = run(f"fit {name} train.csv {QUICK}")
    assert ["went", "live", "yes"] in map(str.split, first.stdout.splitlines())
    assert "did not go live" not in first.stderr
    joblib.dump(pumps.pipeline(), "model.joblib")
    rows, labels = pumps.frame(50, 1)
    rows.assign(fault=labels).to_csv("rows.csv", index=False)
    lines = [
        f"calibrate {name} fresh.csv -l fault",
        f"fit {name} train.csv {QUICK}",
        f"push {name} model.joblib rows.csv -l fault",
    ]
    for number, line in enumerate(lines, 2):
        result = run(f"{line} --no-activate")
        assert ["went", "live", "no"] in map(str.split, result.stdout.splitlines())
        assert f"did not go live. To serve it: coverset promote {name} {number}" in result.stderr
    job = json.loads(run(f"jobs --model {name} --json").stdout)["jobs"][0]["id"]
    assert f"Version 3 of {name} did not go live" in run(f"jobs {job} --json").stderr
    assert "did not go live. Calibrate it first" in run(f"push {name} model.joblib").stderr


def test_it_says_when_the_server_held_a_version_back(server, run, name):
    probabilities_model(server, name)
    # Rows that differ a little, since equal ones would share their hashed u.
    shifts = [row * 1e-6 for row in range(300)]
    sharp = [[0.998 - shift, 0.001 + shift, 0.001] for shift in shifts]
    flat = [[0.34 - shift, 0.33 + shift, 0.33] for shift in shifts]
    Path("sharp.csv").write_bytes(as_csv(CLASSES, sharp, ["ant"] * 300))
    Path("rows.csv").write_bytes(as_csv(CLASSES, flat, list(CLASSES) * 100))
    run(f"calibrate {name} sharp.csv -l label --activate")
    result = run(f"calibrate {name} rows.csv -l label --json")
    assert json.loads(result.stdout)["activated"] is False
    assert "did not go live" in result.stderr


def test_only_the_flags_given_are_sent(run, name, monkeypatch):
    sent, send = [], Transport.send

    def record(self, method, path, body, **more):
        sent.append(body.fields)
        return send(self, method, path, body, **more)

    monkeypatch.setattr(Transport, "send", record)
    run(f"calibrate {name} fresh.csv -l fault --seed 0 --no-header", 1)
    run(f"evaluate {name} fresh.csv -l fault", 1)
    assert sent == [
        {"label_column": "fault", "seed": 0, "header": False},
        {"label_column": "fault"},
    ]


def test_a_short_label_fails_the_gate_and_the_monitor(server, run, name):
    probabilities_model(server, name, 1500, scope="label")
    data = one_label_short(server, name)
    Path("rows.csv").write_bytes(as_csv(CLASSES, **data))
    gate = f"evaluate {name} rows.csv -l label --min-coverage"
    assert "for cow (0.730)" in run(f"{gate} 0.85", 3).stderr
    run(f"{gate} 0.7")
    label(server, name, *serve(server, name, len(data["rows"]), data=data)[:2])
    assert ["undercovering", "for", "cow"] in map(
        str.split, run(f"monitor {name}", 3).stdout.splitlines()
    )


def test_size_and_decisions_have_gates(server, run, name):
    probabilities_model(server, name, 3000)
    Path("rows.csv").write_bytes(as_csv(CLASSES, **outputs(1000, 1)))
    assert (
        "--max-error" in run(f"evaluate {name} rows.csv -l label --min-decided-rate 0.1", 2).stderr
    )
    gate = f"evaluate {name} rows.csv -l label --max-error 0.2"
    report = json.loads(run(f"{gate} --json").stdout)
    limits = [
        ("--max-size", report["mean_size"], -0.01),
        ("--min-decided-rate", report["decided_rate"], 0.01),
        ("--max-decided-error", report["decided_error"], -0.01),
    ]
    run(" ".join([gate, *(f"{flag} {value}" for flag, value, _ in limits)]))
    for flag, value, step in limits:
        assert f"{value:.6g}" in run(f"{gate} {flag} {value + step}", 3).stderr
    Path("sure.csv").write_bytes(as_csv(CLASSES, [[0, 1, 0]]))
    assert run(f"predict {name} sure.csv --max-error 0.2").stdout.split()[1].endswith(",bee")


def test_many_small_healthy_labels_pass_the_gate(server, run, name):
    classes = [f"c{at}" for at in range(50)]
    probabilities_model(server, name, 1500, classes, scope="label")
    Path("rows.csv").write_bytes(as_csv(classes, **outputs(5000, 1, classes)))
    report = json.loads(run(f"evaluate {name} rows.csv -l label --min-coverage 0.87 --json").stdout)
    assert min(each["coverage"] for each in report["by_label"]) < 0.8


def test_picked_labels_have_an_exit_code_of_their_own(server, run, name):
    probabilities_model(server, name)
    picked = [row[:2] for row in zip(*serve(server, name, 500), strict=True) if len(row[2]) > 1]
    label(server, name, *zip(*picked, strict=True))
    assert "unverified" in run(f"monitor {name}", 5).stdout


def test_push_converts_joblib_and_sends_skops(run, name):
    model, (rows, labels) = pumps.pipeline(), pumps.frame(50, 1)
    joblib.dump(model, "model.joblib")
    Path("model.skops").write_bytes(to_skops(model))
    rows.assign(fault=labels).to_csv("rows.csv", index=False)
    assert json.loads(run(f"push {name} model.joblib rows.csv -l fault --json").stdout)["n"] == 50
    assert "not calibrated" in run(f"push {name} model.skops").stdout
    assert "skops" in run(f"push {name} rows.csv", 1).stderr


@pytest.mark.slow
def test_jobs_are_listed_waited_for_and_cancelled(run, name):
    start = f"fit {name} train.csv --no-wait --json"
    slow = json.loads(run(f"{start} -l fault --method jackknife_plus").stdout)["id"]
    run(f"jobs {slow} --cancel")
    assert "cancelled" in run(f"jobs {slow} --wait", 1).stderr
    quick = json.loads(run(f"{start} {QUICK}").stdout)["id"]
    assert json.loads(run(f"jobs {quick} --wait --json").stdout)["n"] == 600
    assert "2/2" in run(f"jobs {quick}").stdout
    listed = run(f"jobs --model {name}").stdout.splitlines()[2:]
    assert [line.split()[0] for line in listed] == [quick, slow]


def test_failures_have_their_exit_codes_and_spare_files(run, monkeypatch):
    monkeypatch.setattr("coverset_client.transport._LONGEST_PAUSE_SECONDS", 0)
    assert json.loads(run("models nothing --json", 1).stdout)["code"] == "not_found"
    assert "Cannot reach" in run(f"models --url http://127.0.0.1:{free_port()}", 4).stderr
    before = Path("new.csv").read_bytes()
    run("predict iris new.csv -o new.csv", 2)
    run("predict nothing test.csv -o new.csv", 1)
    assert Path("new.csv").read_bytes() == before
    for line in ("jobs --wait", "push x new.csv new.csv", "predict iris nothing.csv"):
        run(line, 2)
    run("evaluate iris test.csv -l fault --min-coverage nan", 2)


def test_labels_stay_text_and_warnings_go_to_standard_error(server, run, name):
    classes = ["[bold]a[/x]", "\x1b[2Jb"]
    probabilities_model(server, name, n=12, classes=classes)
    rows, labels = outputs(20, 1, classes).values()
    pd.DataFrame(rows, columns=classes).assign(y=labels).to_csv("rows.csv", index=False)
    shown = run(f"evaluate {name} rows.csv -l y").stdout
    assert classes[0] in shown
    assert r"\x1b[2Jb" in shown
    result = run(f"predict {name} rows.csv --alpha 0.01")
    assert "too_few_rows" in result.stderr
    assert len(result.stdout.splitlines()) == 21


def test_a_terminal_gets_a_progress_bar(run, name):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "coverset", "fit", name, "train.csv", *QUICK.split(), "--json"]
    env, drawn = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=env) as process:
        os.close(terminal)
        with suppress(OSError):
            while piece := os.read(screen, 4096):
                drawn += piece
        os.close(screen)
        assert json.load(process.stdout)["version"] == 1
    assert b"Fitting" in drawn
    assert b"100%" in drawn


def test_help_imports_nothing_slow():
    script = (
        "import sys; from coverset.cli.main import app\n"
        "app(['fit', '--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "--estimator" in loaded
    assert not {"httpx", "rich", "numpy", "fastapi", "msgspec"}.intersection(loaded)
