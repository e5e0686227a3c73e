import datetime
import enum
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from nooa_tasks.values.cells import Column
from tests.support.suites import schema


class Colour(enum.Enum):
    RED = "dark_red"


class Line(BaseModel):
    sku: str
    quantity: int
    parts: list["Line"] = []


def convert(annotation, *cells, **options):
    column = Column(schema(annotation), cells, **options)
    return [column.convert(cell) for cell in cells]


@pytest.mark.parametrize(
    ("annotation", "cell", "wanted"),
    [
        (str, "007", "007"),
        (str, "NA", "NA"),
        (str | None, "None", "None"),
        (str | None, "", None),
        (str, 12, "12"),
        (Any, "1.50", "1.50"),
        (int | str, "007", "007"),
        (int | str, "7", 7),
        (int, "1,234", 1234),
        (int, "12,34,567", 1234567),
        (int, "9007199254740993", 9007199254740993),
        (int, 3.0, 3),
        (float, "1.234", 1.234),
        (float, "1,5", 1.5),
        (float, "0,125", 0.125),
        (float, "1.234,5", 1234.5),
        (float, "-$1,234.50", -1234.5),
        (float, "(12.5)", -12.5),
        (float, "\u22121\u202f234,5 €", -1234.5),
        (float, "\uff11\uff0e\uff15", 1.5),
        (Literal["ab"], "\uff41\uff42", "ab"),
        (float, "1.5e-3", 0.0015),
        (Decimal, "19.90", 19.9),
        (bool, "Yes", True),
        (bool, "FALSE", False),
        (Literal["card_arrival", "b"], "Card Arrival", "card_arrival"),
        (Literal["C", "C++"], "c++", "C++"),
        (Literal[1, 2], "2.0", 2),
        (Literal["1", "2"], 2, "2"),
        (Colour, "DARK RED", "dark_red"),
        (datetime.time, "9:05 pm", "21:05:00"),
        (datetime.timedelta, "0 days 01:30:00", "PT1H30M"),
        (datetime.date, "25/12/2024", "2024-12-25"),
        (datetime.date, "Mar 5, 2024", "2024-03-05"),
        (datetime.date, "2024/03/05", "2024-03-05"),
        (datetime.datetime, "2024-03-05 10:30", "2024-03-05T10:30:00"),
        (list[str], "a, b", ["a", "b"]),
        (list[str], "a, b; c", ["a, b", "c"]),
        (list[str], "['a', \"b's\", '']", ["a", "b's", ""]),
        (list[str], "", []),
        (list[int], "1,2", [1, 2]),
        (list[Literal["a, b", "c"]], "a, b", ["a, b"]),
        (tuple[int, str], '["1", 2]', [1, "2"]),
        (Line, '{"SKU": 7, "quantity": "2"}', {"sku": "7", "quantity": 2}),
        (dict[str, float], "{'a': '1.5'}", {"a": 1.5}),
    ],
)
def test_a_cell_follows_its_annotation(annotation, cell, wanted):
    (got,) = convert(annotation, cell)
    assert (got, type(got)) == (wanted, type(wanted))


@pytest.mark.parametrize(
    ("annotation", "cell", "why"),
    [
        (float, "1,234", "could mean 1234 or 1.234"),
        (float | None, "NA", "not a number"),
        (float, "nan", "not a number"),
        (float, "15%", "percentage"),
        (float, "1e999", "too large"),
        (float, "1,23,4", "not a number"),
        (float, "1 2", "not a number"),
        (float, True, "not a number"),
        (int, "2.5", "not a whole number"),
        (int, "1.23457E+11", "rounded by a spreadsheet"),
        (int, "9" * 5000, "not a number"),
        (bool, "maybe", "not true"),
        (Literal["007", "008"], 7, "not one of '007', '008'"),
        (Literal["1", "2"], "-1", "not one of"),
        (datetime.time, "9", "not an unambiguous"),
        (datetime.timedelta, "1:30", "not an unambiguous"),
        (datetime.date, "01/02/2024", "not an unambiguous"),
        (datetime.date, "March 2024", "not an unambiguous"),
        (datetime.date, "45000", "not an unambiguous"),
        (list[int], "1,234", "one number or several"),
        (list[int], "[1, x]", "not a list or object in JSON"),
        (list[str], "['a' 'b']", "not a list or object in JSON"),
        (list[int], '[1, "x"]', "holds 'x', which is not a number"),
        (Line, '{"sku": "a"}', "lacks the field 'quantity'"),
        (Annotated[int, Field(le=5)], "6", "maximum = 5"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_cell_that_does_not_fit_or_has_two_readings_is_refused(annotation, cell, why):
    with pytest.raises(ValueError, match=why):
        convert(annotation, cell)


def test_the_rest_of_a_column_settles_its_decimal_mark():
    assert convert(float, "1.234", "2,5") == [1234, 2.5]
    assert convert(float, "1,234", "2.5") == [1234, 2.5]
    assert convert(float, "1.234", "2.5", semicolons=True) == [1.234, 2.5]
    for cells, options in [(("1.234",), {"semicolons": True}), (("1.234", "2,5", "2.5"), {})]:
        with pytest.raises(ValueError, match="could mean"):
            convert(float, *cells, **options)


def test_an_expected_object_may_leave_out_fields_but_not_invent_them():
    assert convert(Line, {"sku": "a"}, partial=True) == [{"sku": "a"}]
    with pytest.raises(ValueError, match="has the field 'price'"):
        convert(Line, {"price": 1}, partial=True)


@given(st.lists(st.decimals(-(10**7), 10**7, places=3), min_size=1, max_size=4), st.booleans(), st.booleans())
def test_a_number_is_read_right_or_refused(numbers, grouped, european):
    cells = [f"{number.normalize():{',' * grouped}f}" for number in numbers]
    cells = [cell.translate(str.maketrans(",.", ".,")) for cell in cells] if european else cells
    try:
        assert convert(float, *cells, semicolons=european) == list(map(float, numbers))
    except ValueError as error:
        assert "could mean" in str(error)
