"""Times whole processes, and prints each figure beside its target."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

CASELINE = str(Path(sys.executable).with_name("caseline"))
SCRIPTS = Path(__file__).parent / "scripts"
GB = 1e9
Rival = tuple[Sequence[object], Callable[[], object]]
"""A command to time, and what to do before each run of it."""


@dataclass(frozen=True)
class Cost:
    """What one process took."""

    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Bench:
    """A folder to work in, and how often to repeat each measurement."""

    folder: Path
    repeats: int

    def median(self, command: Sequence[object], prepare: Callable[[], object] = lambda: None) -> Cost:
        return self.side_by_side((command, prepare))[0]

    def side_by_side(self, *rivals: Rival) -> list[Cost]:
        """Rivals take turns, so that a slow minute of the machine hits them all."""
        costs: list[list[Cost]] = [[] for _ in rivals]
        for _ in range(self.repeats):
            for own, (command, prepare) in zip(costs, rivals, strict=True):
                prepare()
                own.append(run(command))
        return [Cost(statistics.median(c.seconds for c in own), max(c.peak_bytes for c in own)) for own in costs]


def run(command: Sequence[object]) -> Cost:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=log, stderr=log, stdin=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()[-3000:]}")
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def python(program: str) -> list[object]:
    return [sys.executable, "-c", program]


def script(name: str, *arguments: object) -> list[object]:
    return [sys.executable, SCRIPTS / f"{name}.py", *arguments]


def show(work: str, cost: Cost, *targets: str) -> None:
    print(f"{work:<52}{cost.seconds:7.2f} s{cost.peak_bytes / GB:6.2f} GB  {'; '.join(targets)}", flush=True)


def ratio(cost: Cost, base: Cost, name: str, most: float) -> str:
    value = cost.seconds / base.seconds
    return f"{value:.2f} × {name} (target {most:g}: {verdict(value <= most)})"


def memory(cost: Cost, most_gb: float) -> str:
    return f"under {most_gb:g} GB: {verdict(cost.peak_bytes < most_gb * GB)}"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
