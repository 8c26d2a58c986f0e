"""The real web server and daemon."""

import httpx
import pytest

from tests.integration.servers import ui
from tests.support import eventually
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration


def test_the_daemon_takes_a_new_dataset_file_to_its_exports(bench, cli):
    bench.upload(table(10), WITH_ID, exports=["inspect"])
    cli("run")
    with ui(bench) as url:
        runs = httpx.post(f"{url}/graphql", json={"query": "{runsOrError{... on Runs{count}}}"}, trust_env=False)
        assert runs.json()["data"]["runsOrError"]["count"] == 3
        bench.upload(table(10), WITH_ID, "e.csv", "e", exports=["inspect"])
        eventually(lambda: (bench.root / "exports/e/inspect/manifest.json").exists())
