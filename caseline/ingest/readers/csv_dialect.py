"""Work out what separates the cells of a CSV file, and refuse where that would be a guess."""

import re
from collections import Counter
from dataclasses import dataclass
from statistics import mode

from caseline.core.base.errors import UnreadableFileError
from caseline.ingest.readers.csv_quoting import is_quoted
from caseline.ingest.readers.csv_records import Dialect, Record, records
from caseline.ingest.readers.grid import HEAD_ROWS
from caseline.ingest.readers.source import Source

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
_SAMPLE_BYTES = 200_000
_SAMPLE_ROWS = 10  # Looked at however long they are.
_NAME = re.compile(r"(?:[^\W\d][^,;|\t\n]{0,60}(?<![.!?]))?")


@dataclass(frozen=True)
class _Fit:
    """How well one separator explains the first rows."""

    name: str
    rows: int
    """How many rows it splits into the same number of cells."""
    prose: bool
    """Whether it is followed by a space in the header, as punctuation is."""
    certain: bool = True


def detect(source: Source, text: bytes) -> Dialect:
    declared = re.match(rb'(?i)"?sep=([^\w\s"\x80-\xff]|\t)"?[,;\t]*(?:\r\n?|\n|\Z)', text)
    start = declared.end() if declared else 0
    if declared:
        source.notices.append("Passed over the `sep=` line.")
    if source.options.separator:
        separator = SEPARATORS.get(source.options.separator, "")
    else:
        separator = declared[1].decode() if declared else _choose(source, text)
    padded = _is_padded(text[start : start + _SAMPLE_BYTES], separator.encode())
    widths = [len(record.cells) for record in _sample(source, text, separator) if len(record.cells) > 1]
    width = len(source.options.header or ()) or mode(widths or [1])
    return Dialect(separator, start, padded, is_quoted(source, text, separator, width))


def _is_padded(head: bytes, separator: bytes) -> bool:
    """Whether a space follows every separator outside quotes, in the header and the rows alike."""
    lines = re.sub(rb'"[^"]*+(?:"|\Z)', b'"', head).splitlines()
    if not separator or sum(separator + b" " in line for line in lines) < 2:
        return False
    return not re.search(re.escape(separator) + rb'[^ "\n]', b"\n".join(lines))


def _choose(source: Source, text: bytes) -> str:
    if source.options.header and len(source.options.header) == 1:
        return ""
    samples = {name: _sample(source, text, separator) for name, separator in SEPARATORS.items()}
    fits = [fit for name, sample in samples.items() if (fit := _fit(source, name, sample))]
    if not fits:
        _warn_of_whole_lines(source, samples)
        return ""

    def rank(fit: _Fit) -> tuple[int, bool, bool, bool]:
        return fit.rows, fit.certain, fit.name == "tab", not fit.prose

    best = [fit for fit in fits if rank(fit) == max(map(rank, fits))]
    if len(best) > 1:
        raise source.refusal(
            f"the cells could be separated by {' or by '.join(f'{fit.name}s' for fit in best)}. "
            f"Set {' or '.join(f'`separator: {fit.name}`' for fit in best)}."
        )
    if not best[0].certain:
        raise source.refusal(
            f"this is either the name of the only column or a title above columns separated by "
            f"{best[0].name}s. Set `separator: none` or `separator: {best[0].name}`.",
            f"row {samples[best[0].name][0].number}",
        )
    return SEPARATORS[best[0].name]


def _sample(source: Source, text: bytes, separator: str, *, quoted: bool = True) -> list[Record]:
    sample: list[Record] = []
    dialect = Dialect(separator, quoted=quoted and source.options.quote != "none")
    try:
        for record in records(source, text, dialect, cut_wide=True):
            if record.filled and record.number >= (source.options.header_row or 0):
                record.cells = [cell[:_SAMPLE_BYTES] for cell in record.cells]
                sample.append(record)
            long = len(sample) >= _SAMPLE_ROWS and record.start > _SAMPLE_BYTES
            if long or len(sample) == HEAD_ROWS:
                break
    except UnreadableFileError:
        # An open quote may be text, or come from the wrong separator. A real one is met again when the file is read.
        if separator == "\t" and source.suffix == ".tsv":
            return _sample(source, text, separator, quoted=False)
    return sample


def _fit(source: Source, name: str, sample: list[Record]) -> _Fit | None:
    split = [record for record in sample if len(record.cells) > 1]
    if not split:
        return None
    width, rows = Counter(len(record.cells) for record in split).most_common(1)[0]
    header = next(record for record in split if len(record.cells) == width)
    prose = name != "tab" and any(cell.startswith(" ") for cell in header.cells[1:])
    if source.options.header:
        return _Fit(name, rows + len(sample) * (width == len(source.options.header)), prose)
    if split[0] is sample[0]:
        punctuation = prose and len(split) == 1 and len(sample) > 1 and name != "comma"
        return None if punctuation else _Fit(name, rows, prose)

    # The first row is one cell: either a title, or the header of one column whose text holds this sign.
    above = sample.index(header)
    if source.options.header_row or prose or 2 * rows <= len(sample) - above:
        return None
    names = all(_NAME.fullmatch(cell) for cell in header.cells)
    apart = header.number - sample[above - 1].number > 1
    if rows == 1 and not (names and apart):
        return None
    titled = not re.fullmatch(r"\w+", sample[0].cells[0])
    if name == "tab" or (names and (apart or titled)) or (apart and titled):
        return _Fit(name, rows, prose)
    # Below a row that another separator splits, this sign is part of the text.
    if any(separator in sample[0].cells[0] for separator in SEPARATORS.values()):
        return None
    return _Fit(name, rows, prose, certain=False) if above <= rows else None


def _warn_of_whole_lines(source: Source, samples: dict[str, list[Record]]) -> None:
    common = [name for name, rows in samples.items() if 2 * sum(len(row.cells) > 1 for row in rows) > len(rows)]
    if common:
        source.warnings.append(
            f"Read as one column, with {' and '.join(f'{name}s' for name in common)} as part of the text. "
            f"Set `separator: none` to confirm that, or `separator: {common[0]}`."
        )
