"""Errors and warnings say where their cause is, as data."""

import pickle

import orjson
import pytest
from pydantic import TypeAdapter

from coverset.errors import CoversetError, InvalidInput, ResultWarning
from tests.samples import probabilities_model

GOOD = [0.5, 0.3, 0.2]


@pytest.mark.parametrize(
    ("fields", "location"),
    [
        ({"rows": [GOOD, [0.5, "x", 0.2]]}, {"field": "rows", "row": 1, "column": "bee"}),
        ({"rows": [GOOD, [0.5]]}, {"field": "rows", "row": 1}),
        ({"rows": [GOOD, GOOD], "ids": ["a", None]}, {"field": "ids", "row": 1}),
        ({"rows": [GOOD], "ids": ["a", "b"]}, {"field": "ids"}),
        ({"rows": [GOOD], "alpha": 2}, {"field": "alpha"}),
        ({"rows": [GOOD], "alfa": 0.1}, {"field": "alfa"}),
        ({}, None),
    ],
)
def test_a_problem_has_its_location(server, name, fields, location):
    probabilities_model(server, name)
    problem = server.post(name, "predict_set", **fields).json()
    assert problem["code"] == "invalid_input"
    assert problem.get("location") == location
    assert ("location" in problem) == bool(location)


@pytest.mark.parametrize(
    ("options", "location"),
    [
        ({}, {"row": 1, "line": 4, "column": "bee"}),
        ({"id_column": "key"}, {"field": "id_column"}),
        ({"decimal": ";"}, {"field": "decimal"}),
        ({"encoding": "klingon"}, {"field": "encoding"}),
    ],
)
def test_a_files_error_has_its_location(server, client, name, tmp_path, options, location):
    probabilities_model(server, name)
    path = tmp_path / "rows.csv"
    path.write_text("ant,bee,cow\n0.5,0.3,0.2\n\n0.5,much,0.2\n")
    with pytest.raises(InvalidInput) as caught:
        client.predict_set(name, path, **options)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.location, copy.detail) == (location, caught.value.detail)


def test_an_error_without_a_place_has_no_location():
    assert CoversetError("no").location is None


@pytest.mark.parametrize("located", [{}, {"location": {"row": 0}}])
def test_a_warning_is_written_with_a_location_only_if_it_has_one(located):
    stored, adapter = {"code": "c", "message": "m", **located}, TypeAdapter(ResultWarning)
    for warning in (adapter.validate_json(orjson.dumps(stored)), ResultWarning(**stored)):
        assert warning.location == located.get("location")
        assert orjson.loads(orjson.dumps(warning)) == stored
        assert orjson.loads(adapter.dump_json(warning)) == stored
        assert {pickle.loads(pickle.dumps(warning))} == {warning}
