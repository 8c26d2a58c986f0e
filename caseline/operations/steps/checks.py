"""The checks of the pinned split. Those that block run before the exports; the others, and the card, run after."""

from collections.abc import Sequence
from typing import ClassVar

import msgspec
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import NotAllowedError
from caseline.core.base.report import Report
from caseline.core.settings.options import Options
from caseline.curation.quality import checks
from caseline.curation.quality.subject import EXAMPLES, Finding, Subject
from caseline.datasets.context import DatasetContext
from caseline.datasets.snapshot import Snapshot
from caseline.operations.steps.base import Step
from caseline.operations.steps.splits import Splits
from caseline.store import files
from caseline.store.case_log import CaseLog
from caseline.store.records import WHOLE, Outcome
from caseline.store.votes import Votes

CARD = "card.html"


class ChecksOutcome(Outcome, kw_only=True):
    """Also has each check's finding, by the check's name."""

    findings: dict[str, Finding] = msgspec.field(name="detail")


class Checks(Step):
    """Runs the checks that only warn, and writes the card."""

    name = "checks"
    stage = "split"
    is_asset = False
    logic = 2
    severity: ClassVar[str] = "warn"
    outcome_type = ChecksOutcome
    outcome: ChecksOutcome | None

    def __init__(
        self,
        dataset: DatasetContext,
        splits: Splits,
        holdout: Step,
        embed: Sequence[Step] = (),
        gates: Sequence["BlockingChecks"] = (),
    ) -> None:
        needs_vectors = dataset.settings.severities.get("paraphrase_leakage") == self.severity
        super().__init__(dataset, [splits, holdout, *(embed if needs_vectors else ()), *gates])
        self.splits, self.holdout, self.gates = splits, holdout, gates

    @property
    def names(self) -> list[str]:
        return [name for name, severity in self.dataset.settings.severities.items() if severity == self.severity]

    @property
    def folder(self) -> UPath:
        return card_path(self.dataset).parent

    @property
    def can_start(self) -> bool:
        """A gate that has closed holds up the exports, not the card that explains why."""
        return self.splits.can_start and all(parent.outcome for parent in self.parents) and not self.upstream.waiting

    def settings(self) -> object:
        settings = self.dataset.settings
        classes = self.dataset.project.settings.failure_classes
        checked: list[object] = [settings.severities, settings.similarity, settings.test_sets, settings.labels, classes]
        if settings.embeddings or settings.holdout_by or settings.review.reviewers > 1 or settings.renamed_labels:
            review = settings.review.model_dump(include={"reviewers", "agree", "min_alpha"})
            checked += [settings.paraphrases, settings.holdout_by, review, settings.renamed_labels, settings.ordered]
        on_card = [self.dataset.name, settings.description, settings.tags]
        return checked if self.severity == "block" else [*checked, *on_card]

    def inputs(self, options: Options) -> dict[str, str]:
        versions = {step.name: hashing.of_values(step.outcome and step.outcome.versions) for step in self.parents}
        if self.severity == "warn" or "reviewer_agreement" in self.names:  # The card shows the queue too.
            head = Votes(self.dataset.folder).head(self.dataset.project.fingerprints)
            versions |= {"votes": str(head)} if head else {}
        named = self.dataset.settings.test_sets if "held_out" in self.names else ()
        return versions | {f"test set {key}": self._test_set(key) for key in named}

    def build(self, options: Options) -> ChecksOutcome:
        from caseline.curation.quality import card  # Its template engine is slow to import.

        if not card.may_replace(self.folder / CARD):
            raise NotAllowedError(
                f"{self.folder / CARD} is in the card's way, and Caseline did not write it. Move it away."
            )
        inputs, subject = self.inputs(options), self.subject(card.EXAMPLES)
        findings = checks.run(subject, self.names)
        every = dict(findings)
        for gate in self.gates:
            blocking = gate.outcome.findings if gate.outcome else {}
            # The gate's record keeps fewer examples than the card lists.
            every |= blocking | checks.run(subject, [name for name, finding in blocking.items() if finding.left_out])
        ordered = {name: every[name] for name in checks.CHECKS if name in every}
        page = card.render(subject, self.splits.description, ordered)
        outcome = self.outcome_of(findings, inputs)
        outcome.stamps = {CARD: files.write(self.folder / CARD, page)}
        outcome.summary += f"; {self.dataset.project.show(self.folder / CARD)}"
        return outcome

    def subject(self, most: int = EXAMPLES) -> Subject:
        assert self.holdout.outcome is not None
        snapshot = Snapshot(self.dataset, self.holdout.outcome.pinned)
        return Subject(snapshot, self.splits.read_sets(), self.splits.read_moves(), most)

    def outcome_of(self, findings: dict[str, Finding], inputs: dict[str, str]) -> ChecksOutcome:
        findings = {name: finding.cut(EXAMPLES) for name, finding in findings.items()}
        failed = [f"{name}: {finding.message}" for name, finding in findings.items() if not finding.passed]
        blocks = self.severity == "block" and bool(failed)
        errors = [f"{line} This check blocks the exports." for line in failed]
        return ChecksOutcome(
            versions={WHOLE: hashing.of_values(findings)},
            inputs=inputs,
            summary=f"{len(findings) - len(failed)} of {len(findings)} passed",
            findings=findings,
            report=Report(errors) if blocks else Report(warnings=failed),
            waiting=blocks,
        )

    def _test_set(self, key: str) -> str:
        project = self.dataset.project
        other = project.datasets.get(key)
        return f"{CaseLog(other.folder).version(project.fingerprints)} {Splits(other).code}" if other else "absent"


class BlockingChecks(Checks):
    """Runs the checks that hold up the exports when they fail."""

    name = "blocking_checks"
    severity = "block"

    def build(self, options: Options) -> ChecksOutcome:
        inputs = self.inputs(options)
        return self.outcome_of(checks.run(self.subject(), self.names), inputs)


def card_path(dataset: DatasetContext) -> UPath:
    return dataset.project.exports / dataset.key / CARD
