"""What the traces of some time ask, beside what a dataset's cases ask. It is kept in memory only."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from caseline.core.base import cells
from caseline.core.model.near.tokens import Array
from caseline.core.model.near.words import texts
from caseline.core.model.shape import Shape
from caseline.datasets import likeness
from caseline.datasets.context import DatasetContext
from caseline.datasets.topics import space
from caseline.datasets.topics.space import Matrix
from caseline.ingest.traces.inbox import question_key
from caseline.ingest.traces.messages.turn import Turn

MOST_COMPARED = 6000
"""Of more distinct questions, a sample is compared, so that the work stops growing."""
_ENDS = 500
"""Of a long text, so many characters at each end are compared."""
_FORM = re.compile(r"""[\s.,;:!?'"`\u2018\u2019\u201c\u201d¿¡。、]+""")


class Question(NamedTuple):
    """What a user has said in a turn or a case. Repeats have the same key, and an empty question has none."""

    key: bytes
    text: str


@dataclass(slots=True)
class Asked:
    """A question with its repeats. The newest of their traces stands for them."""

    text: str
    trace_id: str
    start: int
    traces: int = 1


@dataclass
class Traffic:
    """The distinct questions of some traces."""

    asked: dict[bytes, Asked] = field(default_factory=dict)
    empty: int = 0
    """How many traces have no question."""

    def add(self, turn: Turn, clean: Callable[[str], str], *, whole: bool) -> None:
        """With `whole`, the user's earlier messages count too. `clean` redacts."""
        said = turn.chat if whole else turn.chat[-1:]
        question = question_in(said or turn.exchange.input, clean)
        start = turn.trace.start
        if not question.key:
            self.empty += 1
        elif earlier := self.asked.get(question.key):
            earlier.traces += 1
            if start > earlier.start:
                earlier.text, earlier.trace_id, earlier.start = question.text, turn.trace.id, start
        else:
            self.asked[question.key] = Asked(question.text, turn.trace.id, start)

    def sample(self, most: int = MOST_COMPARED) -> tuple[list[Asked], Array]:
        """The questions, and the number of traces that each stands for.

        Of too many, the commonest are taken, and others by their hash. Each of those stands for some that are left out.
        """
        ordered = [self.asked[key] for key in sorted(self.asked)]
        counts = np.array([each.traces for each in ordered], float)
        if len(ordered) <= most:
            return ordered, counts
        commonest = np.argsort(-counts, kind="stable")[: min(most // 3, int((counts > 1).sum()))]
        others = np.setdiff1d(np.arange(len(ordered)), commonest)
        drawn = others[: most - len(commonest)]
        weights = np.concatenate([counts[commonest], counts[drawn] * counts[others].sum() / counts[drawn].sum()])
        return [ordered[place] for place in (*commonest, *drawn)], weights


def question_in(value: Any, clean: Callable[[str], str] = str) -> Question:
    """Of a text, a chat or any other input. Letter case, spaces and punctuation make no other question."""
    images: list[str] = []
    if isinstance(value, list) and value and all(isinstance(item, dict) and "role" in item for item in value):
        contents = [item.get("content") for item in value if item["role"] == "user"]
        parts = [part for content in contents for part in (content if isinstance(content, list) else [content])]
        images = [cells.dumps(part) for part in parts if isinstance(part, dict) and "text" not in part]
        value = "\n".join(str((part.get("text") if isinstance(part, dict) else part) or "") for part in parts)
    text = clean(value if isinstance(value, str) else "" if value is None else cells.dumps(value)).strip()
    gist = _FORM.sub("", unicodedata.normalize("NFKC", text).casefold()) + "".join(images)
    short = text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]} … {text[-_ENDS:]}"
    return Question(sha256(gist.encode()).digest()[:12] if gist else b"", short)


def asked_values(inputs: pl.Series, shape: Shape) -> list[Any]:
    """What these cases have under the key that a trace's question goes to."""
    return [cells.loads(cell) for cell in cells.member(inputs, question_key(shape))]


class Compared(NamedTuple):
    """Some traffic and some cases as vectors: by meaning if the dataset has `embeddings`, and else by words."""

    words: Matrix
    """The traffic by its words, in any case."""
    traffic: Matrix
    cases: Matrix

    @property
    def is_by_meaning(self) -> bool:
        return self.traffic is not self.words


def compared(dataset: DatasetContext, shape: Shape, asked: Sequence[Asked], cases: pl.DataFrame) -> Compared:
    """The cases have `twin`, `input` and the `text` of their question. Nothing is stored."""
    own = [each.text for each in asked]
    if not dataset.settings.embeddings:
        both = space.by_words([*own, *cases["text"]])
        words = both[: len(own)]
        return Compared(words, words, both[len(own) :])
    encoder = likeness.encoder(dataset)
    traffic = encoder.encode(own)
    vectors = np.zeros((cases.height, traffic.shape[1]), np.float32)
    if cases.height:
        # A stored vector is of the whole input, and serves where that is just the question.
        is_whole = (texts(cases["input"], shape).str.strip_chars() == cases["text"]) & cases["twin"].is_not_null()
        if is_whole.any():
            stored = likeness.vectors(dataset, shape).of(cases.filter(is_whole), lambda some: some["input"])
            vectors[is_whole.to_numpy()] = stored
        if not is_whole.all():
            vectors[~is_whole.to_numpy()] = encoder.encode(cases.filter(~is_whole)["text"].to_list())
    return Compared(space.by_words(own), traffic, vectors)
