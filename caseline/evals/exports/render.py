"""Turns cases into the files of one export."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import polars as pl

from caseline.core.base import cells, hashing, threads, words
from caseline.core.base.errors import ConflictError
from caseline.core.model.scope import WHOLE_SPLIT, Scope
from caseline.core.settings.traces import PREVIEW_LENGTH
from caseline.datasets import grading, selections
from caseline.datasets.listing import record_settings
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.split import Split
from caseline.evals.exports.formats import FORMATS, Format
from caseline.evals.exports.formats.base import CONTINUES_FILE, STAMP, STAMP_KEY, is_runner
from caseline.store import images
from caseline.store.history import CONTENT

MANIFEST = "manifest.json"
NONE_READY = "No case is ready to export"
_LINES_AT_ONCE = 20_000
_BYTES_AT_ONCE = 4_000_000
_FIELDS = (*CONTENT, "source", "release", "prompt", "from_evidence")


class File(NamedTuple):
    """One file of an export."""

    name: str
    data: bytes
    sha256: str
    is_runner: bool = False

    @classmethod
    def of(cls, name: str, data: bytes, *, is_runner: bool = False) -> "File":
        return cls(name, data, hashing.of_bytes(data), is_runner)


def _cut_inputs(cases: pl.DataFrame, keys: Iterable[str]) -> list[str]:
    """The ids of cases whose input is still a cut preview. Its length tells, since an edit leaves the metadata."""
    previews = cases.filter(cells.member(cases["metadata"], "input_kind").is_not_null())
    texts = [(id_, cells.loads(given).get(key)) for id_, given in previews.select("id", "input").rows() for key in keys]
    return [id_ for id_, text in texts if isinstance(text, str) and len(text) == PREVIEW_LENGTH]


@dataclass
class Export:
    """Some cases of one version, ready to be written in one format."""

    snapshot: Snapshot
    format: str
    cases: pl.DataFrame
    """The cases with their content, and in `part` the stem of the file that each belongs in."""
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
    ) -> "Export":
        """Read the content of the indexed cases, and leave out those that the tool cannot take."""
        form = FORMATS[name]
        cases = snapshot.fetch(index, _FIELDS)
        if form.has_graders:
            grading.require_fit(snapshot, cases)
        cases = form.prepare(cases, snapshot.shape, grading.with_labels(snapshot, cases))
        unsupported = form.unsupported(cases, snapshot.shape)
        cases = cases.filter(~unsupported).with_columns(settings=pl.lit(record_settings(snapshot), pl.String))
        stamp = selections.export_stamp(snapshot.version, cases, scope, snapshot.policy)
        export = cls(snapshot, name, cases, split, stamp, left_out=int(unsupported.sum()), scope=scope)
        if export.left_out:
            number = words.count(export.left_out, "case is", "cases are")
            export.warnings.append(f"{number} left out: {form.unsupported_reason}")
        if export.cases.is_empty():
            raise ConflictError(" ".join([f"{NONE_READY}.", *export.warnings]))
        export.warnings += form.warnings(cases, snapshot.shape)
        if cut := _cut_inputs(export.cases, snapshot.shape.inputs):
            export.warnings.append(
                f"{words.count(len(cut), 'case has', 'cases have')} only the first {PREVIEW_LENGTH:,} characters of a "
                f"trace's input, such as `{cut[0]}`. The question may be missing, so edit the input."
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

    @property
    def counts(self) -> dict[str, int]:
        return dict(self.cases.group_by("part", maintain_order=True).len().iter_rows())

    @cached_property
    def shards(self) -> dict[str, pl.DataFrame]:
        """The cases of each data file, by its name."""
        shards = {}
        for part in self.counts:
            cases = self.cases.filter(part=part)
            pieces = list(cases.iter_slices(self.form.shard_size or cases.height))
            for number, piece in enumerate(pieces, 1):
                shards[(f"{part}-{number:03}" if len(pieces) > 1 else part) + self.form.suffix] = piece
        return shards

    def content(self, cases: pl.DataFrame) -> bytes:
        """One data file."""
        whole = io.BytesIO()
        whole.writelines(self.pieces(cases))
        return whole.getvalue()

    def pieces(self, cases: pl.DataFrame) -> Iterator[bytes]:
        """One data file, a few megabytes at a time."""
        if self.form.content:
            yield self.form.content(cases)
            return
        assert self.form.lines
        load_image = partial(images.get, self.snapshot.dataset.project.store)
        render, shape = self.form.lines, self.snapshot.shape

        def as_bytes(piece: pl.DataFrame) -> bytes:
            text: bytes = render(piece, shape, load_image).str.join("\n", ignore_nulls=False).cast(pl.Binary).item()
            return text

        size = int(cases["input"].str.len_bytes().cast(pl.Int64).sum()) + 1
        lines_at_once = min(_LINES_AT_ONCE, 1 + cases.height * _BYTES_AT_ONCE // size)
        cases = cases.with_columns((pl.int_range(pl.len()) > 0).alias(CONTINUES_FILE))
        for lines in threads.mapped(as_bytes, cases.iter_slices(lines_at_once)):
            yield lines
            yield b"\n"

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

        runners = self.form.runners(list(listed), self.cases, self.snapshot.shape, rename)
        for name, text in runners.items():
            yield listing(File.of(rename(name), text.encode(), is_runner=is_runner(name)))
        if runners:
            yield listing(File.of(rename(STAMP), f"{json.dumps({'metadata': {STAMP_KEY: self.stamp}})}\n".encode()))
        for name in self.images:
            yield listing(File.of(name, images.get(self.snapshot.dataset.project.store, name)))
        manifest = json.dumps(self._manifest(listed), indent=2, ensure_ascii=False)
        yield File.of(rename(MANIFEST), f"{manifest}\n".encode())

    @property
    def images(self) -> list[str]:
        """The image files that the lines refer to."""
        shape = self.snapshot.shape
        if not shape.images or not self.form.image_files:
            return []
        references = pl.concat(cells.member(self.cases["input"], key) for key in shape.images).str.strip_chars('"')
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
