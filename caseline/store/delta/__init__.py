"""The files of one Delta table, and what vouches for them. `caseline.store.log` is the way in."""
