"""Excel can show something else than it stores."""

import io

import pytest
import xlsxwriter

from caseline.core.settings.reading import Limits, ReadOptions
from caseline.ingest.readers import read_table


def warnings_of(value, number_format):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["question", "answer"])
        sheet.write(1, 0, "Which?")
        sheet.write(1, 1, value, book.add_format({"num_format": number_format}))
    return read_table(buffer.getvalue(), "a.xlsx", ReadOptions(), Limits()).warnings


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [(7, "00000", "leading zeros"), (0.15, 9, "a percentage"), (0.15, "0.0%;[Red]-0.0%", "a percentage")],
)
def test_a_disguised_number_is_named_by_its_place(value, number_format, shown):
    [warning] = warnings_of(value, number_format)
    assert warning.startswith(f"Column B, row 2: Excel shows {shown}")


@pytest.mark.parametrize(("value", "number_format"), [(12345, "00000"), ("007", "00000"), (15, '0"%"'), (1.5, "0.00")])
def test_a_cell_that_shows_what_it_holds_is_passed_over(value, number_format):
    assert warnings_of(value, number_format) == []
