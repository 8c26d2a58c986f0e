"""Runs a dataset's checks."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from caseline.curation.quality import content, leakage
from caseline.curation.quality.subject import Finding, Subject


class Check(NamedTuple):
    """A check, and what it looks for in the words that Dagster shows."""

    run: Callable[[Subject], Finding]
    description: str


CHECKS = {
    "twin_leakage": Check(leakage.twin_leakage, "Val, test and holdout cases with a twin on their tuning side."),
    "near_duplicate_leakage": Check(
        leakage.near_duplicate_leakage,
        "Val, test and holdout cases with a near-duplicate on their tuning side.",
    ),
    "paraphrase_leakage": Check(
        leakage.paraphrase_leakage, "Val, test and holdout cases with a paraphrase on their tuning side."
    ),
    "group_leakage": Check(
        leakage.group_leakage, "Holdout cases whose group, by a column of `holdout_by`, is in dev too."
    ),
    "conflicting_labels": Check(content.conflicting_labels, "Groups of twins with different answers."),
    "unknown_labels": Check(
        content.unknown_labels, "Cases whose answer or failure class is not among the declared ones."
    ),
    "duplicates": Check(content.duplicates, "Cases that repeat another's input."),
    "label_balance": Check(content.label_balance, "Labels that are missing from a set, or skewed in one."),
    "test_size": Check(content.test_size, "The test set's size, and the margin of error that it allows."),
    "moved_cases": Check(content.moved_cases, "Cases that have moved between train and test."),
    "held_out": Check(leakage.held_out, "Cases that this training set shares with the test sets that it names."),
    "reviewer_agreement": Check(content.reviewer_agreement, "The queue's progress, and how well its reviewers agree."),
}


def run(subject: Subject, names: Iterable[str]) -> dict[str, Finding]:
    return {name: CHECKS[name].run(subject) for name in names}
