"""From OTLP files to pending cases."""

from benchmarks import projects
from benchmarks.measure import Bench, memory, run, script, show, verdict

TRACES = 100_000
TARGET = 5_000


def measure(bench: Bench) -> None:
    path = bench.folder / "traces.jsonl"
    run(script("make_traces", path, TRACES))
    datasets = {"d": {"sources": [{"traces": {"store": "otlp", "path": str(path)}}], "near_duplicates": False}}
    command = projects.command(bench.folder / "p", "run")
    cost = bench.median(command, lambda: projects.fresh(bench, "p", datasets))
    rate = TRACES / cost.seconds
    speed = f"{rate:,.0f} a second (target {TARGET:,}: {verdict(rate >= TARGET)})"
    show(f"`run` on {TRACES:,} OTLP traces", cost, speed, memory(cost, 1))
    show("`run` with no new trace", bench.median(command))
