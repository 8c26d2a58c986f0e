"""Checks any version now, without the pipeline."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from upath import UPath

from caseline.core.base.errors import NotAllowedError, NotFoundError
from caseline.curation.quality import card, checks
from caseline.curation.quality.subject import Finding, Moves, Subject
from caseline.datasets import outputs
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.split import Split, split
from caseline.operations.caller import Caller, in_checkout, operation
from caseline.operations.steps.checks import card_path
from caseline.operations.steps.splits import Splits
from caseline.store.inventory import DamagedFileError


@dataclass(frozen=True)
class Checked:
    """Each check's finding and severity, and what the split has to say. It is true unless a blocking check fails."""

    version: int
    findings: dict[str, Finding]
    severities: dict[str, str]
    warnings: list[str]
    passed: bool
    card: str | None = None
    """The dataset's card as HTML, if it was asked for."""

    def __bool__(self) -> bool:
        return self.passed


@operation()
def check(
    caller: Caller,
    key: str,
    version: int | str | None = None,
    *,
    every: bool = True,
    only: str | None = None,
    with_card: bool = False,
) -> Checked:
    """Check for leaks, conflicts and skew. With `every`, no list of examples is cut. `only` names one check."""
    snapshot = caller.snapshot(key, version)
    subject, made = _subject_of(snapshot, None if every else card.EXAMPLES)
    severities = {str(name): str(severity) for name, severity in snapshot.settings.severities.items()}
    findings = checks.run(subject, [name for name in severities if only in (None, name)])
    passed = all(finding.passed or severities[name] != "block" for name, finding in findings.items())
    page = card.render(subject, made.describe(), findings).decode() if with_card else None
    return Checked(snapshot.version, findings, severities, made.notices, passed, page)


@in_checkout
def check_with_card(caller: Caller, key: str, version: str | None, path: Path, *, every: bool) -> Checked:
    """Check a dataset, and write its card to a file."""
    if not card.may_replace(UPath(path)):
        raise NotAllowedError(f"{path} exists and is no card. Choose another name, or delete it first.")
    checked = check(caller, key, version, every=every, with_card=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    outputs.remember(caller.project, key, "card", path)
    path.write_bytes((checked.card or "").encode())
    return checked


@operation()
def built_card(caller: Caller, key: str) -> bytes:
    """The card as the pipeline last built it."""
    path = card_path(caller.project.dataset(key))
    if not card.is_card(path):
        raise NotFoundError("This dataset has no card yet. It is built with the exports.")
    return path.read_bytes()


def _subject_of(snapshot: Snapshot, most: int | None) -> tuple[Subject, Split]:
    """Moves are counted against the pipeline's last split or, if this is that split, as the pipeline counted them."""
    result, last, moves = split(snapshot), Splits(snapshot.dataset), Moves()
    if last.outcome and not last.outcome.waiting and snapshot.version == snapshot.history.version:
        with suppress(DamagedFileError):
            before = last.read_sets()
            moves = last.read_moves() if before.equals(result.sets) else Moves.between(before, result.sets)
    return Subject(snapshot, result.sets, moves, most), result
