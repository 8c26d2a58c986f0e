"""20,000 rows into MLflow and Phoenix and back out, beside Caseline. `.ci/install-trace-servers` installs them."""

import os
from contextlib import redirect_stdout

from benchmarks import projects
from benchmarks.measure import SCRIPTS, Bench, ratio, show
from tests.integration import trace_servers


def measure(bench: Bench) -> None:
    rows, out, home = projects.rows(bench, 20_000), bench.folder / "out", bench.folder / "phoenix"
    projects.emptied(home)
    with redirect_stdout(None), trace_servers.phoenix(home) as server:  # It would print the server's log.
        os.environ |= server.environment
        mlflow, phoenix, ours = bench.side_by_side(
            *(
                (
                    [trace_servers.TOOLS / name / "bin/python", SCRIPTS / f"into_{name}.py", rows, out],
                    lambda: projects.emptied(out),
                )
                for name in ("mlflow", "phoenix")
            ),
            projects.first_run(bench, 20_000),
        )
    show("20,000 rows: MLflow merge_records, on SQLite", mlflow)
    show("20,000 rows: Phoenix upload and read-back (client)", phoenix)
    show("20,000 rows: Caseline", ours, ratio(ours, mlflow, "MLflow", 1), ratio(ours, phoenix, "Phoenix", 1))
