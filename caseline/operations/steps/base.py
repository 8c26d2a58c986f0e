"""A step of the graph."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from filelock import FileLock
from upath import UPath

from caseline.core.base import allocator, hashing
from caseline.core.settings.options import Options
from caseline.datasets.context import DatasetContext
from caseline.store import records
from caseline.store.files import Stamp
from caseline.store.records import WHOLE, Outcome


class Step(ABC):
    """One node of a dataset's graph. An instance reads each record once, so it sees one consistent moment."""

    name: str
    stage: ClassVar[str]
    """Steps of one stage share their partitions, and so can share a run."""
    partitions: ClassVar[tuple[str, ...]] = ()
    is_asset: ClassVar[bool] = True
    logic: ClassVar[int] = 1
    """Raise it when the step makes something else of the same input."""
    outcome_type: ClassVar[type[Outcome]] = Outcome

    def __init__(self, dataset: DatasetContext, parents: Sequence["Step"] = ()) -> None:
        self.dataset = dataset
        self.parents = parents

    @abstractmethod
    def settings(self) -> object:
        """The settings that the step reads."""

    @abstractmethod
    def build(self, options: Options) -> Outcome:
        """Make the output, whether or not it is out of date."""

    @property
    def label(self) -> str:
        return f"{self.dataset.key}/{self.name}"

    @cached_property
    def code(self) -> str:
        """The hash of the step's logic and settings."""
        return hashing.of_values(self.logic, self.settings())[:16]

    @property
    def folder(self) -> UPath:
        """What the names of the step's files are relative to."""
        return self.dataset.folder.path

    @cached_property
    def outcome(self) -> Outcome | None:
        """The record of the last build."""
        return records.read(self.dataset.folder, self.name, self.outcome_type)

    @property
    def upstream(self) -> Outcome:
        """The first parent's record."""
        assert self.parents[0].outcome is not None
        return self.parents[0].outcome

    @property
    def can_start(self) -> bool:
        return all(parent.outcome and not parent.outcome.waiting and parent.can_start for parent in self.parents)

    def inputs(self, options: Options) -> dict[str, str]:
        return {parent.name: parent.outcome.versions[WHOLE] for parent in self.parents if parent.outcome}

    def outdated_by(self, options: Options) -> str | None:
        """Why an output is no good although its inputs and settings are the same."""
        return None if self.has_its_files() else "its files are missing or changed"

    def has_its_files(self) -> bool:
        return self.outcome is not None and all(self.is_intact(*file) for file in self.outcome.stamps.items())

    def is_intact(self, name: str, stamp: Stamp) -> bool:
        return self.dataset.project.fingerprints.matches(self.folder / name, stamp)

    def reason(self, options: Options) -> str | None:
        """Why the step is out of date, or None."""
        if self.outcome is None:
            return "it has not run yet"
        if self.outcome.code == records.ERASED:
            return "a case was erased"
        if self.outcome.code != self.code:
            return "its settings changed"
        if self.outcome.inputs != self.inputs(options):
            return "its input changed"
        return self.outdated_by(options)

    def has_remote_source(self, options: Options) -> bool:
        """Whether the step can be out of date in a way that only `ask_remote` shows."""
        return False

    def update(self, options: Options) -> Outcome | None:
        """Build the output if it is out of date, and return the outcome if so."""
        options = replace(options, ask_remote=True)
        with FileLock(self.dataset.project.scratch / "locks" / f"{self.label}.lock"):
            if not self.can_start or not self.reason(options):
                return None
            self.dataset.folder.prepare()
            outcome = self.build(options)
            outcome.inputs = outcome.inputs or self.inputs(options)
            outcome.code, outcome.time = self.code, time.time()
            records.write(self.dataset.folder, self.name, outcome)
        allocator.give_back()
        self.outcome = outcome
        return outcome
