"""Caseline as a Component of a project that `create-dagster` has scaffolded."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ingest.traces.making import source
from tests.support import unavailable
from tests.workbench import WITH_ID, Workbench, table

pytestmark = pytest.mark.integration
BIN = Path(sys.executable).parent

OWN = """
from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource
from pipelines.component import Phoenix


@dg.asset(
    deps=[dg.AssetKey(["d", "exports", "inspect"])],
    partitions_def=dg.StaticPartitionsDefinition(["train", "val", "test"]),
)
def scores(context: dg.AssetExecutionContext) -> None:
    lines = Path(f"evals/exports/d/inspect/{context.partition_key}.jsonl").read_text().splitlines()
    Path("scored.txt").write_text(str(len(lines)))


@dg.definitions
def own() -> dg.Definitions:
    phoenix = Phoenix(phoenix_api_key=dg.EnvVar("TEAM_KEY"))
    resources = {"duckdb": DuckDBResource(database="own.duckdb"), "caseline_phoenix": phoenix}
    return dg.Definitions(assets=[scores], resources=resources)
"""


def test_a_dg_project_checks_and_materializes_a_dataset_with_an_asset_of_its_own(tmp_path):
    if not (BIN / "dg").exists():
        unavailable("dagster-dg-cli is not installed")
    root = tmp_path / "team"
    (tmp_path / "home").mkdir()
    (tmp_path / "home/dagster.yaml").write_text("telemetry: {enabled: false}")
    (tmp_path / "user.toml").write_text("[cli.telemetry]\nenabled = false\n")
    environment = os.environ | {"DAGSTER_HOME": str(tmp_path / "home"), "DG_CLI_CONFIG": str(tmp_path / "user.toml")}
    environment |= {"PYTHONPATH": str(root / "src"), "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}

    def run(program, *arguments, cwd=root):
        done = subprocess.run([BIN / program, *arguments], cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("create-dagster", "project", "team", "--no-uv-sync", cwd=tmp_path)
    bench = Workbench(root / "evals")
    bench.upload(table(20), WITH_ID, exports=["inspect"])
    bench.configure("t", sources=[source(), {"traces": {"store": "phoenix", "url": "http://127.0.0.1:1"}}])
    (root / "src/team/defs/evals").mkdir()
    (root / "src/team/defs/evals/defs.yaml").write_text(
        "type: pipelines.component.CaselineProject\n"
        "attributes:\n  project: evals\n  own_resources: [caseline_phoenix]\n"
    )
    (root / "src/team/defs/own.py").write_text(OWN)

    run("dg", "check", "defs")
    run("dg", "launch", "--assets", "d/exports/inspect,scores", "--partition", "test")
    assert bench.version() == 20 and (root / "scored.txt").read_text() == "3"
