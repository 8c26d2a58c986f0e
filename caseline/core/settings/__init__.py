"""The settings files, and the options of one run."""
