"""Jobs that bring a file in or write one out."""

from dataclasses import replace
from typing import Any, Literal

import dagster as dg
from pydantic import Field
from upath import UPath

from assets import reporting
from caseline import operations
from caseline.core.base.errors import ConflictError
from caseline.core.base.questions import Replies
from caseline.core.settings.slices import FormatName
from caseline.datasets.query import Query
from caseline.operations.caller import Caller
from caseline.operations.import_request import ImportRequest
from caseline.operations.staging import FileRef
from pipelines.jobs.base import ForDataset, job, version_or_tag


class UploadConfig(dg.Config):
    """A file, and how to read it."""

    dataset: str = Field(description="The key of the dataset to create or extend.")
    file: str = Field(description="A path or glob from the project's folder, or a URL with no secret in it.")
    inputs: list[str] | None = Field(None, description="The input columns. Default: go by the usual names.")
    output: str | None = Field(None, description="The column of expected answers.")
    id_column: str | None = Field(None, description="The column of case ids.")
    roles: dict[str, str] | None = Field(None, description="Other columns and their roles, such as {options: choices}.")
    layout: str | None = Field(
        None, description="A known layout, such as ragas, or `none`. Default: the one that fits."
    )
    grade: list[str] | None = Field(None, description="The graders, such as icontains. Default: by what a case holds.")
    sheet: str | None = Field(None, description="The workbook's sheet. Default: the first with a table.")
    holdout: int | None = Field(None, description="The percentage to hold out, 0 to 50. Once above 0 it is final.")
    confirm_holdout: bool = Field(False, description="Needed to set `holdout` on a dataset that has cases.")
    answers: str | None = Field(None, description="Of a list of answers, a reply must give `any` one, or `all`.")
    answer_form: str | None = Field(None, description="How an answer names its option: letter, text, from-0 or from-1.")
    accept_guess: bool = Field(False, description="Accept the roles that a failed run has proposed, as --yes does.")


class ExportConfig(ForDataset):
    """What to export, and where to."""

    format: FormatName = Field("inspect", description="The file's format.")
    version: Any = Field(None, description="A version or a tag. Default: the newest.")
    split: Literal["train", "val", "test", "dev", "holdout", "all"] = Field(
        "dev", description="`all` and `holdout` include holdout cases, which counts as one look."
    )
    slice: str | None = Field(None, description="Only cases of this slice of the dataset's file.")
    where: list[str] | None = Field(None, description="Only cases that meet these conditions, such as language=de.")
    cases: Literal["ready", "all"] = Field("ready", description="`all` takes pending cases too.")
    out: str | None = Field(None, description="The file, from the project's folder. Default: one under downloads/.")


@job(UploadConfig)
def upload_file(context: dg.OpExecutionContext, caller: Caller, config: UploadConfig) -> str:
    """Adds a file to a dataset's settings, then builds the dataset. The sensor shows the new records."""
    columns = {"input": list(config.inputs or ())}
    for name, role in [(config.output, "output"), (config.id_column, "id"), *(config.roles or {}).items()]:
        if name:
            columns.setdefault(role, []).append(name)
    names = ("sheet", "layout", "answer_form", "holdout", "grade", "answers", "confirm_holdout")
    request = ImportRequest.of(config.dataset, {name: getattr(config, name) for name in names})
    in_project = replace(caller, folder=UPath(caller.project.root))
    imported = operations.importing.import_file(
        in_project,
        FileRef(location=config.file),
        replace(request, roles=columns, replies=Replies(accept=config.accept_guess)),
    )
    summaries, report = {step.label: step.summary for step in imported.steps}, imported.report
    if report.errors:
        raise ConflictError("\n".join(report.errors))
    reporting.log(context, report)
    return f"`{config.dataset}` has {summaries[f'{config.dataset}/cases']}."


@job(ExportConfig)
def export_dataset(context: dg.OpExecutionContext, caller: Caller, config: ExportConfig) -> str:
    """Exports one version, format and split to a file, with a runner and a manifest beside it."""
    query = Query(
        version=version_or_tag(config.version), split=config.split, slice=config.slice, where=tuple(config.where or ())
    )
    export = operations.exports.prepare(caller, config.dataset, config.format, query, unready=config.cases == "all")
    folder = f"{config.dataset}-v{export.snapshot.version}-{config.format}"
    if not export.scope.is_whole:  # It must not replace the export of the whole split, or of another part.
        folder += f"-{config.slice or 'where'}-{export.stamp[-8:]}"
    default = f"downloads/{folder}/{config.split}{export.form.suffix}"
    out = caller.project.root / (config.out or default)
    _, report = operations.exports.save(caller, export, out)
    report.warnings += export.warnings
    reporting.log(context, report)
    look = " This spent a look at the holdout." if export.cases["holdout"].any() else ""
    return f"{export.summary} Wrote {caller.project.show(out)}.{look}"
