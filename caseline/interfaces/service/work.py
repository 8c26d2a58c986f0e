"""Carries out requests, each once however often it is sent, and passes on the progress of the long ones."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from caseline.core.base import hashing
from caseline.core.base.errors import ConflictError
from caseline.core.base.failures import unless_read_only

_THREADS = 40
_KEEP_SECONDS = 300
"""How long a result waits for its request to come again."""
_KEEP_BYTES = 300_000_000
_MARK_SECONDS = 24 * 3600
_current: ContextVar["Job | None"] = ContextVar("job", default=None)


@dataclass
class Job:
    """The work on one request."""

    result: Future[Any] = field(default_factory=Future)
    progress: list[str] = field(default_factory=list)
    size: int = 0
    """About how many bytes its result holds."""
    ended: float | None = None


def _is_not_of_a_job(record: logging.LogRecord) -> bool:
    """A job's progress goes to its client, and not to the server's log."""
    if job := _current.get():
        job.progress.append(record.getMessage())
    return job is None


class Jobs:
    """A server's work. A job goes on if its client is cut off, and the request that is sent again gets its result."""

    def __init__(self, scratch: Path) -> None:
        self._threads, self._lock = ThreadPoolExecutor(_THREADS, "caseline"), threading.Lock()
        self._jobs: dict[str, Job] = {}
        self._marks, self._swept = scratch / "requests", 0.0
        progress = logging.getLogger("caseline.progress")
        progress.setLevel(logging.INFO)
        progress.addFilter(_is_not_of_a_job)

    def start(self, name: tuple[object, ...] | None, work: Callable[[], tuple[Any, int]]) -> tuple[Job, bool]:
        """The job of this name, and whether it is new. `work` gives a result and its size. None is never repeated."""
        job = Job()
        if name is not None:
            with self._lock:
                self._forget_old()
                if (known := self._jobs.get(key := hashing.of_values(*name))) is not None:
                    return known, False
                self._mark(key)
                self._jobs[key] = job
        self._threads.submit(_run, job, work)
        return job, True

    def close(self) -> None:
        """Wait for the work that has begun."""
        self._threads.shutdown()

    def _mark(self, key: str) -> None:
        """A file outlives the result and the server, so that a late repeat is refused and not carried out again."""
        try:
            with unless_read_only():
                self._marks.mkdir(parents=True, exist_ok=True)
                (self._marks / key).touch(exist_ok=False)
        except FileExistsError:
            raise ConflictError(
                "This request came before, and its reply is lost. Look whether it took effect before you repeat it."
            ) from None

    def _forget_old(self) -> None:
        now, kept = time.time(), 0
        for key, job in reversed(list(self._jobs.items())):
            kept += job.size
            if job.ended and (now - job.ended > _KEEP_SECONDS or kept > _KEEP_BYTES):
                del self._jobs[key]
        if now - self._swept > _MARK_SECONDS / 24:
            self._swept = now
            for mark in self._marks.glob("*"):
                with suppress(OSError):
                    if now - mark.stat().st_mtime > _MARK_SECONDS:
                        mark.unlink()


def _run(job: Job, work: Callable[[], tuple[Any, int]]) -> None:
    _current.set(job)
    try:
        result, job.size = work()
        job.result.set_result(result)
    except BaseException as error:  # noqa: BLE001 - whoever waits for the job gets it.
        job.result.set_exception(error)
    finally:
        job.ended = time.time()
        _current.set(None)
