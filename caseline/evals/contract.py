"""Tries a user's function and metric on the contract samples, before a whole run is spent on them."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from caseline.core.base import cells, words
from caseline.core.model.case import Case
from caseline.datasets import listing
from caseline.datasets.listing import as_cases
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.split import split

Function = Callable[[Mapping[str, Any]], Any]
Metric = Callable[[Case, Any], Any]


def samples(snapshot: Snapshot) -> pl.DataFrame:
    """The cases to try, as a run would serve them."""
    chosen = pl.DataFrame({"id": split(snapshot).contract_samples})
    return listing.self_contained(snapshot, chosen.join(snapshot.index, on="id", maintain_order="left"))


def check(cases: pl.DataFrame, function: Function, metric: Metric | None) -> dict[str, str | None]:
    """What broke on each sample, or None."""
    return {case.id: _try(case, function, metric) for case in as_cases(cases)}


def _try(case: Case, function: Function, metric: Metric | None) -> str | None:
    try:
        answer = function(case.input)
    except Exception as error:  # noqa: BLE001 - whatever the user's code raises is the finding.
        return f"The function raised {_named(error)}. It is called with the input: {words.listing(case.input)}."
    if answer is None:
        return "The function returned None. It must return the answer."
    try:
        cells.dumps(answer)
    except (TypeError, UnicodeError):
        return f"The function returned a {type(answer).__name__}. It must return text or other JSON."
    if metric is None:
        return None
    try:
        verdict = metric(case, answer)
    except Exception as error:  # noqa: BLE001
        return f"The metric raised {_named(error)}. It is called with the case and the answer."
    if isinstance(verdict, np.bool_) or (isinstance(verdict, Real) and math.isfinite(verdict)):
        return None
    return f"The metric returned {words.shorten(repr(verdict), 60)}. It must return true, false or a finite number."


def _named(error: Exception) -> str:
    return f"{type(error).__name__}: {words.shorten(str(error), 200).rstrip('.')}"
