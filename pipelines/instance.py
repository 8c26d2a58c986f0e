"""The Dagster instance that the command line and the UI share."""

import os
from pathlib import Path

from caseline.datasets.context import ProjectContext
from caseline.store import aliases

_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
run_queue:
  max_concurrent_runs: 4
  dequeue_interval_seconds: 1
retention:
  sensor:
    purge_after_days: {skipped: 1, failure: 30}
"""


def home(project: ProjectContext) -> Path:
    """`DAGSTER_HOME` if it is set, else the project's own instance, which is made on first use."""
    if given := os.environ.get("DAGSTER_HOME"):
        return aliases.plain(Path(given))
    folder = project.scratch / "dagster"
    if not (settings := folder / "dagster.yaml").exists():
        folder.mkdir(parents=True, exist_ok=True)
        settings.write_text(_SETTINGS)
    return aliases.plain(folder)
