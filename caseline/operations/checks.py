"""Checks any version now, without the pipeline."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from upath import UPath

from caseline.core.base.errors import NotAllowedError, NotFoundError
from caseline.curation.quality import card, checks
from caseline.curation.quality.subject import Finding, Moves, Subject
from caseline.datasets import outputs
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.split import Split, split
from caseline.operations.caller import Caller, operation
from caseline.operations.steps.checks import card_path
from caseline.operations.steps.splits import Splits
from caseline.store.inventory import DamagedFileError


class Checked(NamedTuple):
    """Each check's finding and severity, and what the split has to say."""

    version: int
    findings: dict[str, Finding]
    severities: dict[str, str]
    warnings: list[str]


@operation()
def check(
    caller: Caller,
    key: str,
    version: str | None,
    *,
    every: bool,
    card_file: Path | None = None,
    only: str | None = None,
) -> Checked:
    """With `every`, no list of examples is cut. `only` names the one check to run."""
    if card_file and not card.may_replace(UPath(card_file)):
        raise NotAllowedError(f"{card_file} exists and is no card. Choose another name, or delete it first.")
    snapshot = caller.snapshot(key, version)
    subject, made = _subject_of(snapshot, None if every else card.EXAMPLES)
    severities = {str(name): str(severity) for name, severity in snapshot.settings.severities.items()}
    findings = checks.run(subject, [name for name in severities if only in (None, name)])
    if card_file:
        card_file.parent.mkdir(parents=True, exist_ok=True)
        outputs.remember(snapshot.dataset, "card", card_file)
        card_file.write_bytes(card.render(subject, made.describe(), findings))
    return Checked(snapshot.version, findings, severities, made.notices)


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
