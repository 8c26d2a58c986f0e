"""Work out whether a file's quotes enclose cells or are text, as they are in much TSV."""

import re
from itertools import islice

from caseline.ingest.readers.csv_records import LINE, QUOTED_TEXT
from caseline.ingest.readers.source import Source

_CHOOSE = "Set --quote none (`quote: none`) if quotes are text, or --quote double if they enclose cells."
_QUOTED_TSV_CELL = rf'"(?<![^\t\r\n]"){QUOTED_TEXT}"(?![^\t\r\n])'.encode()
_QUOTING_WRITER = rb'\A"[^"\t\r\n]*"\t|[\t\r\n]"[^"\t\r\n]*(?:""[^"\t\r\n]*)+"(?![^\t\r\n])'
"""What only a program that quotes would write: a quoted first name, or a quoted cell with doubled quotes."""
_MOST_SPANS = 100


def is_quoted(source: Source, text: bytes, separator: str, width: int) -> bool:
    """Whether to read quotes as enclosing cells, in a file of `width` columns. A doubt is a warning."""
    if source.options.quote:
        return source.options.quote == "double"
    if b'"' not in text or not (separator or source.name.lower().endswith(".tsv")):
        return True
    spans = _rows_joined_by_quotes(text, separator or "\t", width)
    if spans:
        indented = any(b"\n\t" in text[span] for span in spans)
        quoted = separator != "\t" or indented or re.search(_QUOTING_WRITER, text) is not None
        reading = "They were read as one cell" if quoted else "Quotes were read as text"
        line = len(text[: spans[0].start + 1].splitlines())
        source.warnings.append(f"A quote in line {line} would join what look like whole rows. {reading}. {_CHOOSE}")
        return quoted
    if separator == "\t":
        rest, enclosed = re.subn(_QUOTED_TSV_CELL, b"", text)
        if enclosed and b'"' in rest:
            source.warnings.append(f"Quotes around whole cells were removed, and other quotes were kept. {_CHOOSE}")
    return True


def _rows_joined_by_quotes(text: bytes, separator: str, width: int) -> list[slice]:
    """The quotes that run past a separator or a line's end, if each starts and ends in a line that is a whole row.

    Real quoting does not look so: its separators make a line too long, and its line breaks make one too short.
    """
    ends = rf"\r\n{re.escape(separator)}"
    runs_on = rf'"(?<![^{ends}]")(?:[^"{ends}]++|"")*+(?!"){QUOTED_TEXT}("?)'

    def is_whole_row(position: int) -> bool:
        start = max(text.rfind(b"\n", 0, position), text.rfind(b"\r", 0, position)) + 1
        line = next(LINE.finditer(text, start))[1].decode()
        prose = separator != "\t" and f"{separator} " in line
        return line.count(separator) == width - 1 and not prose

    spans = []
    for match in islice(re.finditer(runs_on.encode(), text), _MOST_SPANS):
        closed = bool(match[1])
        if not is_whole_row(match.start()) or (closed and not is_whole_row(match.end() - 1)):
            return []
        spans.append(slice(match.start(), match.end() if closed else match.start()))
    return spans
