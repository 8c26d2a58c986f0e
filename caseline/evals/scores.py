"""The arithmetic of scores: pure functions of verdicts, labels and numbers."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import NormalDist, fmean

import polars as pl

from caseline.evals.reports import Classification, LabelScores, PassRate

_Z = 1.959963984540054
"""`NormalDist` differs in the last digit, which would change the intervals of stored runs."""


def pass_rate(cases: int, passed: int, failed: int, among: int = 1) -> PassRate:
    """The rate among the cases with a result, and its Wilson interval. `among` intervals hold together at 95%."""
    tried = passed + failed
    if not tried:
        return PassRate(cases, passed, failed, cases, None, None)
    z = _Z if among == 1 else NormalDist().inv_cdf(1 - 0.025 / among)
    rate, spread = passed / tried, z**2 / tried
    middle = (rate + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (rate * (1 - rate) + spread / 4)) / (1 + spread)
    return PassRate(cases, passed, failed, cases - tried, rate, [max(0, middle - half), min(1, middle + half)])


def pass_at_k(counts: Sequence[tuple[int, int]], k: int) -> float:
    """The chance that one of `k` trials of a case passes, from each case's number of trials and of passes."""
    alike = Counter(counts)
    chances = [1 - math.comb(trials - passes, k) / math.comb(trials, k) for trials, passes in alike]
    return fmean(chances, list(alike.values()))


def classification(truth: Sequence[str], predicted: Sequence[str | None]) -> Classification:
    """Precision, recall and F1 of each label, and their plain mean. None stands for an answer that is no label."""
    pairs, wanted, given = Counter(zip(truth, predicted, strict=True)), Counter(truth), Counter(predicted)
    labels = sorted({*truth, *filter(None, predicted)})
    by_label = {
        label: LabelScores(
            precision=pairs[label, label] / (given[label] or 1),
            recall=pairs[label, label] / (wanted[label] or 1),
            f1=2 * pairs[label, label] / (wanted[label] + given[label]),
            cases=wanted[label],
        )
        for label in labels
    }
    places = {label: place for place, label in enumerate([None, *labels])}
    return Classification(
        precision=sum(row.precision for row in by_label.values()) / len(labels),
        recall=sum(row.recall for row in by_label.values()) / len(labels),
        f1=sum(row.f1 for row in by_label.values()) / len(labels),
        by_label=by_label,
        confusion={label: {other: pairs[label, other] for other in labels} for label in labels},
        no_label={label: pairs[label, None] for label in labels},
        kappa=_kappa([places[label] for label in truth], [places[label] for label in predicted], bool),
    )


def weighted_kappa(truth: Sequence[int], predicted: Sequence[int]) -> float | None:
    """Cohen's kappa of places on a scale, with quadratic weights."""
    return _kappa(truth, predicted, lambda distance: distance**2)


def rank_correlation(truth: Sequence[int], predicted: Sequence[int]) -> float | None:
    """Spearman's. It is None if either side never varies."""
    if len(set(truth)) < 2 or len(set(predicted)) < 2:
        return None
    return float(pl.DataFrame({"a": truth, "b": predicted}).select(pl.corr("a", "b", method="spearman")).item())


def auc_roc(positive: pl.Series, scores: pl.Series) -> float | None:
    """The chance that a positive case scores above a negative one, with ties counted half."""
    positives = int(positive.sum())
    if not 0 < positives < len(positive):
        return None
    ranks = float(scores.rank("average").filter(positive).sum())
    return (ranks - positives * (positives + 1) / 2) / (positives * (len(positive) - positives))


def _kappa(truth: Sequence[int], predicted: Sequence[int], penalty: Callable[[int], int]) -> float | None:
    """One less the ratio of the disagreement to that of chance. It is None if chance could not disagree."""
    wanted, given = Counter(truth), Counter(predicted)
    observed = sum(penalty(a - b) for a, b in zip(truth, predicted, strict=True))
    by_chance = sum(penalty(a - b) * wanted[a] * given[b] for a in wanted for b in given)
    return 1 - observed * len(truth) / by_chance if by_chance else None
