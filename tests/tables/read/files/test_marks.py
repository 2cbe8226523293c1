"""Apostrophes, question marks and dashes that are no part of the data."""

import random

import pytest

from coverset.errors import InvalidInput
from coverset.tables.csv_output import write_csv
from coverset.tables.schema import Column, Schema
from tests.tables.examples import PARCELS, codes_of, from_file, rows_of, workbook

NO_COLUMNS = Schema(())


def late_ids(data):
    return from_file(data, id_column="id", label_column="y").read(NO_COLUMNS, ["a"]).ids


def test_ids_come_back_from_a_csv_answer_as_they_were():
    draws = random.Random(0)
    ids = ["-k2", "+31 6", "@x", "'-k2", "''=1", "'x", "-3", "'-3", "a;=1", "a;'=1"]
    ids += ["".join(draws.choices("'\"-=;\t a3,", k=5)).strip() or "k" for _ in range(3000)]
    assert late_ids(write_csv({"id": ids, "y": ["a"] * len(ids)})) == ids


def test_ids_in_a_file_that_is_no_answer_are_taken_as_written():
    assert late_ids("id,y\n-k2,a\n'-k2,a\n'x,a\n") == ["-k2", "'-k2", "'x"]
    assert from_file("id\n'-k2\n", id_column="id").read(NO_COLUMNS).ids == ["'-k2"]


def labelled(labels):
    lines = (f"{row * row},{label}\n" for row, label in enumerate(labels.split()))
    return from_file("x,y\n" + "".join(lines), label_column="y")


@pytest.mark.parametrize(
    ("labels", "known", "classes", "kept"),
    [
        *[(f"a {mark} b", (), ("a", "b"), 2) for mark in ("?", "??", "-", "—", ".", "N.A.")],
        ("1 ? 0 -", (), (0, 1), 2),
        ("+ - ? +", (), ("+", "-"), 3),
        ("x - x", (), ("-", "x"), 3),
        ("! ? . a", (), ("!", ".", "?", "a"), 4),
        ("NA US ? FR", (), ("FR", "NA", "US"), 3),
        ("a ? b -", ("a", "b", "?"), ("a", "b", "?"), 3),
        ("a - ?", ("a", "b"), ("a", "b"), 1),
    ],
)
def test_a_mark_is_no_label_unless_it_is_a_class(labels, known, classes, kept):
    for new_classes in {True, not known}:
        source = labelled(labels)
        reading = source.read(source.infer_schema()[0], known, new_classes=new_classes)
        assert (reading.classes, len(reading.labels)) == (classes, kept)
        assert codes_of(reading.warnings) == ["rows_without_label"] * (kept < len(labels.split()))


def test_the_mark_is_named_and_its_rows_choose_no_columns():
    source = from_file("x,y\n1,a\noops,?\n4,b\n", label_column="y")
    reading = source.read(source.infer_schema()[0], new_classes=True)
    assert rows_of(reading.table) == [[1], [4]]
    assert "'?'" in reading.warnings[0].message


@pytest.mark.parametrize(
    "under",
    [
        "-,-,-",
        "----,-----,------",
        "=,=,=",
        "kg,EUR,",
        "-,$,",
        "[kg],-,-",
        "kg,$,-\n-,-,-",
        "\n-,-,-",
    ],
)
@pytest.mark.parametrize("excel", [False, True])
def test_a_rule_or_units_under_the_header_is_passed_over(under, excel):
    data = f"mass,price,region\n{under}\n1,2,EU\n3,-,NA\n"
    if excel:
        data = workbook(one=[line.split(",") for line in data.splitlines()])
    reading = from_file(data).read(PARCELS)
    assert rows_of(reading.table) == [[1, 2, "EU"], [3, None, "NA"]]
    assert codes_of(reading.warnings) == ["subheader_skipped"]
    assert reading.locate(0).endswith(str(3 + under.count("\n")))
    assert from_file(data).infer_schema()[0].columns[0].kind == "number"


def test_a_first_row_of_data_is_never_taken_for_one():
    for row in ("-,-,EU", "NA,NA,NA", "-,2,"):
        assert len(from_file(f"mass,price,region\n{row}\n1,2,EU\n").read(PARCELS).table) == 2
    signs = Schema(tuple(Column(name, "category", ("+", "-")) for name in "ab"))
    assert rows_of(from_file("a,b\n-,-\n").read(signs).table) == [["-", "-"]]
    assert from_file("a,b\n-,-\n+,-\n+,+\n", header=True).infer_schema()[0].columns == signs.columns
    for row in ("heavy,,", "heavy,dear,EU", "4 kg,$3,"):
        with pytest.raises(InvalidInput, match="not a number"):
            from_file(f"mass,price,region\n{row}\n1,2,EU\n").read(PARCELS)
