"""The shapes of the replies, for `/openapi.json`. A test holds each real reply against its shape.

The routes encode their replies themselves, so that stored JSON keeps its spelling.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel

from caseline.core.base.access import Role
from caseline.evals.reports import RunTotals
from caseline.operations.queue import Task
from caseline.operations.verifying import Verification

Item = TypeVar("Item")


@dataclass
class Problem:
    """Why a request was refused."""

    detail: str


# Unlike a dataclass, a model gets a title for each kind of item, and generators of clients name classes by the title.
class Items(BaseModel, Generic[Item]):
    """One page of a list."""

    items: list[Item]
    total: int
    next_offset: int | None


@dataclass
class DatasetKey:
    """A dataset that was made."""

    key: str


@dataclass
class DatasetEntry(DatasetKey):
    """A dataset in the list."""

    name: str
    description: str
    tags: list[str]
    used_in: list[str]
    problem: str | None
    cases: int | None
    version: int | None
    updated: datetime | None


@dataclass
class SideCounts:
    """The cases of dev, or of the holdout."""

    cases: int
    ready: int
    pending: int
    no_input: int
    withheld: int


@dataclass
class CaseKeys:
    """The keys that all of a dataset's cases share."""

    inputs: list[str]
    output: str
    images: list[str]
    choices: str | None
    tools: str | None


@dataclass
class DatasetFacts(DatasetEntry):
    """One dataset."""

    hash: str
    holdout_share: int
    looks: int
    runs: list[RunTotals]
    sides: dict[str, SideCounts]
    keys: CaseKeys | None
    sources: list[str]
    version_tags: dict[str, int]
    settings: dict[str, Any]


@dataclass
class VersionEntry:
    """One change to one case."""

    version: int
    change: Literal["add", "edit", "remove", "erase"]
    case_id: str
    author: str
    time: datetime
    note: str | None


@dataclass
class Changed:
    """What a change did. Each changed case made one version."""

    id: str | None
    before: int
    version: int
    ids: list[str]
    holdout: int


@dataclass
class TraceAdded(Changed):
    """The case that a trace became."""

    is_cut: bool
    message: str


@dataclass
class Look:
    """One use of the holdout. An export has no `run`."""

    time: datetime
    author: str
    run: str | None


@dataclass
class NoBaseline:
    """The dataset has no baseline now."""

    baseline: None


@dataclass
class RunPlan:
    """The cases that a run would take."""

    version: int
    split: str
    cases: int
    ids: list[str] | None


@dataclass
class OpenedRun:
    """A run's record."""

    id: str
    dataset: str
    version: int
    hash: str | None
    split: str
    settings: dict[str, Any] | None
    slice: str | None
    slice_settings: dict[str, Any] | None
    where: list[str]
    cases: int
    errors: int
    holdout: bool
    name: str | None
    metrics: list[str]
    provider: str | None
    prompt: str | None
    author: str
    opened: datetime
    expires: datetime
    closed: datetime | None
    state: Literal["open", "closed", "expired"]
    baseline: bool
    graders: list[str]
    judges: list[str]


@dataclass
class Recorded:
    """How many of the trials were new."""

    recorded: int


@dataclass
class StoredTrial:
    """One attempt at one case."""

    case_id: str
    answer: Any
    passed: bool
    score: float | None
    predicted: Any
    trace_id: str | None
    scores: dict[str, float] | None
    provider: str | None
    prompt: str | None
    latency_ms: float | None
    cost: float | None


@dataclass
class CasesCopied:
    """What a copy did to its target."""

    dataset: str
    before: int
    version: int
    copied: int
    already_there: int
    holdout: int
    warning: str | None
    message: str


@dataclass
class ShareSet:
    """The holdout share, and how many cases were there before it."""

    share: int
    staying_in_dev: int


@dataclass(frozen=True)
class Verified(Verification):
    """What a check of the store found."""

    ok: bool = False


@dataclass
class KeyEntry:
    """An API key or a person's token, without the secret."""

    name: str
    role: Role | Literal["key"]
    author: str
    created: datetime
    revoked: datetime | None


@dataclass
class NewToken:
    """It is shown this once."""

    token: str


@dataclass
class Revoked:
    """The name of the token that no longer works."""

    revoked: str
    also_revoked: list[str]
    """The tokens that its holder made."""
    still_live: list[str]
    """The people whom its holder let in."""


@dataclass
class NextTask:
    """The case that is kept for you, if there is one, and how many wait for you with it."""

    task: Task | None
    left: int


@dataclass
class Answered:
    """The case that a vote, a skip or an undo was about."""

    id: str


@dataclass
class Unqueued:
    """How many cases left the queue."""

    removed: int
