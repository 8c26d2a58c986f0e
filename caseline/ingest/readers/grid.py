"""Make a table from rows of text cells, as CSV files and sheets hold them."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from caseline.core.base import words
from caseline.ingest.readers.source import Source
from caseline.ingest.readers.table import Table

HEAD_ROWS = 100
"""How many filled rows are looked at to find the header."""
_ONE_COLUMN_TITLES = 6
_NAME_THEM = "If the file has no header, name its columns with --header (`header:`)."
USUAL_NAME = re.compile(r"(?i)id|input|question|prompt|text|expected|output|label|answer|target")
_NUMBER_OR_DATE = re.compile(r"-?\d[-\d.:T ]*")
_SENTENCE = re.compile(r"(?s)\S+ \S+ .*[.!]|(?:\S+ ){6}.*[^?:)]|.*。")
_QUESTION_MARKS = ("?", "\uff1f")


def find_header(source: Source, head: dict[int, list[str]]) -> tuple[int, list[str]]:
    """The header's row number and cells, from the first filled rows by number. Row 0 is above the file."""
    options = source.options
    if options.header is not None:
        return options.header_row or 0, list(options.header)
    number = options.header_row or _below_titles(head)
    if number not in head:
        raise source.refusal("there are no column names here. Correct `header_row:`.", f"row {number}")
    if titles := [above for above in head if above < number]:
        source.notices.append(
            f"Passed over {words.rows(titles, 'title row')} above the header in row {number}. "
            "If the header is elsewhere, set `header_row:`."
        )
    elif number > 1:
        source.notices.append(f"Passed over {words.rows(range(1, number), 'empty row')}.")
    if not options.header_row and _looks_like_data(head[number], [head[row] for row in head if row > number]):
        source.warnings.append(
            f"Row {number} was read as the column names, but it looks like data. {_NAME_THEM} "
            f"If not, set `header_row: {number}`."
        )
    return number, head[number]


def build(source: Source, header: Sequence[str], body: Sequence[pl.Series], rows: pl.Series, format: str) -> Table:
    """The table for the columns below a header. `rows` numbers their cells."""
    names = column_names(header)
    all_names = [name or f"column_{number}" for number, name in enumerate(names, 1)]
    if source.options.header:
        source.check_names(all_names, "`header:`")
    else:
        source.check_names(all_names, "the header", f"Rename or remove one. {_NAME_THEM}")
    columns, unused, unnamed = [], [], []
    for number, column in enumerate(body, 1):
        if number <= len(names) and names[number - 1]:
            columns.append(column.alias(names[number - 1]))
        elif (column == "").all():
            unused.append(number)
        elif number > len(names):
            raise source.refusal(
                f"column {number} has a value, but the header ends at column {len(names)}. Name the column, "
                f"remove the value, or set `header_row:` if the header is further down. {_NAME_THEM}",
                f"row {rows.filter(column != '')[0]}",
            )
        else:
            unnamed.append(all_names[number - 1])
            columns.append(column.alias(unnamed[-1]))
    if unnamed:
        source.warnings.append(f"A column without a name is named by its place: {words.quoted(unnamed)}.")
    if unused:
        source.notices.append(f"Passed over {words.rows(unused, 'empty column')}.")
    frame = pl.DataFrame(columns)
    empty = _rows_equal_to(frame, [""] * frame.width)
    empty_rows = rows.filter(empty).to_list()
    if empty_rows:
        frame, rows = frame.filter(~empty), rows.filter(~empty)
    source.check_cells(frame, rows)
    echoes = _rows_equal_to(frame, frame.columns)
    if echoes.any():  # Files were joined, each with its header.
        source.notices.append(f"Passed over the repeated header in {words.rows(rows.filter(echoes).to_list())}.")
        frame, rows = frame.filter(~echoes), rows.filter(~echoes)
    gap = f"Passed over {words.rows(empty_rows, 'empty row')}." if empty_rows else None
    notices = [*source.notices, gap] if gap else source.notices
    return Table(frame, rows, format, False, notices, source.warnings, empty_rows, gap)


def _rows_equal_to(frame: pl.DataFrame, cells: Sequence[str]) -> pl.Series:
    """Column by column, since in a wide table the first few settle it."""
    equal = pl.repeat(True, frame.height, eager=True)
    for column, cell in zip(frame, cells, strict=True):
        equal &= column.alias("") == cell
        if not equal.any():
            break
    return equal


def _looks_like_data(header: list[str], below: list[list[str]]) -> bool:
    """Whether a supposed name is a sentence, or is like the values under it."""
    names = [cell.strip() for cell in header]
    if any(map(USUAL_NAME.fullmatch, names)):
        return False
    if all(_NUMBER_OR_DATE.fullmatch(name) for name in names if name):
        return True
    for place, name in enumerate(names[:HEAD_ROWS]):
        values = [row[place].strip() for row in below if row != header and place < len(row)]
        questions = sum(value.endswith(_QUESTION_MARKS) for value in values)
        if (
            _SENTENCE.fullmatch(name)
            or (name and name in values)
            or (name.endswith(_QUESTION_MARKS) and 2 * questions >= len(values))
            or all(map(_NUMBER_OR_DATE.fullmatch, [name, *values]))
        ):
            return True
    return False


def column_names(header: Sequence[str]) -> list[str]:
    """Names without outer spaces, unless only those tell two apart, up to the last one that is not blank."""
    uses = Counter(cell.strip() for cell in header)
    names = [cell if cell.strip() and uses[cell.strip()] > 1 else cell.strip() for cell in header]
    while names and not names[-1]:
        names.pop()
    return names


def _above_one_column(head: dict[int, str]) -> int:
    """Titles are as wide as the header here, so they count only as phrases set apart from a one-word name."""
    numbers = list(head)
    for index, number in enumerate(numbers[:_ONE_COLUMN_TITLES]):
        if " " not in head[number].strip():
            comments = all(head[above].startswith("#") for above in numbers[:index])
            apart = number - 1 not in head and number + 1 in head
            return number if head[number].strip().isidentifier() and (comments or apart) else numbers[0]
    return numbers[0]


def _below_titles(head: dict[int, list[str]]) -> int:
    filled = {number: [i for i, cell in enumerate(row) if cell.strip()] for number, row in head.items()}
    numbers = [number for number in head if filled[number]]
    if not numbers:
        return 1
    left = min(filled[number][0] for number in numbers)
    reach = {number: filled[number][-1] - left + 1 for number in numbers}
    # The usual reach, not the longest: one stray cell must not turn the header into a title.
    usual = max(Counter(reach.values()).items(), key=lambda item: (item[1], item[0]))[0]
    first_wide = next((number for number in numbers if reach[number] > 1), None)
    if first_wide is None:
        return _above_one_column({number: head[number][left] for number in numbers})
    if usual == 1 and any(reach[number] == 1 for number in numbers if number > first_wide):
        return numbers[0] if first_wide - 1 in head else first_wide
    # A narrow row of several cells could be a header above rows that are too long, so it is a title only
    # if an empty row sets it apart from a full row.
    first_full = next((number for number in numbers if reach[number] >= max(usual, 2)), first_wide)
    if first_full - 1 not in head and len(filled[first_full]) >= usual:
        return first_full
    lone = len(filled[first_wide]) == 1 and usual > 2
    return first_full if lone else first_wide
