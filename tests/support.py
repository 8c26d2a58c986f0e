"""Helpers that tests share."""

import json
import os
import socket
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

CASELINE = str(Path(sys.executable).with_name("caseline"))


def unavailable(reason):
    """Skip for want of a tool, a server or data. CI has them all, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


class Printed(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=180):
    """Wait for a server or a daemon. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.3)
    return result
