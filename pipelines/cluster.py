"""Runs on Celery workers. Each run goes to one worker, which loads its own checkout of the project."""

import os
from contextlib import chdir

import dagster as dg
from dagster._core.launcher import CheckRunHealthResult, WorkerStatus
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_TASK_ID_TAG
from dagster_celery.tasks import create_execute_job_task

from caseline.core.base.errors import SettingsError
from caseline.datasets.context import ProjectContext

_PATIENCE = 10
"""The seconds that a worker has to answer."""


class Launcher(CeleryRunLauncher):
    """Celery shows a task as started for ever once its whole worker has died, so this launcher asks the worker."""

    def check_run_worker_health(self, run: dg.DagsterRun) -> CheckRunHealthResult:
        if not (task_id := run.tags.get(DAGSTER_CELERY_TASK_ID_TAG)):  # `caseline run` executes its own runs.
            return CheckRunHealthResult(WorkerStatus.RUNNING)
        task = self.celery.AsyncResult(task_id)
        if task.state == "STARTED" and isinstance(started := task.info, dict):
            worker = started["hostname"]
            replies = self.celery.control.inspect([worker], timeout=_PATIENCE).query_task(task_id) or {}
            if not replies.get(worker) and task.state == "STARTED":
                return CheckRunHealthResult(WorkerStatus.FAILED, f"The worker {worker} is gone.")
        return super().check_run_worker_health(run)


def work(project: ProjectContext, runs: int) -> None:
    """Execute runs from the queue until interrupted."""
    launcher = dg.DagsterInstance.get().run_launcher if os.environ.get("DAGSTER_HOME") else None
    if not isinstance(launcher, Launcher):
        raise SettingsError("A worker needs DAGSTER_HOME to name a folder with the cluster's dagster.yaml.")
    os.environ["CASELINE_PROJECT"] = str(project.root)
    create_execute_job_task(launcher.celery)
    project.scratch.mkdir(exist_ok=True)
    # A new process for each run reads the dataset files afresh, and gives the memory back.
    options = [f"--concurrency={runs}", "--max-tasks-per-child=1", f"--hostname={os.getpid()}@%h", "--loglevel=INFO"]
    # A run that a busy worker has fetched ahead would wait for it, and be lost with it.
    options.append("--disable-prefetch")
    with chdir(project.scratch):
        launcher.celery.worker_main(["worker", *options, "--without-mingle", "--without-gossip"])
