"""What a reviewer may choose from, and the checks on what they give."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import SettingsError
from caseline.core.model import default_grader
from caseline.curation.values import Values, checked_cell
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN
from caseline.ingest.rows import labels
from caseline.store import evidence

RIGHT, WRONG = "right", "wrong"
VOTED = ("expected_tools", "retrieval_context")
"""The fields of `grading` that votes decide: the calls and the passages."""


@dataclass(frozen=True)
class Ballot:
    """A vote as a person gives it."""

    id: str
    answer: Any = None
    evidence: str | None = None
    """`right`, which makes the evidence the answer, or `wrong`."""
    failure_class: str | None = None
    comment: str | None = None
    version: int | None = None
    """The case's version as the person saw it. Default: as it was handed to them."""
    new_label: bool = False
    """Take the answer even though it is nearly one of the labels in use."""
    calls: Any = None
    """The calls that the case should expect, as a list or its JSON text. `right` takes those of the evidence."""
    passages: Any = None
    """The passages that should be retrieved, likewise."""


class Answers:
    """Turns given answers into cells, so that two people who mean the same give the same cell."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._settings = snapshot, snapshot.dataset.settings
        self._values = Values(snapshot.dataset, snapshot.shape)

    @cached_property
    def _in_use(self) -> dict[str, str]:
        """The cell of each label that dev has, by its text. Empty if the answers are free text."""
        name = "labels in use", self._snapshot.index_name, bool(self._settings.labels)
        return self._snapshot.shared(name, self._read_labels_in_use)

    def _read_labels_in_use(self) -> dict[str, str]:
        snapshot = self._snapshot
        answered = snapshot.index.select("seq", "holdout", "withheld", "answered").filter(OPEN, "answered")
        answers = default_grader.answers_of(snapshot.fetch(answered.select("seq"), ["expected"]), snapshot.shape)
        are_labels = self._settings.labels or default_grader.labels_among(answers, snapshot.shape.output)
        if snapshot.shape.choices or not are_labels:
            return {}
        commonest_last = answers.drop_nulls().value_counts().sort("count", "answer")["answer"]
        return {labels.text(cell): cell for cell in commonest_last}

    @cached_property
    def labels(self) -> list[str]:
        """The declared labels, or else those that dev has."""
        if self._settings.labels == "boolean":
            return ["true", "false"]
        return list(self._settings.labels or sorted(self._in_use))

    def cell(self, given: Any, case: dict[str, Any], *, new_label: bool = False) -> str | None:
        """A typed `7` is the number if the case or the dataset has it as one. Raises for what is no allowed answer."""
        if isinstance(given, str):
            given = self._settings.renamed_labels.get(given.strip(), given.strip())
            if given and not (new_label or self._settings.labels):
                given = labels.meant(given, self._in_use)
        cell = only_cell(self._values.as_letters(case["input"], self._values.expected(given)))
        if cell is None or self._settings.labels == "boolean":
            return cell
        present = only_cell(case["expected"])
        if present and labels.text(present).strip() == labels.text(cell):
            return present
        return self._in_use.get(labels.text(cell), cell)

    def row(self, ballot: Ballot, case: dict[str, Any]) -> dict[str, Any]:
        """The columns of a vote. The case has `input`, `expected`, `grading` and the reference to its `evidence`."""
        answer = self.cell(ballot.answer, case, new_label=ballot.new_label)
        given = {"calls": ballot.calls, "passages": ballot.passages}
        if ballot.evidence is not None:
            store = self._snapshot.dataset.project.store
            text, parts = evidence.get(store, pl.Series([case["evidence"]], dtype=pl.String)).row(0)
            held = {name: items for name, items in (cells.loads(parts) or {}).items() if name in given}
            answer = self._judged(ballot, answer, case, text, has_parts=bool(held))
            if ballot.evidence == RIGHT:
                given = {name: held.get(name) if items is None else items for name, items in given.items()}
        grading = self.grading(**given)
        failure_class = self._values.failure_class(ballot.failure_class)
        if ballot.evidence == RIGHT and failure_class:
            raise SettingsError("What is right has no failure class. Take the class off, or call it wrong.")
        if not (answer or ballot.evidence or failure_class or grading):
            raise SettingsError("A vote needs an answer, a verdict on the evidence or a class. Or skip the case.")
        return {
            "answer": answer,
            "evidence": ballot.evidence,
            "failure_class": failure_class,
            "comment": self.comment(ballot.comment),
            "grading": grading,
        }

    def grading(self, calls: Any, passages: Any) -> str | None:
        """The fields of `grading` that these fill, as a JSON object in which null takes one away. None is not given."""
        given = {name: value for name, value in zip(VOTED, (calls, passages), strict=True) if value is not None}
        if not given:
            return None
        return cells.join(dict.fromkeys(given, "null") | cells.split(self._values.grading(given)))

    def comment(self, given: str | None) -> str | None:
        if not isinstance(given, str | None):
            raise SettingsError(f"A comment is a text. This is of type `{type(given).__name__}`.")
        checked_cell(given, self._snapshot.dataset.project.settings.limits)
        return (given or "").strip() or None

    def problem_with(self, answer: str | None, failure_class: str | None) -> str | None:
        """The settings may have changed since the votes were given."""
        try:
            self._values.expected_cell(answer or "null")
            self._values.failure_class(failure_class)
        except SettingsError as error:
            return str(error)
        return None

    def _judged(
        self, ballot: Ballot, answer: str | None, case: dict[str, Any], text: str | None, *, has_parts: bool
    ) -> str | None:
        if ballot.evidence not in (RIGHT, WRONG):
            raise SettingsError("The evidence is either `right` or `wrong`.")
        if is_graded_by_calls(case) and (ballot.evidence == RIGHT or not text):
            return answer  # The reply's wording would become a grader of its own.
        if not text and has_parts:
            return answer
        if not text:
            raise SettingsError(f"Case `{ballot.id}` has no evidence with an answer to judge.")
        if ballot.evidence == WRONG:
            if answer and labels.text(answer) == text.strip():
                raise SettingsError("The answer is the evidence, which this vote calls wrong. Change one of them.")
            return answer
        # An answer that is given beside it is the label, or the better wording, for what the evidence says.
        return answer or self.cell(text, case, new_label=True)


def is_graded_by_calls(case: dict[str, Any]) -> bool:
    """Whether a case expects tool calls and no answer. A verdict on it is then about the calls."""
    return case["expected"] is None and "expected_tools" in cells.split(case["grading"])


def voted_part(grading: str | None, changes: str | None = None) -> str | None:
    """The calls and passages of a case's grading, after any changes, in a spelling that can be compared."""
    members = cells.split(grading) | cells.split(changes)
    kept = {name: members[name] for name in VOTED if members.get(name, "null") != "null"}
    return cells.join(kept) if kept else None


def only_cell(expected: str | None) -> str | None:
    """The answer's cell, from the object that a case stores."""
    return next(iter(cells.split(expected).values()), None)
