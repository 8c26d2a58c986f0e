"""Jobs that bring results in, gate them and copy failures out."""

from dataclasses import replace

import dagster as dg

from assets import reporting
from caseline.core.model.scope import cases_of
from caseline.evals.gate import wording
from caseline.evals.gate.result import Gate
from caseline.evals.reports import RunTotals
from caseline.evals.wording import sentence
from caseline.interfaces.forms import REQUIRED, Form
from caseline.operations import runs
from caseline.operations.caller import Caller
from pipelines.jobs.base import job


def _import_results(
    caller: Caller, key: str, file: str, version: str | None = None, name: str | None = None
) -> runs.ImportedResults:
    return runs.import_file(caller, key, caller.project.root / file, version, name)


@job(
    Form(_import_results, "dataset=key file version name"),
    file="The results of Promptfoo, Inspect or DeepEval, or a plain table, from the project's folder.",
    version="The version or tag that was run. Default: as exported, and for a table the locked or newest.",
    name="The run's name. Default: the tool and the file.",
)
def import_results(context: dg.OpExecutionContext, imported: runs.ImportedResults) -> str:
    """Makes an eval run of each provider's results, pinned to the version that was exported."""
    reporting.log(context, imported.report)
    return "\n".join(
        f"Run {run.id} ({run.name}), version {run.version}, {cases_of(vars(run))}: {sentence(run)}"
        for run in imported.runs
    )


@job(
    Form(runs.gate, "dataset=key candidate baseline tolerance min_coverage metric by", baseline=None, dataset=REQUIRED)
)
def gate(context: dg.OpExecutionContext, found: Gate) -> str:
    """Tests whether an eval run is really worse than a baseline. It fails if so, or if it cannot tell."""
    for warning in found.warnings:
        context.log.warning(warning)
    told = " ".join(wording.sentences(found))
    metadata = {
        **{name: getattr(found, name) for name in ("verdict", "difference", "low", "high", "p", "cases")},
        # Dagster's log is permanent, and outlives a deleted dataset. So it gets no input and no slice's value.
        "worse_slices": sum(one.verdict == "worse" for one in found.slices),
        "report": dg.MetadataValue.md(replace(found, regressions=[], slices=[]).markdown()),
    }
    if not found.passed:
        raise dg.Failure(told, metadata, allow_retries=False)
    context.add_output_metadata(metadata)
    return told


@job(Form(runs.mark_baseline, "dataset=key run=run_id"))
def mark_baseline(context: dg.OpExecutionContext, run: RunTotals) -> str:
    """Marks an eval run as the one that the gate compares later runs with."""
    return f"Run {run.id} is the baseline of `{run.dataset}`: {sentence(run)}"


@job(
    Form(runs.copy, "dataset=to run=run_id cases=which failure_class text slice where limit", cases="failed"),
    dataset="The key of the dataset to copy into. It is made if need be.",
    cases="Which cases, by result.",
    limit="The most to copy, up to 1,000.",
)
def copy_cases(context: dg.OpExecutionContext, copied: object) -> str:
    """Copies an eval run's failed cases, or others, into another dataset."""
    return str(copied)
