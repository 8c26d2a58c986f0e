"""Servers on loopback that live for one test."""

import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress

import httpx

from tests.support import CASELINE, eventually, free_port

UI_OUTPUT = "ui-output.txt"


def answers(url):
    with suppress(httpx.HTTPError):
        return httpx.get(url, trust_env=False).status_code < 500
    return False


@contextmanager
def running(command, ready, *, cwd=None, env=None, patience=20, output=None):
    """Start a process in a group of its own, wait until `ready()`, and stop the group afterwards."""
    with output.open("w+b") if output else tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=os.environ | (env or {}),
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            eventually(lambda: process.poll() is not None or ready())
            assert process.poll() is None
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(patience)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            log.seek(0)
            print(log.read().decode(errors="replace")[-4000:])


@contextmanager
def ui(root, caseline=CASELINE, env=None):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [caseline, "ui", "--port", port]
    with running(command, lambda: answers(f"{url}/server_info"), cwd=root, env=env, output=root / UI_OUTPUT):
        yield url
