import contextlib
from unittest.mock import patch

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coverset.errors import InvalidInput, TooLarge
from coverset.settings import Limits
from coverset.tables.read.json.body import LazyRows, decode_body
from coverset.tables.read.json.source import JsonSource
from tests.tables.examples import LIMITS, UNNAMED, assert_same

TRICKY_TEXT = st.text('a"\\[]{},é', max_size=5)
VALUES = st.recursive(
    st.none() | st.integers(-99, 99) | TRICKY_TEXT,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(TRICKY_TEXT, inner, max_size=3),
    max_leaves=15,
)


def in_tiny_pieces():
    return patch.multiple("coverset.tables.read.json.body", LARGE_BODY_BYTES=0, _PIECE_BYTES=6)


def decode_fully(body, limits=LIMITS):
    return {
        name: [row for piece in value.pieces() for row in piece]
        if isinstance(value, LazyRows)
        else value
        for name, value in decode_body(body, limits).items()
    }


@pytest.fixture(params=[contextlib.nullcontext, in_tiny_pieces])
def either_size(request):
    with request.param():
        yield


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[[1, 2], [3, 4, 5, 6, 7]]",
        b'{"alpha": NaN}',
        b'{"alpha": 1e999}',
        b'{"rows": [[1, 2], [3, Infinity]]}',
        b'{"rows": [[1, 2], [3, 4],]}',
        b'{"rows": [[1, 2], [3, 4]}}',
        b'{"rows": [[1, 2], [3, 4]',
        b'{"rows": [["\xff"], [3, 4]]}',
    ],
)
def test_bad_bodies_are_refused(body):
    with pytest.raises(InvalidInput, match="JSON"):
        decode_fully(body)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("field", [b"rows", b"labels"])
@pytest.mark.parametrize("depth", [32, 5000])
def test_nesting_is_limited(field, depth):
    body = b'{"%s": %s}' % (field, b"[" * depth + b"]" * depth)
    with pytest.raises(TooLarge, match="COVERSET_MAX_NESTING"):
        JsonSource(LIMITS, **decode_body(body, LIMITS)).infer_schema()


@pytest.mark.usefixtures("either_size")
def test_nesting_at_the_limit_passes():
    assert "a" in decode_body(b'{"a": %s}' % (b"[" * 31 + b"]" * 31), LIMITS)


@pytest.mark.parametrize("limit", ["max_rows", "max_columns"])
def test_large_body_is_refused_before_its_rows_are_decoded(limit):
    body = b'{"rows": [[1], [1, 2, not json], [3]]}'
    with in_tiny_pieces():
        with pytest.raises(TooLarge, match=limit.upper()):
            decode_body(body, Limits(**{limit: 2}))
        assert len(decode_body(body, Limits(**{limit: 3}))["rows"]) == 3


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.dictionaries(st.sampled_from(["rows", "labels", "a"]), VALUES), st.data())
def test_pieces_agree_with_one_parse_even_when_a_byte_is_wrong(fields, data):
    body = bytearray(orjson.dumps(fields))
    if data.draw(st.booleans()):
        body[data.draw(st.integers(0, len(body) - 1))] = data.draw(st.sampled_from(b'[]{},"\\ '))
    with in_tiny_pieces():
        try:
            expected = orjson.loads(body)
        except orjson.JSONDecodeError:
            with pytest.raises(InvalidInput):
                decode_fully(bytes(body))
        else:
            assert decode_fully(bytes(body)) == expected


def test_large_body_gives_the_same_table_and_row_numbers():
    rows = np.random.default_rng(0).normal(size=(60_000, 2)).tolist()
    rows[50_000][0] = None
    fields = decode_body(orjson.dumps({"rows": rows}), LIMITS)
    assert isinstance(fields["rows"], LazyRows)
    source = JsonSource(LIMITS, **fields)
    assert source.infer_schema() == (UNNAMED, [])
    assert_same(source.read(UNNAMED).table, JsonSource(LIMITS, rows=rows).read(UNNAMED).table)
    rows[55_555][1] = "x"
    with pytest.raises(InvalidInput, match=r"rows\[55555\], column 'x1'"):
        JsonSource(LIMITS, **decode_body(orjson.dumps({"rows": rows}), LIMITS)).read(UNNAMED)
