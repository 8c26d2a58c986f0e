"""Commands for eval runs."""

import json
import pkgutil
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import SettingsError
from caseline.datasets.query import Query
from caseline.interfaces.cli import app, audits, case_records, gate, output, reading, scores

RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id or name.")]


def list_(key: app.Key, limit: reading.Limit = None, as_json: app.AsJson = False) -> None:
    """List a dataset's runs, newest first."""
    runs = operations.runs.every(app.caller(), key)
    shown = runs[: limit or (None if as_json else reading.PAGE)]
    if as_json:
        for run in shown:
            output.as_json(asdict(run))
    elif shown:
        scores.runs(shown)
        reading.mention_more(len(shown), len(runs), "run")
    else:
        output.notice(f"`{key}` has no runs yet. Bring one in with `caseline eval import`.")


def looks(key: app.Key, as_json: app.AsJson = False) -> None:
    """List the looks at a dataset's holdout, newest first."""
    found = operations.runs.looks(app.caller(), key)
    if as_json:
        for look in found:
            output.as_json(asdict(look))
    elif found:
        output.table(
            ["Time (UTC)", "Author", "Run"], ((one.time, one.author, one.run or "(an export)") for one in found)
        )
    else:
        output.notice(f"No one has looked at the holdout of `{key}`.")


def import_(
    key: app.Key,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The results of Promptfoo, Inspect or DeepEval, or a plain table.")
    ],
    version: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="The version or tag that was run. Default: the exported one, and for a table the locked or newest.",
        ),
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The run's name. Default: tool and file.")] = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Make a run of an eval tool's results. Each provider and prompt gets its own."""
    caller = app.caller(author)
    with output.progress():
        imported = operations.runs.import_file(caller, key, file, version, name)
    output.report(imported.report)
    for run in imported.runs:
        output.as_json(asdict(run)) if as_json else scores.headline(run, named=len(imported.runs) > 1)
    if imported.runs[0].judges and not as_json:
        output.notice("A judge gave these verdicts. `caseline eval audit` tells how far to trust it.")


def show(run: RunId, by: gate.By = None, as_json: app.AsJson = False) -> None:
    """Show a run's scores. It gives the pass rate, for repeats pass@k, and for labels F1, kappa and AUC-ROC."""
    found = operations.runs.show(app.caller(), run, by)
    output.as_json(asdict(found)) if as_json else scores.show(found)


def trials(run: RunId, limit: reading.Limit = None, as_json: app.AsJson = False) -> None:
    """List a run's trials, failed ones first."""
    found = operations.runs.trials(app.caller(), run).sort("passed", maintain_order=True)
    shown = found.head(limit or (found.height if as_json else reading.PAGE))
    if as_json:
        output.frame(shown)
        return
    rows = (
        (case_id, "pass" if passed else "fail", score, words.shorten(str(json.loads(answer or '""')), 100))
        for case_id, answer, passed, score, *_ in shown.rows()
    )
    output.table(["Case", "Result", "Score", "Answer"], rows, keep=2)
    reading.mention_more(shown.height, found.height, "trial")


def diff(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help="The earlier run's id or name.")],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="The later run's id or name.")],
    as_json: app.AsJson = False,
) -> None:
    """Compare two runs. It lists the cases that were fixed or regressed."""
    found = operations.runs.diff(app.caller(), before, after)
    output.as_json(asdict(found)) if as_json else scores.diff(found, before, after)


def copy(
    run: RunId,
    to: Annotated[str, typer.Option(metavar="KEY", help="The dataset to copy into. It is made if need be.")],
    cases: Annotated[
        Literal["failed", "passed", "all", "disagreements"],
        typer.Option(help="Which cases, by result. An audit's disagreements become cases for the judge."),
    ] = "failed",
    failure_class: app.OfClass = None,
    text: app.Containing = None,
    slice_: app.InSlice = None,
    where: app.Where = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="The most to copy, up to 1,000.")] = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Copy a run's failed cases, or others, into another dataset."""
    query = Query(failure_class=failure_class, text=text, slice=slice_, where=tuple(where or ()))
    copied = operations.runs.copy(app.caller(author), run, to, cases, query, limit)
    output.as_json(asdict(copied)) if as_json else output.result(str(copied))


def close(run: RunId, author: app.Author = None) -> None:
    """Close a run that was left open."""
    output.result(f"Run {run} is {operations.runs.close(app.caller(author), run).state}.")


def contract(
    key: app.Key,
    function: Annotated[str, typer.Argument(metavar="MODULE:NAME", help="Takes a case's input, gives the answer.")],
    metric: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="Takes the case and the answer, gives a verdict or score.")
    ] = None,
    version: app.Version = None,
) -> None:
    """Try your function and metric on three cases. They come from train or val, and it reports what broke."""
    found = operations.runs.check_contract(
        app.caller(), key, _load(function), _load(metric) if metric else None, version
    )
    output.table(["Case", "Result"], ((case_id, problem or "ok") for case_id, problem in found.items()))
    raise typer.Exit(any(found.values()))


def _load(name: str) -> Any:
    sys.path.insert(0, str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name.replace(".py:", ":").replace("/", "."))
    except Exception as error:  # noqa: BLE001 - importing runs the user's code.
        raise SettingsError(f"`{name}` cannot be imported from this folder. {type(error).__name__}: {error}") from None


COMMANDS = app.group(
    "Import, score, compare, gate and copy eval runs.",
    {
        "import": import_,
        "list": list_,
        "show": show,
        "trials": trials,
        "cases": case_records.cases,
        "audit": audits.audit,
        "diff": diff,
        "gate": gate.gate,
        "baseline": gate.baseline,
        "copy": copy,
        "close": close,
        "looks": looks,
        "contract": contract,
    },
)
