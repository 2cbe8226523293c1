import csv
import io

import numpy as np
import pytest

from coverset.tables.csv_output import write_csv


def parse(data, delimiter=","):
    return list(csv.reader(io.StringIO(data.decode(), newline=""), delimiter=delimiter))


def test_values_read_back():
    columns = {
        "text": ['a,"b"\nc', "-3", "é"],
        "p": np.array([-1e-9, np.nan, 0.25]),
        "n": [-1, 0, 2**70],
        "mixed": [True, None, -4.5],
    }
    assert parse(write_csv(columns)) == [
        ["text", "p", "n", "mixed"],
        ['a,"b"\nc', "-1e-9", "-1", "true"],
        ["-3", "", "0", ""],
        ["é", "0.25", str(2**70), "-4.5"],
    ]


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1", 'a;"=1', "-1\n=2"]
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_or_header_becomes_a_formula(text, delimiter):
    rows = parse(write_csv({"id": ["k"], text: [text]}), delimiter)
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert parse(write_csv({"a": [text]}))[1][0].replace("'", "") == text


def test_every_row_is_written():
    assert parse(write_csv({"a": [None] * 70_000})) == [["a"], *[[""]] * 70_000]
    assert write_csv({"a": []}) == b"a\r\n"
