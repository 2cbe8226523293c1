"""openapi.json, which SDKs are generated from."""

import json

from tests.conftest import ROOT

COMMITTED = (ROOT / "openapi.json").read_bytes()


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
