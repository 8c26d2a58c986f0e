"""The commands of the regression gate."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import SettingsError
from caseline.evals.gate import wording
from caseline.evals.gate.result import MIN_COVERAGE, Criteria, Gate
from caseline.interfaces.cli import app, output, scores

By = Annotated[
    str | None,
    typer.Option(metavar="KEY", help="Break down by a metadata key, `label`, `failure_class`, `source` or `slice`."),
]
_RESULTS = (".json", ".jsonl", ".eval")
_STATUS = {"worse": 3, "incomplete": 4}


def gate(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="[BASELINE] CANDIDATE",
            help="The runs' ids or names, or two files of results. Default baseline: the dataset's marked run.",
        ),
    ],
    tolerance: Annotated[float, typer.Option(metavar="POINTS", help="The drop to accept, in points of 100.")] = 0,
    min_coverage: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of the baseline's cases that must be compared.")
    ] = MIN_COVERAGE,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to compare: `passed`, `score` or one metric's name.")
    ] = None,
    by: By = None,
    dataset: Annotated[str | None, typer.Option(metavar="KEY", help="The dataset in which to look for names.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown for a pull request.")] = False,
    as_json: app.AsJson = False,
) -> None:
    """Test whether a run is really worse than a baseline. It exits with 3 if so, and 4 if it cannot tell."""
    if markdown and as_json:
        raise SettingsError("Give --markdown or --json, not both.")
    if len(runs) > 2:
        raise SettingsError("The gate compares two runs. Put quotes around a name that has spaces.")
    before, after = runs[0] if len(runs) == 2 else None, runs[-1]
    criteria = Criteria(tolerance, min_coverage, metric, by)
    if before is not None and dataset is None and _are_files(before, after):
        found = operations.runs.gate_files(app.alone(), Path(before), Path(after), criteria)
    else:
        found = operations.runs.gate(app.caller(), before, after, criteria, dataset)
    if as_json:
        output.as_json(asdict(found))
    elif markdown:
        output.data(found.markdown().encode())
    else:
        _show(found)
    for warning in found.warnings:
        output.warning(warning)
    raise typer.Exit(_STATUS.get(found.verdict, 0))


def baseline(
    key: app.Key,
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="The id or name of the run to mark.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Leave the dataset without a baseline.")] = False,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Mark a run as a dataset's baseline. Without a run, it shows the one that is marked."""
    caller = app.caller(author)
    if clear and run is not None:
        raise SettingsError("Give a run or --clear, not both.")
    if clear:
        operations.runs.clear_baseline(caller, key)
        output.as_json(None) if as_json else output.result(f"`{key}` has no baseline now.")
        return
    found = operations.runs.baseline(caller, key) if run is None else operations.runs.mark_baseline(caller, key, run)
    if as_json:
        output.as_json(asdict(found))
    else:
        scores.headline(found, named=True)
        output.result(f"It is the baseline of `{key}`.")


def _are_files(*names: str) -> bool:
    """Whether the names are those of files of results. A run may be named like a file, but hardly two that exist."""
    is_file = [name.lower().endswith(_RESULTS) and Path(name).exists() for name in names]
    if any(is_file) and not all(is_file) and all(name.lower().endswith(_RESULTS) for name in names):
        raise SettingsError(f"There is no file {names[is_file.index(False)]}. To name runs, give --dataset.")
    return all(is_file)


def _show(found: Gate) -> None:
    for line in wording.sentences(found):
        output.result(line)
    output.result("")
    runs = (
        (side, run.id, run.name, run.version, run.split, wording.value(found, run.mean))
        for side, run in (("Baseline", found.baseline), ("Candidate", found.candidate))
    )
    output.table(["", "Run", "Name", "Version", "Split", f"Mean of `{found.metric}`"], runs, keep=2)
    if found.slices:
        output.result("")
        slices = ((words.shorten(one.name, 60), *wording.slice_cells(one)) for one in found.slices)
        output.table(wording.SLICE_HEADER, slices)
        output.result(wording.slice_note(found))
    if found.regressions:
        output.result("")
        cases = (
            (case.id, wording.value(found, case.baseline), wording.value(found, case.candidate), case.input)
            for case in found.regressions
        )
        output.table(["Regressed case", "Baseline", "Candidate", "Input"], cases)
        if found.regressed > len(found.regressions):
            output.result(f"These are the {len(found.regressions)} largest of {found.regressed:,} drops.")
