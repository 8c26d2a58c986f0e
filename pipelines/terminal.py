"""Runs datasets for a person at the command line, and tells them what happened."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import typer

from caseline.base import words
from caseline.base.errors import NotAllowedError
from caseline.base.report import Report
from caseline.cli import output
from caseline.dataset import sides
from caseline.dataset.context import DatasetContext, ProjectContext
from caseline.settings.options import Options
from caseline.steps import planner, runner
from pipelines import executor


def run(project: ProjectContext, keys: Sequence[str], options: Options, *, as_json: bool) -> bool:
    """Returns whether all went well."""
    datasets = runner.choose(project, keys)
    options = ask_about_holdout(datasets, options)
    project.store.create()
    with output.progress():
        result = runner.run(datasets, options, executor.Dagster())
    rows, report = result.account()
    report.errors += [] if keys else project.broken.values()
    if result.ran and not keys and (left := sorted(set(project.store.dataset_keys()) - set(project.files()))):
        report.warnings.append(
            f"The store has data without a dataset file: {words.listing(left)}. "
            "A file that was renamed is a new dataset, without the old one's edits and history."
        )
    if as_json:
        output.as_json({"materialized": result.materialized})
    elif rows:
        output.table(["Step", "Status", "Result"], rows, keep=2)
    elif not report.errors:
        output.notice("There are no datasets yet. Make one with `caseline import FILE --dataset KEY`.")
    output.report(report)
    return not report.errors


def show_plan(project: ProjectContext, keys: Sequence[str], options: Options, *, as_json: bool) -> bool:
    datasets = runner.choose(project, keys)
    due: list[planner.Due] = []
    report = Report([] if keys else list(project.broken.values()))
    for dataset in datasets:
        due += (own := planner.plan(dataset, options))
        report.include(Report(planner.standing(dataset, own).errors), f"{dataset.key}: " * (len(datasets) > 1))
    if as_json:
        output.as_json({"materialized": [item.step.label for item in due if item.step.is_asset], "dry_run": True})
    elif due:
        output.table(["Would run", "Why"], ((item.step.label, item.reason) for item in due))
    else:
        output.result("No step would run." if report.errors else "Everything is up to date.")
    output.report(report)
    return not report.errors


def ask_about_holdout(datasets: Sequence[DatasetContext], options: Options) -> Options:
    """The options, with the confirmation of a person at the terminal if a share is about to be set."""
    if options.confirm_holdout or not sys.stdin.isatty():
        return options
    asked = False
    for dataset in datasets:
        if dataset.settings.holdout and not (history := dataset.log.read()).state.share:
            staying = sides.staying_in_dev(history)
            note = f" {words.count(staying, 'case stays', 'cases stay')} in dev." if staying else ""
            question = f"Hold out {dataset.settings.holdout}% of the new cases of `{dataset.key}`? This is final.{note}"
            if not (asked := typer.confirm(question, err=True)):
                raise NotAllowedError("Nothing was changed.")
    return replace(options, confirm_holdout=asked)
