import csv
import io

import pytest

from coverset.errors import InvalidInput
from coverset.tables.schema import Column, Schema
from tests.shared_data import shared_file
from tests.tables.examples import (
    PARCELS,
    UNNAMED,
    assert_same,
    codes_of,
    from_file,
    from_json,
    rows_of,
)

COUNT = range(60)
USEFUL = [row * 7 % 11 + 0.5 for row in COUNT]


@pytest.fixture(params=["json", "csv"])
def source_of(request):
    def build(**columns):
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        if request.param == "json":
            return from_json(rows=rows, columns=[*columns])
        text = io.StringIO()
        csv.writer(text).writerows([columns, *rows])
        return from_file(text.getvalue())

    return build


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("n", [row + 1 for row in COUNT], "a row counter"),
        ("userId", [row * 37 % 101 for row in COUNT], "an id"),
        ("key", [f"k{row}" for row in COUNT], "an id"),
        (
            "day",
            [f"0{row % 3 + 1}/04/2024" for row in COUNT],
            "'01/04/2024' could have the day or the month first. Write dates like 2024-03-31",
        ),
        ("one", [1] * 60, "constant"),
        ("site", ["a"] * 60, "constant"),
        ("blank", [None] * 60, "empty"),
    ],
)
def test_useless_column_keeps_its_position_and_is_reported(source_of, name, cells, reason):
    schema, warnings = source_of(**{name: cells}, a=USEFUL).infer_schema()
    assert schema == Schema((Column(name, "ignored"), Column("a")))
    assert codes_of(warnings) == ["columns_ignored"]
    assert f"'{name}' ({reason})" in warnings[0].message


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        ([row * 37 % 101 for row in COUNT], ()),
        ([row % 24 for row in COUNT], ()),
        ([True, False] * 30, ()),
        ([1, None] * 30, ()),
        (["02134", "90210"] * 30, ("02134", "90210")),
        (["NA", "EU", None] * 20, ("EU", "NA")),
        (["male", "Male ", "male", "None"] * 15, ("None", "male")),
        (["AA", "Aa", "aa"] * 20, ("AA", "Aa", "aa")),
    ],
)
def test_useful_column_is_kept(source_of, cells, categories):
    source = source_of(a=USEFUL, b=cells)
    schema, warnings = source.infer_schema()
    assert schema.columns[1] == Column("b", "category" if categories else "number", categories)
    assert warnings == source.read(schema).warnings == []


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*USEFUL[:59], "oops"], "'oops' is not a number"),
        ([f"{row}.5 {'lb' if row else 'kg'}" for row in COUNT], "'1.5 lb' is in 'lb'"),
    ],
)
def test_numbers_never_silently_become_categories(source_of, cells, message):
    source = source_of(a=USEFUL, b=cells)
    with pytest.raises(InvalidInput, match=f"column 'b': {message}"):
        source.infer_schema()
    assert source.infer_schema(["b"])[0].names == ("a",)


def test_scale_with_a_word_is_a_category_and_says_so(source_of):
    schema, warnings = source_of(children=[0, 1, 2, "3+"] * 15).infer_schema()
    assert schema.columns[0].categories == ("0", "1", "2", "3+")
    assert codes_of(warnings) == ["mixed_column"]


def test_counter_stays_when_it_is_all_there_is(source_of):
    assert source_of(n=list(COUNT)).infer_schema() == (Schema((Column("n"),)), [])


def test_nothing_left_or_unknown_exclusion(source_of):
    with pytest.raises(InvalidInput, match="No column is left"):
        source_of(a=[1] * 60).infer_schema()
    with pytest.raises(InvalidInput, match="`exclude` names 'b'"):
        source_of(a=USEFUL).infer_schema(["b"])


def test_known_columns_come_first_and_keep_their_kinds():
    source = from_file("new,REGION,Price,mass,y\n1,007,2,3,a\n2,NA,3,4,b\n", label_column="y")
    schema, _ = source.infer_schema(known=PARCELS)
    assert schema.names == ("mass", "price", "region", "new")
    assert rows_of(source.read(schema, "ab").table) == [[3, 2, "007", 1], [4, 3, "NA", 2]]


def test_rows_without_names_take_the_known_ones_and_can_lose_a_column():
    for source in (from_json(rows=[[1, 2, "EU"], [3, 5, "NA"]]), from_file("1,2,EU\n3,5,NA\n")):
        schema, _ = source.infer_schema(["price"], PARCELS)
        assert (schema.names, schema.named) == (("mass", "region"), True)
        assert rows_of(source.read(schema).table) == [[1, "EU"], [3, "NA"]]


def test_column_to_group_by():
    for source in (
        from_json(rows=[[1, 2, "b"], [3, 4, "a"]]),
        from_json(records=[{"site": "b", "x0": 1, "x1": 2}, {"site": "a", "x0": 3, "x1": 4}]),
        from_file("site,p,q\nb,1,2\na,3,4\n"),
    ):
        site = source.infer_column("site", UNNAMED)
        assert site == Column("site", "category", ("a", "b"), feature=False)
        table = source.read(Schema((*UNNAMED.columns, site), named=False)).table
        assert rows_of(table) == [[1, 2, "b"], [3, 4, "a"]]
    with pytest.raises(InvalidInput, match="lacks the column 'site'"):
        from_json(rows=[[1, 2]]).infer_column("site", UNNAMED)


def read_public(name, label_column):
    source = from_file(shared_file(f"data/{name}.csv").read_bytes(), label_column=label_column)
    return source.read(source.infer_schema()[0], new_classes=True)


@pytest.mark.parametrize(
    ("name", "label_column", "rows", "used", "classes"),
    [
        ("mice_protein", "class", 1080, 80, 8),
        ("penguins_raw", "Species", 344, 12, 3),
        ("winequality-white", "quality", 4898, 11, 7),
        ("ecoli", "8", 336, 7, 8),
    ],
)
def test_public_files_read_as_published(name, label_column, rows, used, classes):
    reading = read_public(name, label_column)
    assert (len(reading.table), len(reading.classes), reading.warnings) == (rows, classes, [])
    assert sum(column.kind != "ignored" for column in reading.table.schema.columns) == used


def test_both_mice_files_give_one_table():
    plain, semicolons = (
        read_public(n, "class") for n in ("mice_protein", "mice_protein_semicolon")
    )
    assert_same(plain.table, semicolons.table)
    assert plain.labels.tolist() == semicolons.labels.tolist()
