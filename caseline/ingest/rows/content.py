"""What the columns hold for a case: its inputs, its answer and its grading, each as a column of cells."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.report import Report
from caseline.core.model import grading
from caseline.core.model.fingerprints import EMPTY_CELLS
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.reading import Limits
from caseline.core.settings.sources import AnswerForm, Role
from caseline.ingest.readers import Table
from caseline.ingest.rows import assertions, chats, choices, kinds, literals, paths, rubrics, tool_use
from caseline.ingest.rows.bad_cells import BadCells
from caseline.ingest.rows.roles import Bound, Roles

Result = TypeVar("Result")


@dataclass
class Content:
    """Reads a table by its roles. Problems go into the report, with their rows and without any cell's value."""

    table: Table
    roles: Roles
    dataset: DatasetSettings
    answer_form: AnswerForm | None
    limits: Limits
    keep_image: kinds.KeepImage
    report: Report
    bad_cells: BadCells
    _read: dict[Bound, pl.Series] = field(default_factory=dict)

    def cells(self, bound: Bound) -> pl.Series:
        """A column's cells, as its kind gives them."""
        if bound not in self._read:
            self._read[bound] = self._by_kind(bound, paths.column_cells(self.table, bound.column))
        return self._read[bound]

    def inputs(self) -> dict[str, pl.Series]:
        """The cells of each input key."""
        by_key: dict[str, pl.Series] = {}
        for key, bound in self.roles.inputs.items():
            if bound.role == "choices":
                by_key[key] = _cells(options.texts or None if options else None for options in self._options)
            elif bound.role == "tools":
                by_key[key] = _cells(self._tool_use.offered)
            elif bound.also == "output":
                cut = _cells(ending.before or "" if ending else None for ending in self._endings)
                by_key[key] = cut.fill_null(self.cells(bound))
            else:
                by_key[key] = self.cells(bound)
        if system := self.roles.system:
            key = next(key for key, bound in self.roles.inputs.items() if bound.role == "input")
            texts = map(literals.as_text, map(cells.loads, self.cells(system)))
            by_key[key] = _cells(map(chats.with_system, texts, map(cells.loads, by_key[key])))
        return {key: values.fill_null('""') for key, values in by_key.items()}

    def answers(self) -> pl.Series:
        """The cell of each expected answer, or null."""
        bound = self.roles.answer
        assert bound
        if bound.role != "output" or bound.kind == "chat":
            endings = self._endings if bound.role != "output" else self._replies
            answers = _cells(ending.text if ending else None for ending in endings)
            answers = answers.fill_null(self.cells(bound)) if bound.role == "output" else answers
        else:
            answers = self.cells(bound)
        answers = answers.replace([*EMPTY_CELLS, "[]"] if self.dataset.answers != "one" else EMPTY_CELLS, None)
        return self._as_letters(bound, answers) if self.roles.all("choices") else answers

    def grading(self, recorded: pl.Series | None) -> pl.Series:
        """Each case's grading, or null. `recorded` is what full records hold, which the columns add to."""
        parts = {name: values for name in grading.FIELDS if (values := self._field(name))}
        if recorded is None and not parts:
            return pl.repeat(None, self.table.frame.height, dtype=pl.String, eager=True)
        gradings: list[dict[str, Any]] = [{} for _ in self.table.rows]
        if recorded is not None:
            gradings = [own or {} for own in self._convert("grading", map(cells.loads, recorded), _recorded)]
        for name, values in parts.items():
            for own, value in zip(gradings, values, strict=True):
                if value is not None:
                    own[name] = value
        if not self.dataset.allow_code:
            column = next((bound.column for bound in self.roles.all("assertions")), "grading")
            self._convert(column, (own.get("assertions") for own in gradings), _refuse_code)
        return pl.Series([_grading_text(own) for own in gradings], dtype=pl.String)

    def _by_kind(self, bound: Bound, values: pl.Series) -> pl.Series:
        if bound.kind == "json":
            return kinds.parse_json(values, self.table.rows, bound.column, self.limits, self.bad_cells)
        if bound.kind == "image":
            return kinds.keep_images(values, self.table.rows, bound.column, self.keep_image, self.bad_cells)
        if bound.kind == "chat":
            return _cells(map(chats.as_chat, map(cells.loads, values))).fill_null(values)
        has_lists = self.dataset.answers != "one" and not self.table.typed
        if bound.kind == "list" or (bound.role == "output" and (bound.split_at or has_lists)):
            texts = (cells.loads(cell) if cell and cell.startswith('"') else None for cell in values)
            lists = self._convert(bound.column, texts, lambda text: literals.listed(text, bound.split_at))
            return _cells(lists).fill_null(values)
        return values

    @cached_property
    def _endings(self) -> list[chats.Ending | None]:
        """The ends of the chats that hold their own answer."""
        bound = next(bound for bound in self.roles.columns if bound.also == "output")
        endings = self._each(bound, _ending)
        self._warn(bound, (bool(ending and ending.after) for ending in endings), _AFTER_THE_ANSWER)
        return endings

    @cached_property
    def _replies(self) -> list[chats.Ending | None]:
        """The ends of an output column of messages."""
        assert self.roles.answer
        return self._each(self.roles.answer, lambda value: chats.ending(chats.as_reply(value) or []))

    @cached_property
    def _options(self) -> list[choices.Options | None]:
        first, *others = self.roles.all("choices")
        if not others:
            listed = self._each(first, lambda value: choices.options_in(value, first.split_at))
        else:
            rows = zip(*(map(cells.loads, self.cells(bound)) for bound in (first, *others)), strict=True)
            listed = self._convert(first.column, rows, choices.options_of)
        gaps = (bool(options and not all(map(str.strip, options.texts))) for options in listed)
        self._warn(first, gaps, "an option is empty, and keeps its letter because a later one is not")
        return listed

    @cached_property
    def _tool_use(self) -> tool_use.ToolUse:
        return tool_use.read(self.roles, self.table.frame.height, self._each, self._convert)

    def _as_letters(self, bound: Bound, answers: pl.Series) -> pl.Series:
        rows = enumerate(zip(self._options, map(cells.loads, answers), strict=True))
        answered = {
            n: (options, answer)
            for n, (options, answer) in rows
            if options and options.texts and answer != [] and _is_set(answer)
        }
        if not answered:
            return answers
        form, *rivals = [self.answer_form] if self.answer_form else choices.likeliest_forms(list(answered.values()))
        if rivals:
            flags = " or ".join(f"`--answer-form {one}`" for one in (form, *rivals))
            self.report.errors.append(
                f"Column `{bound.column}`: an answer may be {choices.meanings([form, *rivals])}. Say which with "
                f"{flags}, or with `answer_form:` in the source."
            )
            return answers
        letters = {n: choices.letters(options, answer, form) for n, (options, answer) in answered.items()}
        several = [self.table.rows[n] for n, letter in letters.items() if isinstance(letter, list)]
        if wrong := [self.table.rows[n] for n, letter in letters.items() if letter is None]:
            problem = (
                f"the answer, taken as {choices.MEANINGS[form]}, names none of the options. "
                "Mend it, or choose letter, text, from-0 or from-1 with `--answer-form`"
            )
            self.bad_cells.add(bound.column, wrong, problem)
        elif several and "answers" not in self.dataset.model_fields_set:
            self.report.errors.append(
                f"Column `{bound.column}`, {words.rows(several)}: the answer lists several options. Say whether a "
                "reply must name them all, or any one: `--answers all` or `--answers any`, or `answers:` in the "
                "dataset's file."
            )
        else:
            self.report.notices.append(f"The answer in `{bound.column}` is taken as {choices.MEANINGS[form]}.")
        return answers.clone().scatter(list(letters), _cells(letters.values()))

    def _field(self, name: Any) -> list[Any]:
        """One key of the grading for each row, from all the columns that have its role. Empty if none has."""
        bounds = self.roles.all(name)
        if name == "expected_tools" and bounds:
            return self._tool_use.expected
        columns = [self._each(bound, self._reader(name, bound, len(bounds))) for bound in bounds]
        answer = self.roles.answer
        if name == "expected_tools" and not bounds and answer and (answer.also or answer.kind == "chat"):
            endings = self._endings if answer.also else self._replies
            calls = (ending.calls or None if ending else None for ending in endings)
            return self._convert(answer.column, calls, lambda given: grading.normalized(name, given))
        rows = ([value for value in row if value is not None] for row in zip(*columns, strict=True))
        if name == "rubric":
            return ["\n\n".join(row) or None for row in rows]
        return [[item for value in row for item in value] if row else None for row in rows]

    def _reader(self, name: Role, bound: Bound, columns: int) -> Callable[[Any], Any]:
        def read(value: Any) -> Any:
            if name == "rubric":
                value = rubrics.as_text(value, bound.key if columns > 1 or bound.key != bound.column else None)
            elif name == "assertions":
                value = assertions.in_cell(value)
            else:
                value = _passages(value, bound.split_at)
            return grading.normalized(name, value)

        return read

    def _each(self, bound: Bound, read: Callable[[Any], Result]) -> list[Result | None]:
        return self._convert(bound.column, map(cells.loads, self.cells(bound)), read)

    def _convert(self, column: str, values: Iterable[Any], read: Callable[[Any], Result]) -> list[Result | None]:
        """What `read` makes of each value that is set. Its `ValueError` is an error of that row."""
        converted: list[Result | None] = []
        failed: dict[str, list[int]] = defaultdict(list)
        for row, value in zip(self.table.rows, values, strict=True):
            try:
                converted.append(read(value) if _is_set(value) else None)
            except ValueError as error:
                converted.append(None)
                failed[str(error).rstrip(".")].append(row)
        for problem, rows in failed.items():
            self.bad_cells.add(column, rows, problem)
        return converted

    def _warn(self, bound: Bound, marks: Iterable[bool], problem: str) -> None:
        if rows := [row for row, marked in zip(self.table.rows, marks, strict=True) if marked]:
            self.report.warnings.append(f"Column `{bound.column}`, {words.rows(rows)}: {problem}.")


_AFTER_THE_ANSWER = "the last assistant message is the answer, and the messages after it are left out"


def _grading_text(fields: dict[str, Any]) -> str | None:
    return cells.join({name: cells.dumps(value) for name, value in fields.items()}) if fields else None


def _cells(values: Iterable[Any]) -> pl.Series:
    return pl.Series([None if value is None else cells.dumps(value) for value in values], dtype=pl.String)


def _is_set(value: Any) -> bool:
    return value is not None and not (isinstance(value, str) and not value.strip())


def _ending(value: Any) -> chats.Ending | None:
    chat = chats.as_chat(value)
    if chat is None and value != []:
        raise ValueError("this is no list of chat messages, which a column must be if it is both input and output")
    return chats.ending(chat or [])


def _passages(value: Any, split_at: str | None) -> Any:
    """A text is one passage, unless it spells a list."""
    passages = literals.listed(value, split_at)
    return value if isinstance(passages, dict) else passages


def _recorded(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict) or not value.keys() <= set(grading.FIELDS):
        raise ValueError(f"this must be an object with the keys {words.listing(grading.FIELDS)}, or some of them")
    fields = {name: grading.normalized(name, given) for name, given in value.items()}
    return {name: normal for name, normal in fields.items() if normal is not None}


def _refuse_code(listed: list[Any]) -> None:
    if any(map(grading.runs_code, listed)):
        raise ValueError(f"an assertion {grading.ALLOW_CODE}")
