"""Make a table from rows of text cells, as CSV files and sheets hold them."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from caseline.readers.source import Source, numbered, quoted
from caseline.readers.table import Table

HEAD_ROWS = 100
"""How many filled rows are looked at to find the header."""
_ONE_COLUMN_TITLES = 6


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
            f"Passed over {numbered('title row', titles)} above the header in row {number}. "
            "If the header is elsewhere, set `header_row:`."
        )
    elif number > 1:
        source.notices.append(f"Passed over {numbered('empty row', range(1, number))}.")
    if not options.header_row and all(re.fullmatch(r"[-\d.:T ]*", cell) for cell in head[number]):
        source.warnings.append(
            f"The column names in row {number} are all numbers or dates. If that row is data, set `header:`."
        )
    return number, head[number]


def build(source: Source, header: Sequence[str], body: Sequence[pl.Series], rows: pl.Series, format: str) -> Table:
    """The table for the columns below a header. `rows` numbers their cells."""
    place = "`header:`" if source.options.header else "the header"
    names = column_names(header)
    source.check_names([name or f"column_{number}" for number, name in enumerate(names, 1)], place)
    columns, unused = [], []
    for number, column in enumerate(body, 1):
        name = names[number - 1] if number <= len(names) else ""
        if name:
            columns.append(column.alias(name))
        elif not (filled := column != "").any():
            unused.append(number)
        elif number > len(names):
            raise source.refusal(
                f"column {number} has a value, but the header ends at column {len(names)}. "
                "Name the column, remove the value, or set `header_row:` if the header is further down.",
                f"row {rows.filter(filled)[0]}",
            )
        else:
            columns.append(column.alias(f"column_{number}"))
            source.warnings.append(f"Column {number} has no name, so it is {quoted([columns[-1].name])}.")
    if unused:
        source.notices.append(f"Passed over {numbered('empty column', unused)}.")
    frame = pl.DataFrame(columns)
    empty = frame.select(pl.all_horizontal(pl.all() == "")).to_series()
    if empty.any():
        source.notices.append(f"Passed over {numbered('empty row', rows.filter(empty))}.")
        frame, rows = frame.filter(~empty), rows.filter(~empty)
    source.check_cells(frame, rows)
    echoes = frame.select(pl.all_horizontal(pl.nth(i) == name for i, name in enumerate(frame.columns)))
    if echoes.to_series().any():
        again = numbered("row", rows.filter(echoes.to_series()))
        source.warnings.append(f"The column names appear again as data in {again}.")
    return Table(frame, rows, format, notices=source.notices, warnings=source.warnings)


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
