"""Checks any version now, without the pipeline."""

from contextlib import suppress

from caseline.dataset.snapshot import Snapshot
from caseline.quality import checks
from caseline.quality.subject import EXAMPLES, Subject
from caseline.splits.split import Split, split
from caseline.steps.splits import Splits, read_sets
from caseline.store.records import WHOLE


def subject_of(snapshot: Snapshot, most: int | None = EXAMPLES) -> tuple[Subject, Split]:
    """Moves are counted against the pipeline's last split or, if this is that split, as the pipeline counted them."""
    result, last, moved = split(snapshot), Splits(snapshot.dataset), 0
    if last.outcome and not last.outcome.waiting and snapshot.version == snapshot.history.version:
        with suppress(FileNotFoundError):
            before = read_sets(last)
            moved = (
                last.outcome.figures[WHOLE]["moved"]
                if before.equals(result.sets)
                else checks.count_moved(before, result.sets)
            )
    return Subject(snapshot, result.sets, moved, most), result
