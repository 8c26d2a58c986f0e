"""Finds the run that a user means."""

from collections.abc import Sequence

from caseline.core.base import words
from caseline.core.base.errors import ConflictError, NotFoundError
from caseline.store.ledger import RunRecord

_LATEST = "@latest"


def find(runs: Sequence[RunRecord], given: str, dataset: str | None = None) -> RunRecord:
    """The run with this id, else the only one with this name. A guess could pass a gate on someone else's results."""
    matches = _matching([run for run in runs if dataset in (None, run.dataset)], given)
    shown = words.shorten(given, 100)
    if not matches:
        place = f"`{dataset}` has" if dataset else "There is"
        raise NotFoundError(f"{place} no run `{shown}`. `caseline eval list` shows the ids and names.")
    if len(matches) > 1:
        choices = words.listing((f"{run.id} ({run.dataset}, {run.opened:%Y-%m-%d %H:%M})" for run in matches), most=5)
        one_dataset = len({run.dataset for run in matches}) == 1
        remedy = f"Give an id, or `{shown}{_LATEST}` for the newest." if one_dataset else "Give an id."
        raise ConflictError(f"{len(matches):,} runs are named `{shown}`: {choices}. {remedy}")
    return matches[0]


def find_pair(
    runs: Sequence[RunRecord], before: str | None, after: str, dataset: str | None = None
) -> tuple[RunRecord, RunRecord]:
    """Two runs to compare. A name need be unique only in the dataset that has both. `before` None is its baseline."""
    if dataset is None and before is not None:
        earlier, later = ({run.dataset for run in _matching(runs, given)} for given in (before, after))
        if len(earlier & later) == 1:
            [dataset] = earlier & later
    second = find(runs, after, dataset)
    if before is not None:
        return find(runs, before, dataset), second
    if second.baseline:  # As in `gate main $CANDIDATE` with the variable unset, which must not pass.
        raise ConflictError(f"Run `{second.id}` is the baseline itself. Name the candidate.")
    return baseline(runs, second.dataset), second


def means_newest(run: RunRecord, given: str) -> bool:
    """Whether the run was asked for as the newest of its name."""
    return given == f"{run.name}{_LATEST}"


def baseline(runs: Sequence[RunRecord], dataset: str) -> RunRecord:
    for run in runs:
        if run.dataset == dataset and run.baseline:
            return run
    raise NotFoundError(f"`{dataset}` has no baseline. Name one, or mark one with `caseline eval baseline`.")


def _matching(runs: Sequence[RunRecord], given: str) -> list[RunRecord]:
    """`runs` are newest first."""
    exact = [run for run in runs if run.id == given] or [run for run in runs if run.name == given]
    if exact or not given.endswith(_LATEST):
        return exact
    newest: dict[str, RunRecord] = {}
    for run in runs:
        if run.name == given.removesuffix(_LATEST):
            newest.setdefault(run.dataset, run)
    return list(newest.values())
