"""From an edit to new exports, with `caseline ui` running."""

import json
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import dagster as dg

from benchmarks import projects
from benchmarks.measure import Bench, run, verdict

_TARGET = 15
_PATIENCE = 300


def measure(bench: Bench) -> None:
    for number in (1_000, 200_000):
        project = projects.fresh(bench, "p", {"d": projects.by_default(projects.rows(bench, number))})
        run(projects.command(project, "run"))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [str(part) for part in projects.command(project, "ui", "--port", port)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as ui:
            try:
                seconds = statistics.median(_edit(project, turn) for turn in range(bench.repeats))
            finally:
                ui.terminate()
        target = f"target {_TARGET} s: {verdict(seconds <= _TARGET)}"
        print(f"{f'From an edit of {number:,} cases to all new exports':<52}{seconds:7.2f} s  {target}", flush=True)


def _edit(project: Path, turn: int) -> float:
    """Seconds from the end of the edit's command until every format has a new manifest."""
    _wait(lambda: _is_quiet(project), pause=1)
    manifests = {path: path.read_bytes() for path in project.glob("exports/d/*/manifest.json")}
    with (project / "exports/d/inspect/test.jsonl").open() as lines:
        case = json.loads(next(lines))["id"]
    run(projects.command(project, "case", "edit", "d", case, "--expected", f"edit {turn}"))
    start = time.perf_counter()
    _wait(lambda: all(path.exists() and path.read_bytes() != before for path, before in manifests.items()), pause=0.1)
    return time.perf_counter() - start


def _is_quiet(project: Path) -> bool:
    """Whether the sensor has shown the dataset and the catalog, and no run is under way."""
    with dg.DagsterInstance.from_config(str(project / ".caseline/dagster")) as instance:
        made = [instance.get_latest_materialization_event(dg.AssetKey(key)) for key in (["d", "cases"], ["catalog"])]
        return all(made) and all(one.is_finished for one in instance.get_runs(limit=10))


def _wait(condition: Callable[[], bool], *, pause: float) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"The daemon did nothing for {_PATIENCE} s.")
        time.sleep(pause)
