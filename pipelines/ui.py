"""Serves the Dagster UI and its daemon for a project."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from caseline.base.errors import CaselineError
from caseline.dataset.context import ProjectContext
from pipelines import instance

_HOST = "127.0.0.1"
_WORKSPACE = "load_from: [python_module: {module_name: pipelines.definitions, location_name: caseline}]"
_RELOAD = {"query": "mutation { reloadWorkspace { __typename } }"}


def serve(project: ProjectContext, port: int, on_ready: Callable[[str], None]) -> None:
    """Run until interrupted, and reload the definitions whenever a settings file changes."""
    project.store.create()
    with socket.socket() as probe:
        if probe.connect_ex((_HOST, port)) == 0:
            raise CaselineError(f"Port {port} is in use. Choose another with --port.")
    home, url = instance.home(project), f"http://{_HOST}:{port}"
    log = project.scratch / "ui.log"
    log.parent.mkdir(exist_ok=True)
    workspace = project.scratch / "workspace.yaml"
    workspace.write_text(_WORKSPACE)
    command = [sys.executable, "-m", "dagster", "dev", "-w", str(workspace), "-h", _HOST, "-p", str(port)]
    environment = {**os.environ, "DAGSTER_HOME": str(home), "CASELINE_PROJECT": str(project.root)}
    environment["PYTHONIOENCODING"] = "utf-8"  # For the log, whatever the system's code page.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Not started from the project's folder, where the user's own `pipelines` package would hide ours.
    with (
        log.open("wb") as output,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
        _child(command, cwd=project.scratch, env=environment, stdout=output, stderr=output) as process,
        suppress(KeyboardInterrupt),
    ):
        _watch(project, process, client, on_ready)
        raise CaselineError(f"Dagster stopped. Its log is in {project.show(log)}.")


@contextmanager
def _child(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A process that is asked to stop, and waited for, however the block ends."""
    if sys.platform == "win32":  # It refuses SIGINT, and sends a break to a whole group of processes.
        flags, interrupt = subprocess.CREATE_NEW_PROCESS_GROUP, signal.CTRL_BREAK_EVENT
    else:
        flags, interrupt = 0, signal.SIGINT
    process = subprocess.Popen(command, creationflags=flags, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.send_signal(interrupt)
        process.wait()


def _watch(
    project: ProjectContext,
    process: subprocess.Popen[bytes],
    client: httpx.Client,
    on_ready: Callable[[str], None],
) -> None:
    loaded, ready = _settings(project), False
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
            return
        with suppress(httpx.HTTPError, FileNotFoundError):
            if not ready:
                ready = bool(client.get("/server_info").raise_for_status())
                on_ready(str(client.base_url))
            if (present := _settings(project)) != loaded:
                client.post("/graphql", json=_RELOAD).raise_for_status()
                loaded = present


def _settings(project: ProjectContext) -> dict[str, int]:
    paths = [*project.files().values(), *project.root.glob("caseline.yaml")]
    return {path.name: path.stat().st_mtime_ns for path in paths}
