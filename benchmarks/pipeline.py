"""From a CSV file to the exports, in process and through Dagster, each beside its peer."""

import json
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import Any

from benchmarks import projects
from benchmarks.measure import Bench, Cost, Rival, memory, python, ratio, run, script, show, verdict

_EXECUTORS: dict[str, list[str]] = {"in process": [], "through Dagster": ["--dagster"]}


def measure(bench: Bench) -> None:
    _usual(bench)
    _rebuilds(bench)
    _least(bench)
    _again(bench)
    shorter = _hard(bench, "chats", 200, "200 chats of 201 messages")
    longer = _hard(bench, "chats", 800, "800 chats of 201 messages")
    print(f"Four times the chats: {ratio(longer, shorter, '200 chats', 4)}")
    _hard(bench, "numbers", 20_000, "20,000 inputs that differ in a number")


def _usual(bench: Bench) -> None:
    rows = projects.rows(bench, 200_000)
    bare, peer, *ours = bench.side_by_side(
        _script(bench, "bare", rows),
        _script(bench, "hugging_face", rows),
        *_both(bench, projects.dataset(rows)),
        *_both(bench, projects.by_default(rows)),
    )
    show("200,000 rows: bare polars and Delta script", bare)
    show("200,000 rows: Hugging Face datasets", peer)
    for executor, cost in zip(_EXECUTORS, ours[:2], strict=True):
        show(f"One format, no search, {executor}", cost, ratio(cost, bare, "bare", 2.8))
    for executor, cost in zip(_EXECUTORS, ours[2:], strict=True):
        show(f"Default settings, {executor}", cost, ratio(cost, bare, "bare", 5), memory(cost, 0.7))


def _rebuilds(bench: Bench) -> None:
    project, settings = bench.folder / "p", projects.by_default(projects.rows(bench, 200_000))

    def edit() -> None:
        with (project / "exports/d/inspect/train.jsonl").open() as lines:
            case = json.loads(next(islice(lines, 1000, None)))
        label = "intent_1" if case["target"] == "intent_0" else "intent_0"
        run(projects.command(project, "case", "edit", "d", case["id"], "--expected", label))

    def add() -> None:
        run(projects.command(project, "case", "add", "d", "--input", "text=Is it new?", "--expected", "intent_0"))

    build = projects.command(project, "run")
    first, edited, added = bench.side_by_side(
        (build, lambda: projects.fresh(bench, "p", {"d": settings})), (build, edit), (build, add)
    )
    show("200,000 rows, default settings", first)
    show("Again after one edited label", edited, ratio(edited, first, "the first", 0.2))
    show("Again after one added case", added, ratio(added, first, "the first", 0.2))


def _least(bench: Bench) -> None:
    rows = projects.rows(bench, 10)
    peer, *ours = bench.side_by_side(
        (python("import dagster"), lambda: None),
        *_both(bench, projects.dataset(rows)),
        *_both(bench, projects.by_default(rows)),
    )
    show("import dagster", peer)
    for (settings, executor), cost in zip(product(("one format", "default settings"), _EXECUTORS), ours, strict=True):
        show(f"10 rows, {settings}, {executor}", cost, ratio(cost, peer, "import dagster", 1))


def _again(bench: Bench) -> None:
    first, changed, upload = projects.rows(bench, 50_000), bench.folder / "changed.csv", bench.folder / "upload.csv"
    run(script("make_hard", "changed", changed, 100, first))
    project, sizes = bench.folder / "p", []

    def start() -> None:
        upload.write_bytes(first.read_bytes())
        projects.fresh(bench, "p", {"d": projects.by_default(upload)})

    def change() -> None:
        sizes.append(projects.size(project / "store"))
        upload.write_bytes(changed.read_bytes())

    for executor, flags in _EXECUTORS.items():
        command = projects.command(project, "run", *flags)
        whole, again = bench.side_by_side((command, start), (command, change))
        show(f"50,000 rows, {executor}", whole)
        show(f"Again with 1% changed, {executor}", again, ratio(again, whole, "the first", 0.5))
    grown = projects.size(project / "store") - sizes[-1]
    packed = max(map(projects.size, project.glob("store/**/*.zst")))
    target = f"target 1.2 times: {verdict(grown <= 1.2 * packed)}"
    print(f"The store grew by {grown / 1e6:.1f} MB. The file is {packed / 1e6:.1f} MB compressed ({target})")


def _hard(bench: Bench, kind: str, number: int, title: str) -> Cost:
    upload = bench.folder / f"{kind}.csv"
    run(script("make_hard", kind, upload, number))
    bare, *ours = bench.side_by_side(_script(bench, "bare", upload), *_both(bench, projects.by_default(upload)))
    show(f"{title}: bare script", bare)
    for executor, cost in zip(_EXECUTORS, ours, strict=True):
        show(f"The same, {executor}", cost, ratio(cost, bare, "bare", 3))
    return ours[0]


def _script(bench: Bench, name: str, upload: Path) -> Rival:
    out = bench.folder / "out"
    return script(name, upload, out), lambda: projects.emptied(out)


def _both(bench: Bench, settings: dict[str, Any]) -> Iterator[Rival]:
    for flags in _EXECUTORS.values():
        yield projects.command(bench.folder / "p", "run", *flags), lambda: projects.fresh(bench, "p", {"d": settings})
