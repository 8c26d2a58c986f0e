"""A process that makes the first write to an old store, and stands still at one moment of the upgrade."""

import os
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import caseline
from tests import processes


@contextmanager
def paused(root, key, moment):
    """The process, at a moment of `upgrade`, and a function that lets it go on."""
    ours, theirs = processes.forks.Pipe()
    process = processes.start(upgrade, root, key, moment, theirs)
    theirs.close()
    try:
        assert ours.recv() == "paused"
        yield process, lambda: ours.send("go on")
    finally:
        process.kill()


def upgrade(root, key, moment, pipe):
    """Moment 0 is just before the first file of the store is replaced, 1 just after, 2 before the second, and so on."""
    moments, replace = count(), os.replace

    def pass_a_moment(target):
        seals_a_table = {"_delta_log", "witnesses", "inventory"} & set(Path(target).parts)
        if Path(target).is_relative_to(Path(root, "store")) and not seals_a_table and next(moments) == moment:
            pipe.send("paused")
            pipe.recv()

    def replace_slowly(draft, target):
        pass_a_moment(target)
        replace(draft, target)
        pass_a_moment(target)

    os.replace = replace_slowly
    caseline.open(root).dataset(key).add("From the other process", "yes", id="other")
