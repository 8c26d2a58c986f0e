"""Runs datasets for a person at the command line, and tells them what happened."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import typer

from caseline import importing, scaffold, words
from caseline.cases import sides
from caseline.cli import output
from caseline.context import DatasetContext, ProjectContext
from caseline.errors import NotAllowedError
from caseline.report import Report
from caseline.steps import planner
from caseline.steps.options import Options
from caseline.steps.typed_cases import typed
from pipelines import runner


def run(project: ProjectContext, keys: Sequence[str], options: Options, *, as_json: bool) -> bool:
    """Returns whether all went well."""
    datasets = runner.choose(project, keys)
    _ = project.store
    if sys.stdin.isatty() and not options.confirm_holdout:
        options = replace(options, confirm_holdout=_ask_about_holdout(datasets))
    with output.progress():
        result = runner.run(datasets, options)
    rows, report = _account(result)
    report.errors += [] if keys else project.broken.values()
    if as_json:
        output.as_json({"materialized": result.materialized})
    elif rows:
        output.table(["Step", "Status", "Result"], rows, keep=2)
    elif not report.errors:
        output.notice("There are no datasets yet. Make one with `caseline import FILE --dataset KEY`.")
    output.report(report)
    return not report.errors


def show_plan(project: ProjectContext, keys: Sequence[str], options: Options, *, as_json: bool) -> bool:
    due = [item for dataset in runner.choose(project, keys) for item in planner.plan(dataset, options)]
    if as_json:
        output.as_json({"materialized": [item.step.label for item in due], "dry_run": True})
    elif due:
        output.table(["Would run", "Why"], ((item.step.label, item.reason) for item in due))
    else:
        output.result("Everything is up to date.")
    output.report(report := Report([] if keys else list(project.broken.values())))
    return not report.errors


def import_file(
    project: ProjectContext,
    key: str,
    entry: dict[str, Any],
    settings: dict[str, Any],
    options: Options,
    *,
    as_json: bool,
) -> bool:
    """Write the dataset's file and run it. If the upload is refused, the file is put back as it was."""
    path = project.file(key)
    before = path.read_bytes() if path.exists() else None
    if not (project.root / "caseline.lock").exists() or not path.parent.exists():
        scaffold.init(project)
    _ = project.store
    output.report(importing.write(project, key, entry, settings))
    refused = True
    try:
        succeeded = run(project, [key], options, as_json=as_json)
        refused = not succeeded and _was_refused(project.dataset(key), entry["upload"])
        return succeeded
    except (KeyboardInterrupt, OSError):
        refused = False  # The cases may have landed, and the next run completes the rest.
        raise
    finally:
        if refused:
            path.unlink() if before is None else path.write_bytes(before)


def _was_refused(dataset: DatasetContext, upload: str) -> bool:
    steps = planner.graph(dataset)
    pairs = zip(dataset.settings.tables, typed(steps["typed_cases"].outcome), strict=False)
    own = next((found for source, found in pairs if getattr(source, "upload", None) == upload), None)
    if own is None or own.report.errors or own.good is None:
        return True
    state = dataset.log.read().state
    loaded = any(source.content == own.good.content for source in state.sources.values())
    return not loaded or dataset.settings.holdout not in (None, state.share)


def _ask_about_holdout(datasets: Sequence[DatasetContext]) -> bool:
    asked = False
    for dataset in datasets:
        if dataset.settings.holdout and not (history := dataset.log.read()).state.share:
            staying = sides.staying_in_dev(history)
            note = f" {words.count(staying, 'case stays', 'cases stay')} in dev." if staying else ""
            question = f"Hold out {dataset.settings.holdout}% of the new cases of `{dataset.key}`? This is final.{note}"
            if not (asked := typer.confirm(question, err=True)):
                raise NotAllowedError("Nothing was changed.")
    return asked


def _account(result: runner.Run) -> tuple[list[tuple[str, str, str]], Report]:
    """A row for each step, and what there is to tell. An error is repeated for as long as it stands."""
    rows, report = [], Report()
    for dataset in result.datasets:
        stuck = {item.step.name for item in planner.plan(dataset, Options())} if result.failed else set()
        for step in planner.graph(dataset).values():
            prefix = f"{dataset.key}: " if len(result.datasets) > 1 else ""
            if step.label in result.failed:
                rows.append((step.label, "failed", ""))
                report.errors.append(prefix + result.failed[step.label])
            elif step.outcome and step.can_start and step.name not in stuck:
                ran, told = step.label in result.materialized, step.outcome.report
                rows.append((step.label, "ran" if ran else "up to date", step.outcome.summary))
                report.include(told if ran or step.outcome.waiting else Report(told.errors), prefix)
            else:
                rows.append((step.label, "waiting", ""))
    return rows, report
