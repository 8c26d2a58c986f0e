"""A step of the graph, and the record of what it last built and from what."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import msgspec
from filelock import FileLock
from upath import UPath

from caseline import hashing
from caseline.context import DatasetContext
from caseline.report import Report
from caseline.steps.options import Options
from caseline.store import files
from caseline.store.files import Stamp

WHOLE = ""
"""The partition that stands for the whole output."""
Figures = dict[str, Any]
"""Numbers, text, and tables as lists of rows, by the name under which users see them."""


class Outcome(msgspec.Struct, kw_only=True):
    versions: dict[str, str]
    """The hash of each partition's content. Steps below depend on `WHOLE`."""
    summary: str
    figures: dict[str, Figures] = {}
    pinned: int = 0
    """The dataset version that steps below read."""
    stamps: dict[str, Stamp] = {}
    detail: Any = None
    report: Report = msgspec.field(default_factory=Report)
    waiting: bool = False
    """There is nothing yet for the steps below to build on."""
    inputs: dict[str, str] = {}
    code: str = ""
    time: float = 0


class Step(ABC):
    """An instance reads each record once, so it sees one consistent moment."""

    name: str
    stage: ClassVar[str]
    """Steps of one stage share their partitions, and so can share a run."""
    partitions: ClassVar[tuple[str, ...]] = ()
    is_asset: ClassVar[bool] = True
    logic: ClassVar[int] = 1
    """Raise it when the step makes something else of the same input."""

    def __init__(self, dataset: DatasetContext, parents: Sequence["Step"] = ()) -> None:
        self.dataset = dataset
        self.parents = parents

    @abstractmethod
    def settings(self) -> Any:
        """The settings that the step reads."""

    @abstractmethod
    def build(self, options: Options) -> Outcome: ...

    @property
    def label(self) -> str:
        return f"{self.dataset.key}/{self.name}"

    @cached_property
    def code(self) -> str:
        return hashing.of_values(self.logic, self.settings())[:16]

    @property
    def folder(self) -> UPath:
        """What the names of the step's files are relative to."""
        return self.dataset.folder.path

    @cached_property
    def outcome(self) -> Outcome | None:
        try:
            return msgspec.json.decode(self._record.read_bytes(), type=Outcome)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    @property
    def upstream(self) -> Outcome:
        assert self.parents[0].outcome is not None
        return self.parents[0].outcome

    @property
    def can_start(self) -> bool:
        return all(parent.outcome and not parent.outcome.waiting and parent.can_start for parent in self.parents)

    def inputs(self, options: Options) -> dict[str, str]:
        return {parent.name: parent.outcome.versions[WHOLE] for parent in self.parents if parent.outcome}

    def flaw(self, outcome: Outcome, options: Options) -> str | None:
        """Why an output is no good although its inputs and settings are the same."""
        whole = all(self.is_intact(name, stamp) for name, stamp in outcome.stamps.items())
        return None if whole else "its files are missing or changed"

    def is_intact(self, name: str, stamp: Stamp) -> bool:
        return self.dataset.project.fingerprints.matches(self.folder / name, stamp)

    def reason(self, options: Options) -> str | None:
        """Why the step is out of date, or None."""
        if self.outcome is None:
            return "it has not run yet"
        if self.outcome.code != self.code:
            return "its settings changed"
        if self.outcome.inputs != self.inputs(options):
            return "its input changed"
        return self.flaw(self.outcome, options)

    def update(self, options: Options) -> Outcome | None:
        """Build the output if it is out of date, and return the outcome if so."""
        with FileLock(self.dataset.project.scratch / "locks" / f"{self.label}.lock"):
            if not self.can_start or not self.reason(options):
                return None
            self.dataset.folder.prepare()
            outcome = self.build(options)
            outcome.inputs = outcome.inputs or self.inputs(options)
            outcome.code, outcome.time = self.code, time.time()
            files.write(self._record, msgspec.json.encode(outcome))
        self.outcome = outcome
        return outcome

    @property
    def _record(self) -> UPath:
        return self.dataset.folder.steps / f"{self.name}.json"
