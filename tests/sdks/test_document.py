"""openapi.json, which SDKs are generated from."""

import json

from coverset.api.openapi import document
from tests.conftest import ROOT

COMMITTED = (ROOT / "openapi.json").read_bytes()


def test_the_committed_document_is_current():
    current = json.loads(document()) == json.loads(COMMITTED)
    assert current, "Run `python -m coverset.api.openapi`."


def test_each_schema_has_a_name_fit_for_a_class():
    """Two classes of one name would each be called by its module's path."""
    schemas = json.loads(COMMITTED)["components"]["schemas"]
    assert [name for name in schemas if not name.isalnum()] == []


def test_bounds_are_in_json_schemas_words():
    """Pydantic writes a bound that follows a validator under its own name, which none reads."""
    keys = set()
    json.loads(COMMITTED, object_hook=keys.update)
    assert "minimum" in keys
    assert not keys & {"ge", "gt", "le", "lt"}
