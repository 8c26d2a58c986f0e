"""The checks of the pinned split. Those that block run before the exports; the others, and the card, run after."""

from typing import Any, ClassVar

import msgspec
from upath import UPath

from caseline.base import hashing
from caseline.base.report import Report
from caseline.dataset.context import DatasetContext
from caseline.dataset.snapshot import Snapshot
from caseline.quality import checks
from caseline.quality.subject import EXAMPLES, Finding, Subject
from caseline.settings.options import Options
from caseline.steps.base import Step
from caseline.steps.splits import Splits, read_sets
from caseline.store import files
from caseline.store.history import CaseLog
from caseline.store.records import WHOLE, Outcome

CARD = "card.html"


def findings(outcome: Outcome | None) -> dict[str, Finding]:
    return msgspec.convert(outcome.detail, dict[str, Finding]) if outcome else {}


class Checks(Step):
    """Its parents are `splits`, `holdout` and, if there is one, the gate."""

    name = "checks"
    stage = "split"
    is_asset = False
    logic = 2
    severity: ClassVar[str] = "warn"

    @property
    def names(self) -> list[str]:
        return [name for name, severity in self.dataset.settings.severities.items() if severity == self.severity]

    @property
    def folder(self) -> UPath:
        return self.dataset.project.exports / self.dataset.key

    @property
    def can_start(self) -> bool:
        """A gate that has closed holds up the exports, not the card that explains why."""
        splits = self.parents[0]
        return splits.can_start and all(parent.outcome for parent in self.parents) and not self.upstream.waiting

    def settings(self) -> Any:
        settings = self.dataset.settings
        classes = self.dataset.project.settings.failure_classes
        checked = [settings.severities, settings.similarity, settings.test_sets, settings.labels, classes]
        on_card = [self.dataset.name, settings.description, settings.tags]
        return checked if self.severity == "block" else [*checked, *on_card]

    def inputs(self, options: Options) -> dict[str, str]:
        versions = {
            parent.name: hashing.of_values(parent.outcome and parent.outcome.versions) for parent in self.parents
        }
        named = self.dataset.settings.test_sets if "held_out" in self.names else ()
        return versions | {f"test set {key}": self._test_set(key) for key in named}

    def build(self, options: Options) -> Outcome:
        from caseline.quality import card  # Its template engine is slow to import.

        inputs, subject = self.inputs(options), self.subject(card.EXAMPLES)
        found = checks.run(subject, self.names)
        every = found | {name: f for gate in self.parents[2:] for name, f in findings(gate.outcome).items()}
        # The gate's record keeps fewer examples than the card lists.
        every |= checks.run(subject, [name for name in every if name not in found and every[name].left_out])
        page = card.render(
            subject, self.upstream.detail, {name: every[name] for name in checks.CHECKS if name in every}
        )
        outcome = self.outcome_of(found, inputs)
        outcome.stamps = {CARD: files.write(self.folder / CARD, page)}
        outcome.summary += f"; {self.dataset.project.show(self.folder / CARD)}"
        return outcome

    def subject(self, most: int = EXAMPLES) -> Subject:
        splits, sides = self.parents[:2]
        assert sides.outcome is not None
        return Subject(
            Snapshot(self.dataset, sides.outcome.pinned), read_sets(splits), self.upstream.figures[WHOLE]["moved"], most
        )

    def outcome_of(self, found: dict[str, Finding], inputs: dict[str, str]) -> Outcome:
        found = {name: finding.cut(EXAMPLES) for name, finding in found.items()}
        failed = [f"{name}: {finding.message}" for name, finding in found.items() if not finding.passed]
        blocks = self.severity == "block" and bool(failed)
        return Outcome(
            versions={WHOLE: hashing.of_values(found)},
            inputs=inputs,
            summary=f"{len(found) - len(failed)} of {len(found)} passed",
            detail=msgspec.to_builtins(found),
            report=Report([f"{line} This check blocks the exports." for line in failed])
            if blocks
            else Report(warnings=failed),
            waiting=blocks,
        )

    def _test_set(self, key: str) -> str:
        project = self.dataset.project
        other = project.datasets.get(key)
        return f"{CaseLog(other.folder).version(project.fingerprints)} {Splits(other).code}" if other else "absent"


class Gate(Checks):
    name = "blocking_checks"
    severity = "block"

    def build(self, options: Options) -> Outcome:
        inputs = self.inputs(options)
        return self.outcome_of(checks.run(self.subject(), self.names), inputs)


def card_path(dataset: DatasetContext) -> UPath:
    return Checks(dataset).folder / CARD
