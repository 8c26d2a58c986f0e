"""Writes each kind of file to a project, until the project has a file `stop`."""

import itertools
import sys
from pathlib import Path

import caseline
from tests.integrity.sample import Sample

if __name__ == "__main__":
    bench, name = Sample(Path(sys.argv[1])), sys.argv[2]
    for number in itertools.count():
        label = f"{name}-{number}"
        bench.data.add(f"question {label}", "yes", id=label)
        bench.data.tag(label)
        (bench.root / f"{name}.started").touch()
        bench.add_evidence("what was answered", f"traced-{label}")
        with caseline.run("d", "dev", project=bench.root) as run:
            run.record(run.cases[0], "yes", passed=True)
        bench.data.clear_evidence(f"traced-{label}")
        if (bench.root / "stop").exists():
            break
