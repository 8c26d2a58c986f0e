"""Changing graders, labels, failure classes, the split and the sources, after seeing what that would do."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from caseline.core.base import cells, hashing, words
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.core.base.report import Report
from caseline.core.settings.sources import LibrarySource, TableSource, UploadSource
from caseline.curation import relabelling
from caseline.datasets import attributes
from caseline.datasets.editing import add_failure_classes
from caseline.datasets.grading import with_labels
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.source_names import stable_names
from caseline.ingest.rows.labels import MOST_CLASSES
from caseline.ingest.rows.samples import SampleCase
from caseline.ingest.sources.staged import is_uploaded
from caseline.operations import failures, labels
from caseline.operations.caller import Caller, operation
from caseline.operations.revisions import failure_classes, settings
from caseline.operations.revisions.forecast import Forecast, Revision
from caseline.store.history import CONTENT

__all__ = ["Forecast", "Revision"]

_LOOKED_AT = 200
reads = operation(people_only=True)
plans = operation("member", "change a dataset's settings", people_only=True)


@dataclass(frozen=True)
class SourceFacts:
    """One source of a dataset."""

    place: str
    kind: str
    """`file`, `dataset`, `table`, `traces`, or `gone` for one that has cases and is no longer in the settings."""
    cases: int | None
    """How many it has now. None for traces."""
    roles: Mapping[str, tuple[str, ...]]
    is_uploaded: bool = False
    """Whether its file came through an upload, so that the project has its own copy."""


@plans
def forecast(caller: Caller, key: str, revision: Revision) -> Forecast:
    """Tell what a change would do to the cases and the sets, or refuse it. Nothing is changed."""
    dataset = caller.project.dataset(key)
    if revision.failure_class:
        old, new = revision.failure_class
        result = failure_classes.forecast(caller.project, old, new and _new_class(caller, old, new))
    elif revision.label:
        result = _relabelling(caller.snapshot(key), *revision.label)
    else:
        result = settings.forecast(dataset, revision)
    result.stamp = hashing.of_values(asdict(result), asdict(revision), settings.present(dataset.settings))
    return result


@operation("member", "change a dataset's settings", writes=True, people_only=True, edits_settings=True)
def revise(caller: Caller, key: str, revision: Revision, seen: str) -> Report | None:
    """Make a change whose forecast has the stamp `seen`. If it would now do something else, return None instead."""
    if forecast(caller, key, revision).stamp != seen:
        return None
    if revision.failure_class:
        old, new = revision.failure_class
        failure_classes.apply(caller, old, new and _new_class(caller, old, new))
    elif revision.label:
        labels.rename(caller, key, [revision.label[0]], revision.label[1])
    else:
        return settings.apply(caller, key, revision)
    return Report()


@operation("member", "make a failure class", writes=True, people_only=True)
def add_classes(caller: Caller, names: Sequence[str]) -> None:
    add_failure_classes(caller.project, [failures.checked_name(name) for name in names])


@reads
def values(caller: Caller, key: str) -> dict[str, Any]:
    """The settings that a revision can change, as it spells them."""
    return dict(settings.present(caller.project.dataset(key).settings))


@reads
def answers(caller: Caller, key: str) -> dict[str, int] | None:
    """How many cases have each answer, by name. None if they are too many for labels, or are options' letters."""
    snapshot = caller.snapshot(key)
    counts = _answer_counts(snapshot)
    is_free_text = len(counts) > MOST_CLASSES and not snapshot.dataset.settings.labels
    return None if snapshot.shape.choices or is_free_text else counts


@reads
def classes(caller: Caller, key: str) -> dict[str, int]:
    """Each of the project's failure classes, with how many of this dataset's cases have it."""
    cases = failure_classes.cases_by_class(caller.project.dataset(key))
    return {name: len(cases.get(name, ())) for name in caller.project.settings.failure_classes}


@reads
def columns(caller: Caller, key: str) -> list[str]:
    """The keys of the metadata, as cases from all over the dataset have them."""
    snapshot = caller.snapshot(key)
    some = snapshot.index.select("seq").gather_every(1 + snapshot.index.height // _LOOKED_AT)
    return sorted({name for cell in snapshot.fetch(some, ["metadata"])["metadata"] for name in cells.split(cell)})


@reads
def sources(caller: Caller, key: str) -> list[SourceFacts]:
    snapshot = caller.snapshot(key)
    present, state = snapshot.dataset.settings, snapshot.history.state
    owners = snapshot.history.latest(["owner"]).filter(pl.col("id").is_in(snapshot.index["id"].implode()))
    counts = dict(owners["owner"].value_counts().rows())
    names = stable_names(present.tables, state)
    sizes = iter(counts.get(name, 0) for name in names)
    listed = []
    for source, place in zip(present.sources, settings.source_places(present), strict=True):
        if isinstance(source, TableSource):
            kind = {UploadSource: "file", LibrarySource: "dataset"}.get(type(source), "table")
            roles = {name: column.roles for name, column in source.columns.items()}
            listed.append(SourceFacts(place, kind, next(sizes), roles, is_uploaded(key, source.location)))
        else:
            listed.append(SourceFacts(place, "traces", None, {}))
    gone = {name: known for name, known in state.sources.items() if name not in names}
    return listed + [SourceFacts(known.location, "gone", counts.get(name, 0), {}) for name, known in gone.items()]


@reads
def sample(caller: Caller, key: str, changed: Mapping[str, Any], number: int) -> SampleCase | None:
    """The dev case with this number, from 1, and the graders that it would have under the changed settings."""
    dataset = caller.project.dataset(key)
    snapshot = Snapshot(settings.revised(dataset, Revision(changed))[1] if changed else dataset)
    dev = snapshot.index.filter(~pl.col("holdout")).select("id", "seq", "holdout").sort("seq")
    if dev.is_empty():
        return None
    case = snapshot.fetch(dev.slice(min(max(number, 1), dev.height) - 1, 1), CONTENT)
    return SampleCase.first_of(case, case["id"][0], snapshot.shape, with_labels(snapshot, case))


def _answer_counts(snapshot: Snapshot) -> dict[str, int]:
    counts: dict[str, int] = {}
    for cell, number in attributes.values(snapshot, snapshot.index, "label").drop_nulls().value_counts().rows():
        for name in {attributes.as_text(item) for item in attributes.items(cell)}:
            counts[name] = counts.get(name, 0) + number
    return {name: counts[name] for name in sorted(counts, key=str.casefold)}


def _relabelling(snapshot: Snapshot, old: str, new: str) -> Forecast:
    relabelling.check(snapshot, [old], new)
    counts = _answer_counts(snapshot)
    sentences = [f"{words.count(counts.get(old, 0), 'case')} with `{old}` will have the answer `{new}`."]
    if new in counts:
        sentences.append(f"They merge with the {counts[new]:,} that have it already. Only a restore parts them again.")
    result = Forecast([*sentences, f"Wherever a file says `{old}`, now or later, it is read as `{new}`."])
    if not snapshot.dataset.settings.split.stable and snapshot.dataset.settings.split.stratify:
        result.warnings.append("This dataset's sets are dealt anew at each change, so cases may move.")
    return result


def _new_class(caller: Caller, old: str, new: str) -> str:
    name = failures.checked_name(new)
    if name == old:
        raise SettingsError("That is its present name.")
    for other in caller.project.settings.failure_classes:
        if other not in (old, name) and other.casefold() == name.casefold():
            raise ConflictError(f"There is a class `{other}` already. To merge with it, spell it so.")
    return name
