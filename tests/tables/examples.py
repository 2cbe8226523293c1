import io

import numpy as np
import openpyxl
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from coverset.settings import Limits
from coverset.tables.read.files.source import FileSource
from coverset.tables.read.json.source import JsonSource
from coverset.tables.schema import Column, Schema

LIMITS = Limits()
PARCELS = Schema(
    (Column("mass"), Column("price"), Column("region", "category", ("007", "EU", "NA")))
)
UNNAMED = Schema((Column("x0"), Column("x1")), named=False)


def from_json(limits=LIMITS, **fields):
    return JsonSource(limits, **fields)


def from_file(data, limits=LIMITS, **options):
    data = data.encode() if isinstance(data, str) else data
    return FileSource(data, limits, options)


def rows_of(table):
    """Typed rows as plain lists, with None for a missing cell."""
    columns = [table.cells(at).tolist() for at in range(len(table.schema.columns))]
    return [[cell if cell == cell else None for cell in row] for row in zip(*columns, strict=True)]


def assert_same(table, other):
    assert (table.schema, table.unseen) == (other.schema, other.unseen)
    np.testing.assert_array_equal(table.values, other.values)
    for values in (table.values, other.values):
        assert values.flags.c_contiguous
        assert values.flags.writeable


def codes_of(warnings):
    return [warning.code for warning in warnings]


def workbook(**sheets):
    book, data = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def parquet(columns, **options):
    data = io.BytesIO()
    pq.write_table(pa.table(columns), data, **options)
    return data.getvalue()


def json_lines(records):
    return b"\n".join(map(orjson.dumps, records))
