"""Commands that start a project and look at files."""

import json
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
Inputs = Annotated[list[str] | None, typer.Option("--input", metavar="COL", help="An input column. May repeat.")]
Outputs = Annotated[list[str] | None, typer.Option("--output", metavar="COL", help="The column of expected answers.")]
Choices = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="The list of options. Repeat it for one column each.")
]
Tools = Annotated[list[str] | None, typer.Option(metavar="COL", help="The tool definitions on offer.")]
Context = Annotated[list[str] | None, typer.Option(metavar="COL", help="Reference passages. It may be an input too.")]
RetrievalContext = Annotated[list[str] | None, typer.Option(metavar="COL", help="What a retriever returned.")]
ExpectedTools = Annotated[list[str] | None, typer.Option(metavar="COL", help="The calls that should be made.")]
Rubric = Annotated[list[str] | None, typer.Option(metavar="COL", help="Criteria for a model to judge by.")]
Assertions = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="Each case's own graders, such as `icontains: Paris`.")
]
Metadata = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column that is only kept, as all without a role are.")
]
Layout = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A known layout, such as ragas, or `none`. Default: the one that fits."),
]
Grade = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="A grader, such as icontains, number or none. May repeat.")
]
Answers = Annotated[
    str | None, typer.Option(metavar="any|all", help="Of a list of answers, a reply must give any one, or all.")
]
AnswerForm = Annotated[
    str | None, typer.Option(metavar="FORM", help="How an answer names its option: letter, text, from-0 or from-1.")
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The workbook's sheet. Default: the first with a table.")
]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The text encoding, such as cp1250.")]
Separator = Annotated[
    str | None, typer.Option(metavar="NAME", help="The CSV separator: comma, semicolon, tab, pipe or none.")
]
Quote = Annotated[
    str | None,
    typer.Option(metavar="NAME", help='`none` if " is text like any other, or `double` if it encloses cells.'),
]
Records = Annotated[
    str | None, typer.Option(metavar="PATH", help="The list of rows in JSON or YAML, such as data.test.")
]
Header = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column's name, for a file without any. May repeat.")
]
HeaderRow = Annotated[int | None, typer.Option(metavar="N", help="The row that holds the column names.")]


def init(
    dataset: Annotated[str | None, typer.Option(metavar="KEY", help="Also start an empty dataset.")] = None,
) -> None:
    """Make the folder a Caseline project."""
    caller = app.caller()
    operations.datasets.init(caller, dataset)
    output.result(f"{caller.project.root} is a Caseline project. Add data with `caseline import FILE --dataset KEY`.")


def preview(
    file: File,
    inputs: Inputs = None,
    outputs: Outputs = None,
    choices: Choices = None,
    tools: Tools = None,
    context: Context = None,
    retrieval_context: RetrievalContext = None,
    expected_tools: ExpectedTools = None,
    rubric: Rubric = None,
    assertions: Assertions = None,
    metadata: Metadata = None,
    layout: Layout = None,
    grade: Grade = None,
    answers: Answers = None,
    answer_form: AnswerForm = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    separator: Separator = None,
    quote: Quote = None,
    records: Records = None,
    header: Header = None,
    header_row: HeaderRow = None,
    as_json: app.AsJson = False,
) -> None:
    """Show how a file is read. It gives the first rows, format, layout, roles and split. With --json, every row."""
    caller = app.caller()
    reading = {"sheet": sheet, "encoding": encoding, "separator": separator, "quote": quote, "records": records}
    columns = {
        "input": inputs,
        "choices": choices,
        "tools": tools,
        "output": outputs,
        "context": context,
        "retrieval_context": retrieval_context,
        "expected_tools": expected_tools,
        "rubric": rubric,
        "assertions": assertions,
        "metadata": metadata,
    }
    others = {"header": header, "header_row": header_row, "layout": layout, "answer_form": answer_form}
    source = operations.importing.source_entry(caller.project, file, columns, {**reading, **others})
    found = operations.datasets.preview(caller, source, {"grade": grade, "answers": answers})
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
