"""Results as a plain table, from any tool: a row for each trial."""

import re

import polars as pl

from caseline.core.base import cells, words
from caseline.evals.results.base import Findings, Ungraded
from caseline.evals.results.file import ResultsFile
from caseline.evals.trial import Trial
from caseline.ingest.readers import Table, read_table

TOOL = "table"
COLUMNS = ("case_id", "passed", "output", "score", "provider", "error")
_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
_VERDICTS = {
    **dict.fromkeys(("true", "1", "1.0", "pass", "passed", "yes"), True),
    **dict.fromkeys(("false", "0", "0.0", "fail", "failed", "no"), False),
}
_BLANK = ("", "nan", "null", "none", "<na>")
"""How a missing verdict, score or error is written. In `output` and `case_id` these words are text."""
_LIST = re.compile(rb"\s*\[")


def is_table(file: ResultsFile) -> bool:
    """Whether a file is meant as a table. It reads at most the top of the JSON."""
    if file.members:
        return "case_id" in map(_plain_name, file.members)
    is_packed = file.name.lower().endswith(".gz")
    return file.suffix in _SUFFIXES or is_packed or (file.suffix == ".json" and bool(_LIST.match(file.data)))


def read(file: ResultsFile) -> Findings | None:
    if not is_table(file):
        return None
    name = file.name if file.suffix or not file.members else f"{file.name}.jsonl"  # A pipe has no suffix.
    table = read_table(file.data, name, file.options, file.limits)
    columns = _columns(file, table)
    if "case_id" not in columns:
        return None
    if not columns.keys() & {"passed", "output"}:
        raise file.refusal(
            f"a table of results needs the column `passed` or `output`. It has {words.quoted(table.frame.columns)}."
        )
    findings = Findings()
    for case_id, passed, output, score, provider in _rows(file, table, columns).iter_rows():
        if case_id is None:
            findings.without_id += 1
        elif passed is None:
            findings.ungraded.append(Ungraded(case_id, provider, None, cells.loads(output), score))
        else:
            findings.trials.append(Trial(case_id, cells.loads(output), passed, score, provider=provider))
    return findings


def _plain_name(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def _columns(file: ResultsFile, table: Table) -> dict[str, str]:
    """The file's own spelling of each column that is read."""
    columns: dict[str, str] = {}
    for name in table.frame.columns:
        if _plain_name(name) in COLUMNS and columns.setdefault(_plain_name(name), name) != name:
            raise file.refusal(f"two columns are named `{_plain_name(name)}`. Rename or remove one.")
    return columns


def _rows(file: ResultsFile, table: Table, columns: dict[str, str]) -> pl.DataFrame:
    """`output` is a JSON cell, and null where there is nothing to grade."""
    nothing = pl.lit(None, pl.String)

    def text(name: str) -> pl.Expr:
        return table.text(columns[name]).str.strip_chars().replace("", None) if name in columns else nothing

    def value(name: str) -> pl.Expr:
        lowered = text(name).str.to_lowercase()
        return pl.when(~lowered.is_in(_BLANK)).then(lowered)

    # A CSV file cannot tell an empty answer from a missing one, and an outage is no wrong answer.
    missing = "null" if table.typed else '""'
    rows = table.frame.select(
        case_id=text("case_id"),
        given_verdict=value("passed"),
        given_score=value("score"),
        output=table.cell(columns["output"]).replace(missing, None) if "output" in columns else nothing,
        provider=text("provider"),
        has_error=~value("error").fill_null("false").is_in(["false", "0"]),
    ).with_columns(
        passed=pl.col("given_verdict").replace_strict(_VERDICTS, default=None, return_dtype=pl.Boolean),
        score=pl.col("given_score").cast(pl.Float64, strict=False),
    )
    for name, is_wrong, remedy in (
        ("passed", pl.col("given_verdict").is_not_null() & pl.col("passed").is_null(), "true or false"),
        ("score", pl.col("given_score").is_not_null() & ~pl.col("score").is_finite().fill_null(False), "a number"),
    ):
        wrong = table.rows.filter(rows.select(is_wrong).to_series())
        if len(wrong):
            others = f", and in {words.count(len(wrong) - 1, 'other row')}" if len(wrong) > 1 else ""
            place = f"row {wrong[0]}, column `{name}`{others}"
            raise file.refusal(f"the value is not {remedy}. Correct it, or leave it empty.", place)
    is_answer = ~pl.col("has_error") | pl.col("passed").is_not_null()
    return rows.select("case_id", "passed", pl.when(is_answer).then("output").alias("output"), "score", "provider")
