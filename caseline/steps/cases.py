"""Merges the typed rows into the change log, and pins the newest version for the steps below."""

from functools import partial
from typing import Any

from caseline.base import hashing, words
from caseline.base.access import PIPELINE
from caseline.base.report import Report
from caseline.curation.editor import Editor
from caseline.dataset.snapshot import Snapshot
from caseline.merge.batch import Merge
from caseline.settings.options import Options
from caseline.steps import figures
from caseline.steps.base import Step
from caseline.steps.typed_cases import typed
from caseline.store.history import Batch, History
from caseline.store.records import WHOLE, Outcome
from caseline.traces.adding import from_inbox
from caseline.traces.inbox import Inbox


class Cases(Step):
    name = "cases"
    stage = "load"

    def settings(self) -> Any:
        settings = self.dataset.settings
        sources = [(source.name, source.place, source.split) for source in settings.tables]
        return [settings.holdout, sources, self.dataset.project.settings.limits.run_cases]

    @property
    def can_start(self) -> bool:
        """Typed rows of other sources than the settings have now would be merged under the wrong names."""
        located = [source.place for source in self.dataset.settings.tables]
        return not located or [source.location for source in typed(self.parents[0].outcome)] == located

    def outdated_by(self, outcome: Outcome, options: Options) -> str | None:
        if outcome.report.errors and options.permissions:
            return "a refused load may now be allowed"
        if self._inbox_head() != outcome.detail:
            return "there are new traces"
        version = self.dataset.log.version(self.dataset.project.fingerprints)
        return None if version == outcome.pinned else f"the dataset is at version {version:,}"

    def build(self, options: Options) -> Outcome:
        sources = typed(self.upstream) if self.dataset.settings.tables else []
        offered = [source.load(self._read) for source in sources]

        def decide(history: History) -> tuple[Batch, tuple[Batch, Report, int]]:
            merge = Merge(self.dataset, history, offered, [source.missing for source in sources], options)
            batch, report = merge.decide()
            return batch, (batch, report, history.version)

        head = self._inbox_head()
        batch, report, before = self.dataset.log.commit(decide, PIPELINE.name, None)
        version, changed = before + batch.versions, batch.changes["change"]
        if head > batch.state.inbox and self.dataset.settings.holdout in (None, batch.state.share):
            traced = Editor(self.dataset, PIPELINE).commit(partial(from_inbox, self.dataset))
            version, changed = traced.version, changed.extend_constant("add", len(traced.ids))
        if self.outcome and before < self.outcome.pinned:
            report.warnings.append(
                f"The change log was at version {self.outcome.pinned:,} and is now at {before:,}: part of it is "
                "lost. The sources were loaded again. To get manual edits and history back, restore a backup."
            )
        snapshot = Snapshot(self.dataset, version)
        history, present = snapshot.history, snapshot.index.height
        kinds = {"added": "add", "edited": "edit", "removed": "remove"}
        made = {word: int((changed == kind).sum()) for word, kind in kinds.items()}
        changes = ", ".join(f"{number:,} {word}" for word, number in made.items() if number)
        firsts = [source.first_id for source in batch.state.sources.values()]
        shown = figures.schema(snapshot.shape) | figures.of_dev(snapshot, snapshot.index.reverse())
        if not version and not report.errors and not sources:
            report.notices.append("Waiting for cases. A split needs at least 2 that are ready.")
        return Outcome(
            versions={
                WHOLE: hashing.of_values(
                    history.created_at, version, snapshot.state.shape, batch.state.share, firsts, snapshot.pins
                )
            },
            summary=f"{words.count(present, 'case')}, version {version:,}" + (f" ({changes})" if changes else ""),
            figures={WHOLE: {"dagster/row_count": present, "version": version, **made, **shown}},
            pinned=version,
            detail=head,
            report=report,
            waiting=not version,
        )

    def _inbox_head(self) -> int:
        """The inbox is asked, not `trace_cases`, which may have failed after it stored some slices."""
        return Inbox(self.dataset.folder).head(self.dataset.project.fingerprints)

    def _read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()
