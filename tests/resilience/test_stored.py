"""Registries that releases wrote still open, give the same sets, and take more rows."""

import json
import shutil

import numpy as np
import pytest

from tests.resilience.make_stored import STORED
from tests.servers import Server, ok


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
        for case in expected["appends"]:
            response = server.post(case["model"], case["route"], mode="append", **case["rows"])
            made = server.refitted(response) if case["route"] == "refit" else ok(response, 201)
            assert made["n"] == case["n"]
