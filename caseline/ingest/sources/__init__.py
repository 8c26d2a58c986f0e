"""Where tables of rows come from."""
