import socket
import threading
from contextlib import contextmanager

import httpx
import pytest
import uvicorn

from caseline.core.base.access import person
from caseline.interfaces.service.app import build
from caseline.store import keys
from tests.workbench import WITH_ID, table


class Service:
    def __init__(self, bench, url):
        self.bench, self.url = bench, url
        self._http = httpx.Client(base_url=url, trust_env=False, timeout=120)

    def token(self, name, role=None):
        return keys.create(self.bench.project.store, name, role, person())

    def call(self, token, method, path, body=None, **more):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self._http.request(method, path, json=body, headers=headers | more.pop("headers", {}), **more)


@contextmanager
def serving(bench):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(build(bench.root), log_level="error"))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Service(bench, url)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def service(bench):
    """The service over a dataset `d`, in which each holdout case has SECRET in all of its content."""
    rows = table(30)
    bench.upload(rows, WITH_ID, holdout=40, split={"seed": 1}, near_duplicates=False)
    bench.load()
    sides = bench.sides()
    secret = {name: f"SECRET {name}" for name in ("a", "note")}
    bench.write(
        [row | {"note": ""} | (secret | {"q": f"SECRET {row['id']}"} if sides[row["id"]] else {}) for row in rows]
    )
    bench.load()
    with serving(bench) as served:
        served.holdout = sorted(id_ for id_ in sides if sides[id_])
        served.dev = sorted(id_ for id_ in sides if not sides[id_])
        yield served
