"""The steps of a dataset's graph, their planner and their runner."""
