"""The search on 200,000 cases with 10,000 planted near-copies."""

import json
import subprocess

from benchmarks import projects
from benchmarks.measure import Bench, Cost, memory, ratio, run, script, show


def measure(bench: Bench) -> None:
    for name, template in (("planted copies", 0), ("a shared template", 50)):
        rows = bench.folder / "planted.csv"
        run(script("plant_copies", projects.rows(bench, 200_000), rows, template))
        _compare(bench, name, projects.dataset(rows, split={"seed": 7, "stable": False}))
        if not template:  # With the template, MinHash measures the template, not the question.
            show("  rensa: MinHash, LSH and verifying", bench.median(script("minhash", rows)))


def _compare(bench: Bench, name: str, settings: dict[str, object]) -> None:
    command = projects.command(bench.folder / "p", "run")
    without, searched = bench.side_by_side(
        (command, lambda: projects.fresh(bench, "p", {"d": settings})),
        (command, lambda: projects.fresh(bench, "p", {"d": settings | {"near_duplicates": True}})),
    )
    check = subprocess.check_output(
        [str(part) for part in projects.command(bench.folder / "p", "check", "d", "--json")]
    )
    leaks = json.loads(check)["checks"]["near_duplicate_leakage"]["count"]
    search = Cost(searched.seconds - without.seconds, searched.peak_bytes)
    show(f"Near-duplicates, {name}: {leaks:,} leaks", search, ratio(search, without, "the rest", 5), memory(search, 3))
