"""Commands for eval runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from caseline.base import words
from caseline.base.errors import SettingsError
from caseline.cli import app, reading

if TYPE_CHECKING:
    from caseline.evals.runs import EvalRun

RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]


def list_(key: app.Key, limit: reading.Limit = None, as_json: app.AsJson = False) -> None:
    """List a dataset's runs, newest first."""
    from caseline.cli import output, scores
    from caseline.evals import summary
    from caseline.store.ledger import Ledger

    dataset = app.dataset(key)
    runs = Ledger(dataset.project.store).runs(key)
    shown = summary.totals(dataset, runs[: limit or (None if as_json else reading.PAGE)])
    if as_json:
        for run in shown:
            output.as_json(run)
    elif shown:
        scores.runs(shown)
        reading.mention_more(len(shown), len(runs), "run")
    else:
        output.notice(f"`{key}` has no runs yet. Bring one in with `caseline eval import`.")


def looks(key: app.Key, as_json: app.AsJson = False) -> None:
    """List the looks at a dataset's holdout, newest first."""
    from caseline.cli import output
    from caseline.store.ledger import Ledger

    dataset = app.dataset(key)
    found = Ledger(dataset.project.store).looks(key)
    if as_json:
        for look in found.to_dicts():
            output.as_json(look)
    elif found.height:
        output.table(["Time (UTC)", "Author", "Run"], found.fill_null("(an export)").rows())
    else:
        output.notice(f"No one has looked at the holdout of `{key}`.")


def import_(
    key: app.Key,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The results of Promptfoo, Inspect or DeepEval.")],
    version: Annotated[
        str | None, typer.Option(metavar="N", help="The version or tag that was run. Default: the exported one.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The run's name. Default: tool and file.")] = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Make a run of an eval tool's results."""
    from caseline.base.access import person
    from caseline.cli import output, scores
    from caseline.evals import summary
    from caseline.evals.importing import import_results

    dataset = app.dataset(key)
    run, report = import_results(dataset, file, person(author), version=version, name=name)
    output.report(report)
    (output.as_json if as_json else scores.headline)(summary.totals(dataset, [run])[0])


def show(run: RunId, as_json: app.AsJson = False) -> None:
    """Show a run's scores. It gives the pass rate, and for labels precision, recall, F1 and AUC-ROC."""
    from caseline.cli import output, scores
    from caseline.evals import summary

    (output.as_json if as_json else scores.show)(summary.describe(_run(run)))


def trials(run: RunId, limit: reading.Limit = None, as_json: app.AsJson = False) -> None:
    """List a run's trials, failed ones first."""
    from caseline.base import cells
    from caseline.cli import output
    from caseline.dataset import listing
    from caseline.evals.trials import FIELDS

    found = _run(run).trials().sort("passed", "seq").select(*FIELDS).collect()
    shown = found.head(limit or (found.height if as_json else reading.PAGE))
    if as_json:
        output.lines(listing.json_lines(shown))
        return
    rows = (
        (case_id, "pass" if passed else "fail", score, words.shorten(str(cells.loads(answer or '""')), 100))
        for case_id, answer, passed, score, *_ in shown.rows()
    )
    output.table(["Case", "Result", "Score", "Answer"], rows, keep=2)
    reading.mention_more(shown.height, found.height, "trial")


def diff(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help="The earlier run's id.")],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="The later run's id.")],
    as_json: app.AsJson = False,
) -> None:
    """Compare two runs. It lists the cases that were fixed or regressed."""
    from caseline.cli import output, scores
    from caseline.evals import summary

    later = _run(after)
    found = summary.diff(_run(before), later)
    output.as_json(found) if as_json else scores.diff(found, later.snapshot)


def copy(
    run: RunId,
    to: Annotated[str, typer.Option(metavar="KEY", help="The dataset to copy into. It is made if need be.")],
    cases: Annotated[Literal["failed", "passed", "all"], typer.Option(help="Which cases, by result.")] = "failed",
    failure_class: app.OfClass = None,
    text: app.Containing = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="The most to copy, up to 1,000.")] = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Copy a run's failed cases, or others, into another dataset."""
    from dataclasses import asdict

    from caseline.cli import output
    from caseline.dataset.listing import Filter
    from caseline.evals import copying

    copied = copying.copy(_run(run, author), to, cases, Filter(failure_class=failure_class, text=text), limit)
    output.as_json(asdict(copied)) if as_json else output.result(str(copied))


def close(run: RunId, author: app.Author = None) -> None:
    """Close a run that was left open."""
    from caseline.cli import output

    (found := _run(run, author)).close()
    output.result(f"Run {run} is {found.record.state}.")


def contract(
    key: app.Key,
    function: Annotated[str, typer.Argument(metavar="MODULE:NAME", help="Takes a case's input, gives the answer.")],
    metric: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="Takes the case and the answer, gives a verdict or score.")
    ] = None,
    version: app.Version = None,
) -> None:
    """Try your function and metric on three cases. They come from train or val, and it reports what broke."""
    from caseline.cli import output
    from caseline.evals.contract import check

    found = check(reading.snapshot(key, version), _load(function), _load(metric) if metric else None)
    output.table(["Case", "Result"], ((case_id, problem or "ok") for case_id, problem in found.items()))
    raise typer.Exit(any(found.values()))


def _run(run_id: str, author: str | None = None) -> "EvalRun":
    from caseline.base.access import person
    from caseline.evals.runs import EvalRun

    return EvalRun(app.project(), run_id, person(author))


def _load(name: str) -> Any:
    import pkgutil
    import sys

    sys.path.insert(0, str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name.replace(".py:", ":").replace("/", "."))
    except Exception as error:  # noqa: BLE001 - importing runs the user's code.
        raise SettingsError(f"`{name}` cannot be imported from this folder. {type(error).__name__}: {error}") from None


COMMANDS = app.group(
    "Import, score, compare and copy eval runs.",
    {
        "import": import_,
        "list": list_,
        "show": show,
        "trials": trials,
        "diff": diff,
        "copy": copy,
        "close": close,
        "looks": looks,
        "contract": contract,
    },
)
