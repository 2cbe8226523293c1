import pytest

from coverset.errors import InvalidInput
from coverset.tables.combine import concatenate, conform, with_known_categories
from coverset.tables.schema import Column, Schema
from tests.tables.examples import PARCELS, assert_same, from_json, rows_of

FIRST = [[1, 2, "new"], [3, None, "EU"], [5, 6, None]]
SECOND = [[7, 8, "other"], [9, 0, "new"]]


def table_of(rows, schema=PARCELS):
    return from_json(rows=rows, columns=PARCELS.names).read(schema).table


def test_conforming_equals_reading_under_the_other_schema():
    schema = Schema(
        (Column("region", "category", ("new", "z")), Column("id", "ignored"), Column("mass"))
    )
    table = table_of(FIRST)
    assert_same(conform(table, schema), table_of(FIRST, schema))
    assert rows_of(table) == FIRST


@pytest.mark.parametrize("column", [Column("age"), Column("price"), Column("mass", "category")])
def test_column_that_is_lacking_ignored_or_of_another_kind(column):
    table = table_of(FIRST, Schema((Column("mass"), Column("price", "ignored"))))
    with pytest.raises(InvalidInput, match=f"'{column.name}'"):
        conform(table, Schema((column,)))


def test_joining_equals_reading_together():
    assert_same(concatenate([table_of(FIRST), table_of(SECOND)]), table_of(FIRST + SECOND))


def test_known_categories_are_those_present():
    table = with_known_categories(table_of(FIRST + SECOND).take(slice(3)))
    assert (table.schema.columns[2].categories, table.unseen) == (("EU", "new"), {})
    assert rows_of(table) == FIRST
