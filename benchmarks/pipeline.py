"""From a CSV file to three export files."""

from benchmarks import projects
from benchmarks.measure import Bench, memory, ratio, script, show


def measure(bench: Bench) -> None:
    rows, out = projects.rows(bench, 200_000), bench.folder / "out"
    bare, ours = bench.side_by_side(
        (script("bare", rows, out), lambda: projects.emptied(out)),
        (
            projects.command(bench.folder / "p", "run"),
            lambda: projects.fresh(bench, "p", {"d": projects.dataset(rows)}),
        ),
    )
    show("200,000 rows: bare polars and Delta script", bare)
    show("200,000 rows: Caseline", ours, ratio(ours, bare, "bare", 6), memory(ours, 2))
