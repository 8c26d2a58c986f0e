"""Writers that race, and writers that die."""

import pytest

from caseline.curation.editor import NewCase
from tests import processes
from tests.curation import writers
from tests.workbench import WITH_ID, table


def race(root, number=8):
    all_ready = processes.forks.Barrier(number)
    racing = [processes.start(writers.add_three, root, name, all_ready) for name in range(number)]
    assert [processes.status_of(process) for process in racing] == [0] * number


@pytest.mark.integration
def test_eight_processes_all_succeed_with_no_gap(bench):
    bench.configure()
    race(bench.root)
    cases = bench.cases().values()
    assert sorted(case["version"] for case in cases) == list(range(1, 25))
    assert {case["input"]["input"] for case in cases} == {f"{n}-{m}" for n in range(8) for m in range(3)}


def test_a_writer_that_loses_to_a_compaction_decides_again(bench):
    import polars as pl

    from caseline.core.model.shape import Shape
    from caseline.curation.editor import adding

    bench.configure()
    for name in "ab":
        bench.editor().add([NewCase(name)])
    calls = []

    def decide(history):
        calls.append(bench.dataset().log.tidy() if not calls else None)
        return adding(bench.dataset(), history, pl.DataFrame({"input": ['{"input":"c"}'], "metadata": ["{}"]}), Shape())

    assert bench.editor().commit(decide).version == bench.version() == 3 and len(calls) == 2


@pytest.mark.parametrize("every", [5, pytest.param(1, marks=pytest.mark.soak)])
def test_a_load_that_dies_after_any_write_leaves_one_version_or_the_other(bench, every):
    bench.upload(table(10), WITH_ID, exports=["inspect"], split={"seed": 1}, near_duplicates=False)
    bench.build()
    outcomes = set()
    for writes in range(1, 99, every):
        old = bench.version()
        bench.write(table(old + 5))
        status = processes.status_of(processes.start(writers.build_and_die, bench.root, writes))
        outcomes.add(bench.version() - old)
        assert status in (0, 9) and not bench.build().errors and bench.version() == old + 5
        lines = sum(content.count(b"\n") for name, content in bench.exported().items() if name.endswith(".jsonl"))
        assert lines == old + 5
        if status == 0:
            break
    assert outcomes == {0, 5} and writes > 12
