"""A project's datasets as the layers above read them: settings, versions, queries and visibility."""
