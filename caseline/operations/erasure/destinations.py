"""Deletes erased cases on the platforms that a dataset is pushed to, and names what stays there."""

from collections.abc import Iterator

from caseline.core.base import words
from caseline.core.base.errors import CaselineError
from caseline.datasets.context import DatasetContext
from caseline.ingest import platforms
from caseline.operations.steps import planner
from caseline.operations.steps.destinations import PREFIX, Push
from caseline.store import records
from caseline.store.records import WHOLE, Outcome


def clear(dataset: DatasetContext, *, dry_run: bool) -> Iterator[str]:
    """A platform that is down does not stop the erasure. The dataset's next build deletes there."""
    steps = [step for step in planner.graph(dataset).values() if isinstance(step, Push)]
    for step in steps:
        location, history = step.destination.location, platforms.kind(step.destination).history
        if dry_run:
            yield f"{location} would lose its items of the cases. {history}"
            continue
        try:
            deleted = step.delete_erased()
        except CaselineError as error:
            yield f"{location} may still have the cases. {error} Then run `caseline push {dataset.key}`. {history}"
        else:
            yield f"{location} has lost {words.count(deleted, 'item')}. {history}"
    for name in sorted(set(records.names(dataset.folder)) - {step.name for step in steps}):
        if name.startswith(PREFIX) and (last := records.read(dataset.folder, name, Outcome)):
            location = last.figures[WHOLE]["destination"]
            yield f"`{dataset.key}` was once pushed to {location}, which may have the cases. Delete them there."
