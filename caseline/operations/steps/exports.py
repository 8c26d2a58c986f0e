"""One format's folder of files for the pinned split."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.report import Report
from caseline.core.model.scope import WHOLE_SPLIT, Scope
from caseline.core.settings.options import Options
from caseline.core.settings.split import SETS
from caseline.datasets.context import DatasetContext
from caseline.datasets.snapshot import USABLE, Snapshot
from caseline.evals.exports import content
from caseline.evals.exports.formats import FORMATS
from caseline.evals.exports.formats.base import is_runner
from caseline.evals.exports.publish import publish
from caseline.evals.exports.render import Export
from caseline.evals.exports.reuse import LineNote
from caseline.evals.exports.writing import DataWriter
from caseline.operations.steps import figures
from caseline.operations.steps.base import Step
from caseline.operations.steps.splits import Splits
from caseline.store import files
from caseline.store.files import Stamp
from caseline.store.records import WHOLE, Outcome


class Publishing(Step):
    """Keeps a folder of one format up to date. Its first parent gives the cases, and any other is the gate."""

    logic = 4

    def __init__(self, dataset: DatasetContext, form: str, parents: Sequence[Step]) -> None:
        super().__init__(dataset, parents)
        self.format = form

    def settings(self) -> object:
        return [self.format, self.dataset.settings.policy]

    def inputs(self, options: Options) -> dict[str, str]:
        """The gate decides whether the step runs, not what it writes."""
        name = self.parents[0].name
        return {name: super().inputs(options).get(name, "")}

    def is_intact(self, name: str, stamp: Stamp) -> bool:
        """A runner is there to be edited."""
        return (self.folder / name).exists() if is_runner(name) else super().is_intact(name, stamp)

    def publish(
        self, snapshot: Snapshot, index: pl.DataFrame, split: Mapping[str, Any] | None, scope: Scope, erased: int
    ) -> tuple[Export, dict[str, Stamp], Report]:
        """Replace the folder's export by one of the indexed cases."""
        recorded = self.outcome.stamps if self.outcome else {}
        note = LineNote(self.dataset.derived / self.name, snapshot, self.code, FORMATS[self.format])
        is_kept = recorded and files.is_local(self.folder) and index.height > content.AT_ONCE
        last = note.read(self.folder, recorded, self.is_intact) if is_kept else None
        export = Export.of(snapshot, self.format, index, split, scope, last)
        export.erased = erased
        export.remember()
        report, writer = Report(warnings=export.warnings), DataWriter(export, last)
        stamps = publish(self.folder, writer, recorded, report)
        if not export.source.is_whole and files.is_local(self.folder):
            note.write(writer.shared, writer.lines, stamps)
        return export, stamps, report


class Exports(Publishing):
    """Publishes one format. It waits for the gate, if there is one."""

    stage = "split"
    partitions = SETS

    def __init__(self, dataset: DatasetContext, form: str, splits: Splits, gates: Sequence[Step]) -> None:
        super().__init__(dataset, form, [splits, *gates])
        self.splits = splits
        self.name = f"exports/{form}"

    @property
    def folder(self) -> UPath:
        return self.dataset.project.exports / self.dataset.key / self.format

    def build(self, options: Options) -> Outcome:
        snapshot = Snapshot(self.dataset, self.upstream.pinned)
        index, erased = self.splits.in_sets(snapshot), snapshot.erased_index.filter(USABLE).height
        export, stamps, report = self.publish(snapshot, index, self.splits.description, WHOLE_SPLIT, erased)
        where = self.dataset.project.show(self.folder)
        suffix = export.form.suffix
        versions: dict[str, str] = {}
        shown = {WHOLE: figures.of_whole(snapshot, sum(export.counts.values())) | {"left_out": export.left_out}}
        shown[WHOLE]["bytes"] = sum(stamp.size for file, stamp in stamps.items() if file.endswith(suffix))
        for name in SETS:
            own = {file: stamp for file, stamp in stamps.items() if file.startswith(name) and file.endswith(suffix)}
            versions[name] = hashing.of_values([stamp.sha256 for stamp in own.values()])
            shown[name] = self.upstream.figures[name] | {
                "dagster/partition_row_count": export.counts.get(name, 0),
                "bytes": sum(stamp.size for stamp in own.values()),
                "files": ", ".join(f"{where}/{file}" for file in own) or "none, as the set is empty",
            }
        stems = ",".join(file.removesuffix(suffix) for file in stamps if file.endswith(suffix))
        return Outcome(
            versions={WHOLE: hashing.of_values(versions), **versions},
            summary=f"{where}/{{{stems}}}{suffix}" if "," in stems else f"{where}/{stems}{suffix}",
            figures=shown,
            pinned=snapshot.version,
            stamps=stamps,
            report=report,
        )
