"""A dataset's queue, as a table of all that has happened in it."""

from datetime import UTC, datetime

import polars as pl

from caseline.store.files import Fingerprints
from caseline.store.layout import DatasetFolder
from caseline.store.log import TIME, Log, Schema, conform

QUEUE, DROP, ALLOW = "queue", "drop", "allow"
"""A case's round of votes begins, or is called off. Or an admin lets reviewers see a case of the holdout."""
HOLD, VOTE, SKIP, UNDO = "hold", "vote", "skip", "undo"
"""What one reviewer does."""
AGREED, DECIDED, REOPEN = "agreed", "decided", "reopen"
"""A round ends, by its votes or by a member's decision, or goes on after all."""

EVENT: Schema = {
    "event": pl.String,
    "id": pl.String,
    "author": pl.String,
    "time": TIME,
    "version": pl.Int64,  # The case's.
    "twin": pl.String,  # A vote counts while the case has this input.
    "answer": pl.String,  # A JSON cell.
    "evidence": pl.String,  # `right` or `wrong`.
    "failure_class": pl.String,
    "comment": pl.String,
    "grading": pl.String,  # The expected calls and the passages that a vote confirms or gives, as a JSON object.
    "former_twin": pl.String,  # Of a round's end that put the tools on offer into the input: the input's twin before.
    "before": pl.Int64,  # Of `agreed`: the case's version that an undo goes back to.
}
CONTENT = ("answer", "evidence", "failure_class", "comment", "grading")
"""What an erasure takes away."""


class Votes(Log):
    """Holds and votes share the table, so that a vote and the next case's hold commit together."""

    def __init__(self, folder: DatasetFolder) -> None:
        super().__init__(folder.votes, EVENT, folder)

    def head(self, fingerprints: Fingerprints) -> int:
        """The `seq` of the last event that changes the queue's figures."""
        newest = pl.col("seq").max().fill_null(0)
        counted = pl.col("event") != HOLD
        return self.recall(fingerprints, lambda: self.scan().filter(counted).select(newest).collect().item())


def events(event: str, cases: pl.DataFrame, author: str) -> pl.DataFrame:
    """One event for each case. The cases have `id`, `version` and `twin`, and may have more of its columns."""
    return conform(cases.with_columns(event=pl.lit(event), author=pl.lit(author), time=datetime.now(UTC)), EVENT)
