"""Shows a source as Caseline would read it, and stores nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.questions import Question
from caseline.core.base.report import Report
from caseline.core.model import default_grader, grader_fit, readiness
from caseline.core.settings import files as settings_files
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.grading import Policy
from caseline.core.settings.sources import Column
from caseline.core.settings.split import SETS
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.datasets.splits import counts
from caseline.ingest.readers import Table, read_table
from caseline.ingest.rows import labels, roles
from caseline.ingest.rows.bad_cells import BadCell
from caseline.ingest.rows.layouts.choice import Choice
from caseline.ingest.rows.layouts.choosing import Chooser
from caseline.ingest.rows.reading import Reading
from caseline.ingest.rows.roles import Roles
from caseline.ingest.rows.samples import SampleCase
from caseline.ingest.sources.kinds import list_files

_SHOWN = 5
_SHOWN_COLUMNS = 20


@dataclass(frozen=True)
class Summary:
    """The first rows of a source, with its format, roles and split in words."""

    headline: str
    header: list[str]
    rows: list[tuple[str, ...]]
    roles: str
    split: str
    report: Report
    layout: str | None
    settings: str
    """Those that say how the cases are graded, if any are set."""
    grading: str
    """How the cases would be graded, in a sentence."""
    choice: Choice
    columns: list[str]
    """All of the first file's, where `header` has those that are shown."""
    ready: int
    pinned: dict[str, int]
    """How many of the ready cases the file itself puts into each set."""
    questions: list[Question]
    """What an import would ask. The rest is as it would be with the proposed replies."""
    bad_cells: list[BadCell]
    bad_values: list[str]
    """Those lines of the report's errors that say what `bad_cells` does."""
    values: dict[str, list[str]]
    """What the `output` and `failure_class` columns hold, if few enough different values for labels."""
    sample: SampleCase | None
    sheet: str | None


class Preview:
    """A source that is read for display, as an import into a new dataset would read it."""

    def __init__(
        self,
        project: ProjectContext,
        source: dict[str, Any],
        settings: Mapping[str, Any] | None = None,
        earlier: Sequence[Mapping[str, Column]] = (),
        kept_grader: str | None = None,
    ) -> None:
        """Of a dataset that it is to join, `earlier` has the sources' roles, and `kept_grader` the default grader."""
        self._kept_grader = kept_grader
        self._project, self._earlier = project, earlier
        self._given = {name: value for name, value in (settings or {}).items() if value} | {"sources": [source]}
        self._source = settings_files.validate(self._given, DatasetSettings, "The options").tables[0]
        self._files = list_files(project, self._source)

    def rows(self) -> Iterator[tuple[list[str], Report]]:
        """Each file's rows as JSON objects, with what the reader has to say."""
        choice, first = self._choose()
        for table in chain([first], self._other_tables(choice)):
            line = cells.pack({name: table.cell(name) for name in table.frame.columns}, sort=False)
            notices = [f"Found the layout `{choice.layout}`."] if choice.layout and table is first else []
            yield table.frame.select(line).to_series().to_list(), Report([], table.warnings, table.notices + notices)

    def choice(self, replies: Mapping[str, str]) -> tuple[Choice, list[Question], Table]:
        """The choice with a person's replies so far, by topic; all that an import asks; and the first file."""
        choice, first = self._choose()
        questions = choice.open_questions(settings_files.validate(self._given, DatasetSettings, "The options"))
        for question in questions:
            if replies.get(question.topic) in question.options:
                choice.answer(question, replies[question.topic])
        return choice, questions, first

    def summary(self, replies: Mapping[str, str] | None = None, sample_row: int = 0) -> Summary:
        """The sample is the case in `sample_row`, or the next one after it."""
        choice, questions, first = self.choice(replies or {})
        is_open = any(question in choice.questions for question in questions)
        settings = settings_files.validate(choice.dataset | self._given, DatasetSettings, "The options")
        reading = Reading(DatasetContext(self._project, "preview", settings), self._source, None, choice, bad_cells=[])
        rows = 0
        for source_file, table in zip(self._files, chain([first], self._other_tables(choice)), strict=True):
            reading.add_table(table, source_file.name)
            rows += table.frame.height
        cases = reading.finish()
        names = first.frame.columns[:_SHOWN_COLUMNS]
        shown = first.frame.head(_SHOWN).select(first.text(name).alias(str(n)) for n, name in enumerate(names))
        size = f"{words.count(rows, 'row')} · {words.count(first.frame.width, 'column')}"
        if first.frame.width > len(names):
            reading.report.notices.append(f"Only the first {len(names)} columns are shown. --json gives them all.")
        reading.report.notices += choice.notes
        reading.report.errors += reading.bad_values
        bound = reading.roles[0].columns if reading.roles else ()
        told = words.listing(
            f"`{one.column}` is {one.role}" + (f" and {one.also}" if one.also else "") for one in bound
        )
        graded, grading, split, pinned, sample = None, "", "none", {}, None
        if cases is not None:
            policy = default_grader.resolved(cases, reading.roles[0].shape, settings.policy)
            policy = replace(policy, default=self._kept_grader or policy.default)
            grading = grader_fit.describe(cases, reading.roles[0].shape, policy)
            later = cases.filter(pl.col("row") >= sample_row)
            later = later if later.height else cases.tail(1)
            sample = SampleCase.first_of(later, str(later["row"][0]), reading.roles[0].shape, policy)
            graded = _graded(cases, reading.roles[0], policy)
            pinned = dict(graded.drop_nulls(["twin", "pin"])["pin"].value_counts().rows())
            split = _split(graded, reading.roles[0], policy, pinned)
        state = "needs an answer" if is_open and not reading.report.errors else reading.report.state
        return Summary(
            headline=f"{self._source.location}: {first.format} · {size} · {state}\n",
            header=names,
            rows=shown.rows(),
            roles=told or roles.describe(choice.columns) or "none",
            split=split,
            report=reading.report,
            layout=choice.layout,
            settings=words.setting(settings.policy.as_settings()),
            grading=grading,
            choice=choice,
            columns=first.frame.columns,
            ready=0 if graded is None else graded["twin"].count(),
            pinned=pinned,
            questions=questions,
            bad_cells=reading.bad_cells or [],
            bad_values=reading.bad_values,
            values=_few_values(first, choice.columns),
            sample=sample,
            sheet=first.sheet,
        )

    def _choose(self) -> tuple[Choice, Table]:
        limits, first = self._project.settings.limits, self._files[0]
        read = partial(read_table, first.read(), first.name, limits=limits)
        return Chooser(self._source, limits, earlier=self._earlier, is_new=True).choose(read)

    def _other_tables(self, choice: Choice) -> Iterator[Table]:
        for other in self._files[1:]:
            yield read_table(other.read(), other.name, choice.applied_to(self._source), self._project.settings.limits)


def _few_values(table: Table, columns: Mapping[str, Column]) -> dict[str, list[str]]:
    values = {}
    for name, column in columns.items():
        spelled = roles.find_column(name, table.frame.columns)
        if spelled and column.role in ("output", "failure_class"):
            distinct = table.frame.select(table.text(spelled).replace("", None).drop_nulls().unique()).to_series()
            values[str(column.role)] = sorted(distinct) if len(distinct) <= labels.MOST_CLASSES else []
    return values


def _graded(cases: pl.DataFrame, bound: Roles, policy: Policy) -> pl.DataFrame:
    return readiness.summarized(cases, bound.shape).with_columns(cases["pin"]).filter(readiness.lacks(policy).is_null())


def _split(graded: pl.DataFrame, bound: Roles, policy: Policy, pinned: Mapping[str, int]) -> str:
    if graded.is_empty() and not bound.answer and not policy.grade:
        return "single mode. With no output column, the split is the first row alone. `--grade none` uses every row."
    ready = graded["twin"].count()
    if ready < 2:
        return f"none. It needs at least 2 ready cases, and {words.count(ready, 'is', 'are')} ready."
    return ", ".join(f"{size:,} {name}" for name, size in sizes_of_sets(ready, None, pinned).items())


def sizes_of_sets(ready: int, weights: tuple[int, ...] | None, pinned: Mapping[str, int]) -> dict[str, int]:
    """How many cases each set would get. The weights divide those that are not pinned."""
    free = max(ready - sum(pinned.values()), 0)
    shares = counts.for_sets(free, weights) if free >= 2 else (free, 0, 0)
    return {name: share + pinned.get(name, 0) for name, share in zip(SETS, shares, strict=True)}
