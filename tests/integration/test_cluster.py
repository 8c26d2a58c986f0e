"""The store in a bucket, Dagster on Postgres, and two Celery workers that share no folder."""

import json
import os
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path

import dagster as dg
import pytest
from filelock import FileLock

from tests.curation.test_writers import race
from tests.integration import cluster_servers
from tests.integration.servers import running, ui
from tests.support import CASELINE, eventually
from tests.workbench import WITH_ID, Workbench, table

pytestmark = pytest.mark.integration
KEYS = ("a", "b")


def test_concurrent_writers_on_a_bucket_lose_nothing(bench, storage):
    bench.configure()
    race(bench.root, 4)
    cases = bench.cases().values()
    assert sorted(case["version"] for case in cases) == list(range(1, 13))
    assert {case["input"]["input"] for case in cases} == {f"{n}-{m}" for n in range(4) for m in range(3)}


def test_workers_build_what_one_machine_builds_and_survive_a_kill(bench, bucket, storage, tmp_path, monkeypatch):
    for number, key in enumerate(KEYS):
        bench.upload(table(40, number), WITH_ID, f"{key}.csv", key, holdout=20, split={"seed": 1})
    alone = Workbench(shutil.copytree(bench.root, tmp_path / "alone", ignore=shutil.ignore_patterns("caseline.yaml")))
    checkouts = [shutil.copytree(bench.root, tmp_path / name) for name in ("one", "two")]
    for key in KEYS:
        alone.build(key)

    with ExitStack() as stack:
        monkeypatch.setenv("CASELINE_POSTGRES_URL", stack.enter_context(cluster_servers.postgres()))
        monkeypatch.setenv("CASELINE_REDIS_URL", stack.enter_context(cluster_servers.redis()))
        instance = stack.enter_context(dg.DagsterInstance.from_config(home(bench.root)["DAGSTER_HOME"]))

        def worker(folder):
            return stack.enter_context(
                running([CASELINE, "worker"], lambda: True, cwd=folder, env=home(folder), patience=0)
            )

        # The first worker commits the cases of `a`, and stalls on this lock in the next step.
        stack.enter_context(FileLock(checkouts[0] / ".caseline/locks/a/holdout.lock"))
        victim = worker(checkouts[0])
        stack.enter_context(ui(bench.root, env=home(bench.root)))
        eventually(lambda: instance.get_latest_materialization_event(dg.AssetKey(["a", "cases"])))
        stalled = run_of(instance, "a", "STARTED")
        task = instance.run_launcher.celery.AsyncResult(stalled.tags["dagster-celery/task_id"])
        assert task.info["hostname"].startswith(f"{victim.pid}@")

        # A busy worker leaves a waiting run to the next one that is free.
        eventually(lambda: run_of(instance, "b", "STARTING"))
        worker(checkouts[1])
        eventually(lambda: bucket.exists(f"{storage}/exports/b/card.html"))
        os.killpg(victim.pid, signal.SIGKILL)
        eventually(lambda: all(bucket.exists(f"{storage}/exports/{key}/card.html") for key in KEYS), 400)

        assert instance.get_run_by_id(stalled.run_id).status == dg.DagsterRunStatus.FAILURE
        assert not any((folder / "exports").exists() for folder in checkouts)
    for key in KEYS:
        folder = f"{storage}/exports/{key}/"
        found = {name.removeprefix(folder): bucket.cat(name) for name in bucket.find(folder)}
        del found["card.html"]
        assert found == alone.exported(key) and json.loads(found["inspect/manifest.json"])["version"] == 40
        versions = bench.dataset(key).log.scan().drop_nulls("id").collect()["version"]
        assert sorted(versions) == list(range(1, 41))


def home(checkout):
    folder = checkout / "dagster-home"
    folder.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).parents[2] / "deploy/dagster.yaml", folder)
    return {"DAGSTER_HOME": str(folder)}


def run_of(instance, key, status):
    wanted = dg.RunsFilter(tags={"caseline/dataset": key}, statuses=[dg.DagsterRunStatus[status]])
    return next(iter(instance.get_runs(wanted)), None)
