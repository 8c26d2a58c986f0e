"""Merges the typed rows into the change log, and pins the newest version for the steps below."""

from collections.abc import Sequence
from functools import partial

import msgspec
import polars as pl

from caseline.core.base import hashing, words
from caseline.core.base.access import PIPELINE
from caseline.core.base.report import Report
from caseline.core.model import fingerprints
from caseline.core.settings.options import Options
from caseline.core.settings.split import PARAPHRASES
from caseline.curation.editor import Editor
from caseline.curation.traces import from_inbox
from caseline.datasets import likeness
from caseline.datasets.snapshot import Snapshot
from caseline.ingest.merge.batch import Merge
from caseline.ingest.traces.inbox import Inbox
from caseline.operations.steps import figures
from caseline.operations.steps.base import Step
from caseline.operations.steps.typed_cases import TypedCases
from caseline.store.history import Batch, History
from caseline.store.records import WHOLE, Outcome


class CasesOutcome(Outcome, kw_only=True):
    """Also tells how far the inbox of traces was taken in."""

    inbox_head: int = msgspec.field(name="detail")


class Cases(Step):
    """Merges typed rows into the change log, and pins the new version."""

    name = "cases"
    stage = "load"
    outcome_type = CasesOutcome
    outcome: CasesOutcome | None
    parents: Sequence[TypedCases]

    def settings(self) -> object:
        settings = self.dataset.settings
        sources = [(source.name, source.place, source.split) for source in settings.tables]
        read = [settings.holdout, settings.grade, sources, self.dataset.project.settings.limits.run_cases]
        if settings.holdout_by:  # They may be why a load was refused.
            return [*read, settings.holdout_by, settings.similarity, settings.embeddings, settings.paraphrases]
        return read

    @property
    def can_start(self) -> bool:
        """Typed rows of other sources than the settings have now would be merged under the wrong names."""
        located = [source.place for source in self.dataset.settings.tables]
        return not located or [source.location for source in self.parents[0].sources] == located

    def outdated_by(self, options: Options) -> str | None:
        assert self.outcome is not None
        if self.outcome.report.errors and options.permissions:
            return "a refused load may now be allowed"
        if options.allow_revert and self.parents:
            return "what other branches loaded may be taken back"
        if self._inbox_head() != self.outcome.inbox_head:
            return "there are new traces"
        version = self.dataset.log.version(self.dataset.project.fingerprints)
        return None if version == self.outcome.pinned else f"the dataset is at version {version:,}"

    def merge(self, history: History, options: Options) -> Merge:
        """The merge of the typed rows into a history."""
        sources = self.parents[0].sources if self.parents else []
        loads = [source.load(self.parents[0].read) for source in sources]
        return Merge(self.dataset, history, loads, [source.missing for source in sources], options)

    def build(self, options: Options) -> CasesOutcome:
        sources = self.parents[0].sources if self.parents else []

        def decide(history: History) -> tuple[Batch, tuple[Batch, Report, int]]:
            batch, report = self.merge(history, options).decide()
            return batch, (batch, report, history.version)

        head = self._inbox_head()
        batch, report, before = self.dataset.log.commit(decide, PIPELINE.name, None)
        for parent in self.parents:
            parent.drop_replaced()
        version = before + batch.versions
        if head > batch.state.inbox and self.dataset.settings.holdout in (None, batch.state.share):
            version = Editor(self.dataset, PIPELINE).commit(partial(from_inbox, self.dataset)).version
        if self.outcome and before < self.outcome.pinned:
            report.warnings.append(
                f"The change log was at version {self.outcome.pinned:,} and is now at {before:,}: part of it is "
                "lost. The sources were loaded again. To get manual edits and history back, restore a backup."
            )
        snapshot = Snapshot(self.dataset, version)
        if PARAPHRASES in self.dataset.settings.holdout_by and version > before:
            likeness.vectors(self.dataset, snapshot.shape).store_unsaved(snapshot.index)
        history, present = snapshot.history, snapshot.index.height
        last = min(self.outcome.pinned if self.outcome else 0, before)  # People's changes since then count too.
        since = history.rows.filter(pl.col("version").is_between(last + 1, version))
        changed = since.select("change").collect()["change"]
        kinds = {"added": "add", "edited": "edit", "removed": "remove"}
        made = {word: int((changed == kind).sum()) for word, kind in kinds.items()}
        summary = f"{words.count(present, 'case')}, version {version:,}"
        if any(made.values()):
            summary += " (" + ", ".join(f"{number:,} {word}" for word, number in made.items() if number) + ")"
        first_ids = [source.first_id for source in batch.state.sources.values()]
        shown = figures.of_whole(snapshot, present) | made
        if not version and not report.errors and not sources:
            report.notices.append("Waiting for cases. A split needs at least 2 that are ready.")
        content = [history.created_at, version, snapshot.state.shape, batch.state.share, first_ids, snapshot.pins]
        if snapshot.index["pin"].count():  # A row's pin changes without a version.
            content.append(fingerprints.of_rows(snapshot.index.select("id", "pin")))
        return CasesOutcome(
            versions={WHOLE: hashing.of_values(*content)},
            summary=summary,
            figures={WHOLE: shown},
            pinned=version,
            inbox_head=head,
            report=report,
            waiting=not version,
        )

    def _inbox_head(self) -> int:
        """The inbox is asked, not `trace_cases`, which may have failed after it stored some slices."""
        return Inbox(self.dataset.folder).head(self.dataset.project.fingerprints)
