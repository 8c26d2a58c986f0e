"""Commands that read a dataset: its cases, its split and its exports."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from caseline.cli import app

if TYPE_CHECKING:
    from caseline.cases.snapshot import Snapshot


def snapshot(key: str, version: str | None) -> "Snapshot":
    from caseline.cases.snapshot import Snapshot

    return Snapshot(app.dataset(key), version)


def cases(key: app.Key, version: app.Version = None, as_json: app.AsJson = False) -> None:
    """List a dataset's cases, newest first."""
    from caseline.cases import listing
    from caseline.cli import output

    found = snapshot(key, version)
    output.lines(listing.json_lines(listing.read(found, listing.select(found, found.index, listing.Filter()))))


def split(key: app.Key, version: app.Version = None, as_json: app.AsJson = False) -> None:
    """Show how the ready dev cases are split. With --json, the ids in each set."""
    from caseline.cases.snapshot import Tally
    from caseline.cli import output
    from caseline.splits.split import split as split_cases

    found = snapshot(key, version)
    result = split_cases(found)
    for notice in result.notices:
        output.warning(notice)
    if as_json:
        sets = {name: result.ids(name).to_list() for name in result.sizes}
        output.as_json(
            {
                **result.describe(),
                "version": found.version,
                "contract_samples": result.contract_samples,
                **sets,
            }
        )
        return
    output.result(f"Version {found.version:,}, {result.mode} mode, seed {result.seed}.")
    if result.mode == "pairs":
        output.result(str(Tally.of(found.index.filter(holdout=False))))
    purposes = [("train", "training"), (result.select_on, "selection"), (result.report_on, "the report")]
    uses = {name: ", ".join(use for chosen, use in purposes if chosen == name) for name in result.sizes}
    output.table(["Set", "Cases", "Use for"], ((name, f"{size:,}", uses[name]) for name, size in result.sizes.items()))


def export(
    key: app.Key,
    form: Annotated[str, typer.Option("--format", metavar="F", help="promptfoo, deepeval, inspect or risicare.")],
    version: app.Version = None,
    split: Annotated[str, typer.Option(metavar="S", help="train, val, test, dev, holdout or all.")] = "dev",
    cases: Annotated[Literal["ready", "all"], typer.Option(help="`all` takes pending cases too.")] = "ready",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write. Default: standard output.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the cases, and write nothing.")] = False,
) -> None:
    """Export one version and split. With --out, a manifest and a runner go beside the file."""
    from caseline.access import person
    from caseline.cli import output
    from caseline.exports import request

    prepared, summary = request.prepare(snapshot(key, version), form, split, person(), pending=cases == "all")
    (output.result if dry_run or out else output.notice)(summary)
    for warning in prepared.warnings:
        output.warning(warning)
    if dry_run:
        return
    request.check_target(prepared, out)
    if out is None:
        output.data(prepared.lines(prepared.cases))
        return
    written = request.save(prepared, out)
    output.result("Wrote " + ", ".join(str(path) for path in written if path.parent == out.parent) + ".")
