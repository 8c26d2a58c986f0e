"""The commands that need no Dagster. Each imports the library when it runs, so that `--help` is quick."""
