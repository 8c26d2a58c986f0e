"""Turns cases into the files of one export."""

import io
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import polars as pl

from caseline.core.base import cells, hashing, threads, words
from caseline.core.base.errors import ConflictError
from caseline.core.model.scope import WHOLE_SPLIT, Scope
from caseline.core.settings.traces import PREVIEW_LENGTH
from caseline.datasets import grading, selections
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.split import Split
from caseline.evals.exports.content import Content
from caseline.evals.exports.formats import FORMATS, Format
from caseline.evals.exports.formats.base import CONTINUES_FILE, STAMP, STAMP_KEY, is_runner, number_of
from caseline.evals.exports.reuse import LastExport, Lines
from caseline.store import images
from caseline.store.memory import MEMORY
from caseline.store.spool import PLACE

MANIFEST = "manifest.json"
NONE_READY = "No case is ready to export"


class File(NamedTuple):
    """One file of an export."""

    name: str
    data: bytes
    sha256: str
    is_runner: bool = False

    @classmethod
    def of(cls, name: str, data: bytes, *, is_runner: bool = False) -> "File":
        return cls(name, data, hashing.of_bytes(data), is_runner)


@dataclass
class Export:
    """Some cases of one version, ready to be written in one format."""

    snapshot: Snapshot
    format: str
    cases: pl.DataFrame
    """The index of the cases, with in `part` the stem of the file that each belongs in."""
    source: Content
    split: Mapping[str, Any] | None
    stamp: str
    """Names these cases. The runners hand it to the tool, whose results hand it back."""
    warnings: list[str] = field(default_factory=list)
    left_out: int = 0
    summary: str = ""
    """The sentences that count the cases of an export on request."""
    is_whole: bool = True
    """Whether every case of the chosen split was ready."""
    made: Split | None = None
    """The split, if it was made for this export."""
    again: Callable[[], "Export"] | None = None
    """Answers the same request anew."""
    scope: Scope = WHOLE_SPLIT
    erased: int = 0
    """How many cases it lacks because they were erased."""

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        name: str,
        index: pl.DataFrame,
        split: Mapping[str, Any] | None,
        scope: Scope = WHOLE_SPLIT,
        last: LastExport | None = None,
    ) -> "Export":
        """The indexed cases, less those that the tool cannot take. Those of the `last` export need not be read."""
        form = FORMATS[name]
        if form.has_graders:
            grading.require_fit(snapshot, index)
        source = Content(snapshot, form, index, last.of(index)["kind"] if last else None)
        cases = source.cases
        stamp = _stamp(snapshot, index if cases.height == index.height else cases, scope)
        export = cls(snapshot, name, cases, source, split, stamp, left_out=index.height - cases.height, scope=scope)
        if export.left_out:
            number = words.count(export.left_out, "case is", "cases are")
            export.warnings.append(f"{number} left out: {form.unsupported_reason}")
        if export.cases.is_empty():
            raise ConflictError(" ".join([f"{NONE_READY}.", *export.warnings]))
        export.warnings += form.warnings(source.examples, snapshot.shape)
        if (cut := source.examples.filter("is_cut")).height:
            export.warnings.append(
                f"{words.count(number_of(cut), 'case has', 'cases have')} only the first {PREVIEW_LENGTH:,} characters "
                f"of a trace's input, such as `{cut['id'][0]}`. The question may be missing, so edit the input."
            )
        return export

    def remember(self) -> None:
        """Note which cases went out, so that results can be pinned to them."""
        snapshot, split = self.snapshot, dict(self.split) if self.split else None
        recipe = selections.Recipe(snapshot.past.seq, snapshot.policy, split, self.left_out)
        selections.Exported(snapshot.dataset.folder).remember(self.stamp, self.cases, self.scope, recipe)

    @property
    def form(self) -> Format:
        return FORMATS[self.format]

    @cached_property
    def counts(self) -> dict[str, int]:
        return dict(self.cases.group_by("part", maintain_order=True).len().iter_rows())

    @cached_property
    def shards(self) -> dict[str, pl.DataFrame]:
        """The cases of each data file, by its name."""
        shards = {}
        narrow = self.cases.select("part", "seq", PLACE, "^kind$")
        for part in self.counts:
            cases = narrow.filter(part=part)
            pieces = list(cases.iter_slices(self.form.shard_size or cases.height))
            for number, piece in enumerate(pieces, 1):
                shards[(f"{part}-{number:03}" if len(pieces) > 1 else part) + self.form.suffix] = piece
        return shards

    def content(self, cases: pl.DataFrame) -> bytes:
        """One data file."""
        if self.form.content:
            return self.form.content(pl.concat(self.source.of(cases)))
        whole = io.BytesIO()
        whole.writelines(lines.data for lines in self.lines(cases))
        return whole.getvalue()

    def lines(self, cases: pl.DataFrame, *, opens_file: bool = True) -> Iterator[Lines]:
        """The lines of some cases of one data file, a few megabytes at a time."""
        assert self.form.lines
        load_image = partial(images.get, self.snapshot.dataset.project.store)
        render, shape = self.form.lines, self.snapshot.shape
        continues = (pl.col(PLACE) != cases[PLACE][0]) | (not opens_file)

        def rendered(piece: pl.DataFrame) -> Lines:
            lines = render(piece.with_columns(continues.alias(CONTINUES_FILE)), shape, load_image)
            ended = pl.concat([lines, pl.Series(lines.name, [""])]).str.join("\n", ignore_nulls=False)
            return Lines(ended.cast(pl.Binary).item(), (lines.str.len_bytes().cast(pl.Int64) + 1).alias("length"))

        return threads.mapped(rendered, self.source.of(cases))

    def files(self, rename: Callable[[str], str] = str) -> Iterator[File]:
        """The manifest is last."""
        hashes = {}
        for name, cases in self.shards.items():
            file = File.of(rename(name), self.content(cases))
            hashes[name] = file.sha256
            yield file
        yield from self.other_files(hashes, rename)

    def other_files(self, hashes: Mapping[str, str], rename: Callable[[str], str] = str) -> Iterator[File]:
        """What goes with the data files that have these hashes. The manifest is last."""
        listed: dict[str, dict[str, Any]] = {
            rename(name): {"sha256": hashes[name], "cases": cases.height} for name, cases in self.shards.items()
        }

        def listing(file: File) -> File:
            listed[file.name] = {"sha256": file.sha256}
            return file

        runners = self.form.runners(list(listed), self.source.examples, self.snapshot.shape, rename)
        for name, text in runners.items():
            yield listing(File.of(rename(name), text.encode(), is_runner=is_runner(name)))
        if runners:
            yield listing(File.of(rename(STAMP), f"{json.dumps({'metadata': {STAMP_KEY: self.stamp}})}\n".encode()))
        for name in self.images:
            yield listing(File.of(name, images.get(self.snapshot.dataset.project.store, name)))
        manifest = json.dumps(self._manifest(listed), indent=2, ensure_ascii=False)
        yield File.of(rename(MANIFEST), f"{manifest}\n".encode())

    @cached_property
    def images(self) -> list[str]:
        """The image files that the lines refer to."""
        shape = self.snapshot.shape
        if not shape.images or not self.form.image_files:
            return []
        inputs = self.snapshot.fetch(self.cases.select("seq"), ["input"])["input"]
        references = pl.concat(cells.member(inputs, key) for key in shape.images).str.strip_chars('"')
        return references.filter(references.str.contains(images.REFERENCE)).unique().sort().to_list()

    def _manifest(self, listed: dict[str, dict[str, Any]]) -> dict[str, Any]:
        dataset = self.snapshot.dataset
        return {
            "store": dataset.project.store.id,
            "dataset": dataset.key,
            "version": self.snapshot.version,
            "hash": self.snapshot.history.hash_of(self.snapshot.version),
            "export": self.stamp,
            "format": self.format,
            "split": self.split,
            **({} if self.scope.is_whole else self.scope.describe()),
            "counts": self.counts,
            "holdout_cases": int(self.cases["holdout"].sum()),
            "left_out": self.left_out,
            **({"erased": self.erased} if self.erased else {}),
            "files": listed,
        }


def _stamp(snapshot: Snapshot, cases: pl.DataFrame, scope: Scope) -> str:
    """A run's formats mostly export the same frame. It is kept with the result, so that no other can get its id."""
    of_what = id(cases), snapshot.version, scope, snapshot.policy
    work_out = partial(selections.export_stamp, snapshot.version, cases, scope, snapshot.policy)
    return MEMORY.recall("export stamp", of_what, lambda: (work_out(), cases))[0]
