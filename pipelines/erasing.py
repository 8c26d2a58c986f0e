"""Deletes Caseline's own runs that hold a dataset's text from a Dagster instance, and nothing of anyone else's.

Caseline sends Dagster no text. That leaves what people typed into a job, errors of other libraries, and the previews
that earlier releases sent. `caseline.operations.erasure.dagster_records` runs this module.
"""

import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg
import msgspec

from assets import run_tags
from caseline.datasets.context import slug
from caseline.operations.erasure.dagster_records import Request
from caseline.operations.steps.planner import STAGES
from pipelines.jobs import JOBS

_PAGE = 500
_ABANDONED_AFTER = timedelta(hours=1)
"""A run whose process died stays unfinished for good."""
_PATIENCE = 60


@dataclass(frozen=True)
class _Contents:
    """What a run's events tell of it."""

    steps: set[str]
    assets: dict[dg.AssetKey, str]
    """The step of each asset that it reported on."""
    resources: set[str]

    @classmethod
    def of(cls, instance: dg.DagsterInstance, run_id: str) -> "_Contents":
        contents = cls(set(), {}, set())
        for record in instance.get_records_for_run(run_id).records:
            event = record.event_log_entry.dagster_event
            if event and event.event_type == dg.DagsterEventType.RESOURCE_INIT_SUCCESS:
                contents.resources.update(event.engine_event_data.metadata)
            if event is None or event.step_key is None:
                continue
            contents.steps.add(event.step_key)
            if event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION:
                contents.assets[event.asset_check_evaluation_data.asset_key] = event.step_key
            elif event.asset_key:
                contents.assets[event.asset_key] = event.step_key
        return contents


@dataclass
class Eraser:
    """One erasure in one instance."""

    instance: dg.DagsterInstance
    request: Request

    def run(self) -> list[str]:
        """Returns a sentence for each run that holds text and has to stay."""
        to_delete, to_wipe, problems = [], set[dg.AssetKey](), []
        for record in filter(lambda record: self._may_hold_text(record.dagster_run), self._every_run()):
            run = record.dagster_run
            contents = _Contents.of(self.instance, run.run_id)
            if not self._is_own(run, contents):
                continue
            to_wipe |= {key for key, step in contents.assets.items() if step in self._asset_steps}
            if _job_config(run) is None and contents.steps - self._asset_steps - {"catalog"}:
                problems.append(
                    f"The Dagster run {run.run_id} may show cases. It also built assets that are not Caseline's, so it "
                    "stays. Delete it in Dagster."
                )
            elif run.is_finished or _is_abandoned(record):
                to_delete.append(run.run_id)
            elif run.job_name != "erase_cases_job":
                problems.append(
                    f"The Dagster run {run.run_id} may hold text, and has not ended. Delete it when it has."
                )
        self._delete(to_delete, to_wipe)
        return problems

    def _every_run(self) -> Iterator[dg.RunRecord]:
        cursor = None
        while page := self.instance.get_run_records(limit=_PAGE, cursor=cursor):
            yield from page
            cursor = page[-1].dagster_run.run_id

    def _may_hold_text(self, run: dg.DagsterRun) -> bool:
        """By the run's record alone, so that the events of other people's runs are seldom read."""
        if run.tags.get(run_tags.STORE) not in (None, "", self.request.store_id):
            return False
        is_old, may_quote = run_tags.STORE not in run.tags, run_tags.MAY_QUOTE in run.tags
        config = _job_config(run)
        if config is None:
            return (is_old or may_quote) and self._may_have_built_the_datasets(run)
        # A copy is chosen by the text of another dataset than the one that its config names.
        is_concerned = str(config.get("dataset")) in self.request.keys or run.job_name == "copy_cases_job"
        quoted_in_its_log = is_old and (run.job_name == "upload_file_job" or bool(config.get("by")))
        return is_concerned and (run_tags.has_typed_text(config) or may_quote or quoted_in_its_log)

    def _may_have_built_the_datasets(self, run: dg.DagsterRun) -> bool:
        if run.asset_selection:
            return any(key.path[0] in self.request.keys for key in run.asset_selection)
        is_shared_job = run.job_name in STAGES or run.job_name.startswith("__ASSET_JOB")
        return is_shared_job or run_tags.MAY_QUOTE in run.tags or run.run_id in self._materializing_runs

    @cached_property
    def _materializing_runs(self) -> set[str]:
        """The runs that built an asset under a dataset's key, in whatever job."""
        run_ids = set()
        for asset in (asset for key in self.request.keys for asset in self.instance.get_asset_keys(prefix=[key])):
            cursor, has_more = None, True
            while has_more:
                records, cursor, has_more = self.instance.fetch_materializations(asset, _PAGE, cursor)
                run_ids |= {record.run_id for record in records}
        return run_ids

    def _is_own(self, run: dg.DagsterRun, contents: _Contents) -> bool:
        """Anyone may give a job or an asset one of Caseline's names, but only Caseline's have its resource."""
        has_resource = "caseline" in contents.resources or run_tags.STORE in run.tags
        if _job_config(run) is not None:
            return has_resource or not contents.resources  # It may never have started.
        return has_resource and not contents.steps.isdisjoint(_steps_of(self.request.keys))

    @cached_property
    def _asset_steps(self) -> set[str]:
        return _steps_of(self.request.known_keys)

    def _delete(self, run_ids: list[str], assets: set[dg.AssetKey]) -> None:
        """An asset keeps its last event and its checks' results apart from the run, so it is wiped too."""
        unfinished = Path(self.request.unfinished)
        if run_ids or assets:
            with unfinished.open("a") as note:
                note.writelines(f"{run_id}\n" for run_id in run_ids)
        self.instance.wipe_assets(sorted(assets))
        for run_id in run_ids:
            self.instance.compute_log_manager.delete_logs(prefix=[run_id])
            self.instance.delete_run(run_id)
        if unfinished.exists():
            for name in ("runs", "runs/index", *(f"runs/{run_id}" for run_id in unfinished.read_text().split())):
                _compact(Path(self.request.home, "history", f"{name}.db"))
            unfinished.unlink()


def _steps_of(keys: list[str]) -> set[str]:
    return {slug(f"{key}__{step}") for key in keys for step in ("cases", "trace_cases")}


def _job_config(run: dg.DagsterRun) -> dict[str, Any] | None:
    """The config of a run that has the name and the one op of a job of the launchpad. None for any other."""
    op = re.sub("_job$", "", run.job_name)
    ops: Any = run.run_config.get("ops") or {}
    if run.job_name not in {job.name for job in JOBS} or list(ops) != [op]:
        return None
    return dict((ops[op] or {}).get("config") or {})


def _is_abandoned(record: dg.RunRecord) -> bool:
    is_waiting = record.dagster_run.status == dg.DagsterRunStatus.QUEUED
    return not is_waiting and record.update_timestamp < datetime.now(UTC) - _ABANDONED_AFTER


def _compact(database: Path) -> None:
    """SQLite keeps deleted rows in its free pages and its journal. This changes no row, whatever the tables are."""
    if not database.exists():
        return
    with closing(sqlite3.connect(database, timeout=_PATIENCE, isolation_level=None)) as connection:
        connection.execute("VACUUM")
        is_busy = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    if is_busy:
        raise sqlite3.OperationalError(f"another process keeps reading {database.name}")


def main() -> None:
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=Request)
    with dg.DagsterInstance.from_config(request.home) as instance:
        problems = Eraser(instance, request).run()
    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(problems))


if __name__ == "__main__":
    main()
