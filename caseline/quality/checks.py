"""Runs a dataset's checks."""

from collections.abc import Callable, Iterable

import polars as pl

from caseline.quality import content, leakage
from caseline.quality.subject import Finding, Subject

CHECKS: dict[str, tuple[Callable[[Subject], Finding], str]] = {
    "twin_leakage": (leakage.twin_leakage, "Val, test and holdout cases with a twin on their tuning side."),
    "near_duplicate_leakage": (
        leakage.near_duplicate_leakage,
        "Val, test and holdout cases with a near-duplicate on their tuning side.",
    ),
    "conflicting_labels": (content.conflicting_labels, "Groups of twins with different answers."),
    "unknown_labels": (content.unknown_labels, "Cases whose answer or failure class is not among the declared ones."),
    "duplicates": (content.duplicates, "Cases that repeat another's input."),
    "label_balance": (content.label_balance, "Labels that are missing from a set, or skewed in one."),
    "test_size": (content.test_size, "The test set's size, and the margin of error that it allows."),
    "moved_cases": (content.moved_cases, "Cases that have moved between train and test."),
    "held_out": (leakage.held_out, "Cases that this training set shares with the test sets that it names."),
}


def run(subject: Subject, names: Iterable[str]) -> dict[str, Finding]:
    return {name: CHECKS[name][0](subject) for name in names}


def count_moved(before: pl.DataFrame, after: pl.DataFrame) -> int:
    """How many cases went from train to test, or back, between two splits."""
    both = before.filter(pl.col("set") != "val").join(after.filter(pl.col("set") != "val"), on="id")
    return both.filter(pl.col("set") != pl.col("set_right")).height
