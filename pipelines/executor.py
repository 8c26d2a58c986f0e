"""The executor whose runs show in Dagster's UI."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from caseline.core.settings.options import Options
from caseline.operations.steps.base import Step
from caseline.operations.steps.runner import Build, Executor, InProcess

if TYPE_CHECKING:
    from dagster import DagsterInstance


class Dagster(Executor):
    """Launches one Dagster run for each stage, in the given instance or else in the project's own."""

    def __init__(self, instance: "DagsterInstance | None" = None) -> None:
        self._instance = instance
        self._opened = ExitStack()

    def execute(self, steps: Sequence[Step], options: Options, result: Build) -> None:
        from pipelines import launch  # With nothing to do, Dagster is never imported.

        if self._instance is None:
            self._instance = self._opened.enter_context(launch.open_instance(steps[0].dataset.project))
        launch.launch(self._instance, steps, options, result)

    def close(self) -> None:
        self._opened.close()


def choose(*, dagster: bool) -> Executor:
    """A person who waits is spared Dagster's start, unless they have an instance of their own."""
    return Dagster() if dagster or os.environ.get("DAGSTER_HOME") else InProcess()
