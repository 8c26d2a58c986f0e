"""Commands that start a project and look at files."""

import json
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

import typer

from caseline import operations
from caseline.core.base import words
from caseline.interfaces.cli import app, output

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="A CSV, TSV, JSON, JSONL, YAML, Excel or Parquet file, also as .gz; a glob; or a URL."
    ),
]


@dataclass(frozen=True)
class FileOptions:
    """How to read a file: the options that `preview` and `import` share."""

    input: Annotated[list[str] | None, typer.Option("--input", metavar="COL", help="An input column. May repeat.")] = (
        None
    )
    id: Annotated[list[str] | None, typer.Option("--id", metavar="COL", help="The column of case ids.")] = None
    image: Annotated[list[str] | None, typer.Option(metavar="COL", help="An input column of images.")] = None
    choices: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="The list of options. Repeat it for one column each.")
    ] = None
    tools: Annotated[list[str] | None, typer.Option(metavar="COL", help="The tool definitions on offer.")] = None
    output: Annotated[
        list[str] | None, typer.Option("--output", metavar="COL", help="The column of expected answers.")
    ] = None
    context: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Reference passages. It may be an input too.")
    ] = None
    retrieval_context: Annotated[list[str] | None, typer.Option(metavar="COL", help="What a retriever returned.")] = (
        None
    )
    expected_tools: Annotated[list[str] | None, typer.Option(metavar="COL", help="The calls that should be made.")] = (
        None
    )
    rubric: Annotated[list[str] | None, typer.Option(metavar="COL", help="Criteria for a model to judge by.")] = None
    assertions: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Each case's own graders, such as `icontains: Paris`.")
    ] = None
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A column that is only kept, as all without a role are.")
    ] = None
    skip: Annotated[list[str] | None, typer.Option(metavar="COL", help="A column to drop.")] = None
    layout: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A known layout, such as ragas, or `none`. Default: the one that fits."),
    ] = None
    grade: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A grader, such as icontains, number or none. May repeat.")
    ] = None
    answers: Annotated[
        str | None, typer.Option(metavar="any|all", help="Of a list of answers, a reply must give any one, or all.")
    ] = None
    answer_form: Annotated[
        str | None, typer.Option(metavar="FORM", help="How an answer names its option: letter, text, from-0 or from-1.")
    ] = None
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The workbook's sheet. Default: the first with a table.")
    ] = None
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="The text encoding, such as cp1250.")] = None
    separator: Annotated[
        str | None, typer.Option(metavar="NAME", help="The CSV separator: comma, semicolon, tab, pipe or none.")
    ] = None
    quote: Annotated[
        str | None,
        typer.Option(metavar="NAME", help='`none` if " is text like any other, or `double` if it encloses cells.'),
    ] = None
    records: Annotated[
        str | None, typer.Option(metavar="PATH", help="The list of rows in JSON or YAML, such as data.test.")
    ] = None
    header: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A column's name, for a file without any. May repeat.")
    ] = None
    header_row: Annotated[int | None, typer.Option(metavar="N", help="The row that holds the column names.")] = None


def init(
    dataset: Annotated[str | None, typer.Option(metavar="KEY", help="Also start an empty dataset.")] = None,
) -> None:
    """Make the folder a Caseline project."""
    caller = app.caller()
    operations.datasets.init(caller, dataset)
    output.result(f"{caller.project.root} is a Caseline project. Add data with `caseline import FILE --dataset KEY`.")


@app.with_option_groups
def preview(file: File, reading: FileOptions, as_json: app.AsJson = False) -> None:
    """Show how a file is read. It gives the first rows, format, layout, roles and split. With --json, every row."""
    caller = app.caller()
    request = operations.importing.ImportRequest.of("preview", asdict(reading))
    source = {"upload": operations.staging.location_of(caller, operations.staging.FileRef(location=file))}
    found = operations.datasets.preview(caller, source | request.entry, dict(request.settings))
    if as_json:
        for lines, report in found.rows():
            output.report(report)
            output.lines(lines)
        return
    summary = found.summary()
    output.result(summary.headline)
    output.table(summary.header, ([words.shorten(text, 60) for text in row] for row in summary.rows), keep=0)
    facts = {"Layout": summary.layout, "Roles": summary.roles, "Settings": summary.settings, "Split": summary.split}
    output.result("".join(f"\n{name}: {fact}" for name, fact in facts.items() if fact))
    if summary.grading:
        output.result(summary.grading)
    for question in summary.questions:
        output.warning(f"An import will ask this. {question.text}")
    output.report(summary.report)
    if summary.report.errors:
        raise typer.Exit(1)


def schema(
    file: Annotated[
        Literal["dataset", "project"],
        typer.Argument(metavar="[FILE]", help="`dataset`, or `project` for caseline.yaml."),
    ] = "dataset",
) -> None:
    """Print the JSON Schema of a settings file, for your editor."""
    from caseline.core.settings import schema as schemas
    from caseline.core.settings.dataset import DatasetSettings
    from caseline.core.settings.project import ProjectSettings

    output.result(json.dumps(schemas.of(DatasetSettings if file == "dataset" else ProjectSettings), indent=2))
