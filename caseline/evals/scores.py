"""The arithmetic of scores: pure functions of verdicts, labels and numbers."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

_Z = 1.959963984540054


def pass_rate(cases: int, passed: int, failed: int) -> dict[str, Any]:
    """The rate among the cases with a result, and its 95% Wilson interval."""
    counts = {"cases": cases, "passed": passed, "failed": failed, "no_result": cases - passed - failed}
    if not (tried := passed + failed):
        return counts | {"pass_rate": None, "interval": None}
    rate, spread = passed / tried, _Z**2 / tried
    middle = (rate + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (rate * (1 - rate) + spread / 4)) / (1 + spread)
    return counts | {"pass_rate": rate, "interval": [max(0, middle - half), min(1, middle + half)]}


def classification(truth: Sequence[str], predicted: Sequence[str | None]) -> dict[str, Any]:
    """Precision, recall and F1 of each label, and their plain mean. None stands for an answer that is no label."""
    pairs, wanted, given = Counter(zip(truth, predicted, strict=True)), Counter(truth), Counter(predicted)
    labels = sorted({*truth, *filter(None, predicted)})
    by_label = {
        label: {
            "precision": pairs[label, label] / (given[label] or 1),
            "recall": pairs[label, label] / (wanted[label] or 1),
            "f1": 2 * pairs[label, label] / (wanted[label] + given[label]),
            "cases": wanted[label],
        }
        for label in labels
    }
    return {
        **{name: sum(row[name] for row in by_label.values()) / len(labels) for name in ("precision", "recall", "f1")},
        "by_label": by_label,
        "confusion": {label: {other: pairs[label, other] for other in labels} for label in labels},
        "no_label": {label: pairs[label, None] for label in labels},
    }


def auc_roc(positive: pl.Series, scores: pl.Series) -> float | None:
    """The chance that a positive case scores above a negative one, with ties counted half."""
    found = int(positive.sum())
    if not 0 < found < len(positive):
        return None
    ranks = float(scores.rank("average").filter(positive).sum())
    return (ranks - found * (found + 1) / 2) / (found * (len(positive) - found))
