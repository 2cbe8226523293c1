import pytest

from coverset.errors import InvalidInput, UnknownLabel
from coverset.tables.schema import Column, Schema
from tests.tables.examples import PARCELS, UNNAMED, codes_of, from_file, rows_of

CLEAN = "mass,price,region,y\n1.5,1200,NA,None\n,2.25,007,big\n3,4,,big\n"
ROWS = [[1.5, 1200, "NA"], [None, 2.25, "007"], [3, 4, None]]
CLASSES = ("None", "big")
SEMICOLONS = CLEAN.replace(",", ";")
BODY = CLEAN.partition("\n")[2]


def each_line(change):
    return "\n".join(map(change, CLEAN.splitlines()))


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("2.25", '"2,25"'),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": CLEAN.replace("1200", "1\u00a0200"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "titles": "Parcels, by region\nRows,3\n\n" + CLEAN,
    "padded title": "y,,,\n,,,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("big\n", "big\n\n,,,\n  \n"),
    "empty columns": each_line(lambda line: f",{line},,"),
    "separator after data only": CLEAN.replace("big", "big,").replace("None", "None,"),
    "pandas index": "," + "\n7,".join(CLEAN.splitlines()),
    "reordered and extra": each_line(lambda line: ",".join(["z", *line.split(",")[::-1]])),
    "header case": " MASS ,Price,Region ,Y\n" + BODY,
    "label case": CLEAN.replace("big", " BIG "),
    "space after commas": CLEAN.replace(",", ", "),
    "space before quotes": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    **{text: CLEAN.replace("\n,", f"\n{text},") for text in ("NA", "n/a", "NaN", "NULL", "?", "-")},
}


@pytest.mark.parametrize("data", SAVED_AS.values(), ids=SAVED_AS)
def test_gives_the_result_of_the_clean_file(data):
    reading = from_file(data, label_column="y").read(PARCELS, CLASSES)
    assert rows_of(reading.table) == ROWS
    assert (reading.labels.tolist(), reading.warnings) == ([0, 1, 1], [])
    assert rows_of(from_file(data).read(PARCELS).table) == ROWS


@pytest.mark.parametrize("above", ["", "Parcels\n\n", "Parcels,,,\nRows,3,,\n"])
def test_file_without_a_header(above):
    reading = from_file(above + BODY, label_column="4").read(PARCELS, CLASSES)
    assert (rows_of(reading.table), reading.warnings) == (ROWS, [])


@pytest.mark.parametrize("header", ["", "a,b\n", "x0,x1\n", "0,1\n", "Title\n\nx1,x2\n"])
def test_unnamed_model_takes_any_header_or_none(header):
    table = from_file(header + "0.5,2\n3,4\n").read(UNNAMED).table
    assert rows_of(table) == [[0.5, 2], [3, 4]]


@pytest.mark.parametrize(
    ("first", "row"), [(",,EU", [None, None, "EU"]), ("NA,NA,NA", [None, None, "NA"])]
)
def test_sparse_first_row_is_no_title(first, row):
    assert rows_of(from_file(f"{first}\n1,2,EU\n").read(PARCELS).table) == [row, [1, 2, "EU"]]


def test_classes_that_are_numbers_name_the_columns_of_probabilities():
    schema = Schema((Column("10"), Column("20")))
    for data in ("20,10\n0.25,0.75\n", "0.75,0.25\n"):
        assert rows_of(from_file(data).read(schema).table) == [[0.75, 0.25]]


@pytest.mark.parametrize(
    ("data", "option", "settled"),
    [
        ('"1,234",5\n', "decimal", {".": [[1234, 5]], ",": [[1.234, 5]]}),
        ("1.234;5\n", "decimal", {".": [[1.234, 5]], ",": [[1234, 5]]}),
        ("0,1\n1,0\n", "header", {True: [[1, 0]], False: [[0, 1], [1, 0]]}),
        ("Ã©Ã©é,b\n1,2\n".encode("cp1252"), "encoding", {"cp1252": [[1, 2]]}),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(data, option, settled):
    with pytest.raises(InvalidInput, match=f"`{option}`"):
        from_file(data).read(UNNAMED)
    for value, rows in settled.items():
        assert rows_of(from_file(data, **{option: value}).read(UNNAMED).table) == rows


def test_other_columns_settle_the_decimal_mark():
    rows = rows_of(from_file("5000;0,5\n1.234;1\n").read(UNNAMED).table)
    assert rows == [[5000, 0.5], [1234, 1]]


def test_decimal_commas_in_a_single_column():
    table = from_file("mass\n1,5\n2\n").read(Schema((Column("mass"),))).table
    assert rows_of(table) == [[1.5], [2]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "empty"),
        ("mass,price,region", "no rows"),
        ("mass,region\n1,EU\n", "lacks the column 'price'"),
        ("a,b,c\n1,2,EU\n", "lacks the columns 'mass'"),
        ("Mass,MASS,price,region\n1,2,3,EU\n", "'Mass', 'MASS'"),
        ("Title\n\n" + CLEAN + "1,heavy,EU,big", "line 7, column 'price': 'heavy' is not a number"),
        (CLEAN + '1,2,EU,"a\nb"\n' * 150 + "1,x,EU,big", "line 305, column 'price'"),
        (CLEAN + "1,2,EU,a\n" * 150 + "\n1e999,2,EU,a", "line 156, column 'mass': inf"),
        (CLEAN + '"2,5",2,EU,big', "column 'mass'.*decimal mark"),
        (CLEAN + "1,EU,big", "line 5 has 3"),
        (CLEAN + "1,5,2,EU,big", "line 5 has 5"),
        (CLEAN + "1,2,EU,a\n" * 150 + "1,5,2,EU,big", "line 155 has 5"),
        (CLEAN + '1,2,EU,"big\n3,4,EU,big\n', "starts on line 5 is not closed"),
        (CLEAN + "Total,1206.25,,", "line 5, holds totals"),
        (CLEAN.encode() + "1,2,é,a\n".encode() * 150 + b"1,2,\xe9,a", "line 155 is not UTF-8"),
        ("oops,2,EU\n1,2,EU\n3,4,EU\n", "'oops'"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_error_names_the_line_column_and_value(data, message):
    with pytest.raises(InvalidInput, match=message):
        from_file(data).read(PARCELS)


def test_columns_that_differ_by_case_bind_when_spelt_exactly():
    schema = Schema((Column("a"), Column("A")))
    assert rows_of(from_file("A,a\n1,2\n").read(schema).table) == [[2, 1]]
    with pytest.raises(InvalidInput, match="lacks the column 'a'"):
        from_file("A,b\n1,2\n").read(schema)


def test_rows_without_a_label_are_counted_and_take_their_list_entries_along():
    data = "x0,x1,y,site,id\n1,2,a,4.0,007\nbad,,,,\n5,6,NA,5,k\n7,8,b,4,NA\n"
    roles = {"label_column": "y", "group_column": "site", "id_column": "id"}
    reading = from_file(data, u=[0.1, 0.2, 0.3, 0.4], **roles).read(UNNAMED, ["a", "b"])
    assert rows_of(reading.table) == [[1, 2], [7, 8]]
    assert (reading.groups, reading.ids) == (["4", "4"], ["007", "NA"])
    assert (reading.u.tolist(), reading.locate(1)) == ([0.1, 0.4], "line 5")
    assert "2, the first on line 3" in reading.warnings[0].message


@pytest.mark.parametrize(
    ("data", "warnings"),
    [
        ("1,2\n\n3,4\n\n", []),
        ("1,2\n,\n3,4\n", ["empty_rows_skipped"]),
        ("1,2\n3,4\n,\n", ["empty_rows_skipped"]),
    ],
)
def test_row_of_empty_cells_is_never_skipped_silently(data, warnings):
    reading = from_file(data).read(UNNAMED)
    assert (rows_of(reading.table), codes_of(reading.warnings)) == ([[1, 2], [3, 4]], warnings)


def test_empty_line_in_a_single_column_is_reported():
    reading = from_file("a\n1\n\n2\n").read(Schema((Column("a"),)))
    assert "line 3" in reading.warnings[0].message


@pytest.mark.parametrize(
    ("texts", "classes"),
    [
        ("20.0 10", (10, 20)),
        ("TRUE false", (False, True)),
        ("7 007", ("007", "7")),
        ("None NA", ("NA", "none")),
    ],
)
def test_late_labels_match_by_spelling(texts, classes):
    first, second = texts.split()
    source = from_file(f"id,y\nk,{first}\nl,{second}", id_column="id", label_column="y")
    reading = source.read(Schema(()), classes)
    assert (reading.ids, reading.labels.tolist()) == (["k", "l"], [1, 0])


@pytest.mark.parametrize(
    ("texts", "classes"),
    [
        ("10 9 -1", (-1, 9, 10)),
        ("10 007", ("007", "10")),
        ("1.0 2", ("1.0", "2")),
        ("cat cat Cat None NA", ("None", "cat")),
        ("a A a A", ("A", "a")),
        ("NA EU", ("EU", "NA")),
    ],
)
def test_classes_of_a_new_model(texts, classes):
    source = from_file("\n".join(["y", *texts.split()]), label_column="y")
    assert source.read(Schema(()), new_classes=True).classes == classes


def test_bad_label_columns():
    with pytest.raises(UnknownLabel, match="line 3: the label 'big'"):
        from_file(CLEAN, label_column="y").read(PARCELS, ["None"])
    with pytest.raises(InvalidInput, match="`label_column` is 'kind'"):
        from_file(CLEAN, label_column="kind").read(PARCELS, CLASSES)
    with pytest.raises(InvalidInput, match="takes as input"):
        from_file(CLEAN, label_column="mass").read(PARCELS, CLASSES)


def test_cell_longer_than_a_block():
    data = "x0,x1,note\n" + "1,2,a\n" * 200 + "3,4," + "a" * 9_000_000
    assert rows_of(from_file(data).read(UNNAMED).table)[-1] == [3, 4]
