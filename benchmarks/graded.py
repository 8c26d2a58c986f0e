"""Exports of 200,000 graded cases, beside those of the same cases with no grader."""

import polars as pl

from benchmarks import projects
from benchmarks.measure import Bench, Rival, ratio, run, show

_NUMBER = pl.int_range(pl.len()).cast(pl.String)
_KINDS: dict[str, tuple[dict[str, pl.Expr], dict[str, str]]] = {
    "labels": ({}, {}),
    "numbers": ({"label": _NUMBER + "7"}, {}),
    "sentences": ({"label": "It is number " + _NUMBER + " that we want."}, {}),
    "options": (
        {"label": pl.lit("B"), "choices": pl.concat_list(_NUMBER, *map(pl.lit, "bcd"))},
        {"choices": "choices"},
    ),
}


def measure(bench: Bench) -> None:
    rows = pl.read_csv(projects.rows(bench, 200_000))
    datasets = {}
    for kind, (columns, roles) in _KINDS.items():
        upload = bench.folder / f"{kind}.parquet"
        rows.with_columns(**columns).write_parquet(upload)
        source = {"upload": str(upload), "columns": projects.COLUMNS | roles}
        datasets[kind] = {"sources": [source], "exports": [], "near_duplicates": False}
    project = projects.fresh(bench, "p", {"ungraded": datasets["labels"] | {"grade": "none"}, **datasets})
    run(projects.command(project, "run"))

    def export(key: str, tool: str) -> Rival:
        out = bench.folder / "out"
        command = projects.command(project, "export", key, "--format", tool, "--out", out / "cases.jsonl")
        return command, lambda: projects.emptied(out)

    for tool in ("promptfoo", "deepeval", "inspect"):
        ungraded, *costs = bench.side_by_side(*(export(key, tool) for key in ("ungraded", *_KINDS)))
        show(f"{tool}: 200,000 cases with no grader", ungraded)
        for kind, cost in zip(_KINDS, costs, strict=True):
            show(f"{tool}: graded {kind}", cost, ratio(cost, ungraded, "ungraded", 1.3))
