"""Shows runs and their scores on a terminal."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from caseline.base import cells, words
from caseline.cli import output, reading
from caseline.dataset.snapshot import Snapshot
from caseline.evals.scores import rate, sentence

_WIDEST_MATRIX = 12


def runs(found: Iterable[dict[str, Any]]) -> None:
    facts = ("id", "state", "opened", "name", "author", "version", "split", "cases", "no_result")
    rows = ((*(run[name] for name in facts), rate(run).partition(" ")[0]) for run in found)
    heads = ["Run", "State", "Opened (UTC)", "Name", "Author", "Version", "Split", "Cases", "No result", "Passed"]
    output.table(heads, rows, keep=2)


def headline(run: dict[str, Any]) -> None:
    output.result(f"Run {run['id']}: `{run['dataset']}`, version {run['version']:,}, {run['split']}, {run['state']}.")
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


def diff(found: dict[str, Any], snapshot: Snapshot) -> None:
    changes = [(case_id, change) for change in ("regressed", "fixed") for case_id in found[change]]
    apart = found["only_before"] + found["only_after"]
    output.result(
        f"{len(found['fixed']):,} fixed, {len(found['regressed']):,} regressed, {found['unchanged']:,} unchanged."
        + (f" {words.count(apart, 'case has', 'cases have')} a result in one run only." if apart else "")
    )
    if not changes:
        return
    shown = pl.DataFrame(changes[: reading.PAGE], ["id", "change"], orient="row")
    shown = snapshot.fetch(shown.join(snapshot.index, on="id", maintain_order="left"), ["input"])
    rows = (
        (case_id, change + ", and was edited" * (case_id in found["edited"]), words.shorten(cells.plain(given), 80))
        for case_id, change, given in shown.select("id", "change", "input").rows()
    )
    output.table(["Case", "Change", "Input"], rows, keep=2)
    if len(changes) > shown.height:
        output.notice(f"Showing {shown.height} of {len(changes):,} cases. Use --json for all.")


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
