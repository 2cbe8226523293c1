"""Encodings, packing, dialects and lists."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from coverset.errors import InvalidInput, TooLarge, UnsupportedFormat
from coverset.settings import Limits
from coverset.tables.schema import Column, Schema
from tests.tables.examples import UNNAMED, codes_of, from_file, json_lines, parquet, rows_of

PLAIN = b"mass,town,y\n1.5,New York,a\n2.5,Rome,b\n"


def zipped(*contents):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._0.csv", b"\0")
        for at, content in enumerate(contents):
            archive.writestr(f"{at}.csv", content)
    return data.getvalue()


def npy(array):
    data = io.BytesIO()
    np.save(data, array)
    return data.getvalue()


def learn(data, label_column="y", **options):
    source = from_file(data, label_column=label_column, **options)
    return source.read(source.infer_schema()[0], new_classes=True)


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped]
PACKERS.append(lambda data: pa.compress(data, "zstd", asbytes=True))


@pytest.mark.parametrize("pack", PACKERS)
def test_a_packed_file_is_read_within_the_limit(pack):
    assert rows_of(learn(pack(PLAIN)).table) == rows_of(learn(PLAIN).table)
    with pytest.raises(TooLarge, match="unpacked"):
        from_file(pack(PLAIN * 1000), Limits(max_unpacked_bytes=10_000))
    with pytest.raises(InvalidInput, match="damaged"):
        from_file(pack(PLAIN * 1000)[:30])


@pytest.mark.parametrize(
    "text",
    [
        'mass town y\n1.5 "New York" a\n2.5 Rome b\n',
        "  mass  town      y\r\n   1.5  New York  a \r\n   2.5  Rome      b\r\n",
        '"mass" "town" "y"\n"1" 1.5 "New York" "a"\n"2" 2.5 "Rome" "b"\n',
        "mass,town,y\n1,1.5,New York,a\n2,2.5,Rome,b\n",
        "mass\ttown\ty\nr7\t1,5\tNew York\ta\nr9\t2,5\tRome\tb\n",
        "'mass','town','y'\n'1.5','New York','a'\n'2.5','Rome','b'\n",
        "mass; town; y\n1.5; 'New York'; 'a'\n2.5; 'Rome'; 'b'\n",
        "'mass' 'town' 'y'\n'1.5' 'New York' 'a'\n'2.5' 'Rome' 'b'\n",
    ],
)
def test_dialects_give_the_same_table(text):
    reading = learn(text)
    assert (reading.table.schema.names, reading.classes) == (("mass", "town"), ("a", "b"))
    assert rows_of(reading.table) == [[1.5, "New York"], [2.5, "Rome"]]


@pytest.mark.parametrize(
    ("lines", "cells"),
    [
        (["my card", "lost pin"], None),
        (["'tis late", "the dogs'"], None),
        (["'it''s, \"so\"'", "'don't'"], ['it\'s, "so"', "don't"]),
    ],
)
def test_a_column_of_phrases_stays_whole(lines, cells):
    source = from_file("\n".join(["the note", *lines]))
    table = source.read(Schema((Column("the note", "text"),))).table
    assert table.cells(0).tolist() == (cells or lines)


def test_a_model_that_learnt_the_quotes_still_knows_its_values():
    schema = Schema((Column("'town'", "category", ("'Oslo'", "'Rome'")),))
    reading = from_file("'town','y'\n'Rome','b'\n", label_column="y").read(schema, ["'a'", "'b'"])
    assert (rows_of(reading.table), reading.labels.tolist()) == ([["'Rome'"]], [1])


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1252", ["Besançon", "São Tomé"]),
        ("cp1252", ["é", "don\u2019t"]),
        ("cp1250", ["Wrocław", "Łódź"]),
        ("cp1251", ["Москва столица", "Нижний Новгород"]),
        ("cp932", ["東京のまち", "さいたま市"]),
    ],
)
def test_a_guessed_encoding_is_named(encoding, towns):
    data = f"town,y\n{towns[0]},a\n{towns[1]},b\n".encode(encoding)
    reading = learn(data)
    assert reading.table.cells(0).tolist() == towns
    assert codes_of(reading.warnings) == ["encoding_guessed"]
    assert encoding in reading.warnings[0].message
    assert learn(data, encoding=encoding).warnings == []


def test_utf8_with_a_flaw_is_not_garbled():
    with pytest.raises(InvalidInput, match="line 4 is not UTF-8"):
        learn("town,y\nGenève,a\nZürich,b\n".encode() + b"caf\xe9,a\n")


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"% iris\n\n@RELATION iris\n@attribute a numeric\n@data\n1\n", "ARFF"),
        (b"$FL2@(#) IBM SPSS STATISTICS\0\0", "SPSS"),
        (b'{\n  "a": [1, 2]\n}', "JSON"),
        (b'{"a":{"0":1,"1":2},"y":{"0":"a","1":"b"}}', "JSON"),
        (b'{"n": 2, "data": [[1, 2], [3, 4]]}', "JSON"),
        (zipped(PLAIN, PLAIN), "zip archive"),
        (npy(np.zeros((2, 2, 2))), "NumPy"),
        (npy(np.array([{}])), "NumPy"),
    ],
    ids=range(8),
)
def test_a_format_that_is_not_read_is_named(data, name):
    with pytest.raises(UnsupportedFormat, match=name):
        from_file(data)


def as_lines(columns):
    rows = zip(*columns.values(), strict=True)
    return json_lines(dict(zip(columns, row, strict=True)) for row in rows)


@pytest.mark.parametrize("write", [parquet, as_lines])
def test_lists_of_one_length_are_columns(write):
    data = write({"v": [[1, 2.5], None, [3, 4]], "y": ["a", "b", "a"]})
    rows, table = [[1, 2.5], [None, None], [3, 4]], learn(data).table
    assert (table.schema.names, rows_of(table)) == (("v[0]", "v[1]"), rows)
    for schema in (table.schema, UNNAMED, Schema((Column("cat"), Column("dog")))):
        assert rows_of(from_file(data).read(schema).table) == rows
    with pytest.raises(InvalidInput, match="have 3 entries"):
        from_file(write({"v": [[1, 2, 3]]})).read(table.schema)
    with pytest.raises(InvalidInput, match="not all of one length"):
        learn(write({"v": [[1, 2], [3]], "y": ["a", "b"]}))


@pytest.mark.parametrize("order", "CF")
def test_a_numpy_matrix_is_its_columns(order):
    reading = learn(npy(np.array([[1.5, 2, 0], [3, 4, 1]], ">f4", order=order)), "3")
    assert (rows_of(reading.table), reading.classes) == ([[1.5, 2], [3, 4]], (0, 1))
