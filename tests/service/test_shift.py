"""Calibrating with `shift`, through every door."""

import json
from contextlib import closing

import joblib
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from coverset.cli.main import app
from coverset.service.context import Service
from coverset.service.manifests import import_manifests
from coverset.settings import Settings
from coverset_client import Client
from tests.monitoring.traffic import label, monitor, serve, wards
from tests.samples import CLASSES, as_csv, blobs, coverage, outputs, probabilities_model
from tests.servers import ok


def harder(n, seed, make=outputs):
    """Most of the rows that the model is sure of no longer come."""
    data = make(5 * n, seed)
    tops = np.array([max(row[:3]) for row in data["rows"]])
    kept = np.flatnonzero((tops < 0.65) | (np.random.default_rng([seed, 2]).random(5 * n) < 0.1))[
        :n
    ]
    return data | {field: [data[field][at] for at in kept] for field in ("rows", "labels")}


def refusal(response, code="invalid_input"):
    assert response.json().get("code") == code, response.text
    return response.json()["detail"]


def test_served_rows_repair_coverage_and_monitoring_expects_their_like(server, name):
    plain = probabilities_model(server, name, 3000, score="lac", alpha=0.3, max_error=0.2)
    _, labels, sets = serve(server, name, 1500, 1, harder(1500, 1))
    assert coverage(sets, labels) < 0.62
    assert monitor(server, name)["drift"]["confidence"]

    request = {**outputs(3000, 0), "shift": "covariate", "target": {"served": 1200}}
    tried = ok(server.post(name, "calibrate", **request, dry_run=True))
    assert tried["guarantee"]["proven"] is None
    assert tried["candidate"]["mean_size"] > 1.1 * plain["mean_size"]
    made = ok(server.post(name, "calibrate", **request), 201)
    assert (made["shift"], made["target_n"], made["activated"]) == ("covariate", 1200, True)
    assert 1000 < made["effective_n"] == tried["effective_n"] < 2000
    assert made["guarantee"]["proven"] is made["coverage_floor"] is None

    new = harder(3000, 2)
    ids, labels, sets = serve(server, name, 3000, 2, new)
    assert 0.66 < coverage(sets, labels) < 0.74
    label(server, name, ids, labels)
    report = monitor(server, name)
    assert (report["status"], report["warnings"]) == ("ok", [])
    assert report["mean_size"] == pytest.approx(made["mean_size"], rel=0.06)
    assert ok(server.post(name, "evaluate", **new))["verdict"]["status"] != "undercovering"
    answer = ok(server.post(name, "predict_set", rows=new["rows"][:1]))
    assert answer["decision_guarantee"]["proven"] is False

    after = ok(server.post(name, "calibrate", **outputs(100, 3), mode="append"), 201)
    assert (after["shift"], after["effective_n"], after["guarantee"]["proven"]) == (None, None, 0.7)


def test_a_new_shift_excuses_larger_sets_and_the_same_does_not(server, name):
    probabilities_model(server, name, 1000, score="lac", alpha=0.3)

    def went_live(data, shift):
        request = {**data, "shift": shift, "target": {"rows": data["rows"]}}
        return ok(server.post(name, "calibrate", **request), 201)["activated"]

    # Their sets hold every label, and `live` covers as many of them as it should.
    blunt = {"rows": [[0.5, 0.25, 0.25]] * 21, "labels": ["ant"] * 14 + ["bee"] * 7}
    assert went_live(outputs(1000, 1), "covariate")
    assert not went_live(blunt, "covariate")
    assert went_live(blunt, "label")


@pytest.mark.parametrize("scope", ["label", "label_max", "group", "difficulty"])
def test_every_scope_works_or_says_why_not(server, name, scope):
    ok(server.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    make = wards if scope == "group" else outputs
    options = {"group_by": "ward"} if scope == "group" else {"scope": scope}
    request = {**make(1500, 0), **options, "target": {"rows": harder(400, 1, make)["rows"]}}
    by_label = server.post(name, "calibrate", **request, shift="label")
    if scope.startswith("label"):
        assert "any mix of classes" in refusal(by_label)
    else:
        ok(by_label, 201)
    ok(server.post(name, "calibrate", **request, shift="covariate"), 201)
    new = harder(1000, 2, make)
    ids, labels, sets = serve(server, name, 1000, 2, new)
    assert coverage(sets, labels) > 0.88
    label(server, name, ids, labels)
    assert monitor(server, name)["status"] == "ok"
    assert ok(server.post(name, "evaluate", **new))["verdict"]["status"] != "undercovering"


def test_a_random_sample_of_the_new_class_mix_does_not_look_picked(server, name):
    def mostly_ants(n, seed):
        data = outputs(4 * n, seed)
        kept = [at for at, each in enumerate(data["labels"]) if each == "ant" or at % 10 == 0][:n]
        return {field: [values[at] for at in kept] for field, values in data.items()}

    probabilities_model(
        server, name, 2000, shift="label", target={"rows": mostly_ants(1000, 1)["rows"]}
    )
    ids, labels, _ = serve(server, name, 2000, 2, mostly_ants(2000, 2))
    label(server, name, ids[::3], labels[::3])
    assert monitor(server, name)["status"] == "ok"


def test_bad_requests_name_their_cause(server, name):
    probabilities_model(server, name)
    rows = outputs(50, 2)["rows"]

    def send(**fields):
        return server.post(name, "calibrate", **outputs(200, 1), **fields)

    assert "go together" in refusal(send(shift="label"))
    assert "go together" in refusal(send(target={"rows": rows}))
    assert "either" in refusal(send(shift="label", target={"rows": rows, "served": 5}))
    assert "In the target" in refusal(send(shift="label", target={"rows": [*rows, [9, 9, 9]]}))
    assert "In the target" in refusal(send(shift="label", target={"rows": 7}))
    assert "confidence" in refusal(send(shift="label", target={"rows": rows}, confidence=0.9))
    assert "`ids`" in refusal(send(shift="label", target={"served": 99}), "too_few_rows")
    far = {"rows": [[0.34, 0.33, 0.33]] * 100}
    assert "too far" in refusal(send(shift="covariate", target=far), "too_few_rows")


@pytest.mark.filterwarnings("ignore::coverset_client.errors.CoversetWarning")
def test_records_files_the_client_and_the_command_agree(server, name, tmp_path):
    probabilities_model(server, name)
    data, rows = outputs(400, 1), outputs(200, 2)["rows"]
    labelled, target = tmp_path / "labelled.csv", tmp_path / "target.csv"
    labelled.write_bytes(as_csv(CLASSES, **data))
    target.write_bytes(as_csv(CLASSES[::-1], [row[::-1] for row in rows]))
    records = [dict(zip(CLASSES, row, strict=True)) for row in rows]
    serve(server, name, 200, 2)
    with Client(server.url) as client:
        made = [
            client.calibrate(name, *arguments, shift="label", **options).threshold
            for arguments, options in [
                (data.values(), {"target": np.array(rows)}),
                (data.values(), {"target": {"records": records}}),
                (data.values(), {"target": {"outputs": records}}),
                ((labelled, "label"), {"target": {"rows": np.array(rows)}}),
                ((labelled, "label"), {"target_file": target}),
            ]
        ]
        plain = client.calibrate(name, labelled, "label").threshold
    command = f"calibrate {name} {labelled} -l label --shift label --json --url {server.url}"
    for flags in (f"--target-file {target}", """--target '{"served": 500}'"""):
        result = CliRunner().invoke(app, f"{command} {flags}")
        assert result.exit_code == 0, result.output
        made.append(json.loads(result.stdout)["threshold"])
    assert made == pytest.approx([made[0]] * 7)
    assert made[0] != plain


@pytest.mark.slow
def test_a_manifest_follows_its_target_file(tmp_path):
    joblib.dump(LogisticRegression().fit(*blobs(100, 0).values()), tmp_path / "m.joblib")
    (tmp_path / "rows.csv").write_bytes(as_csv(["a", "b", "c"], **blobs(300, 1)))
    (tmp_path / "m.toml").write_text(
        'model = "m.joblib"\nfile = "rows.csv"\nlabel_column = "label"\n'
        'shift = "covariate"\ntarget_file = "now.csv"\n'
    )
    with closing(Service(Settings(models_dir=tmp_path))) as service:
        for n in (100, 100, 150):
            (tmp_path / "now.csv").write_bytes(as_csv(["a", "b", "c"], blobs(n, 2)["rows"]))
            assert import_manifests(service, lambda: False) == {}
        versions = service.registry.model("m").versions
    assert [each.record.calibration.target_n for each in versions] == [100, 150]
