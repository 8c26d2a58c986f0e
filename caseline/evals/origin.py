"""Works out which export a file of results is of: its version, its cases and its graders."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import ConflictError
from caseline.core.base.report import Report
from caseline.core.model.scope import WHOLE_SPLIT, Scope
from caseline.core.settings.grading import Policy
from caseline.datasets import selections
from caseline.datasets.context import DatasetContext
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.split import TooFewCasesError, split
from caseline.evals.results import Results

_MOST_CHECKED = 200


@dataclass(frozen=True)
class Origin:
    """What was run."""

    snapshot: Snapshot
    parts: pl.DataFrame
    """The `part` of the export that each case was in."""
    split: dict[str, Any] | None
    scope: Scope = WHOLE_SPLIT


def find(dataset: DatasetContext, results: Results, began: float, version: str | None, report: Report) -> Origin:
    """The export that the results name, or else the likeliest. Results of another dataset are refused."""
    snapshot, exported = Snapshot(dataset, version), selections.Exported(dataset.folder)
    ids, stamps = results.case_ids, exported.saved()
    if results.stamp in stamps:
        stamp: str | None = results.stamp
    else:
        _require_own_results(snapshot, results, has_version=version is not None)
        if version is not None:
            stamps = {name: time for name, time in stamps.items() if selections.version_of(name) == snapshot.version}
        stamp = _likeliest(snapshot, stamps, began, ids)
    if stamp:
        version_run = Snapshot(dataset, selections.version_of(stamp), snapshot.history, _policy(snapshot, stamp))
        if version is not None:
            _require_same_cases(snapshot, version_run, ids)
        snapshot = version_run
    if version is None and not results.stamp:
        source = "of the last export with these cases" if stamp else "the newest"
        report.notices.append(
            f"The results name no export, so they are pinned to version {snapshot.version}, {source}."
        )
    if stamp:
        return Origin(snapshot, exported.load(stamp), exported.settings(stamp), exported.scope(stamp))
    try:
        made = split(snapshot)
    except TooFewCasesError:
        return Origin(snapshot, snapshot.index.select("version", part=pl.lit("all")), None)
    index = snapshot.index.join(made.sets, on="id", how="left")
    parts = index.select("version", part=pl.col("set").cast(pl.String).fill_null("holdout"))
    return Origin(snapshot, parts, made.describe())


def _policy(snapshot: Snapshot, stamp: str) -> Policy:
    """The graders that the export had, whatever the settings say today."""
    policies = [recipe.policy for recipe in selections.Exported(snapshot.dataset.folder).recipes(stamp)]
    return snapshot.policy if snapshot.policy in policies or not policies else policies[0]


def _require_same_cases(given: Snapshot, version_run: Snapshot, ids: pl.Series) -> None:
    tried = version_run.index.filter(pl.col("id").is_in(ids.implode()))
    if tried.join(given.index, on=["id", "digest"], how="anti").height:
        raise ConflictError(
            f"These results are of version {version_run.version}, whose cases differ from those of version "
            f"{given.version}. Leave out the version."
        )


def _require_own_results(snapshot: Snapshot, results: Results, *, has_version: bool) -> None:
    """Refuse results that may be another dataset's. Their ids do not tell, as many datasets number their cases."""
    dataset = snapshot.dataset
    others = [other for other in dataset.project.datasets.values() if other.key != dataset.key]
    if results.stamp:
        owners = [other.key for other in others if results.stamp in selections.Exported(other.folder).saved()]
    elif results.asked and not _asks_its_cases(snapshot, results.asked):
        owners = [other.key for other in others if _asks_its_cases(Snapshot(other), results.asked)]
    else:
        owners = []
    if owners:
        raise ConflictError(f"These results are of `{owners[0]}`, not of `{dataset.key}`. Import them there.")
    if not results.stamp:
        return
    never_made = f"These results are of an export that `{dataset.key}` never made"
    if not has_version:
        raise ConflictError(f"{never_made}. Check the dataset. If a copy of the store made it, give the version.")
    if not _asks_its_cases(snapshot, results.asked):
        raise ConflictError(
            f"{never_made}, and do not hold the inputs of version {snapshot.version}. Check the dataset."
        )


def _asks_its_cases(snapshot: Snapshot, asked: Mapping[str, str]) -> bool:
    """Whether most of what the model was asked holds every word of the case with that id, in whatever template."""
    index = snapshot.index.filter(pl.col("id").is_in(list(asked))).head(_MOST_CHECKED)
    shape, matches = snapshot.shape, 0
    for case_id, given in snapshot.fetch(index, ["input"]).select("id", "input").rows():
        texts = [value for key, value in cells.loads(given).items() if key not in (*shape.images, shape.tools)]
        matches += _words(texts) <= _words(cells.loads(asked[case_id]))
    return 2 * matches > index.height


def _words(value: Any) -> set[str]:
    """The words in the texts of a JSON value. Each tool has its own way to mark a message's role or a part's type."""
    if isinstance(value, dict):
        return _words([item for key, item in value.items() if key not in ("role", "type")])
    if isinstance(value, list):
        return set().union(*map(_words, value))
    return set() if value is None else set(re.findall(r"\w+", str(value).lower()))


def _likeliest(snapshot: Snapshot, stamps: dict[str, float], began: float, ids: pl.Series) -> str | None:
    """The export that unstamped results are of.

    Time cannot tell a slice's export from a whole one, as the pipeline writes both. So a slice's is chosen if the
    results cover most of it and its cases have not changed since, or if no other fits.
    """
    exported = selections.Exported(snapshot.dataset.folder)
    sliced = {stamp: time for stamp, time in stamps.items() if not exported.scope(stamp).is_whole}
    others = {stamp: time for stamp, time in stamps.items() if stamp not in sliced}
    whole = next(_fitting(snapshot, others, began, ids), None)
    for stamp in _fitting(snapshot, sliced, began, ids):
        if whole is None:
            return stamp
        cases = exported.load(stamp)
        is_current = cases["version"].is_in(exported.load(whole)["version"].implode()).all()
        if 2 * len(ids) > cases.height and stamps[stamp] <= began and (is_current or stamps[stamp] > stamps[whole]):
            return stamp
    return whole


def _fitting(snapshot: Snapshot, stamps: dict[str, float], began: float, ids: pl.Series) -> Iterator[str]:
    """The exports that hold all of the cases. Those made before the eval began come first, newest first."""
    tried = snapshot.history.rows.filter(pl.col("id").is_in(ids.implode())).select("id", "version").collect()
    for stamp in sorted(stamps, key=lambda stamp: (stamps[stamp] > began, abs(began - stamps[stamp]))):
        held = tried.join(selections.Exported(snapshot.dataset.folder).load(stamp), on="version", how="semi")
        if held["id"].n_unique() == tried["id"].n_unique():
            yield stamp
