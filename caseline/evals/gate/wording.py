"""A gate's answer in words. The sentences hold no text of a user's, so that they are safe anywhere."""

from caseline.core.base import words
from caseline.core.base.markdown import code, table
from caseline.evals.gate.result import PASSED, Gate, GatedRun, MetricChange, SliceVerdict

SLICE_HEADER = ("Slice", "Cases", "Difference", "Interval", "p", "Verdict")
_TITLES = {"worse": "Worse", "incomplete": "Incomplete", "better": "Better", "no_difference": "No difference"}
_CAUSES = {
    "stale": "the last import under this name brought only old results. Run the eval again, or give a run's id.",
    "same_run": "the baseline and the candidate are the same run. Run the eval again, or name another run.",
    "graders": "the runs had different graders. Run the baseline again with the candidate's.",
    "judge": "the runs had different judges. Run the baseline again with the candidate's.",
    "missing": "the results that are missing could make the candidate worse. Repeat the run that lacks them.",
}


def sentences(gate: Gate) -> list[str]:
    """The verdict first, then what it rests on."""
    lines = [f"{_TITLES[gate.verdict]}: {_reason(gate)}"]
    if gate.cases:
        lines += [_figures(gate, change) for change in gate.metrics if change.name == gate.metric]
        lines.append(_method(gate))
        for change in gate.metrics:
            if change.name != gate.metric:
                lines.append(f"{_figures(gate, change)} By that, {change.regressed:,} fell and {change.fixed:,} rose.")
    if left_out := _left_out(gate):
        lines.append(f"Left out: {', '.join(left_out)}.")
    if gate.cases:
        lines.append(_sensitivity(gate))
    return lines


def value(gate: Gate, mean: float | None) -> str:
    return mean_of(gate.metric, mean)


def mean_of(metric: str, mean: float | None) -> str:
    if mean is None:
        return ""
    return f"{mean:.1%}" if metric == PASSED else f"{mean:.3f}"


def slice_cells(found: SliceVerdict) -> tuple[str, ...]:
    """All but the name."""
    verdict = _TITLES[found.verdict].lower()
    if found.p is None:
        return "0", "", "", "", verdict
    interval = f"{_points(found.low)} to {_points(found.high)}"
    return f"{found.cases:,}", _points(found.difference), interval, _p(found.p).removeprefix("= "), verdict


def slice_note(gate: Gate) -> str:
    return f"In points, and corrected for {words.count(len(gate.slices), 'slice')}. No slice decides the verdict."


def markdown(gate: Gate) -> str:
    """For a pull request. Of the holdout it has only the totals."""
    verdict, *rest = sentences(gate)
    runs = (_run_cells(gate, "Baseline", gate.baseline), _run_cells(gate, "Candidate", gate.candidate))
    blocks = [
        f"### Eval gate for {code(gate.dataset)}",
        f"**{verdict}**",
        "\n".join(f"- {line}" for line in rest),
        *(f"> **Warning:** {warning}" for warning in gate.warnings),
        table(("", "Run", "Name", "Version", "Split", f"Mean of {code(gate.metric)}"), runs),
    ]
    if gate.slices and not gate.holdout:
        rows = ((code(found.name), *slice_cells(found)) for found in gate.slices)
        blocks += [f"#### By {code(gate.by or '')}", table(SLICE_HEADER, rows), slice_note(gate)]
    if gate.regressions:
        cases = (
            (code(case.id), value(gate, case.baseline), value(gate, case.candidate), code(case.input))
            for case in gate.regressions
        )
        title = f"#### Regressed cases ({len(gate.regressions)} of {gate.regressed:,})"
        blocks += [title, table(("Case", "Baseline", "Candidate", "Input"), cases)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _reason(gate: Gate) -> str:
    unit = "point" if gate.tolerance == 1 else "points"
    beyond = f" by more than {gate.tolerance:g} {unit}" if gate.tolerance else ""
    if gate.verdict == "worse":
        return f"the candidate is below the baseline{beyond}."
    if gate.verdict == "better":
        return "the candidate is above the baseline."
    if gate.verdict == "no_difference":
        return f"these cases do not show that the candidate is worse{beyond}."
    if gate.cause in _CAUSES:
        return _CAUSES[gate.cause]
    if gate.cause == "too_few":
        units = "groups" if gate.clusters < gate.cases else "cases"
        return f"a case fell, and the baseline passes too few {units} for any drop to show. Add {units}."
    if gate.coverage < gate.min_coverage:
        covered = int(gate.coverage * 1000 + 1e-9) / 10  # Rounded down, so that it never reads as enough.
        remedy = " Run the baseline again on the edited cases' version." if gate.changed else ""
        return f"{covered:g}% of the baseline's cases can be compared, and {gate.min_coverage * 100:g}% must.{remedy}"
    return f"{words.count(gate.cases, 'case')} of {gate.baseline.cases:,} can be compared."


def _figures(gate: Gate, change: MetricChange) -> str:
    what = "pass rate" if change.name == PASSED else "mean score"
    confidence = 100 - 10 / len(gate.metrics)
    return (
        f"The {what} went from {mean_of(change.name, change.baseline)} to {mean_of(change.name, change.candidate)}: "
        f"{_points(change.difference)} points ({confidence:g}% interval {_points(change.low)} to "
        f"{_points(change.high)}), p {_p(change.p or 0)}."
    )


def _method(gate: Gate) -> str:
    grouped = f" in {words.count(gate.clusters, 'group')}" if gate.clusters < gate.cases else ""
    test = "exact McNemar test" if gate.method == "mcnemar" else "test of mean differences"
    return f"Of {words.count(gate.cases, 'case')}{grouped}, {gate.regressed:,} fell and {gate.fixed:,} rose ({test})."


def _left_out(gate: Gate) -> list[str]:
    missing = "without a verdict in both runs"
    if gate.baseline.no_result:
        missing += f" (the baseline lacks {gate.baseline.no_result:,})"
    reasons = ((gate.missing, missing), (gate.changed, "edited in between"), (gate.added, "not in the baseline"))
    return [f"{words.count(number, 'case')} {reason}" for number, reason in reasons if number]


def _sensitivity(gate: Gate) -> str:
    if gate.smallest_drop is None:
        return f"These {'groups' if gate.clusters < gate.cases else 'cases'} are too few to show any drop reliably."
    points = f"{gate.smallest_drop * 100:.{0 if gate.smallest_drop >= 0.1 else 1}f}"
    return f"The smallest drop that these cases would show reliably is about {points} points."


def _points(share: float | None) -> str:
    return f"{(share or 0) * 100:+.1f}"


def _p(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"= {p:.3f}"


def _run_cells(gate: Gate, side: str, run: GatedRun) -> tuple[str, ...]:
    return side, code(run.id), code(run.name or ""), f"{run.version:,}", run.split, value(gate, run.mean)
