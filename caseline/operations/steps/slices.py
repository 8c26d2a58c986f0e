"""The cases of a named slice, and its exports."""

from collections.abc import Sequence

import polars as pl
from upath import UPath

from caseline.core.base import hashing, words
from caseline.core.base.access import PIPELINE
from caseline.core.base.report import Report
from caseline.core.settings.options import Options
from caseline.datasets import case_records
from caseline.datasets.context import DatasetContext
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.selection import Selection, select
from caseline.evals.exports.publish import SLICES, withdraw
from caseline.operations.steps import figures
from caseline.operations.steps.base import Step
from caseline.operations.steps.exports import Publishing
from caseline.store.records import WHOLE, Outcome


class Slice(Step):
    """Hashes a slice's ready dev cases, so that a change to any other case rewrites none of its exports."""

    stage = "slice"

    def __init__(self, dataset: DatasetContext, slice_name: str, holdout: Step) -> None:
        super().__init__(dataset, [holdout])
        self.slice_name = slice_name
        self.name = f"{SLICES}/{slice_name}"

    def settings(self) -> object:
        """A filter on `source` goes by the sources' names."""
        settings = self.dataset.settings
        return [self._definition, [(source.name, source.place) for source in settings.tables]]

    def inputs(self, options: Options) -> dict[str, str]:
        inputs = super().inputs(options)
        if self.dataset.settings.slices[self.slice_name].goes_by_runs:
            runs = case_records.counted_runs(Snapshot(self.dataset))
            inputs["runs"] = hashing.of_values([run.id for run in runs])
        return inputs

    def choose(self, snapshot: Snapshot) -> Selection:
        return select(snapshot, Query(split="dev", slice=self.slice_name), PIPELINE)

    def build(self, options: Options) -> Outcome:
        inputs = self.inputs(options)  # First, so that a run that ends meanwhile leaves the step out of date.
        snapshot = Snapshot(self.dataset, self.upstream.pinned)
        chosen = self.choose(snapshot)
        index = chosen.index.filter("ready").sort("id")
        report = Report(notices=[f"Slice `{self.slice_name}`: {line}" for line in chosen.tally.left_out])
        if index.is_empty():
            report.warnings.append(f"The slice `{self.slice_name}` has no ready dev case, and so no export.")
        content = [snapshot.history.created_at, snapshot.shape, self._definition, figures.content_hash(index)]
        return Outcome(
            versions={WHOLE: hashing.of_values(content)},
            inputs=inputs,
            summary=words.count(index.height, "case"),
            figures={WHOLE: figures.of_whole(snapshot, index.height)},
            pinned=snapshot.version,
            report=report,
        )

    @property
    def _definition(self) -> object:
        return self.dataset.settings.slices[self.slice_name].definition


class SliceExport(Publishing):
    """Publishes a slice in one format, as one file. It waits for the gate, if there is one."""

    stage = "slice"

    def __init__(self, dataset: DatasetContext, form: str, cases: Slice, gates: Sequence[Step]) -> None:
        super().__init__(dataset, form, [cases, *gates])
        self.cases = cases
        self.name = f"{cases.name}/{form}"

    @property
    def folder(self) -> UPath:
        return self.dataset.project.exports / self.dataset.key / self.name

    def build(self, options: Options) -> Outcome:
        snapshot = Snapshot(self.dataset, self.upstream.pinned)
        chosen = self.cases.choose(snapshot)
        index = chosen.index.filter("ready").sort("id").with_columns(part=pl.lit("dev"))
        if index.is_empty():
            withdraw(self.folder)  # The last export would pass for the slice as it is now.
            shown = figures.of_whole(snapshot, 0)
            return Outcome(versions={WHOLE: "empty"}, summary="no files", figures={WHOLE: shown})
        export, stamps, report = self.publish(snapshot, index, None, chosen.scope, chosen.erased)
        shown = figures.of_whole(snapshot, export.cases.height) | {"left_out": export.left_out}
        return Outcome(
            versions={WHOLE: hashing.of_values([stamp.sha256 for stamp in stamps.values()])},
            summary=f"{self.dataset.project.show(self.folder)}/",
            figures={WHOLE: shown},
            pinned=snapshot.version,
            stamps=stamps,
            report=report,
        )
