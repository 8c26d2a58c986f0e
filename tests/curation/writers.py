"""What the processes of test_writers.py do."""

import os
import sys
from pathlib import Path

import caseline
from caseline.core.settings.options import Options
from caseline.datasets.context import ProjectContext
from caseline.operations.steps import runner
from caseline.store import files


def add_three(root, name, all_ready):
    dataset = caseline.open(root).dataset("d")
    all_ready.wait()
    for number in range(3):
        dataset.add(f"{name}-{number}", "x")


def build_and_die(root, writes):
    """Exits with 9 after so many writes."""

    def mortal(write):
        def counted(*arguments, **options):
            nonlocal writes
            result = write(*arguments, **options)
            writes -= 1
            if not writes:
                os._exit(9)
            return result

        return counted

    for owner, name in ((files, "write"), (files, "write_pieces"), (files, "create_once"), (Path, "rename")):
        setattr(owner, name, mortal(getattr(owner, name)))
    run = runner.run([ProjectContext(root).dataset("d")], Options(), runner.InProcess())
    sys.exit(len(run.failed))
