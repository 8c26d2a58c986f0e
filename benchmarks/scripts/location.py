"""Loads a project's code location, and prints the seconds of some idle ticks. Arguments: project, number of ticks."""

import os
import sys
import time

os.environ["CASELINE_PROJECT"] = sys.argv[1]

import dagster as dg

from pipelines.definitions import defs

repository = defs.get_repository_def()
repository.load_all_definitions()
seconds, cursor = [], None
for _ in range(int(sys.argv[2]) + 1 if sys.argv[2:] else 0):
    with (
        dg.DagsterInstance.from_config(f"{sys.argv[1]}/.caseline/dagster") as instance,
        dg.build_sensor_context(instance, cursor, repository_def=repository, resources=defs.resources) as context,
    ):
        start = time.perf_counter()
        tick = repository.get_sensor_def("out_of_date").evaluate_tick(context)
        seconds.append(time.perf_counter() - start)
    assert tick.skip_message == "Everything is up to date.", tick
    cursor = tick.cursor
print(seconds[1:])  # The first tick has no cursor, and compares all of Dagster with the store.
