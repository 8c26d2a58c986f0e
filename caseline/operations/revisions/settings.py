"""A dataset's settings and sources: trying a change in memory, and then making it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import CaselineError, ConflictError, NotFoundError, SettingsError
from caseline.core.base.report import Report
from caseline.core.model import grader_columns, grader_fit
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.options import Options
from caseline.core.settings.sources import TableSource
from caseline.core.settings.split import SETS
from caseline.datasets import attributes
from caseline.datasets.context import DatasetContext
from caseline.datasets.editing import DatasetFile
from caseline.datasets.grading import described
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.split import Split, TooFewCasesError, split
from caseline.ingest.rows import labels
from caseline.ingest.sources.staged import drop_uploaded
from caseline.operations import builds
from caseline.operations.caller import Caller
from caseline.operations.revisions.forecast import Forecast, Revision
from caseline.operations.steps.dry_run import dry_run

_GRADING = {"grade", "answers", "tolerance", "decimal_comma", "ordered_calls", "extra_calls", "labels", "ordered"}
_SPLIT = {f"split.{name}" for name in (*SETS, "seed", "stratify", "group_by", "stable")}
_CHANGEABLE = {*_GRADING, *_SPLIT, "purpose", "test_sets", "checks", "exports"}
"""None of these can load a model, run code, read a file or reach a host."""
_READ_BY_LOADS = {"labels", "answers", "purpose"}


def source_places(settings: DatasetSettings) -> list[str]:
    """What names each source of the list."""
    traces = iter(settings.trace_sources)
    return [one.place if isinstance(one, TableSource) else f"traces:{next(traces)}" for one in settings.sources]


def revised(dataset: DatasetContext, revision: Revision) -> tuple[DatasetFile, DatasetContext]:
    """The dataset's file with the change in it, not yet saved, and the dataset as it would then be."""
    if unknown := sorted(revision.values.keys() - _CHANGEABLE):
        raise SettingsError(f"{words.quoted(unknown)} cannot be changed this way.")
    file = DatasetFile(dataset.project.file(dataset.key))
    for name, value in revision.values.items():
        file.set(name, value)
    places = source_places(dataset.settings)
    if revision.without_source in places:
        del file.data["sources"][places.index(revision.without_source)]
    elif revision.without_source not in (None, *(one.location for one in dataset.log.read().state.sources.values())):
        raise NotFoundError("The dataset does not have that source any more.")
    file.restore_comments()
    try:
        return file, dataset.project.draft(dataset.key, file.settings())
    except SettingsError as error:
        raise SettingsError(str(error).replace(f"datasets/{file.path.name}: ", "").removeprefix("split: ")) from None


def forecast(dataset: DatasetContext, revision: Revision) -> Forecast:
    """Raises if the change would leave cases or sources in error."""
    draft = revised(dataset, revision)[1]
    before, after = Snapshot(dataset), Snapshot(draft)
    result = Forecast()
    if "labels" in revision.values:
        _require_declared(after)
    if _GRADING & revision.values.keys():
        result.cases += _regrading(before, after)
    removed = _reload(draft, revision, result) if _needs_load(dataset, revision) else pl.Series([], dtype=pl.String)
    old = _split_or_none(before)
    if removed.is_empty():
        new = split(after, confirmed=revision.confirm_moves) if old else _split_or_none(after)
        compare_sets(result, old, new)
    else:
        remaining = old and replace(old, sets=old.sets.filter(~pl.col("id").is_in(removed.implode())), notices=[])
        compare_sets(result, old, remaining)
        if held := int(before.index.filter(pl.col("id").is_in(removed.implode()))["holdout"].sum()):
            result.cases.append(f"{words.count(held, 'of them is', 'of them are')} in the holdout.")
        result.cases.append("Earlier versions keep them, with their edits.")
        if not draft.settings.split.stable:
            result.warnings.append("This dataset's sets are dealt anew at each change, so other cases may move too.")
    return result


def apply(caller: Caller, key: str, revision: Revision) -> Report:
    """Save the file, and build as far as the person's permission is needed. The next build does the rest."""
    dataset = caller.project.dataset(key)
    revised(dataset, revision)[0].save()
    if not (revision.confirm_moves or _needs_load(dataset, revision)):
        return Report()
    until = "splits" if revision.confirm_moves else "cases"
    errors = builds.build(caller.reopened(), [key], _options(revision), until).report.errors
    if revision.without_source and not errors:
        drop_uploaded(caller.project, key, revision.without_source)
    return Report(errors)


def compare_sets(result: Forecast, old: Split | None, new: Split | None) -> None:
    if old or new:
        result.sets = {name: (old.sizes[name] if old else 0, new.sizes[name] if new else 0) for name in SETS}
    if old and new:
        both = old.sets.join(new.sets, on="id", suffix="_new").filter(pl.col("set") != pl.col("set_new"))
        result.moves = sorted(both.group_by("set", "set_new").len().rows())
    if new:
        result.waiting = new.waiting
        result.warnings += [line for line in new.notices if not old or line not in old.notices]


def _split_or_none(snapshot: Snapshot) -> Split | None:
    with suppress(TooFewCasesError, SettingsError):
        return split(snapshot)
    return None


def _options(revision: Revision) -> Options:
    return Options(allow_removal=revision.without_source is not None, confirm_moves=revision.confirm_moves)


def _needs_load(dataset: DatasetContext, revision: Revision) -> bool:
    if revision.without_source is not None:
        return not revision.without_source.startswith("traces:")
    return bool(dataset.settings.tables and _READ_BY_LOADS & revision.values.keys())


def _reload(draft: DatasetContext, revision: Revision, result: Forecast) -> pl.Series:
    """Say what reading the sources again would do, and return the ids of the cases that it would remove."""
    try:
        changes = dry_run(draft, None, _options(revision))[0].changes
    except CaselineError as error:
        raise ConflictError(f"With this change a source could no longer be read.\n{error}") from None
    removed, sources = changes.filter(change="remove"), draft.log.read().state.sources
    for owner, number in sorted(removed.group_by("owner").len().rows(), key=str):
        name = sources[owner].location.rpartition("/")[2] if owner in sources else "no source"
        result.cases.append(f"{words.count(number, 'case', 'cases')} from {name} will be removed.")
    for kind, verb in (("add", "added"), ("edit", "changed")):
        if number := changes.filter(change=kind).height:
            result.cases.append(
                f"The sources are read again, and {words.count(number, 'case is', 'cases are')} {verb}."
            )
    return removed["id"]


def _require_declared(after: Snapshot) -> None:
    declared = after.dataset.settings.labels
    if not declared:
        return
    answers = attributes.values(after, after.index, "label").drop_nulls().to_frame()
    others = answers.filter(labels.accept(pl.first(), declared).is_null()).to_series()
    if others.len():
        raise ConflictError(
            f"{words.count(others.len(), 'case has', 'cases have')} an answer that would be no label: "
            f"{words.quoted(map(labels.text, others.unique(maintain_order=True)))}. "
            "Keep it in the list, or first merge it into another label."
        )


def _regrading(before: Snapshot, after: Snapshot) -> list[str]:
    cases = before.fetch(before.index, ["expected", "grading", *(["input"] if before.shape.choices else [])])
    if problem := grader_fit.misfit(cases, after.shape, after.policy):
        raise ConflictError(problem)
    old, new = (grader_columns.listed(cases, one.shape, one.policy).list.join(",") for one in (before, after))
    sentences = []
    if number := int(old.ne_missing(new).sum()):
        sentences.append(
            f"{words.count(number, 'case is', 'cases are')} graded otherwise. Earlier runs keep their scores."
        )
    was_ready, is_ready = before.index["lacks"].is_null(), after.index["lacks"].is_null()
    if number := int((was_ready & ~is_ready).sum()):
        sentences.append(
            f"{words.count(number, 'case lacks', 'cases lack')} what these graders need, and will be left out of "
            "the sets and the exports."
        )
    if number := int((is_ready & ~was_ready).sum()):
        sentences.append(f"{words.count(number, 'pending case becomes', 'pending cases become')} ready.")
    if (sentence := described(after)) != described(before):
        sentences.append(sentence)
    return sentences


def present(settings: DatasetSettings) -> Mapping[str, Any]:
    """Each setting that can be changed, as a revision spells it."""
    values = settings.model_dump(mode="json", exclude_defaults=True, exclude={"sources"})
    values |= {f"split.{name}": value for name, value in values.get("split", {}).items()}
    return {name: values.get(name) for name in sorted(_CHANGEABLE)}
