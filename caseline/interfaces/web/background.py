"""Runs the work on a large file in a process of its own, where it holds up no other person's page."""

import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Concatenate, ParamSpec, TypeVar

from caseline import operations
from caseline.core.base.errors import CaselineError
from caseline.datasets.context import ProjectContext
from caseline.operations.caller import Caller

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
LARGE = 2_000_000
"""The bytes from which a file is worth the second or so that a new process takes."""


def on_file(
    work: Callable[Concatenate[Caller, str, Arguments], Result],
    who: Caller,
    staged_id: str,
    *arguments: Arguments.args,
    **keywords: Arguments.kwargs,
) -> Result:
    """Call an operation on an import, and wait for it."""
    if operations.staging.size(who, staged_id) < LARGE:
        return work(who, staged_id, *arguments, **keywords)
    portable = Caller(ProjectContext(who.project.root), who.actor)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _give_way) as process:
        try:
            return process.submit(work, portable, staged_id, *arguments, **keywords).result()
        except BrokenProcessPool:
            raise CaselineError("The server stopped reading the file, perhaps for lack of memory.") from None


def _give_way() -> None:
    if sys.platform != "win32":
        os.nice(10)
