"""How the library's steps appear and run in Dagster."""
