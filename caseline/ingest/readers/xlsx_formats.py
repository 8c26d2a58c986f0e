"""Number formats under which a cell shows something else than it holds: `00007` for 7, or `15%` for 0.15."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from caseline.core.base import words

_BUILT_IN = {"9": "0%", "10": "0.00%"}
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].')
_PERCENT = "shows a percentage, such as 15%, and stores a fraction, such as 0.15"
_PADDED = "shows leading zeros, as in 00007, and stores the number without them"


@dataclass
class Disguises:
    """Notes the cells of one sheet whose format hides what is stored."""

    formats: dict[str, tuple[str, int]]
    """For each such style, by its number: what it does, and the digits to which it fills a number up."""
    _rows: dict[tuple[int, str], list[int]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def of(cls, custom: Mapping[str, str], format_ids: Sequence[str]) -> "Disguises":
        """`custom` has the workbook's own format codes by id, and `format_ids` the id of each cell style."""
        formats = {}
        for style, format_id in enumerate(format_ids):
            code = _LITERALS.sub("", custom.get(format_id) or _BUILT_IN.get(format_id, "")).partition(";")[0]
            if "%" in code:
                formats[str(style)] = (_PERCENT, 0)
            elif re.fullmatch(r"0[0 -]*0", code):
                formats[str(style)] = (_PADDED, code.count("0"))
        return cls(formats)

    def note(self, style: str, row: int, column: int, digits: int) -> None:
        """A cell that holds a number of so many digits."""
        effect, width = self.formats[style]
        if not width or digits < width:
            self._rows[column, effect].append(row)

    def warnings(self) -> Iterator[str]:
        for (column, effect), rows in self._rows.items():
            yield (
                f"Column {_letters(column)}, {words.rows(rows)}: Excel {effect}. What is stored was read. "
                "To keep what is shown, save the sheet as CSV, or type those cells as text."
            )


def _letters(column: int) -> str:
    earlier, last = divmod(column - 1, 26)
    return (_letters(earlier) if earlier else "") + chr(ord("A") + last)
