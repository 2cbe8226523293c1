"""Text, dates and amounts: how they are told, and that one row is read as the column was."""

import csv
import io
from datetime import date, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coverset.errors import InvalidInput
from coverset.tables.read.dates import read_dates
from coverset.tables.schema import Column, Schema
from coverset.tables.slips import find_slips
from tests.tables.examples import codes_of, from_file, from_json, parquet, rows_of, workbook


def seconds(*parts):
    return (datetime(*parts) - datetime(1970, 1, 1)).total_seconds()


@pytest.fixture(params=["json", "csv", "parquet", "excel"])
def column_of(request):
    """A source with the column `c`, beside one of numbers."""

    def build(cells):
        rows = [[cell, at * 7 % 11] for at, cell in enumerate(cells)]
        if request.param == "json":
            return from_json(records=[{"c": c, "n": n} for c, n in rows])
        if request.param == "parquet":
            return from_file(parquet({"c": cells, "n": [n for _, n in rows]}))
        if request.param == "excel":
            return from_file(workbook(one=[["c", "n"], *rows]), header=True)
        text = io.StringIO()
        csv.writer(text).writerows([["c", "n"], *rows])
        return from_file(text.getvalue())

    return build


def first_column(source, schema=None):
    schema = schema or source.infer_schema()[0]
    return schema, [row[0] for row in rows_of(source.read(schema).table)]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%d-%b-%y"),
        *("%B %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+05:30"),
        *("%m/%d/%Y %I:%M:%S %p", "%d/%m/%Y %H:%M", "%a, %d %b %Y %H:%M:%S GMT"),
    ],
)
@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)))
def test_a_date_is_read_as_it_was_written(spelling, moment):
    texts = [each.strftime(spelling) for each in (moment, datetime(2024, 3, 31))]
    expected = datetime.strptime(texts[0], spelling).timetuple()[:6]
    assert read_dates(texts, None)[0][0] == seconds(*expected)


@pytest.mark.parametrize(("settling", "month", "day"), [("31/03/2024", 2, 1), ("3/31/2024", 1, 2)])
def test_the_column_settles_day_and_month_for_later_rows(column_of, settling, month, day):
    schema, cells = first_column(column_of(["01/02/2024", settling, None]))
    assert schema.columns[0].kind == "date"
    assert cells == [seconds(2024, month, day), seconds(2024, 3, 31), None]
    assert first_column(column_of(["01/02/2024"]), schema)[1] == cells[:1]
    assert first_column(column_of(["2024-03-31"]), schema)[1] == cells[1:2]
    with pytest.raises(InvalidInput, match=r"column 'c'.* as this column has them"):
        column_of(["12/25/2024" if month == 2 else "25/12/2024"]).read(schema)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("01/02/2024", "day or the month first"), ("soon", "not a date"), (45000, "not a date")],
)
def test_a_doubtful_date_is_refused(cell, message):
    with pytest.raises(InvalidInput, match=message):
        from_json(rows=[[cell]]).read(Schema((Column("c", "date"),)))


def test_stored_dates_keep_their_wall_clock():
    moments = [datetime(2024, 3, 31, 9, 30), datetime(2024, 4, 1)]
    zoned = [each.replace(tzinfo=timezone(timedelta(hours=2))) for each in moments]
    expected = [seconds(2024, 3, 31, 9, 30), seconds(2024, 4, 1)]
    for data in (
        parquet({"c": pa.array(moments, pa.timestamp("ns"))}),
        parquet({"c": zoned}),
        workbook(one=[["c", "n"], [moments[0], 1], [date(2024, 4, 1), 2]]),
    ):
        assert first_column(from_file(data))[1] == expected


@pytest.mark.parametrize(
    ("cells", "numbers", "unit"),
    [
        (["$1,250", "$30", "($4)", "-$5", None], [1250, 30, -4, -5, None], "$"),
        (["1.250 €", "12,50 €", "1 300,00\u00a0€"], [1250, 12.5, 1300], "€"),
        (["8.9%", "-1 %", "0"], [8.9, -1, 0], "%"),
        (["4.5 kg", "3kg"], [4.5, 3], "kg"),
    ],
)
def test_amounts_are_numbers_also_in_a_single_row(column_of, cells, numbers, unit):
    schema, read = first_column(column_of(cells))
    assert (schema.columns[0].kind, schema.columns[0].unit, read) == ("number", unit, numbers)
    for cell in (cells[0], numbers[0]):
        assert first_column(column_of([cell]), schema)[1] == numbers[:1]
    with pytest.raises(InvalidInput, match="'£3' is in '£'"):
        column_of(["£3"]).read(schema)
    with pytest.raises(InvalidInput, match=r"'£3.5' is in '£'"):
        column_of([*cells, "£3.5"]).infer_schema()


def test_a_model_without_a_unit_takes_one_throughout_and_says_so(column_of):
    schema = Schema((Column("c"), Column("n")))
    reading = column_of(["$1,250", "$3"]).read(schema)
    assert (reading.table.values[:, 0].tolist(), codes_of(reading.warnings)) == (
        [1250, 3],
        ["unit_dropped"],
    )
    with pytest.raises(InvalidInput, match="column 'c'"):
        column_of(["5k"]).read(schema)


def test_a_workbook_s_fractions_are_not_taken_for_percentages():
    schema = Schema((Column("c", unit="%"), Column("n")))
    with pytest.raises(InvalidInput, match=r"stores as 0.089"):
        from_file(workbook(one=[["c", "n"], [0.089, 1]])).read(schema)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"my parcel number {n} is late" for n in range(30)] + [None], "text"),
        ([f"我的包裹第{n}天还没有到" for n in range(30)], "text"),
        (["neither agree nor disagree at all", "I agree with it very much"] * 15, "category"),
        (["1.2.10", "1.3.11", "2.1.12"] * 10, "category"),
        (["1st", "2nd", "3rd"] * 10, "category"),
        ([f"{n % 9}{'ABCD'[n % 4]}" for n in range(100)], "category"),
    ],
)
def test_kind_of_strings(column_of, cells, kind):
    schema, read = first_column(column_of(cells))
    assert (schema.columns[0].kind, read) == (kind, cells)


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        ([10115, 80331], "category", "10115"),
        (["007", "012"], "number", 7),
        ([20240331, 20240401], "date", seconds(2024, 3, 31)),
        (["red", "blue"], "text", "red"),
    ],
)
def test_a_stated_kind_overrules_the_guess(column_of, cells, kind, first):
    source = column_of(cells)
    schema, _ = source.infer_schema(ignored=["c"], kinds={"c": kind})
    assert (schema.columns[0].kind, first_column(source, schema)[1][0]) == (kind, first)


def test_slips_are_rare_and_next_to_a_frequent_spelling():
    usual = {"harbour": 200, "A": 90, "store 12": 80, "cat": 70}
    slips = dict.fromkeys(["harbour.", "habrour", "harbor", "Harbour"], "harbour")
    meant = {"A+": 1, "store 13": 1, "car": 1, "harbours": 40}
    assert find_slips(usual | dict.fromkeys(slips, 1) | meant) == slips


def test_a_column_that_an_older_model_ignored_is_used_when_starting_over():
    known = Schema((Column("c", "ignored"), Column("n")))
    schema, _ = from_file("c,n\n2024-01-01,1\n2024-02-01,5\n").infer_schema(known=known)
    assert schema.columns[0].kind == "date"


def test_weights_follow_their_rows_and_are_no_feature():
    in_file = "a,w,y\n1,2,p\n2,9,\n4,0.5,q\n"
    for source, listed in (
        (from_file(in_file, label_column="y"), None),
        (from_file(in_file, label_column="y"), [2, 7, 0.5]),
        (from_json(records=[{"a": 1, "w": 2}, {"a": 4, "w": 0.5}], labels=["p", "q"]), None),
    ):
        source.take_weights(listed, "w")
        reading = source.read(source.infer_schema()[0], new_classes=True)
        assert (reading.table.schema.names, reading.weights.tolist()) == (("a",), [2, 0.5])
    with pytest.raises(InvalidInput, match=r"records\[1\], column 'w': the weight is missing"):
        from_json(records=[{"w": 2}, {"w": None}]).take_weights(None, "w")
