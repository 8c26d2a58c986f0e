"""Single operations on a large dataset with a long history."""

import itertools

from benchmarks import projects
from benchmarks.measure import Bench, python, ratio, run, show

EDITS = """
import caseline
dataset = caseline.open({project!r}).dataset("d")
ids = dataset.frame()["id"][::200]
for number, case_id in enumerate(ids):
    dataset.edit(case_id, expected=f"edit {{number}}")
open({project!r} + "/an-id", "w").write(ids[500])
"""


def measure(bench: Bench) -> None:
    project = projects.fresh(bench, "p", {"d": projects.dataset(projects.rows(bench, 200_000))})
    run(projects.command(project, "run"))
    show("1,000 separate edits of 200,000 cases", run(python(EDITS.format(project=str(project)))))
    scan = python(f"import polars, deltalake; polars.scan_delta('{project}/store/datasets/d/cases').collect()")
    edit = projects.command(project, "case", "edit", "d", (project / "an-id").read_text(), "--expected", "")
    answers = itertools.count()
    old = python(f"import caseline; caseline.open('{project}').dataset('d').frame(version=200_500)")
    base, *others = bench.side_by_side(
        (scan, lambda: None),
        (edit, lambda: edit.__setitem__(-1, next(answers))),
        (old, lambda: None),
        (projects.command(project, "list"), lambda: None),
    )
    show("Import polars and deltalake, scan the table", base)
    for work, cost in zip(("One edit", "Read an old version whole", "`list` after an edit"), others, strict=True):
        show(work, cost, ratio(cost, base, "the scan", 2))
