"""Types a table's rows into cases."""
