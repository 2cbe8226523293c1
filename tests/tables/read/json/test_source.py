import math
import pickle
import subprocess
import sys

import pytest

from coverset.errors import InvalidInput, TooLarge, UnknownLabel
from coverset.settings import Limits
from coverset.tables.schema import Column, Schema
from tests.tables.examples import PARCELS, UNNAMED, codes_of, from_json, rows_of

GOOD = [1.5, 2, "EU"]
# A few rows and many take different paths.
SIZES = pytest.mark.parametrize("before", [0, 40])


def test_columns_are_bound_by_name_and_others_are_not_read():
    record = {"region": "NA", "note": {"any": []}, "price": True, "mass": 9}
    for fields in ({"records": [record]}, {"rows": [[*record.values()]], "columns": [*record]}):
        assert rows_of(from_json(**fields).read(PARCELS).table) == [[9, 1, "NA"]]


@SIZES
def test_null_is_missing_alone_and_beside_other_values(before):
    table = from_json(rows=[GOOD] * before + [[None, 1, None]]).read(PARCELS).table
    assert rows_of(table)[-1] == [None, 1, None]


@SIZES
def test_ignored_column_keeps_its_position_and_may_be_absent_by_name(before):
    schema = Schema((Column("id", "ignored"), Column("a"), Column("note", "ignored")))
    for fields in ({"rows": [["k", 2, {}]] * (before + 1)}, {"records": [{"a": 2}] * (before + 1)}):
        assert rows_of(from_json(**fields).read(schema).table)[-1] == [None, 2, None]


@SIZES
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["1", 2, "EU"], "'mass': '1' is a string"),
        ([1, [2], "EU"], r"'price': \[2\] is not a single value"),
        ([1, 2, {"a": 1}], "'region'.*not a single value"),
        ([1e39, 2, "EU"], "'mass'.*out of range"),
        ([10**400, 2, "EU"], "'mass'.*out of range"),
        ([None, math.nan, "EU"], "'price': nan is out of range"),
        ([1, -math.inf, "EU"], "'price': -inf is out of range"),
        ([1, 2, math.nan], "'region': nan is out of range"),
    ],
)
def test_bad_cell_is_named(before, row, message):
    with pytest.raises(InvalidInput, match=rf"rows\[{before}\], column {message}"):
        from_json(rows=[GOOD] * before + [row]).read(PARCELS)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "either `rows`"),
        ({"rows": [GOOD], "records": [{}]}, "not both"),
        ({"rows": []}, "`rows` is empty"),
        ({"rows": "abc"}, "`rows` is 'abc'"),
        ({"rows": [1, 2, 3]}, r"rows\[0\] is 1"),
        ({"rows": [[]]}, r"rows\[0\] is \[\]"),
        ({"rows": [GOOD, "abc"]}, r"rows\[1\] is 'abc'"),
        ({"rows": [GOOD, [1]]}, r"rows\[1\] has 1 values, but rows\[0\] has 3"),
        ({"rows": [[1, 2]]}, "2 columns, but the model takes 3"),
        ({"rows": [[1, 2]], "columns": ["mass", "price"]}, "lacks the column 'region'"),
        ({"rows": [[1, 2]], "columns": ["mass", "mass"]}, "'mass' twice"),
        ({"rows": [[1]], "columns": [*PARCELS.names]}, "but `columns` names 3"),
        ({"records": [GOOD]}, r"records\[0\] is \["),
        ({"records": [{"mass": 1, "price": 2}]}, r"records\[0\] lacks the column 'region'"),
        ({"records": [{"a": 1}], "columns": ["a"]}, "goes with `rows`"),
        ({"rows": [GOOD], "labels": [1, 2]}, "`labels` has 2 entries for 1 rows"),
        ({"rows": [GOOD], "labels": [None]}, r"labels\[0\] is null"),
        ({"rows": [GOOD], "groups": [[1]]}, r"groups\[0\] is \[1\]"),
        ({"rows": [GOOD], "ids": []}, "`ids` has 0 entries"),
        ({"rows": [GOOD], "u": [1.5]}, r"u\[0\] is 1.5"),
    ],
)
def test_bad_request_names_the_cause(fields, message):
    with pytest.raises(InvalidInput, match=message):
        from_json(**fields).read(PARCELS, [1, 2])


@SIZES
@pytest.mark.parametrize("cells", [[None, "a"], [1, None], [2, "a"], [1, "b"]])
def test_model_that_refuses_missing_or_unseen_cells(before, cells):
    strict = {"takes_missing": False, "takes_unseen": False}
    schema = Schema(
        (Column("n", "number", (1.0,), **strict), Column("s", "category", ("a",), **strict))
    )
    column = "s" if cells[0] == 1 else "n"
    with pytest.raises(InvalidInput, match=rf"rows\[{before}\], column '{column}'"):
        from_json(rows=[[1, "a"]] * before + [cells]).read(schema)


def test_unseen_categories_warn_and_text_does_not():
    schema = Schema(
        (Column("n", categories=(1.0,)), Column("c", "category", ("a",)), Column("t", "text"))
    )
    reading = from_json(rows=[[1, "a", " Hi"], [5, "z", "yo"]]).read(schema)
    assert rows_of(reading.table) == [[1, "a", " Hi"], [5, "z", "yo"]]
    assert codes_of(reading.warnings) == ["unseen_category"] * 2
    assert "'c' holds 'z'" in reading.warnings[1].message


@pytest.mark.parametrize(
    ("categories", "cell", "expected"),
    [
        (("4",), 4.0, "4"),
        (("4.0",), 4, "4.0"),
        (("007", "7"), 7, "7"),
        (("007", "07"), 7, "7"),
        (("1", "True"), True, "True"),
        (("1",), True, "true"),
        (("Male",), " MALE ", "Male"),
        (("ab", "AB"), "Ab", "Ab"),
        (("caf\u00e9",), "cafe\u0301", "caf\u00e9"),
    ],
)
def test_category_matches_where_only_one_fits(categories, cell, expected):
    schema = Schema((Column("c", "category", categories),))
    assert rows_of(from_json(rows=[[cell]]).read(schema).table) == [[expected]]


@pytest.mark.parametrize(
    ("names", "expected"), [("a b", [1, 2]), ("x1 x0", [2, 1]), ("x1 x2", [1, 2])]
)
def test_unnamed_model_binds_by_position_unless_the_names_are_its_own(names, expected):
    assert rows_of(from_json(rows=[[1, 2]], columns=names.split()).read(UNNAMED).table) == [
        expected
    ]


def test_records_never_bind_by_position():
    with pytest.raises(InvalidInput, match="'x0'"):
        from_json(records=[{"a": 1, "b": 2}]).read(UNNAMED)


@pytest.mark.parametrize("classes", [(10, 20), ("ant", "bee"), (False, True), (0.5, 1.5)])
def test_labels_of_any_type_become_positions(classes):
    source = from_json(rows=[GOOD] * 3, labels=[classes[1], classes[0], classes[1]])
    for reading in (source.read(PARCELS, classes), source.read(PARCELS, new_classes=True)):
        assert reading.labels.tolist() == [1, 0, 1]
        assert repr(reading.classes) == repr(classes)


@pytest.mark.parametrize(("labels", "classes"), [([1, True], (0, 1)), ([True, 1], (False, True))])
def test_true_is_not_one(labels, classes):
    source = from_json(rows=[GOOD] * 2, labels=labels)
    with pytest.raises(UnknownLabel, match=r"labels\[1\]"):
        source.read(PARCELS, classes)
    with pytest.raises(InvalidInput, match="one type"):
        source.read(PARCELS, new_classes=True)


def test_new_classes_follow_the_known_ones():
    source = from_json(rows=[GOOD] * 3, labels=[10, 5.0, 2], groups=[4.0, "4", True])
    reading = source.read(PARCELS, [5], new_classes=True)
    assert (reading.classes, reading.labels.tolist()) == ((5, 2, 10), [2, 0, 1])
    assert reading.groups == ["4", "4", "true"]


def test_schema_without_columns_reads_only_the_lists():
    reading = from_json(records=[{"a": 1}], labels=["x"], ids=["k"]).read(Schema(()), ["x"])
    assert (reading.table.values.shape, reading.ids) == ((1, 0), ["k"])


@pytest.mark.parametrize("limit", ["max_rows", "max_columns", "max_cells", "max_classes"])
def test_limits(limit):
    with pytest.raises(TooLarge, match=f"COVERSET_{limit.upper()}"):
        source = from_json(Limits(**{limit: 2}), rows=[GOOD] * 3, labels=[1, 2, 3])
        source.read(PARCELS, new_classes=True)


def test_schema_can_be_pickled_after_use():
    from_json(rows=[GOOD]).read(PARCELS)
    assert pickle.loads(pickle.dumps(PARCELS)) == PARCELS


def test_json_needs_no_file_libraries():
    code = (
        "import sys; import coverset.tables.read.json.source;"
        "from coverset.tables import combine, csv_output, fingerprint;"
        "print({'pandas', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
