"""The command that writes a review workbook, and applies the filled one."""

import os
from pathlib import Path
from typing import Annotated

import typer

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import SettingsError
from caseline.datasets.query import Query
from caseline.interfaces.cli import app, output, queue

_MOST_SHOWN = 50


def review(
    key: app.Key,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write cases to this .xlsx file.")] = None,
    apply: Annotated[Path | None, typer.Option(metavar="FILE", help="Apply this filled workbook.")] = None,
    pending: app.Pending = False,
    failure_class: app.OfClass = None,
    text: app.Containing = None,
    slice_: app.InSlice = None,
    where: app.Where = None,
    include_holdout: Annotated[
        bool, typer.Option("--include-holdout", help="Write holdout cases and their twins too.")
    ] = False,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the newest N cases.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show all that --apply would change, and stop.")] = False,
    yes: app.Yes = False,
    note: app.Note = None,
    author: app.Author = None,
) -> None:
    """Label cases in a workbook. --out writes one, and --apply stores the filled one as one batch."""
    query = Query(pending=pending, failure_class=failure_class, text=text, slice=slice_, where=tuple(where or ()))
    if out and not apply:
        if dry_run or note or author:
            raise SettingsError("--dry-run, --note and --author go with --apply.")
        _write(key, out, query, holdout=include_holdout, limit=limit, yes=yes)
    elif apply and not out:
        if query.has_filter or include_holdout or limit:
            raise SettingsError("--apply takes the whole workbook. The options that choose cases go with --out.")
        _apply(key, apply, author, note, dry_run=dry_run, yes=yes)
    else:
        raise SettingsError("Give either --out FILE.xlsx to write a workbook, or --apply FILE.xlsx to apply one.")


def _write(key: str, path: Path, query: Query, *, holdout: bool, limit: int | None, yes: bool) -> None:
    written = operations.reviews.write(app.caller(), key, query, path, holdout=holdout, limit=limit, overwrite=yes)
    if not written.cases:
        output.result("No case matches, so no workbook was written.")
    else:
        output.result(f"Wrote {words.count(written.cases, 'case')} of version {written.version:,} to {path}.")
        if cut := written.cut_cells:
            output.warning(f"{words.count(cut, 'cell is', 'cells are')} too long for Excel, and shown in part.")
    remedy = "" if holdout else " --include-holdout takes them too."
    if written.pending_holdout:
        waiting = words.count(written.pending_holdout, "holdout case is", "holdout cases are")
        output.result(f"{waiting} still pending, and left out.{remedy}")
    if written.withheld:
        output.result(f"Left out {words.count(written.withheld, 'twin')} of holdout cases.{remedy}")


def _apply(key: str, path: Path, author: str | None, note: str | None, *, dry_run: bool, yes: bool) -> None:
    caller = app.caller(author)
    found, name = operations.reviews.read(caller, key, caller.attach(path)), operations.keys.own_name(caller)
    _show(found, name, most=len(found.changes) if dry_run else _MOST_SHOWN)
    parts = [f"change {words.count(len(found.edits), 'case')}"] if found.edits else []
    parts += [f"store {words.count(len(found.ballots), 'vote')}"] if found.ballots else []
    work = " and ".join(parts)
    if not work:
        output.result("Nothing to change.")
        return
    if dry_run:
        output.result(f"Would {work}.")
        return
    if found.ballots and not (author or caller.server or os.environ.get("CASELINE_AUTHOR")):
        raise SettingsError("This workbook's answers are votes, and each person has one. Say whose, with --author.")
    output.confirm(f"{work.capitalize()} of `{key}`?", given=yes)
    done = operations.reviews.apply(caller, key, found, note)
    if stale := sorted({edit.id for edit in found.edits} - set(done.edited.ids)):
        output.warning(f"Not applied, as the case changed just now: {words.listing(stale, 1000)}.")
    if done.outdated:
        output.warning(f"No vote was stored, as the input has changed since: {words.listing(done.outdated, 1000)}.")
    for dispute in done.disputes:
        output.warning(f"{dispute.id} waits for a decision. {dispute.reason} {queue.votes_in_words(dispute.votes)}.")
    sentences = [f"Changed {words.count(len(done.edited.ids), 'case')}."] if found.edits else []
    if found.ballots:
        sentences.append(f"Stored {words.count(len(done.voted), 'vote')} of {name}.")
        sentences.append(f"The reviewers now agree on {words.count(len(done.agreed), 'more case')}.")
    output.result(f"{' '.join(sentences)} The dataset is at version {done.version:,}.")


def _show(found: "operations.reviews.WorkbookChanges", author: str, most: int) -> None:
    if found.changes:
        rows = ((c.row, c.id, c.column, words.shorten(c.old, 60), words.shorten(c.new, 60)) for c in found.changes)
        output.table(["Row", "Case", "Column", "Now", "Becomes"], list(rows)[:most], keep=2)
    if (more := len(found.changes) - most) > 0:
        output.result(f"And {more:,} more. --dry-run shows them all.")
    if found.applied:
        output.result(f"{words.count(found.applied, 'row is', 'rows are')} already applied.")
    for warning in found.warnings:
        output.warning(warning)
    for passed, why in ((found.stale, "changed"), (found.removed, "was removed")):
        if passed:
            places = words.listing((f"row {row} ({id_})" for row, id_ in passed.items()), 1000)
            output.warning(f"Not applied, as the case {why} after the workbook was written: {places}.")
    for clash in found.clashes:
        cell = clash.change
        output.warning(
            f'Row {cell.row} ({cell.id}), `{cell.column}`: {author} has "{words.shorten(cell.new, 80)}", '
            f'and the case, as {clash.author} left it, has "{words.shorten(cell.old, 80)}".'
        )
