"""A step of the graph."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from filelock import FileLock
from upath import UPath

from caseline.base import hashing
from caseline.dataset.context import DatasetContext
from caseline.settings.options import Options
from caseline.store import records
from caseline.store.files import Stamp
from caseline.store.records import WHOLE, Outcome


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
        return records.read(self.dataset.folder, self.name)

    @property
    def upstream(self) -> Outcome:
        assert self.parents[0].outcome is not None
        return self.parents[0].outcome

    @property
    def can_start(self) -> bool:
        return all(parent.outcome and not parent.outcome.waiting and parent.can_start for parent in self.parents)

    def inputs(self, options: Options) -> dict[str, str]:
        return {parent.name: parent.outcome.versions[WHOLE] for parent in self.parents if parent.outcome}

    def outdated_by(self, outcome: Outcome, options: Options) -> str | None:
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
        return self.outdated_by(self.outcome, options)

    def update(self, options: Options) -> Outcome | None:
        """Build the output if it is out of date, and return the outcome if so."""
        with FileLock(self.dataset.project.scratch / "locks" / f"{self.label}.lock"):
            if not self.can_start or not self.reason(options):
                return None
            self.dataset.folder.prepare()
            outcome = self.build(options)
            outcome.inputs = outcome.inputs or self.inputs(options)
            outcome.code, outcome.time = self.code, time.time()
            records.write(self.dataset.folder, self.name, outcome)
        self.outcome = outcome
        return outcome
