"""Real processes that start at once, because a server has imported Caseline for them."""

import multiprocessing
import os

forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(
    [
        "caseline.interfaces.api",
        "caseline.operations.steps.runner",
        "caseline.operations.erasure.sweep",
        "tests.support",
    ]
)


def start(function, *arguments):
    process = forks.Process(target=_run, args=(dict(os.environ), function, arguments), daemon=True)
    process.start()
    return process


def _run(environment, function, arguments):
    os.environ.clear()
    os.environ.update(environment)
    function(*arguments)


def status_of(process):
    process.join()
    return process.exitcode
