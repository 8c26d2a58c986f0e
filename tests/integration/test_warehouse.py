"""The example dg project, with the real daemon."""

import pickle
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import dagster as dg
import pytest
from dagster_duckdb import DuckDBResource

from tests.integration.servers import answers, running
from tests.support import eventually, free_port, unavailable

pytestmark = pytest.mark.integration
DG = Path(sys.executable).with_name("dg")


def test_a_change_to_a_duckdb_table_reaches_the_frame_of_an_asset_below(tmp_path):
    if not DG.exists():
        unavailable("dagster-dg-cli is not installed")
    root, home, port = tmp_path / "warehouse", tmp_path / "home", free_port()
    shutil.copytree(Path(__file__).parents[2] / "examples/warehouse", root)
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\nrun_queue: {dequeue_interval_seconds: 1}")
    (home / "dg.toml").write_text("[cli.telemetry]\nenabled = false\n")
    environment = {"DAGSTER_HOME": str(home), "DG_CLI_CONFIG": str(home / "dg.toml")}

    def labels():
        with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
            return dict(pickle.loads((home / "storage/scores").read_bytes()).select("case_id", "label").rows())
        return {}

    command = [DG, "dev", "--host", "127.0.0.1", "--port", port]
    with running(command, lambda: answers(f"http://127.0.0.1:{port}/server_info"), cwd=root, env=environment):
        before = eventually(labels)
        with DuckDBResource(database=str(root / "warehouse.duckdb")).get_connection() as connection:
            connection.execute("UPDATE tickets SET label = 'sales' WHERE ticket = 'T-1007'")
        eventually(lambda: labels().get("T-1007") == "sales")
    assert labels() == before | {"T-1007": "sales"}
    with dg.DagsterInstance.from_config(str(home)) as instance:
        assert instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE])) == []
