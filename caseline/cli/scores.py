"""Shows runs and their scores on a terminal."""

from collections.abc import Iterable
from typing import Any

from caseline import operations
from caseline.base import words
from caseline.cli import app, output, reading
from caseline.evals.wording import rate, sentence
from caseline.model.scope import cases_of

_WIDEST_MATRIX = 12


def runs(found: Iterable[dict[str, Any]]) -> None:
    facts = ("id", "state", "opened", "name", "author", "version", "split", "cases", "no_result")
    shown = (run | {"split": cases_of(run)} for run in found)
    rows = ((*(run[name] for name in facts), rate(run).partition(" ")[0]) for run in shown)
    heads = ["Run", "State", "Opened (UTC)", "Name", "Author", "Version", "Split", "Cases", "No result", "Passed"]
    output.table(heads, rows, keep=2)


def headline(run: dict[str, Any]) -> None:
    output.result(f"Run {run['id']}: `{run['dataset']}`, version {run['version']:,}, {cases_of(run)}, {run['state']}.")
    output.result(sentence(run))


def show(run: dict[str, Any]) -> None:
    headline(run)
    if any(row["failure_class"] for row in run["by_failure_class"]):
        rows = (
            (row["failure_class"] or "(none)", row["passed"], row["failed"], row["no_result"], rate(row))
            for row in run["by_failure_class"]
        )
        output.result("")
        output.table(["Failure class", "Passed", "Failed", "No result", "Pass rate"], rows)
    if run["classification"]:
        _classification(run["classification"])


def diff(found: dict[str, Any], run_id: str) -> None:
    changes = [(case_id, change) for change in ("regressed", "fixed") for case_id in found[change]]
    apart = found["only_before"] + found["only_after"]
    output.result(
        f"{len(found['fixed']):,} fixed, {len(found['regressed']):,} regressed, {found['unchanged']:,} unchanged."
        + (f" {words.count(apart, 'case has', 'cases have')} a result in one run only." if apart else "")
    )
    if not changes:
        return
    shown = changes[: reading.PAGE]
    inputs = operations.runs.inputs(app.caller(), run_id, [case_id for case_id, _ in shown])
    rows = (
        (
            case_id,
            f"{change}, and was edited" if case_id in found["edited"] else change,
            output.plain(inputs[case_id], 80),
        )
        for case_id, change in shown
    )
    output.table(["Case", "Change", "Input"], rows, keep=2)
    if len(changes) > len(shown):
        output.notice(f"Showing {len(shown)} of {len(changes):,} cases. Use --json for all.")


def _classification(found: dict[str, Any]) -> None:
    measures, labels = ("precision", "recall", "f1"), list(found["by_label"])
    rows = [*found["by_label"].items(), ("(mean)", found)]
    output.result("")
    output.table(
        ["Label", "Precision", "Recall", "F1", "Cases"],
        ((label, *(f"{row[name]:.3f}" for name in measures), row.get("cases")) for label, row in rows),
    )
    if len(labels) <= _WIDEST_MATRIX:
        output.result("")
        matrix = ((label, *found["confusion"][label].values(), found["no_label"][label]) for label in labels)
        output.table(["Expected, predicted →", *labels, "(no label)"], matrix)
    else:
        output.notice("The confusion matrix is too wide for a terminal. --json has it.")
    if found["auc_roc"] is not None:
        output.result(f"\nAUC-ROC {found['auc_roc']:.3f}, where a higher score means `{found['positive']}`.")
