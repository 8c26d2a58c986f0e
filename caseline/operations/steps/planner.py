"""Names the steps that are out of date. The command line and the sensor both ask here.

Planning compares records and local files. A remote source counts as unchanged until its step has asked it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from caseline.core.base import hashing
from caseline.core.base.report import Report
from caseline.core.settings.options import Options
from caseline.core.settings.split import PARAPHRASES
from caseline.datasets.context import DatasetContext
from caseline.operations.steps.base import Step
from caseline.operations.steps.cases import Cases
from caseline.operations.steps.checks import BlockingChecks, Checks
from caseline.operations.steps.destinations import Push
from caseline.operations.steps.embeddings import Embed
from caseline.operations.steps.exports import Exports
from caseline.operations.steps.holdout import Holdout
from caseline.operations.steps.raw_upload import RawUpload
from caseline.operations.steps.slices import Slice, SliceExport
from caseline.operations.steps.splits import Splits
from caseline.operations.steps.trace_cases import TraceCases
from caseline.operations.steps.typed_cases import TypedCases

STAGES = ("read_traces", "load", "hold_out", "split", "slice", "push")


@dataclass(frozen=True)
class Due:
    """A step that is out of date, and why."""

    step: Step
    reason: str


def graph(dataset: DatasetContext) -> dict[str, Step]:
    """The dataset's steps by name, parents first."""
    raw = [RawUpload(dataset)] if dataset.settings.tables else []
    typed = [TypedCases(dataset, raw)] if raw else []
    # No parent of `cases`, so that a store that is down holds up nothing.
    traced = [TraceCases(dataset)] if dataset.settings.trace_sources else []
    cases = Cases(dataset, typed)
    holdout = Holdout(dataset, [cases])
    embed = [Embed(dataset, [cases])] if dataset.settings.embeddings else []
    splits = Splits(dataset, [holdout, *embed] if PARAPHRASES in dataset.settings.split.group_by else [holdout])
    gate = [step for step in [BlockingChecks(dataset, splits, holdout, embed)] if step.names]
    exports = [Exports(dataset, form, splits, gate) for form in dataset.settings.exports]
    checks = [step for step in [Checks(dataset, splits, holdout, embed, gate)] if step.names]
    # Embedding takes long, so it comes after the exports unless they need it.
    early = [step for step in embed if any(step in below.parents for below in (splits, *gate))]
    late = [] if early else embed
    split_stage = (*early, splits, *gate, *exports, *late, *checks)
    pushes = [Push(dataset, destination, splits, gate) for destination in dataset.settings.destinations]
    steps = (*traced, *raw, *typed, cases, holdout, *split_stage, *_slices(dataset, holdout, gate), *pushes)
    return {step.name: step for step in steps}


def _slices(dataset: DatasetContext, holdout: Step, gate: Sequence[Step]) -> Iterator[Step]:
    """Only a slice with exports has steps. Any other is worked out when it is asked for."""
    for name, settings in dataset.settings.slices.items():
        if settings.exports:
            cases = Slice(dataset, name, holdout)
            yield cases
            yield from (SliceExport(dataset, form, cases, gate) for form in settings.exports)


def plan(
    dataset: DatasetContext,
    options: Options,
    until: str | None = None,
    changed: Collection[str] = (),
    steps: Mapping[str, Step] | None = None,
) -> list[Due]:
    """The steps that are out of date, and those below them, which will be if their input turns out to change.

    `changed` has the labels of steps that have found their remote source changed. `steps` is the `graph`, if at hand.
    """
    due: dict[str, Due] = {}
    for step in (steps or graph(dataset)).values():
        due_parents = [parent.name for parent in step.parents if parent.name in due]
        if due_parents:
            due[step.name] = Due(step, f"if {due_parents[0]} changes")
        elif step.label in changed:
            due[step.name] = Due(step, "its remote source changed")
        elif step.can_start and (reason := step.reason(options)):
            due[step.name] = Due(step, reason)
        if step.name == until:
            break
    return list(due.values())


def remote_steps(dataset: DatasetContext, options: Options) -> list[Step]:
    """The steps that a plan may wrongly take to be up to date, since it does not ask their remote sources."""
    return [step for step in graph(dataset).values() if step.has_remote_source(options) and step.can_start]


def next_run(due: list[Due]) -> list[Step]:
    """The steps of a plan that can share the first run."""
    return [item.step for item in due if item.step.stage == due[0].step.stage]


def signature(steps: list[Step], options: Options) -> str:
    """Equal for two plans if nothing has been built or has changed between them."""
    return hashing.of_values([(s.name, s.code, s.inputs(options), s.outcome and s.outcome.time) for s in steps])


def standing(dataset: DatasetContext, due: Collection[Due] = ()) -> Report:
    """The errors and warnings of each step's last run, except for the steps that are due to run again."""
    report, again = Report(), {item.step.name for item in due}
    for step in graph(dataset).values():
        if step.outcome and step.can_start and step.name not in again:
            report.include(Report(step.outcome.report.errors, step.outcome.report.warnings))
    return report
