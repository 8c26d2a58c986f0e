"""From a CSV file to three export files."""

from benchmarks import projects
from benchmarks.measure import Bench, memory, ratio, script, show


def measure(bench: Bench) -> None:
    rows, out = projects.rows(bench, 200_000), bench.folder / "out"
    bare, hugging_face, ours, least, large = bench.side_by_side(
        (script("bare", rows, out), lambda: projects.emptied(out)),
        (script("hugging_face", rows, out), lambda: projects.emptied(out)),
        *(projects.first_run(bench, number) for number in (200_000, 10, 2_000_000)),
    )
    show("200,000 rows: bare polars and Delta script", bare)
    show("200,000 rows: Hugging Face datasets", hugging_face)
    targets = ratio(ours, hugging_face, "Hugging Face", 1), ratio(ours, bare, "bare", 6), memory(ours, 1.5)
    show("200,000 rows: Caseline", ours, *targets)
    show("10 rows: Caseline", least)
    show("2,000,000 rows: Caseline", large, ratio(large, ours, "200,000 rows", 11), memory(large, 6))
