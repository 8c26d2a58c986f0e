"""Records, reports and errors in the forms that Dagster shows."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from assets import showing, specs
from caseline.core.base.errors import CaselineError
from caseline.core.base.failures import storage_errors
from caseline.core.base.quotes import without_quotes
from caseline.core.base.report import Report
from caseline.operations.steps.base import Step
from caseline.operations.steps.checks import BlockingChecks, Checks, card_path
from caseline.store.records import Figures, Outcome

Context = dg.AssetExecutionContext | dg.OpExecutionContext

_SAFE_TABLES = ("uploads", "columns")
_IN_THE_LAUNCHPAD = "the launchpad's `{}`"
_FLAGS = {
    **{
        flag: _IN_THE_LAUNCHPAD.format(f"{flag.replace('-', '_')}: true")
        for flag in ("allow-removal", "allow-revert", "rekey", "confirm-holdout", "confirm-moves")
    },
    "input": "the role `input`",
    "output": "the role `output`",
    "quote": "the source's `quote:`",
    "header": "the source's setting",
    "limit": _IN_THE_LAUNCHPAD.format("limit"),
}
"""What stands in the UI for each flag of the command line that a step's or a job's message may name."""
_FLAG = re.compile(rf"`caseline run --({'|'.join(_FLAGS)})`|(?<= )--({'|'.join(_FLAGS)})\b")


def for_the_ui(message: str) -> str:
    """A record is the same whoever built it, so its messages name the command line's flags."""
    return _FLAG.sub(lambda match: _FLAGS[match[1] or match[2]], message)


def figures(given: Figures) -> dict[str, Any]:
    """The metadata of some figures. Dagster keeps it for good, so it gets no table that could quote a case."""
    return metadata(
        {name: value for name, value in given.items() if name in _SAFE_TABLES or not isinstance(value, list)}
    )


def of_partition(outcome: Outcome, partition: str) -> dict[str, Any]:
    """An asset's overview shows its last partition's metadata, so no number there may pass for the whole's."""
    own = {
        f"partition_{name}" if isinstance(value, int) and "/" not in name else name: value
        for name, value in outcome.figures.get(partition, {}).items()
    }
    return figures({"partition": partition, **own, "content_hash": outcome.versions.get(partition, "")[:16]})


def metadata(given: Figures) -> dict[str, Any]:
    return {name: _value(value) for name, value in given.items() if value != []}


def check_results(step: Step) -> Iterator[dg.AssetCheckResult]:
    for key in showing.recorded_checks(step):
        assert step.outcome
        result = _finding(step, key.name) if isinstance(step, Checks) else _verdict(key.name, step.outcome.report)
        yield dg.AssetCheckResult(
            asset_key=specs.key(step),
            check_name=key.name,
            passed=result.passed,
            severity=result.severity,
            description=result.description,
            metadata={**result.metadata, showing.RECORD: showing.stamp(step)},
        )


def log(context: Context, report: Report) -> None:
    levels = {logging.ERROR: _errors(report), logging.WARNING: report.warnings, logging.INFO: report.notices}
    for level, lines in levels.items():
        for line in lines:
            context.log.log(level, for_the_ui(line))


def failure(message: str, details: dict[str, Any] | None = None) -> dg.Failure:
    return dg.Failure(for_the_ui(without_quotes(message)), details)


@contextmanager
def plain_failures() -> Iterator[None]:
    """Fail the op with Caseline's message alone."""
    try:
        with storage_errors():
            yield
    except CaselineError as error:
        failed = failure(str(error))
    else:
        return
    raise failed  # Raised out here, so that no library's error is chained to it and logged.


def _errors(report: Report) -> list[str]:
    return [without_quotes(line) for line in report.errors]


def _value(figure: Any) -> Any:
    """A list of rows becomes a table, in which the UI renders no markup. A mapping is a column schema."""
    if isinstance(figure, list):
        return dg.MetadataValue.table([dg.TableRecord(row) for row in figure])
    if isinstance(figure, dict):
        return dg.TableSchema([dg.TableColumn(name, kind, about) for name, (kind, about) in figure.items()])
    return figure


def _finding(step: Checks, name: str) -> dg.AssetCheckResult:
    assert step.outcome
    finding = step.outcome.findings[name]
    given = figures({"count": finding.count, **finding.facts})
    if finding.examples:
        given["listed_by"] = f"caseline check {step.dataset.key} --all"
    return dg.AssetCheckResult(
        passed=finding.passed,
        severity=dg.AssetCheckSeverity.ERROR if isinstance(step, BlockingChecks) else dg.AssetCheckSeverity.WARN,
        description=finding.message,
        metadata=given
        | specs.links(step.dataset, "/checks")
        | {"card": dg.MetadataValue.path(str(card_path(step.dataset)))},
    )


def _verdict(name: str, report: Report) -> dg.AssetCheckResult:
    if name == "no_errors":
        field, lines, severity = "errors", _errors(report), dg.AssetCheckSeverity.ERROR
    else:
        field, lines, severity = "warnings", report.warnings, dg.AssetCheckSeverity.WARN
    given = {"state": report.state, "count": len(lines), field: [{"problem": for_the_ui(line)} for line in lines]}
    return dg.AssetCheckResult(passed=not lines, severity=severity, metadata=metadata(given))
