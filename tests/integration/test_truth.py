"""What the UI shows beside the live sensor is what the store says, whoever built it."""

import subprocess

import httpx
import pytest

from caseline.operations.steps import planner
from caseline.operations.steps.checks import Checks
from caseline.store.records import WHOLE
from tests.integration.servers import ui
from tests.support import CASELINE, eventually
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration

STATUS = """{
  assetNodes {
    assetKey { path }
    partitionStats { numMaterialized numFailed numPartitions }
    assetMaterializations(limit: 1) { runId timestamp tags { key value } }
    assetChecksOrError { ... on AssetChecks { checks { name executionForLatestMaterialization { status } } } }
  }
  runsOrError(filter: {statuses: [QUEUED, NOT_STARTED, STARTING, STARTED]}) { ... on Runs { results { id } } }
}"""
LATEST = "query($keys: [AssetKeyInput!]!) { assetsLatestInfo(assetKeys: $keys) { latestRun { id status endTime } } }"


def ask(url, query, **variables):
    reply = httpx.post(f"{url}/graphql", json={"query": query, "variables": variables}, trust_env=False, timeout=60)
    return reply.json()["data"]


def in_dagster(url):
    """Each asset's data version or `failed`, and each check's status. None while a run is under way."""
    data, found = ask(url, STATUS), {}
    if data["runsOrError"]["results"]:
        return None
    for node in data["assetNodes"]:
        name, stats = "/".join(node["assetKey"]["path"]), node["partitionStats"]
        [latest] = ask(url, LATEST, keys=[node["assetKey"]])["assetsLatestInfo"]
        for made in node["assetMaterializations"]:
            found[name] = {tag["key"]: tag["value"] for tag in made["tags"]}.get("dagster/data_version")
            run = latest["latestRun"]
            has_failed = run and run["status"] == "FAILURE" and run["id"] != made["runId"]
            has_failed = has_failed and float(made["timestamp"]) <= 1000 * run["endTime"]  # As the UI decides.
            if has_failed or (stats and stats["numMaterialized"] < stats["numPartitions"]):
                found[name] = "failed"
        for check in node["assetChecksOrError"]["checks"]:
            if execution := check["executionForLatestMaterialization"]:
                found[f"{name}:{check['name']}"] = execution["status"]
    return found


def in_store(bench):
    found, statuses = {}, {True: "SUCCEEDED", False: "FAILED"}
    for dataset in bench.project.datasets.values():
        for step in planner.graph(dataset).values():
            outcome = step.outcome
            if outcome and isinstance(step, Checks):
                found |= {f"{step.splits.label}:{name}": statuses[one.passed] for name, one in outcome.findings.items()}
            elif outcome and not (outcome.waiting and step.name == "splits"):
                found[step.label] = outcome.versions[WHOLE][:32]
            if outcome and step.name in ("typed_cases", "cases"):
                found[f"{step.label}:no_errors"] = statuses[not outcome.report.errors]
            if outcome and step.name == "typed_cases":
                found[f"{step.label}:no_warnings"] = statuses[not outcome.report.warnings]
    return found


def test_builds_refusals_and_lifted_blocks(bench, cli):
    rows = table(30)
    bench.upload(rows, WITH_ID, holdout=20, split={"seed": 1}, exports=["inspect"], checks={"duplicates": "block"})
    bench.configure("waiting", exports=["inspect"])
    cli("case", "add", "waiting", "--input", "q=One", "--expected", "is too few")
    cli("run")

    def run(*options):
        return subprocess.run([CASELINE, "run", *options], cwd=bench.root, capture_output=True, check=False).returncode

    with ui(bench.root) as url:

        def agreed(*blocked):
            """An asset that waits behind a blocking check may show as failed, and a check with no record as skipped."""
            seen = {}

            def is_equal():
                seen.update(stored=in_store(bench), shown=in_dagster(url))
                shown = {
                    name: status
                    for name, status in (seen["shown"] or {}).items()
                    if name not in ("catalog", *blocked) and (status != "SKIPPED" or name in seen["stored"])
                }
                return shown == {name: status for name, status in seen["stored"].items() if name not in blocked}

            try:
                eventually(is_equal, 60)
            except AssertionError:
                assert not set((seen["shown"] or {}).items()) ^ set(seen["stored"].items())
            return seen["shown"]

        assert "waiting/cases" in (shown := agreed()) and "waiting/splits" not in shown
        cli("case", "edit", "d", min(bench.sets()), "--expected", "edited")
        assert run() == 0
        agreed()

        bench.write(rows[:5])
        assert run("--dagster") == 1 and agreed()["d/cases:no_errors"] == "FAILED"
        bench.write(rows[:5], quoting=1)  # The same rows in other bytes. The sensor builds this one.
        eventually(lambda: not planner.plan(bench.dataset(), planner.Options()))
        assert agreed()["d/cases:no_errors"] == "FAILED"
        bench.write(rows)
        assert run() == 0 and agreed()["d/cases:no_errors"] == "SUCCEEDED"

        cli("case", "add", "d", "--id", "twin", "--input", f"q={bench.cases()[min(bench.sets())]['input']['q']}")
        eventually(lambda: in_store(bench)["d/splits:duplicates"] == "FAILED")
        assert agreed("d/exports/inspect")["d/splits:duplicates"] == "FAILED"
        cli("case", "remove", "d", "twin")
        assert run() == 0 and agreed()["d/splits:duplicates"] == "SUCCEEDED"
        eventually(lambda: "catalog" in (in_dagster(url) or {}))
