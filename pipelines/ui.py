"""Serves the pages, the Dagster UI and its daemon for a project."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from caseline.core.base.errors import CaselineError
from caseline.core.settings.project import PAGES_URL
from caseline.datasets.context import ProjectContext
from caseline.interfaces.service.server import Server
from caseline.operations.caller import Caller
from pipelines import instance

_HOST = "127.0.0.1"
_WORKSPACE = "load_from: [python_module: {module_name: pipelines.definitions, location_name: caseline}]"
_RELOAD = {"query": "mutation { reloadWorkspace { __typename } }"}


def serve(owner: Caller, port: int, pages_port: int | None, tell: Callable[[str], None]) -> None:
    """Run until interrupted."""
    owner.project.store.create()
    with socket.socket() as probe:
        if probe.connect_ex((_HOST, port)) == 0:
            raise CaselineError(f"Port {port} is in use. Choose another with --port.")
    url = f"http://{_HOST}:{port}"
    try:
        pages = Server(owner, _HOST, pages_port or (port + 1) % 65536, url)
    except CaselineError:
        if pages_port:
            raise
        pages = Server(owner, _HOST, 0, url)
    with pages.in_background():
        tell(f"The pages are at {pages.url}/app\nSign in as their owner, once, at {pages.sign_in_link()}")
        tell("Starting Dagster. Stop both with Ctrl-C.")
        ready = f"The Dagster UI is at {url}\nThe datasets' graph is at {url}/asset-groups"
        _serve_dagster(owner.project, port, pages.url, lambda: tell(ready))


def _serve_dagster(project: ProjectContext, port: int, pages_url: str, on_ready: Callable[[], None]) -> None:
    """It reloads the definitions whenever a settings file changes."""
    home, url = instance.home(project), f"http://{_HOST}:{port}"
    log = project.scratch / "ui.log"
    log.parent.mkdir(exist_ok=True)
    workspace = project.scratch / "workspace.yaml"
    workspace.write_text(_WORKSPACE)
    command = [sys.executable, "-m", "dagster", "dev", "-w", str(workspace), "-h", _HOST, "-p", str(port)]
    environment = {**os.environ, "DAGSTER_HOME": str(home), "CASELINE_PROJECT": str(project.root)}
    environment[PAGES_URL] = pages_url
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
    on_ready: Callable[[], None],
) -> None:
    loaded, ready = _settings(project), False
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
            return
        with suppress(httpx.HTTPError, FileNotFoundError):
            if not ready:
                ready = bool(client.get("/server_info").raise_for_status())
                on_ready()
            if (present := _settings(project)) != loaded:
                client.post("/graphql", json=_RELOAD).raise_for_status()
                loaded = present


def _settings(project: ProjectContext) -> dict[str, int]:
    paths = [*project.files().values(), *project.root.glob("caseline.yaml")]
    return {path.name: path.stat().st_mtime_ns for path in paths}
