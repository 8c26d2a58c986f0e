"""The HTTP service, through which CI and colleagues use a project with a token instead of the storage."""
