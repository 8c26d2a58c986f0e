"""Audits: reviewers judge a random sample of a run again, and their verdicts correct the judge's pass rate."""
