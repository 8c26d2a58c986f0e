"""Writes each kind of file to a project, until the project has a file `stop`."""

import itertools
import sys
from pathlib import Path

import caseline
from tests.operations.integrity.sample import Sample


def evaluate(root):
    with caseline.run("d", "dev", project=root) as run:
        run.record(run.cases[0], "yes", passed=True)


def insist(work, argument):
    """Two writers may add to a stable split at once, and the loser is told to try again."""
    while True:
        try:
            return work(argument)
        except caseline.ConflictError as error:
            if "Try again" not in str(error):
                raise


if __name__ == "__main__":
    bench, name = Sample(Path(sys.argv[1])), sys.argv[2]
    for number in itertools.count():
        label = f"{name}-{number}"
        bench.data.add(f"question {label}", "yes", id=label)
        insist(bench.data.tag, label)
        (bench.root / f"{name}.started").touch()
        bench.add_evidence("what was answered", f"traced-{label}")
        insist(evaluate, bench.root)
        bench.data.clear_evidence(f"traced-{label}")
        if (bench.root / "stop").exists():
            break
