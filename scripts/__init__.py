"""Programs for those who work on Caseline."""
