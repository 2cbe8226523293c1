import csv
import datetime
import decimal
import gzip
import io
import pickle
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coverset.errors import CoversetError, InvalidInput, TooLarge, UnsupportedFormat
from coverset.settings import Limits
from coverset.tables.schema import Column, Schema
from tests.tables.examples import (
    PARCELS,
    UNNAMED,
    assert_same,
    from_file,
    from_json,
    json_lines,
    parquet,
    rows_of,
    workbook,
)

NAMES = [*PARCELS.names, "y"]
ROWS = [[1.5, 2, "007", 1], [None, 1.234, "NA", 2], [3, 4, "new", 3]]
NUMBERS = st.none() | st.integers(-(10**9), 10**9) | st.floats(-1e30, 1e30)
STRINGS = st.sampled_from([None, "007", "EU", "NA"]) | st.text('xyé ,;"\n', max_size=6).map(
    "q{}q".format
)
TABLES = st.lists(st.tuples(NUMBERS, NUMBERS, STRINGS, st.integers(1, 3)).map(list), min_size=1)


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([NAMES, *rows])
    return text.getvalue().encode()


WRITERS = {
    "csv": delimited,
    "tsv": lambda rows: delimited(rows, delimiter="\t", quoting=csv.QUOTE_ALL),
    "excel": lambda rows: workbook(data=[NAMES, *rows]),
    "parquet": lambda rows: parquet(
        dict(zip(NAMES, zip(*rows, strict=True), strict=True)), row_group_size=2
    ),
    "json lines": lambda rows: json_lines(dict(zip(NAMES, row, strict=True)) for row in rows),
}


@pytest.mark.parametrize("kind", WRITERS)
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(TABLES)
def test_every_format_gives_the_table_that_json_gives(kind, rows):
    if kind == "excel":
        # A workbook is written with fewer digits than a float has.
        rows = [[float(f"{c:.12g}") if isinstance(c, float) else c for c in row] for row in rows]
    labels = [row[3] for row in rows]
    expected = from_json(rows=rows, columns=NAMES, labels=labels).read(PARCELS, [1, 2, 3])
    reading = from_file(WRITERS[kind](rows), label_column="y").read(PARCELS, [1, 2, 3])
    assert_same(reading.table, expected.table)
    assert reading.labels.tolist() == expected.labels.tolist()


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_infers_the_schema_that_json_does(kind):
    expected = from_json(rows=[row[:3] for row in ROWS], columns=NAMES[:3]).infer_schema()
    rows = [[*row[:2], row[2].replace("NA", "SA"), row[3]] for row in ROWS]
    schema, warnings = from_file(WRITERS[kind](rows), label_column="y").infer_schema()
    assert (schema.columns[:2], warnings) == (expected[0].columns[:2], [])
    assert schema.columns[2:] == (Column("region", "category", ("007", "SA", "new")),)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("limit", ["max_rows", "max_columns", "max_cells", "max_unpacked_bytes"])
def test_limits(kind, limit):
    with pytest.raises(TooLarge, match=f"COVERSET_{limit.upper()}"):
        from_file(WRITERS[kind](ROWS), Limits(**{limit: 2})).read(PARCELS)


@pytest.mark.parametrize("kind", WRITERS)
def test_damaged_file_is_read_or_refused_but_never_crashes(kind):
    random, whole = np.random.default_rng(0), WRITERS[kind](ROWS)
    refused = 0
    for _ in range(150):
        data = bytearray(whole[: random.integers(len(whole))] if random.random() < 0.2 else whole)
        for position in random.integers(len(data), size=2) if data else ():
            data[position] = random.choice(list(b'\0\xff",\n;1a'))
        try:
            source = from_file(bytes(data), label_column="y")
            source.read(source.infer_schema()[0], new_classes=True)
        except CoversetError:
            refused += 1
    assert refused > 20


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.text('01.,;"\n\r a-', max_size=30), st.sampled_from([None, "1", "a"]), st.booleans())
def test_any_text_is_read_or_refused(text, label_column, trains):
    try:
        source = from_file(text, label_column=label_column)
        reading = source.read(source.infer_schema()[0] if trains else UNNAMED, new_classes=True)
    except CoversetError:
        return
    assert 0 < len(reading.table) <= len(text.splitlines())


@pytest.mark.parametrize(
    "data",
    [
        *(pickle.dumps({"rows": [1]}, protocol) for protocol in range(6)),
        pickle.dumps(np.arange(3), 0),
        gzip.compress(gzip.compress(b"a,b\n1,2\n", mtime=0), mtime=0),
        b'[{"a": 1}]',
        b"<!DOCTYPE html><table>",
        bytes(range(256)),
    ],
    ids=range(11),
)
def test_other_files_are_unsupported(data):
    with pytest.raises(UnsupportedFormat):
        from_file(data)


def test_workbook_rows_are_numbered_as_excel_does():
    rows = [[], ["Report"], [], ["x0", "x1"], [1, 2], [], [3, "#DIV/0!"]]
    with pytest.raises(InvalidInput, match="row 7, column 'x1': '#DIV/0!'"):
        from_file(workbook(data=rows)).read(UNNAMED)


def test_choice_of_sheet():
    table = [["x0", "x1"], [1, 2]]
    assert len(from_file(workbook(notes=[["Hi"]], data=table)).read(UNNAMED).table) == 1
    data = workbook(train=table, test=[*table, [3, 4]])
    with pytest.raises(InvalidInput, match="`sheet` to one of 'train', 'test'"):
        from_file(data)
    assert len(from_file(data, sheet="test").read(UNNAMED).table) == 2


def test_number_stored_as_such_is_never_read_as_thousands():
    data = workbook(data=[["x0", "x1"], [1.234, 1], ["1,5", 2]])
    for decimal_mark in (None, ","):
        with pytest.raises(InvalidInput, match="row 3, column 'x0'"):
            from_file(data, decimal=decimal_mark).read(UNNAMED)


def test_stray_cell_in_a_far_corner_is_refused_before_the_sheet_is_laid_out():
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(data)
    with pytest.raises(TooLarge, match="MAX_CELLS"):
        from_file(data.getvalue())


def test_parquet_types():
    data = parquet(
        {
            "a": [decimal.Decimal("0.1"), None],
            "b": pa.array([True, False]),
            "c": pa.array([None, "x"]).dictionary_encode(),
            "d": [datetime.date(2024, 1, 31), None],
            "e": pa.array([0.5, np.nan], pa.float32()),
            "nested": [[1], [2, 3]],
            "__index_level_0__": [5, 3],
        }
    )
    source = from_file(data)
    with pytest.raises(InvalidInput, match="column 'nested'"):
        source.infer_schema()
    assert source.infer_schema(["nested"])[0].names == tuple("abcde")
    schema = Schema((*map(Column, "abe"), Column("c", "category", ("x",)), Column("d", "text")))
    rows = rows_of(from_file(data).read(schema).table)
    assert rows == [[0.1, 1, 0.5, None, "2024-01-31"], [None, 0, None, "x", None]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"x0": 1}', "line 3, column 'x1': the key is lacking"),
        (b'{"x0": 1, "x1": [2]}', "line 3, column 'x1'.*not a single value"),
        (b'{"x0": 1, "x1": NaN}', "line 3 is not valid"),
        (b"[1, 2]", "line 3 is not an object"),
    ],
)
def test_bad_json_line_is_named(line, message):
    with pytest.raises(InvalidInput, match=message):
        from_file(b'{"x0": 1, "x1": 2}\n\n' + line).read(UNNAMED)


def test_json_lines_whose_types_change_far_down():
    records = [{"x0": 1, "x1": None, "pad": "a" * 1000}] * 1500 + [{"x0": 0.5, "x1": 2, "new": 1}]
    rows = rows_of(from_file(json_lines(records)).read(UNNAMED).table)
    assert rows == [[1, None]] * 1500 + [[0.5, 2]]


def test_string_that_a_workbook_stores_once_counts_for_every_cell():
    data = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(data=[["a"]]))) as plain,
        zipfile.ZipFile(data, "w") as archive,
    ):
        cells = '<row><c t="s"><v>0</v></c></row>' * 100
        parts = {name: plain.read(name) for name in plain.namelist()} | {
            "xl/sharedStrings.xml": f"<sst><si><t>{'a' * 30_000}</t></si></sst>",
            "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{cells}</sheetData></worksheet>",
        }
        for name, part in parts.items():
            archive.writestr(name, part)
    with pytest.raises(TooLarge, match="MAX_UNPACKED_BYTES"):
        from_file(data.getvalue(), Limits(max_unpacked_bytes=1_000_000))
