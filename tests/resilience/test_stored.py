"""Registries that releases wrote still open, give the same sets, and take more rows."""

import json
import shutil

import numpy as np
import pytest

from tests.monitoring.traffic import monitor
from tests.resilience.make_stored import STORED
from tests.samples import outputs
from tests.servers import Server, ok


def check_decisions(server, case):
    """They are worked out from the stored rows."""
    request = case["request"] | {"max_error": 0.7, "include": ["typicality", "probabilities"]}
    answer = ok(server.post(case["model"], "predict_set", case["selector"], **request))
    tops = [answer["classes"][at] for at in np.argmax(answer["probabilities"], axis=1)]
    assert answer["decisions"] == tops
    assert answer["decision_guarantee"]["proven"] == (case["model"] != "cv_plus")
    if (case["model"], case["selector"]) == ("probabilities", "live"):
        known = np.max(outputs(90, 3)["rows"], axis=1)
        assert answer["typicality"] == [(1 + sum(known <= max(p))) / 91 for p in request["rows"]]


def check_drift(server, cases):
    """The same few rows over and over are unlike any calibration, and must be tested in full."""
    for case in {case["model"]: case for case in cases}.values():
        model, selector = case["model"], case["selector"]
        field = "rows" if "rows" in case["request"] else "records"
        request = {key: value for key, value in case["request"].items() if key != "u"}
        request |= {field: request[field][:1] * 200, "ids": list(map(str, range(200)))}
        ok(server.post(model, "predict_set", selector, **request))
        drift = monitor(server, model, version=selector)["drift"]
        assert drift["columns"]
        assert drift["confidence"] is not None
        assert drift["class_mix"] is not None


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_stored_registry_gives_its_sets_and_takes_more_rows(tmp_path, release):
    folder = tmp_path / "models"
    shutil.unpack_archive(STORED / f"{release}.zip", folder)
    expected = json.loads((folder / "expected.json").read_text())
    assert len(expected["predictions"]) > len(expected["appends"]) > 0
    with Server(folder) as server:
        for case in expected["predictions"]:
            given = ok(
                server.post(case["model"], "predict_set", case["selector"], **case["request"])
            )
            wanted = case["answer"]
            assert (given["version"], given["sets"]) == (wanted["version"], wanted["sets"])
            np.testing.assert_allclose(given["p_values"], wanted["p_values"])
            check_decisions(server, case)
        check_drift(server, expected["predictions"])
        for case in expected["appends"]:
            path = f"/models/{case['model']}/history"
            assert ok(server.http.get(path))["events"] == []
            response = server.post(case["model"], case["route"], mode="append", **case["rows"])
            made = server.refitted(response) if case["route"] == "refit" else ok(response, 201)
            assert made["n"] == case["n"]
            assert ok(server.http.get(path))["events"][-1]["version"] == made["version"]
