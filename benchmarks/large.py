"""Ten times the rows, beside the usual number."""

from benchmarks import projects
from benchmarks.measure import Bench, memory, ratio, show


def measure(bench: Bench) -> None:
    usual, large = bench.side_by_side(*(projects.first_run(bench, number) for number in (200_000, 2_000_000)))
    show("200,000 rows", usual)
    show("2,000,000 rows", large, ratio(large, usual, "200,000 rows", 11), memory(large, 2))
    million = projects.by_default(projects.rows(bench, 1_000_000))
    command = projects.command(bench.folder / "p", "run")
    show("1,000,000 rows, default settings", bench.median(command, lambda: projects.fresh(bench, "p", {"d": million})))
