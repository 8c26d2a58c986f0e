"""Commands over the library of datasets."""

import json
import math
from dataclasses import asdict
from decimal import Decimal
from typing import Annotated

import typer

from caseline import operations
from caseline.core.base import words
from caseline.interfaces.cli import app, output, scores


def list_(
    tag: Annotated[
        str | None, typer.Option("--tag", metavar="TAG", help="Only datasets with exactly this tag.")
    ] = None,
    page: Annotated[int, typer.Option(metavar="N", help="Which page of 50 datasets.")] = 1,
    as_json: app.AsJson = False,
) -> None:
    """List the datasets by name."""
    found = operations.datasets.entries(app.caller(), tag)
    shown, pages = operations.datasets.page(found, page)
    if as_json:
        for entry in shown:
            output.as_json(entry.describe())
    elif shown:
        rows = (
            (
                *(entry.key, entry.name, ", ".join(entry.tags), words.shorten(entry.description, 60)),
                "?" if entry.cases is None else f"{entry.cases:,}",
                *(entry.updated, words.listing(entry.used_in, 3)),
            )
            for entry in shown
        )
        output.table(["Key", "Name", "Tags", "Description", "Cases", "Updated (UTC)", "Used in"], rows)
    else:
        output.notice(f"No dataset has the tag `{tag}`." if tag else "No datasets yet. Run `caseline import`.")
    for entry in shown:
        if entry.problem:
            output.warning(entry.problem)
    if pages > 1:
        output.notice(f"Page {page} of {pages}, of {len(found):,} datasets. Choose another with --page.")


def show(key: app.Key, as_json: app.AsJson = False) -> None:
    """Show one dataset. It gives the settings, counts, sources, tags, looks and newest runs, and what uses it."""
    facts = operations.datasets.describe(app.caller(), key)
    found = asdict(facts)
    if found["problem"]:
        output.warning(found["problem"])
    if as_json:
        output.as_json(found)
        return
    keys, budget = found["keys"], found["settings"]["looks"]
    lines = {
        "Name": found["name"],
        "Description": found["description"],
        "Tags": ", ".join(found["tags"]),
        "Version": f"{found['version']:,}",
        "Hash": found["hash"],
        "Updated": found["updated"] and f"{found['updated']:%Y-%m-%d %H:%M} UTC",
        "Version tags": ", ".join(f"{name} ({version:,})" for name, version in found["version_tags"].items()),
        "Input keys": keys and ", ".join(keys["inputs"]),
        "Output key": keys and keys["output"],
        "Holdout share": f"{found['holdout_share']}%",
        "Holdout looks": f"{found['looks']:,}" + (f" of {budget:,}" if budget else ""),
        "Sources": ", ".join(found["sources"]),
        "Used in": ", ".join(found["used_in"]),
    }
    output.result("".join(f"{label + ':':<15}{value or 'none'}\n" for label, value in lines.items()))
    if found["version"] and not found["problem"]:
        output.result(f"{operations.details.how_graded(app.caller(), key)}\n")
    counts = ((side, *(f"{count:,}" for count in tally.values())) for side, tally in found["sides"].items())
    output.table(["Side", "Cases", "Ready", "Pending", "No input", "Twins of holdout"], counts)
    output.result("")
    if found["runs"]:
        scores.runs(facts.runs)
        output.result("")
    settings = ((name, shown) for name, value in found["settings"].items() if (shown := words.setting(value)))
    output.table(["Setting", "Value"], settings)
    output.report(operations.builds.standing(app.caller(), key))


def rename(
    key: app.Key, name: Annotated[str, typer.Argument(metavar="NAME", help="Unique, at most 255 characters.")]
) -> None:
    """Change the name that people see. The key stays."""
    output.result(f"`{key}` is now named `{operations.datasets.rename(app.caller(), key, name)}`.")


def delete(
    key: app.Key,
    force: Annotated[bool, typer.Option("--force", help="Delete it even if something uses it.")] = False,
    yes: app.Yes = False,
) -> None:
    """Delete a dataset for good. Its file, versions, evidence and exports all go."""
    entry = operations.datasets.delete(app.caller(), key, force=force, dry_run=True).entry
    if entry.used_in:
        output.warning(f"`{key}` is used in {words.listing(entry.used_in)}.")
    cases = "its cases" if entry.cases is None else words.count(entry.cases, "case")
    output.confirm(f"Delete `{key}` for good, with {cases} and all its versions, evidence and exports?", given=yes)
    deleted = operations.datasets.delete(app.caller(), key, force=force)
    output.result(f"Deleted `{key}`.")
    for line in deleted.beyond_reach:
        output.warning(line)


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One SELECT statement, in DuckDB's SQL.")],
    as_json: app.AsJson = False,
) -> None:
    """Query the tables datasets, cases and versions."""
    answer = operations.datasets.sql(app.caller(), query)
    if answer.left_out:
        output.warning(f"The cases of {words.listing(answer.left_out)} cannot be read. `caseline list` says why.")
    if as_json:
        rows = (_plain(dict(zip(answer.columns, row, strict=True))) for row in answer.rows)
        output.lines(json.dumps(row, ensure_ascii=False) for row in rows)
    else:
        output.table(answer.columns, answer.rows, keep=0)


def _plain(value: object) -> object:
    """One of DuckDB's values as JSON can hold it."""
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
