"""What only a person can settle. An operation raises the question, and is called again with the reply."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self


@dataclass(frozen=True)
class Question:
    """One thing that only the file's owner can know."""

    topic: Literal["roles", "retrieves", "answers", "answer_form", "decimal_comma", "holdout"]
    text: str
    options: Mapping[str, str]
    """Each possible reply, with what it means."""
    proposed: str | None
    """The reply that `--yes` gives. None if no reply is likelier than another."""
    remedy: str
    """How to give another reply in the command."""
    columns: tuple[str, ...] = ()
    """The columns whose roles the reply decides."""
    subject: str = ""
    """The dataset or source that it is about, where one call may ask the same of several."""

    @property
    def id(self) -> str:
        return f"{self.subject}:{self.topic}" if self.subject else self.topic


@dataclass(frozen=True)
class Replies:
    """What a person has replied so far."""

    given: Mapping[str, str] = field(default_factory=dict)
    """Each reply by its question's id. One that is none of the options declines."""
    accept: bool = False
    """Give every other question about a file its proposed reply."""
    can_ask: bool = False
    """A person is at hand, so ask also what a build could go on without."""

    def to(self, question: Question) -> str | None:
        """The option that was chosen, if any."""
        if self.given.get(question.id) in question.options:
            return self.given[question.id]
        return question.proposed if self.accept else None

    def are_awaited(self, question: Question) -> bool:
        """Whether the question has yet to be put to the person."""
        return self.can_ask and not self.accept and question.id not in self.given

    def including(self, question: Question, reply: str) -> Self:
        return replace(self, given={**self.given, question.id: reply})
