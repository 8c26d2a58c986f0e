"""Writes an export's data files, with as many lines as the last export can give."""

from collections.abc import Iterator

import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.evals.exports.render import Export
from caseline.evals.exports.reuse import DecayedError, LastExport, Lines
from caseline.store import files
from caseline.store.files import Stamp


class DataWriter:
    """Also collects what the next build needs in order to do the same."""

    def __init__(self, export: Export, last: LastExport | None = None) -> None:
        self.export = export
        self.shared = hashing.of_values(export.source.shared.rows())
        self._last = last if last and last.shared == self.shared and not export.source.is_whole else None
        self.lines: dict[str, pl.DataFrame] = {}
        """The `seq`, `kind` and `length` of each written file's lines."""

    def write(self, name: str, path: UPath) -> Stamp:
        cases = self.export.shards[name]
        if self.export.source.is_whole:
            return files.write_pieces(path, [self.export.content(cases)])
        try:
            stamp, lengths = self._spliced(self._last, name, path) if self._last else self._rendered(name, path)
        except (DecayedError, FileNotFoundError):
            stamp, lengths = self._rendered(name, path)
        self.lines[name] = cases.select("seq", "kind", length=lengths)
        return stamp

    def _rendered(self, name: str, path: UPath) -> tuple[Stamp, pl.Series]:
        lengths: list[pl.Series] = []
        lines = _measured(self.export.lines(self.export.shards[name]), lengths)
        return files.write_pieces(path, (piece.data for piece in lines)), pl.concat(lengths)

    def _spliced(self, last: LastExport, name: str, path: UPath) -> tuple[Stamp, pl.Series]:
        cases = self.export.shards[name]
        places = last.places_of(cases)
        if last.has_unchanged(name, places):
            files.copy(last.folder / name, path)
            return last.files[name], places["length"]
        is_new = places["file"].is_null()
        if not is_new.any():
            return files.write_pieces(path, last.spliced(places, ())), places["length"]
        lengths: list[pl.Series] = []
        new = _measured(self.export.lines(cases.filter(is_new), opens_file=is_new[0]), lengths)
        stamp = files.write_pieces(path, last.spliced(places, new))
        return stamp, places["length"].scatter(is_new.arg_true(), pl.concat(lengths))


def _measured(pieces: Iterator[Lines], lengths: list[pl.Series]) -> Iterator[Lines]:
    for lines in pieces:
        lengths.append(lines.lengths)
        yield lines
