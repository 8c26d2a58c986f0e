"""Writers that race, and writers that die."""

import subprocess
import sys

from caseline.curation.editor import NewCase
from tests.workbench import WITH_ID, table

WRITER = """
import sys, caseline
dataset = caseline.open(sys.argv[1]).dataset("d")
print(flush=True)
sys.stdin.read()
for number in range(3):
    dataset.add(f"{sys.argv[2]}-{number}", "x")
"""

DYING = """
import os, sys
from pathlib import Path
from caseline.dataset.context import ProjectContext
from caseline.steps import runner
from caseline.settings.options import Options
from caseline.store import files

left = int(sys.argv[2])

def mortal(write):
    def counted(*arguments, **options):
        global left
        result = write(*arguments, **options)
        if not (left := left - 1):
            os._exit(9)
        return result
    return counted

files.write, files.create_once, Path.rename = map(mortal, (files.write, files.create_once, Path.rename))
run = runner.run([ProjectContext(sys.argv[1]).dataset("d")], Options(), runner.InProcess())
sys.exit(len(run.failed))
"""


def race(root, writers=8):
    command = [sys.executable, "-c", WRITER, root]
    processes = [
        subprocess.Popen([*command, str(n)], stdin=subprocess.PIPE, stdout=subprocess.PIPE) for n in range(writers)
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * writers


def test_eight_processes_all_succeed_with_no_gap(bench):
    bench.configure()
    race(bench.root)
    cases = bench.cases().values()
    assert sorted(case["version"] for case in cases) == list(range(1, 25))
    assert {case["input"]["input"] for case in cases} == {f"{n}-{m}" for n in range(8) for m in range(3)}


def test_a_writer_that_loses_to_a_compaction_decides_again(bench):
    import polars as pl

    from caseline.curation.editor import adding
    from caseline.model.shape import Shape

    bench.configure()
    for name in "ab":
        bench.editor().add([NewCase(name)])
    calls = []

    def decide(history):
        calls.append(bench.dataset().log.tidy() if not calls else None)
        return adding(bench.dataset(), history, pl.DataFrame({"input": ['{"input":"c"}'], "metadata": ["{}"]}), Shape())

    assert bench.editor().commit(decide).version == bench.version() == 3 and len(calls) == 2


def test_a_load_that_dies_after_any_write_leaves_one_version_or_the_other(bench):
    bench.upload(table(10), WITH_ID, exports=["inspect"], split={"seed": 1}, near_duplicates=False)
    bench.build()
    outcomes = set()
    for writes in range(1, 99):
        old = bench.version()
        bench.write(table(old + 5))
        status = subprocess.run([sys.executable, "-c", DYING, bench.root, str(writes)], check=False).returncode
        outcomes.add(bench.version() - old)
        assert status in (0, 9) and not bench.build().errors and bench.version() == old + 5
        lines = sum(content.count(b"\n") for name, content in bench.exported().items() if name.endswith(".jsonl"))
        assert lines == old + 5
        if status == 0:
            break
    assert outcomes == {0, 5} and writes > 12
