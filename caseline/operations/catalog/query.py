"""Answers one read-only SQL statement, in a DuckDB that can reach nothing but the frames it is handed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import polars as pl

from caseline.core.base.access import ANY_PERSON
from caseline.core.base.errors import NotAllowedError, SettingsError
from caseline.datasets import listing
from caseline.datasets.context import ProjectContext
from caseline.evals import summary, trials
from caseline.operations.catalog import library
from caseline.store.case_log import CaseLog
from caseline.store.history import CASE, IN_HISTORY
from caseline.store.ledger import Ledger, RunRecord
from caseline.store.log import TIME, Schema

_TABLES = "The tables are datasets, cases, versions, runs and trials."
_DATASETS: Schema = {
    **dict.fromkeys(("key", "name", "description"), pl.String),
    **dict.fromkeys(("tags", "used_in"), pl.List(pl.String)),
    "problem": pl.String,
    **dict.fromkeys(("cases", "version"), pl.Int64),
    "updated": TIME,
}
_CASES: Schema = {name: CASE[name] for name in listing.FIELDS if name != "evidence"}
_VERSIONS: Schema = {
    "version": pl.Int64,
    **dict.fromkeys(("change", "case_id", "author"), pl.String),
    "time": TIME,
    "note": pl.String,
}
_RUNS: Schema = {
    **dict.fromkeys(("dataset", "id", "name", "state", "author", "split", "slice", "provider", "prompt"), pl.String),
    **dict.fromkeys(("opened", "closed"), TIME),
    **dict.fromkeys(("holdout", "baseline"), pl.Boolean),
    "metrics": pl.List(pl.String),
    **dict.fromkeys(("version", "cases", "passed", "failed", "no_result", "trials", "errors"), pl.Int64),
    **dict.fromkeys(("pass_rate", "mean_pass_rate"), pl.Float64),
}
_TRIALS: Schema = {"dataset": pl.String, "run": pl.String, **trials.FIELDS, "time": TIME}
_CLOSED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}


@dataclass(frozen=True)
class Answer:
    """A query's result."""

    columns: list[str]
    """Distinct, even where the query repeats a name."""
    rows: list[tuple[Any, ...]]
    left_out: list[str]
    """The datasets whose change logs cannot be read."""


def run(project: ProjectContext, query: str) -> Answer:
    with duckdb.connect(config=_CLOSED) as connection:
        connection.execute("SET TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true")
        try:
            statements = connection.extract_statements(query)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise NotAllowedError(f"`sql` is read-only, and takes one SELECT statement. {_TABLES}")
            tables, left_out = _tables(project)
            # The trials may be many times the size of the cases, so they are read only for a query that names them.
            is_about_runs = re.search("runs|trials", query, re.IGNORECASE)
            tables |= _run_tables(project, Ledger(project.store).runs() if is_about_runs else [])
            for name, frame in tables.items():
                connection.register(name, frame.to_arrow())
            result = connection.execute(statements[0])
            return Answer(_distinct([column[0] for column in result.description]), result.fetchall(), left_out)
        except duckdb.PermissionException:
            raise NotAllowedError(f"`sql` cannot reach files, URLs or extensions. {_TABLES}") from None
        except duckdb.Error as error:
            cause = " ".join(str(error).split("\n\nLINE ")[0].split()).rstrip(".")
            raise SettingsError(f"The query failed: {cause}\n{_TABLES} `DESCRIBE cases` lists columns.") from None


def _tables(project: ProjectContext) -> tuple[dict[str, pl.DataFrame], list[str]]:
    entries = library.entries(project)
    cases = [pl.DataFrame(schema={"dataset": pl.String, **_CASES})]
    versions = [pl.DataFrame(schema={"dataset": pl.String, **_VERSIONS})]
    for entry in entries:
        if entry.version:
            history = CaseLog(project.store.folder(entry.key)).read()
            dataset = pl.lit(entry.key).alias("dataset")
            cases.append(history.latest([*_CASES, "removed"]).filter(~pl.col("removed")).select(dataset, *_CASES))
            changes = history.rows.filter(IN_HISTORY).sort("seq").rename({"id": "case_id"})
            versions.append(changes.select(dataset, *_VERSIONS).collect())
    datasets = pl.DataFrame([entry.describe() for entry in entries], schema=_DATASETS)
    tables = {"datasets": datasets, "cases": pl.concat(cases), "versions": pl.concat(versions)}
    return tables, [entry.key for entry in entries if entry.version is None]


def _run_tables(project: ProjectContext, runs: Sequence[RunRecord]) -> dict[str, pl.DataFrame]:
    totals = []
    rows = [pl.DataFrame(schema=_TRIALS)]
    for key in sorted({run.dataset for run in runs}):
        log, own = trials.TrialLog(project.store.folder(key)), [run for run in runs if run.dataset == key]
        totals += [vars(run) | {"metrics": list(run.metrics)} for run in summary.totals_in(log, own, ANY_PERSON)]
        stored = log.scan().filter(pl.col("run").is_in([run.id for run in own])).sort("seq")
        rows.append(stored.with_columns(dataset=pl.lit(key)).select(*_TRIALS).collect())
    return {"runs": pl.DataFrame(totals, schema=_RUNS), "trials": pl.concat(rows)}


def _distinct(names: list[str]) -> list[str]:
    distinct: list[str] = []
    for name in names:
        number, free = 1, name
        while free in distinct:
            number += 1
            free = f"{name}_{number}"
        distinct.append(free)
    return distinct
