"""The three signs of a wrong answer. Each gives cases with a `better` answer, a `score` from 0 to 1 and a `reason`.

The cases that they look at have `id`, `twin` and `answer`, which is the expected answer as text.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from caseline.core.base import cells
from caseline.core.model import final_answers, fingerprints
from caseline.core.model.near.tokens import Array
from caseline.core.model.near.words import texts
from caseline.core.settings.grading import Policy
from caseline.datasets import likeness
from caseline.datasets.snapshot import Snapshot
from caseline.evals.suspects import similar
from caseline.evals.trials import TrialLog
from caseline.ingest.rows import labels
from caseline.store.history import MAKES_VERSION
from caseline.store.ledger import Ledger
from caseline.store.memory import MEMORY

SIGN = {"id": pl.String, "better": pl.String, "score": pl.Float64, "reason": pl.String}
_LEAST_RUNS = 2
_LEAST_OTHERS = 3
"""A label with fewer other cases has no pattern for a case to be at odds with."""
_LEAST_KAPPA = 0.2
"""How far beyond chance similar cases must predict the labels, for a miss to mean anything."""


def twins(cases: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """Twins that disagree. Of a majority nobody is suspected, and in a tie all are, by half."""
    differing = cases.filter(pl.col("answer").n_unique().over("twin") > 1)
    # Answers that the graders take for the same are given one spelling.
    differing = differing.with_columns(key=final_answers.keys(differing["answer"], policy))
    differing = differing.with_columns(pl.col("answer").min().over("twin", "key"))
    counts = differing.group_by("twin", "answer").agg(number=pl.len(), first=pl.col("id").min())
    rivals = counts.join(counts.select("twin", better="answer", against="number", other="first"), on="twin")
    rivals = rivals.filter(pl.col("answer") != pl.col("better"), pl.col("against") >= pl.col("number"))
    strongest = rivals.sort("against", "better", descending=[True, False]).unique(["twin", "answer"], keep="first")
    own, against = pl.col("number"), pl.col("against")
    one = pl.format("Its twin {} has another answer.", "other")
    several = pl.format("{} of its twins, such as {}, have another answer.", "against", "other")
    return differing.join(strongest, on=["twin", "answer"]).select(
        "id",
        "better",
        score=pl.when(against > own).then(1 - 0.1 * own / against).otherwise(0.5),
        reason=pl.when(against > 1).then(several).otherwise(one),
    )


def runs(snapshot: Snapshot, cases: pl.DataFrame, known_labels: list[str]) -> pl.DataFrame:
    """Cases that every run fails with the same other answer. A run counts if the case was then as it is now."""
    dataset = snapshot.dataset
    pinned = [(run.id, run.version) for run in Ledger(dataset.project.store).runs(dataset.key)]
    if len(pinned) < _LEAST_RUNS:
        return pl.DataFrame(schema=SIGN)
    trials = (
        TrialLog(dataset.folder).scan().select("run", "passed", id="case_id", given=pl.coalesce("predicted", "answer"))
    )
    results = trials.collect().join(
        pl.DataFrame(pinned, {"run": pl.String, "pinned": pl.Int64}, orient="row"), on="run"
    )
    results = results.join(_unchanged_since(snapshot), on="id").filter(pl.col("pinned") >= pl.col("since"))
    results = results.with_columns(
        given=cells.decode(pl.lit(labels.renamed(results["given"], dataset.settings.renamed_labels)))
    )
    policy = replace(snapshot.policy, labels=tuple(known_labels))
    spelled = dict(zip(_keys(pl.Series(known_labels, dtype=pl.String), policy), known_labels, strict=True))
    results = results.filter(~pl.col("passed").any().over("id"), pl.col("run").n_unique().over("id") >= _LEAST_RUNS)
    results = results.with_columns(
        given=final_answers.of(results["given"], policy), plain=_keys(results["given"], policy)
    )
    failing = results.group_by("id").agg(
        pl.col("given").str.strip_chars().min(),
        pl.col("plain").first(),
        number=pl.col("run").n_unique(),
        is_same=pl.col("plain").n_unique() == 1,
    )
    failing = failing.filter("is_same", pl.col("plain") != "").join(cases, on="id")
    failing = failing.filter(pl.col("plain") != _keys(failing["answer"], policy))
    # Where the answers are labels, any other reply, such as a refusal, says nothing of the label.
    better = (
        pl.col("plain").replace_strict(spelled, default=None, return_dtype=pl.String) if spelled else pl.col("given")
    )
    return failing.select(
        "id",
        better=better,
        score=1 - 0.5 / pl.col("number"),
        reason=pl.format("All {} runs failed it with the same other answer.", "number"),
    ).drop_nulls("better")


def similar_cases(snapshot: Snapshot, cases: pl.DataFrame, notices: list[str], *, holdout: bool) -> pl.DataFrame:
    """Labels at odds with similar cases. Twins count once, and do not vouch for each other."""
    inputs = _distinct_inputs(cases)
    names = inputs["answer"].unique().sort()
    if len(names) < 2:
        return pl.DataFrame(schema=SIGN)
    given = names.search_sorted(inputs["answer"]).to_numpy().astype(np.int64)
    support = _judges(snapshot, inputs, holdout=holdout).support(given)
    best = support.argmax(axis=1)
    has_support = support[np.arange(len(best)), best] > 0
    if _kappa(given, best, has_support) < _LEAST_KAPPA:
        notices.append("Similar inputs do not tend to share a label here, so no case is suspected for that.")
        return pl.DataFrame(schema=SIGN)
    judged = cases.join(inputs.select("twin").with_row_index("row"), on="twin")
    judged = judged.filter(pl.col("answer").is_in(names.implode()))
    rows, own = judged["row"].to_numpy(), names.search_sorted(judged["answer"]).to_numpy().astype(np.int64)
    share = support[rows, own]
    # It nears 1 as the label's own support falls, and leaves room above for twins that are outvoted.
    score = 0.9 * (1 - np.maximum(share, 0)) - 0.05 * np.minimum(share, 0)
    is_rare = np.bincount(given)[own] <= _LEAST_OTHERS
    suspects = judged.select(
        "id", better=names[best[rows]], score=np.where(is_rare, score / 2, score).astype(np.float64)
    )
    is_odd = (best[rows] != own) & has_support[rows] & (score > 0)
    return suspects.filter(is_odd).with_columns(reason=pl.lit("Similar cases have another label."))


def _distinct_inputs(cases: pl.DataFrame) -> pl.DataFrame:
    """Each `twin` with its commonest `answer`. Its text is that at `seq`, of the case with the lowest id."""
    firsts = cases.sort("twin", "id").unique("twin", keep="first", maintain_order=True)
    repeated = cases.filter(pl.col("twin").is_duplicated()).group_by("twin").agg(pl.col("answer").mode().min())
    return firsts.select("twin", "answer", "seq").update(repeated, on="twin").sort("twin")


def _judges(snapshot: Snapshot, inputs: pl.DataFrame, *, holdout: bool) -> similar.Judges:
    """The same ones for as long as only labels change, as when someone works through the list."""
    dataset, shape = snapshot.dataset, snapshot.shape
    content = snapshot.fetch(inputs, ["input"]).select("twin", "input")
    embeddings = likeness.vectors(dataset, shape) if dataset.settings.embeddings else None
    folder = dataset.derived / "suspects" / ("both sides" if holdout else "dev")

    def new_judges() -> similar.Judges:
        vectors = embeddings.of(content, lambda some: some["input"]) if embeddings else None
        return similar.Judges(content["twin"], texts(content["input"], shape), vectors, folder)

    stamp = folder, shape, fingerprints.of_rows(content), embeddings and embeddings.stamp(content)
    return MEMORY.recall("judges of labels", stamp, new_judges)


def _kappa(given: Array, best: Array, judged: Array) -> float:
    given, best = given[judged], best[judged]
    if not len(given):
        return 0
    size = max(given.max(), best.max()) + 1
    chance = float(np.bincount(given, minlength=size) @ np.bincount(best, minlength=size)) / len(given) ** 2
    return (float((given == best).mean()) - chance) / (1 - chance) if chance < 1 else 0


def _unchanged_since(snapshot: Snapshot) -> pl.DataFrame:
    """The version since which each case has had its input and its answer."""
    rows = snapshot.history.rows.filter(MAKES_VERSION).select("id", "version", "twin", "expected").collect()
    same = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()).over("id") for name in ("twin", "expected"))
    return rows.sort("version").filter(~same).group_by("id").agg(since=pl.col("version").max())


def _keys(texts: pl.Series, policy: Policy) -> pl.Series:
    """An output that differs from a label only in letter case casts no doubt on it, even where that fails it."""
    return final_answers.keys(texts, policy).str.to_lowercase().str.strip_chars().str.strip_suffix(".")
