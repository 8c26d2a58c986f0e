"""Commands that read a dataset: its cases, its split and its exports."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from caseline import operations
from caseline.core.base.errors import SettingsError
from caseline.datasets.query import Query
from caseline.interfaces.cli import app, output

PAGE = 50
Limit = Annotated[
    int | None, typer.Option(metavar="N", min=1, help=f"The most to show. Default: {PAGE}, or all with --json.")
]


def mention_if_old(key: str, version: str | None) -> None:
    if version is not None:
        chosen, newest = (operations.history.resolve(app.caller(), key, wanted) for wanted in (version, None))
        if chosen < newest:
            output.notice(f"Version {chosen} is read-only. The newest is {newest}.")


def mention_more(shown: int, total: int, noun: str) -> None:
    if shown < total:
        output.notice(f"Showing {shown:,} of {total:,} {noun}s. Use --limit N or --json for more.")


def cases(
    key: app.Key,
    version: app.Version = None,
    split: Annotated[str | None, typer.Option(metavar="S", help="Only cases of train, val, test or dev.")] = None,
    pending: app.Pending = False,
    failure_class: app.OfClass = None,
    side: Annotated[Literal["dev", "holdout"] | None, typer.Option(help="Only cases of this side.")] = None,
    text: app.Containing = None,
    slice_: app.InSlice = None,
    where: app.Where = None,
    limit: Limit = None,
    as_json: app.AsJson = False,
) -> None:
    """List a dataset's cases, newest first."""
    mention_if_old(key, version)
    query = Query(
        version=version,
        split=split,
        side=side,
        pending=pending,
        failure_class=failure_class,
        text=text,
        slice=slice_,
        where=tuple(where or ()),
    )
    found = operations.cases.browse(app.caller(), key, query, limit=limit or (None if as_json else PAGE))
    if as_json:
        output.frame(found.rows)
        return
    if not found.total:
        output.notice(f"`{key}` has no cases at version {found.version}." if found.is_empty else "No case matches.")
        return
    rows = [
        (
            case["id"],
            "holdout" if case["holdout"] else "dev",
            output.plain(case["input"], 80),
            output.plain(case["expected"], 40) or _without_answer(case["grading"]),
            case["failure_class"],
            case["version"],
        )
        for case in found.rows.to_dicts()
    ]
    output.table(["Case", "Side", "Input", "Expected", "Failure class", "Version"], rows, keep=2)
    mention_more(len(rows), found.total, "case")


def _without_answer(grading: str) -> str:
    fields = [name for name in json.loads(grading) if not name.endswith("context")]
    return f"({', '.join(fields) or 'pending'})"


def split(key: app.Key, version: app.Version = None, as_json: app.AsJson = False) -> None:
    """Show how the ready dev cases are split. With --json, the ids in each set."""
    mention_if_old(key, version)
    made = operations.exports.preview_split(app.caller(), key, version)
    settings = made.settings
    for notice in made.notices:
        output.warning(notice)
    if as_json:
        about = {"version": made.version, "contract_samples": made.contract_samples, "withheld": made.withheld}
        output.as_json(settings | about | made.sets)
        return
    output.result(f"Version {made.version:,}, {settings['mode']} mode, seed {settings['seed']}.")
    if settings["mode"] == "pairs":
        output.result(str(made.tally))
    purposes = [("train", "training"), (settings["select_on"], "selection"), (settings["report_on"], "the report")]
    uses = {name: ", ".join(use for chosen, use in purposes if chosen == name) for name in made.sets}
    output.table(["Set", "Cases", "Use for"], ((name, f"{len(ids):,}", uses[name]) for name, ids in made.sets.items()))


def export(
    key: app.Key,
    form: Annotated[
        str, typer.Option("--format", metavar="F", help="promptfoo, deepeval, inspect, parquet, csv, openai or full.")
    ],
    version: Annotated[
        str | None,
        typer.Option(metavar="N", help="A version, a tag or `newest`. Default: the locked one, else the newest."),
    ] = None,
    split: Annotated[str, typer.Option(metavar="S", help="train, val, test, dev, holdout or all.")] = "dev",
    slice_: app.InSlice = None,
    where: app.Where = None,
    cases: Annotated[Literal["ready", "all"], typer.Option(help="`all` takes pending cases too.")] = "ready",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write. Default: standard output.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the cases, and write nothing.")] = False,
) -> None:
    """Export one version and split. With --out, a manifest and a runner go beside the file."""
    mention_if_old(key, version)
    caller = app.caller()
    choice = operations.locks.choose(caller, key, version)
    output.report(choice.report)
    query = Query(version=choice.version, split=split, slice=slice_, where=tuple(where or ()))
    if not (dry_run or out) and form == "parquet" and sys.stdout.isatty():
        raise SettingsError("Parquet is no text for a terminal. Give --out FILE.")
    with output.progress():
        if dry_run:
            exported = operations.exports.count(caller, key, form, query, cases)
        elif out:
            exported, written, report = operations.exports.save(caller, key, form, query, out, cases)
        else:
            exported = operations.exports.download(caller, key, form, query, cases, "data")
    (output.result if dry_run or out else output.notice)(exported.summary)
    for warning in exported.warnings:
        output.warning(warning)
    if out and not dry_run:
        output.report(report)
        output.result("Wrote " + ", ".join(str(path) for path in written if path.parent == out.parent) + ".")
    elif not dry_run:
        output.data(exported.files[0].data)
