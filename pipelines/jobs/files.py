"""Jobs that bring a file in or write one out."""

from collections.abc import Sequence
from dataclasses import replace

import dagster as dg
import msgspec
from upath import UPath

from assets import reporting
from caseline import operations
from caseline.core.base.errors import ConflictError
from caseline.core.base.questions import Replies
from caseline.core.base.report import Report
from caseline.core.settings.slices import FormatName
from caseline.datasets.query import Query
from caseline.interfaces.forms import Form, members_of
from caseline.operations.builds import Built
from caseline.operations.caller import Caller
from caseline.operations.exports import Cases
from caseline.operations.import_request import ImportRequest
from caseline.operations.staging import FileRef
from pipelines.jobs.base import job


def _upload(
    caller: Caller,
    dataset: str,
    file: str,
    inputs: Sequence[str] = (),
    output: str | None = None,
    id_column: str | None = None,
    roles: dict[str, str] | None = None,
    layout: str | None = None,
    grade: list[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    holdout: int | None = None,
    confirm_holdout: bool = False,
    answers: str | None = None,
    answer_form: str | None = None,
    accept_guess: bool = False,
) -> tuple[str, Built]:
    columns = {"input": list(inputs)}
    for name, role in [(output, "output"), (id_column, "id"), *(roles or {}).items()]:
        if name:
            columns.setdefault(role, []).append(name)
    reading = {"sheet": sheet, "encoding": encoding, "layout": layout, "answer_form": answer_form}
    settings = {"holdout": holdout, "grade": grade, "answers": answers, "confirm_holdout": confirm_holdout}
    request = replace(
        ImportRequest.of(dataset, reading | settings), roles=columns, replies=Replies(accept=accept_guess)
    )
    in_project = replace(caller, folder=UPath(caller.project.root))
    return dataset, operations.importing.import_file(in_project, FileRef(location=file), request)


@job(
    Form(_upload, " ".join(members_of(_upload))),
    dataset="The key of the dataset to create or extend.",
    file="A path or glob from the project's folder, or a URL with no secret in it.",
    inputs="The input columns. Default: go by the usual names.",
    output="The column of expected answers.",
    id_column="The column of case ids.",
    roles="Other columns and their roles, such as {options: choices}.",
    layout="A known layout, such as ragas, or `none`. Default: the one that fits.",
    grade="The graders, such as icontains. Default: by what a case holds.",
    sheet="The workbook's sheet. Default: the first with a table.",
    encoding="The text encoding of a file that is not Unicode, such as cp1252.",
    holdout="The percentage to hold out, 0 to 50. Once above 0 it is final.",
    confirm_holdout="Needed to set `holdout` on a dataset that has cases.",
    answers="Of a list of answers, a reply must give `any` one, or `all`.",
    answer_form="How an answer names its option: letter, text, from-0 or from-1.",
    accept_guess="Accept the roles that a failed run has proposed, as --yes does.",
)
def upload_file(context: dg.OpExecutionContext, imported: tuple[str, Built]) -> str:
    """Adds a file to a dataset's settings, then builds the dataset. The sensor shows the new records."""
    key, built = imported
    if built.report.errors:
        raise ConflictError("\n".join(built.report.errors))
    reporting.log(context, built.report)
    summaries = {step.label: step.summary for step in built.steps}
    return f"`{key}` has {summaries[f'{key}/cases']}."


def _export(
    caller: Caller,
    key: str,
    query: Query,
    format: FormatName = "inspect",
    cases: Cases = "ready",
    out: str | None = None,
) -> tuple[str, Report]:
    if out is None:
        counted = operations.exports.count(caller, key, format, query, cases)
        query = msgspec.structs.replace(query, version=query.version or counted.version)
        folder = f"{key}-v{counted.version}-{format}"
        if query.has_filter:  # It must not replace the export of the whole split, or of another part.
            folder += f"-{query.slice or 'where'}-{counted.stamp[-8:]}"
        out = f"downloads/{folder}/{query.split}{counted.suffix}"
    path = caller.project.root / out
    exported, _, report = operations.exports.save(caller, key, format, query, path, cases)
    report.warnings += exported.warnings
    look = " This spent a look at the holdout." if exported.holdout_cases else ""
    return f"{exported.summary} Wrote {caller.project.show(path)}.{look}", report


@job(
    Form(_export, "dataset=key format version split slice where cases out", split="dev"),
    format="The file's format.",
    cases="`all` takes pending cases too.",
    out="The file, from the project's folder. Default: one under downloads/.",
)
def export_dataset(context: dg.OpExecutionContext, exported: tuple[str, Report]) -> str:
    """Exports one version, format and split to a file, with a runner and a manifest beside it."""
    sentence, report = exported
    reporting.log(context, report)
    return sentence
