"""Shows runs and their scores on a terminal."""

import json
from collections.abc import Sequence

from caseline import operations
from caseline.core.base import words
from caseline.core.model.scope import cases_of
from caseline.evals.reports import Classification, Disagreement, RunDiff, RunScores, RunSummary, RunTotals
from caseline.evals.wording import audit_details, picked_note, rate, sentence, sentences
from caseline.interfaces.cli import app, output, reading

_WIDEST_MATRIX = 12


def runs(found: Sequence[RunTotals]) -> None:
    has_provider = any(run.provider for run in found)
    rows = (
        (
            *(run.id, f"{run.state}, baseline" if run.baseline else run.state, run.opened, run.name),
            *([run.provider] if has_provider else []),
            *(run.author, run.version, cases_of(vars(run)), run.cases, run.no_result, _percent(run.pass_rate)),
        )
        for run in found
    )
    heads = ["Run", "State", "Opened (UTC)", "Name", *(["Provider"] if has_provider else [])]
    output.table([*heads, "Author", "Version", "Split", "Cases", "No result", "Passed"], rows, keep=2)


def headline(run: RunTotals, *, named: bool = False) -> None:
    cases = cases_of(vars(run))
    name = f" ({run.name})" if named and run.name else ""
    output.result(f"Run {run.id}{name}: `{run.dataset}`, version {run.version:,}, {cases}, {run.state}.")
    output.result("\n".join(sentences(run)) if isinstance(run, RunSummary) else sentence(run))
    if isinstance(run, RunScores) and run.picked:
        output.result(picked_note(run.picked))


def show(run: RunSummary) -> None:
    headline(run)
    for line in audit_details(run.audit) if run.audit else ():
        output.result(line)
    if not isinstance(run, RunScores):
        return
    for line in _details(run):
        output.result(line)
    if run.audit and run.audit.disagreements:
        _disagreements(run.id, run.audit.disagreements)
    if run.by is not None:
        _slices(run)
    elif any(row.failure_class for row in run.by_failure_class):
        rows = (
            (row.failure_class or "(none)", row.passed, row.failed, row.no_result, rate(row))
            for row in run.by_failure_class
        )
        output.result("")
        output.table(["Failure class", "Passed", "Failed", "No result", "Pass rate"], rows)
    if run.classification and run.by is None:
        _classification(run.classification)


def diff(found: RunDiff, before: str, after: str) -> None:
    changes = [(case_id, "regressed") for case_id in found.regressed] + [(case_id, "fixed") for case_id in found.fixed]
    apart = found.only_before + found.only_after
    output.result(
        f"{len(found.fixed):,} fixed, {len(found.regressed):,} regressed, {found.unchanged:,} unchanged."
        + (f" {words.count(apart, 'case has', 'cases have')} a result in one run only." if apart else "")
    )
    if not changes:
        return
    shown = changes[: reading.PAGE]
    inputs = operations.runs.inputs(app.caller(), before, after, [case_id for case_id, _ in shown])
    rows = (
        (case_id, f"{change}, and was edited" if case_id in found.edited else change, output.plain(inputs[case_id], 80))
        for case_id, change in shown
    )
    output.table(["Case", "Change", "Input"], rows, keep=2)
    if len(changes) > len(shown):
        output.notice(f"Showing {len(shown)} of {len(changes):,} cases. Use --json for all.")
    output.notice("Cases also change by chance. `caseline eval gate` tells a regression from noise.")


def _details(run: RunScores) -> list[str]:
    lines = []
    if run.judges:
        lines.append(f"Judged by {words.listing(run.judges)}.")
    if len(run.pass_at_k) > 1:
        lines.append(", ".join(f"pass@{k} {chance:.1%}" for k, chance in run.pass_at_k.items()) + ".")
    if run.flaky:
        lines.append(f"{words.count(len(run.flaky), 'case is', 'cases are')} flaky: {words.listing(run.flaky, 10)}.")
    if run.mean_score is not None:
        lines.append(f"Mean score: {run.mean_score:.3f}.")
    if run.by_metric:
        metrics = words.listing(f"{words.shorten(name, 40)} {mean:.3f}" for name, mean in run.by_metric.items())
        lines.append(f"By metric: {metrics}.")
    facts = {
        "Provider": run.provider,
        "Median latency": None if run.median_latency_ms is None else f"{run.median_latency_ms:,.0f} ms",
        "Cost": f"{run.cost:,.4f}" if run.cost else None,
    }
    if any(facts.values()):
        lines.append(" ".join(f"{label}: {value}." for label, value in facts.items() if value))
    return lines


def _disagreements(run_id: str, found: Sequence[Disagreement]) -> None:
    shown = found[: reading.PAGE]
    cases = operations.runs.outcomes(app.caller(), run_id, [one.id for one in shown])
    rows = (
        (
            *(one.id, "pass" if one.judge_passed else "fail", "pass" if one.passed else "fail"),
            output.plain(cases[one.id]["input"], 60),
            words.shorten(str(json.loads(cases[one.id]["answer"] or '""')), 60),
            words.shorten(" · ".join(one.comments), 60),
        )
        for one in shown
    )
    output.result(f"\nThe reviewers differ from the judge on {words.count(len(found), 'case')}:")
    output.table(["Case", "Judge", "Reviewers", "Input", "Output", "Comments"], rows, keep=3)
    if len(found) > len(shown):
        output.notice(f"Showing {len(shown)} of {len(found):,}. Use --json for all.")


def _slices(run: RunScores) -> None:
    rows = (
        (words.shorten(row.name, 60), row.passed, row.failed, row.no_result, rate(row), _percent(row.mean_pass_rate))
        for row in run.slices
    )
    header = ["Slice", "Passed", "Failed", "No result", "Pass rate"]
    if run.trials > run.passed + run.failed:
        header.append("Mean over trials")
    output.result("")
    output.table(header, (row[: len(header)] for row in rows))
    output.result(f"The intervals are corrected for {words.count(len(run.slices), 'slice')}.")


def _classification(found: Classification) -> None:
    labels = list(found.by_label)
    rows = [(label, row.precision, row.recall, row.f1, row.cases) for label, row in found.by_label.items()]
    output.result("")
    output.table(
        ["Label", "Precision", "Recall", "F1", "Cases"],
        (
            (label, *(f"{measure:.3f}" for measure in measures), cases)
            for label, *measures, cases in [*rows, ("(mean)", found.precision, found.recall, found.f1, None)]
        ),
    )
    if len(labels) <= _WIDEST_MATRIX:
        output.result("")
        matrix = ((label, *found.confusion[label].values(), found.no_label[label]) for label in labels)
        output.table(["Expected, predicted →", *labels, "(no label)"], matrix)
    else:
        output.notice("The confusion matrix is too wide for a terminal. --json has it.")
    agreement = {
        "Cohen's kappa": found.kappa,
        "Weighted kappa": found.weighted_kappa,
        "Rank correlation": found.rank_correlation,
    }
    if told := [f"{name} {value:.3f}." for name, value in agreement.items() if value is not None]:
        output.result("\n" + " ".join(told))
    if found.auc_roc is not None:
        output.result(f"AUC-ROC {found.auc_roc:.3f}, where a higher score means `{found.positive}`.")


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
