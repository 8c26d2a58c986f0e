"""A process that makes the first write to an old store, and stands still at one moment of the upgrade."""

import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import caseline


@contextmanager
def paused(root, key, moment):
    """The process, at a moment of `main`. A line on its input lets it go on."""
    command = [sys.executable, "-m", "tests.stores.upgrader", root, key, str(moment)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "paused\n"
            yield process
        finally:
            process.kill()


def main(root, key, moment):
    """Moment 0 is just before the first file of the store is replaced, 1 just after, 2 before the second, and so on."""
    moments, replace = count(), os.replace

    def pass_a_moment(target):
        seals_a_table = {"_delta_log", "witnesses", "inventory"} & set(Path(target).parts)
        if Path(target).is_relative_to(Path(root, "store")) and not seals_a_table and next(moments) == int(moment):
            print("paused", flush=True)
            input()

    def replace_slowly(draft, target):
        pass_a_moment(target)
        replace(draft, target)
        pass_a_moment(target)

    os.replace = replace_slowly
    caseline.open(root).dataset(key).add("From the other process", "yes", id="other")


if __name__ == "__main__":
    main(*sys.argv[1:])
