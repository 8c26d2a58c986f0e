"""Commands that read a dataset: its cases, its split and its exports."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from caseline.base.errors import SettingsError
from caseline.cli import app

if TYPE_CHECKING:
    from caseline.dataset.snapshot import Snapshot


PAGE = 50
Limit = Annotated[
    int | None, typer.Option(metavar="N", min=1, help=f"The most to show. Default: {PAGE}, or all with --json.")
]


def snapshot(key: str, version: str | None) -> "Snapshot":
    from caseline.cli import output
    from caseline.dataset.snapshot import Snapshot

    found = Snapshot(app.dataset(key), version)
    if found.version < found.history.version:
        output.notice(f"Version {found.version} is read-only. The newest is {found.history.version}.")
    return found


def mention_more(shown: int, total: int, noun: str) -> None:
    from caseline.cli import output

    if shown < total:
        output.notice(f"Showing {shown:,} of {total:,} {noun}s. Use --limit N or --json for more.")


def cases(
    key: app.Key,
    version: app.Version = None,
    pending: app.Pending = False,
    failure_class: app.OfClass = None,
    side: Annotated[Literal["dev", "holdout"] | None, typer.Option(help="Only cases of this side.")] = None,
    text: app.Containing = None,
    limit: Limit = None,
    as_json: app.AsJson = False,
) -> None:
    """List a dataset's cases, newest first."""
    from caseline.base import cells, words
    from caseline.cli import output
    from caseline.dataset import listing

    found = snapshot(key, version)
    index = listing.select(found, found.index, listing.Filter(pending, failure_class, side, text))
    shown = listing.read(found, index.head(limit or (index.height if as_json else PAGE)))
    if as_json:
        for part in shown.iter_slices(20_000):
            output.lines(listing.json_lines(part))
        return
    if shown.is_empty():
        output.notice("No case matches." if found.index.height else f"`{key}` has no cases at version {found.version}.")
        return
    rows = [
        (
            case["id"],
            "holdout" if case["holdout"] else "dev",
            words.shorten(cells.plain(case["input"]), 80),
            words.shorten(cells.plain(case["expected"]), 40) or "(pending)",
            case["failure_class"],
            case["version"],
        )
        for case in shown.to_dicts()
    ]
    output.table(["Case", "Side", "Input", "Expected", "Failure class", "Version"], rows, keep=2)
    mention_more(shown.height, index.height, "case")


def split(key: app.Key, version: app.Version = None, as_json: app.AsJson = False) -> None:
    """Show how the ready dev cases are split. With --json, the ids in each set."""
    from caseline.cli import output
    from caseline.dataset.snapshot import Tally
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
    from caseline.base.access import person
    from caseline.cli import output
    from caseline.exports import request, saving

    prepared, summary = request.prepare(snapshot(key, version), form, split, person(), pending=cases == "all")
    (output.result if dry_run or out else output.notice)(summary)
    for warning in prepared.warnings:
        output.warning(warning)
    if dry_run:
        return
    if out is None:
        if prepared.images:
            raise SettingsError("This export has image files beside its lines. Give --out FILE.")
        request.release(prepared, person())
        output.data(prepared.lines(prepared.cases))
        return
    written, report = saving.save(prepared, out, person())
    output.report(report)
    output.result("Wrote " + ", ".join(str(path) for path in written if path.parent == out.parent) + ".")
