"""Runs the service on a port."""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from caseline import operations
from caseline.core.base.errors import CaselineError
from caseline.interfaces.service.app import build, requests_log
from caseline.interfaces.web.site import link
from caseline.operations.caller import Caller

_MEMORY = 2_000_000_000
"""About how many bytes of tables a server keeps."""


class Server:
    """It listens from the moment that it is made, and answers once it runs."""

    def __init__(self, owner: Caller, host: str, port: int, dagster_url: str | None = None) -> None:
        """Port 0 is any that is free."""
        self._owner = owner
        owner.project.store.create()
        app = build(owner.project.root, dagster_url)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._listener = socket.create_server((host, port), family=family)
        except OSError:
            raise CaselineError(f"Port {port} of {host} cannot be used. Choose another.") from None
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._listener.getsockname()[1]}"
        self._server = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=10)
        )
        operations.datasets.keep_in_memory(owner, _MEMORY)

    def sign_in_link(self) -> str:
        """It signs in once, as the person who started the server."""
        return self.url + link(f"/sign-in/{operations.sessions.owner_link(self._owner)}")

    def run(self) -> None:
        """Answer and log requests until SIGINT or SIGTERM, and then finish the work that has begun."""
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
        requests_log.addHandler(handler)
        requests_log.setLevel(logging.INFO)
        for number in (signal.SIGINT, signal.SIGTERM):  # Uvicorn raises the signal again once it has stopped.
            signal.signal(number, self._server.handle_exit)
        self._server.run([self._listener])

    @contextmanager
    def in_background(self) -> Iterator[None]:
        thread = threading.Thread(target=self._server.run, args=([self._listener],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._server.should_exit = True
            thread.join()
