"""A holdout binds the whole project: which inputs of a dataset would give a holdout case away."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from caseline.core.base import cells, hashing
from caseline.core.base.errors import DamagedStoreError
from caseline.core.model import fingerprints
from caseline.core.model.shape import Shape
from caseline.datasets.context import DatasetContext
from caseline.datasets.copies import Copies, among
from caseline.datasets.inputs import Inputs, under_keys
from caseline.store.case_log import CaseLog
from caseline.store.history import Fill, History, as_they_are
from caseline.store.log import TIME, Schema
from caseline.store.memory import MEMORY

_OWN = ""
"""What `repeats` holds for the dataset's own holdout."""
_HELD: Schema = {"key": pl.String, "seq": pl.Int64, "twin": pl.String, "time": TIME, "is_copy": pl.Boolean}
_LEAST_FIELD = 20
"""A shorter value, such as a label, may be the input of another dataset by chance."""
_FEW_CHANGES = 1000
"""To look so few up in the log is quicker than to gather the holdouts."""
_TEXT = Shape(("text",))


def own_twins(history: History, version: int) -> pl.Series:
    """The twin keys of the dataset's own holdout cases, present or past."""
    rows = history.rows.filter(pl.col("version") <= version).select("seq", "id", "twin", "holdout")
    # An input that dev had first is not guarded for ever because a holdout case once passed through it.
    held = rows.filter("holdout").collect().sort("seq").with_columns(is_last=pl.col("id").is_last_distinct())
    present = held.filter("is_last")["twin"]
    passed_through = held.filter(~pl.col("is_last"), ~among("twin", present))["twin"]
    if passed_through.is_empty():
        return present.drop_nulls()
    firsts = rows.filter(among("twin", passed_through)).collect().sort("seq").unique("twin", keep="first")
    return pl.concat([present, firsts.filter("holdout")["twin"]]).drop_nulls()


def of_others(dataset: DatasetContext) -> pl.DataFrame:
    """The holdout inputs of the other datasets: the `key`, `seq`, `twin` and `time` of each, and if it `is_copy`."""
    store, held = dataset.project.store, [pl.DataFrame(schema=_HELD)]
    for key in store.dataset_keys():
        if key != dataset.key:
            with suppress(DamagedStoreError):  # It holds up no other, and `repeats` still guards its holdout.
                held.append(_held_in(key, CaseLog(store.folder(key))))
    return pl.concat(held)


def stamp(others: pl.DataFrame) -> str | None:
    """Changes with the other datasets' holdouts. None if they have none."""
    held = others.group_by("key").agg(pl.len(), pl.col("time").max().cast(pl.Int64)).sort("key")
    return hashing.of_values(held.rows()) if held.height else None


def guarded_twins(dataset: DatasetContext, history: History, version: int, others: pl.DataFrame) -> pl.Series:
    """The twin keys that would give any holdout case away. `others` is from `of_others`."""
    rows = history.rows.filter(pl.col("version") <= version)
    marks = rows.filter(pl.col("repeats").is_not_null()).select("twin", "repeats").collect()
    standing = [_OWN, *dataset.project.store.dataset_keys()] if marks.height else []
    guarded = [own_twins(history, version), marks.filter(pl.col("repeats").is_in(standing))["twin"]]
    if others.height:
        since = rows.filter(among("twin", others["twin"])).group_by("twin").agg(since=pl.col("time").min()).collect()
        # A case is not taken from its dataset because someone has copied it into a holdout.
        is_original = pl.col("is_copy") & (pl.col("since") < pl.col("time"))
        guarded.append(others.join(since, on="twin").filter(~is_original)["twin"])
    return pl.concat(guarded)


def marked(
    dataset: DatasetContext, history: History, changes: pl.DataFrame, shape: Shape, fill: Fill = as_they_are
) -> pl.DataFrame:
    """Set `repeats` where a change brings dev a near-copy of a holdout case, so that reads need no search."""
    if changes.height <= _FEW_CHANGES and changes["twin"].is_in(_known(history, changes).implode()).all():
        return changes  # As when an answer is edited.
    others = of_others(dataset)
    held = pl.concat([own_twins(history, history.version), changes.filter("holdout")["twin"]])
    if held.is_empty() and others.is_empty():
        return changes
    is_new = ~pl.col("holdout") & pl.col("twin").is_not_null() & ~among("twin", _known(history, changes))
    new = changes.filter(is_new)
    if new.is_empty():
        return changes
    marks = []
    if len(held):
        inputs = Inputs(dataset, history, shape, batch=changes, fill=fill, similarity=dataset.settings.similarity)
        near = among("twin", inputs.copies.around(held)) & ~among("twin", held)
        marks.append(pl.when(is_new & near).then(pl.lit(_OWN)))
    for (key,), theirs in others.group_by("key", maintain_order=True):
        repeated = _repeats_of(dataset, key, theirs, fill(new), shape)
        marks.append(pl.when(is_new & among("twin", repeated)).then(pl.lit(key)))
    return changes.with_columns(repeats=pl.coalesce(marks))


def _known(history: History, changes: pl.DataFrame) -> pl.Series:
    """The twin keys of the changes that the log has already."""
    return history.rows.select("twin").filter(among("twin", changes["twin"])).collect()["twin"]


def _repeats_of(dataset: DatasetContext, key: str, held: pl.DataFrame, new: pl.DataFrame, shape: Shape) -> pl.Series:
    """The twin keys of another dataset's holdout cases, and of the new cases that are near them or hold their text."""
    from caseline.core.model import near  # numpy is slow to import, and most commands need none.

    history = CaseLog(dataset.project.store.folder(key)).read()
    their_shape = history.state.shape or Shape()
    theirs = history.fetch(held, ["input"]).drop_nulls("input")
    theirs = theirs.with_columns(under_keys(theirs["input"], their_shape, history))
    # The two datasets may give one file's columns other roles.
    keys = [held["twin"], _fields(theirs, ["input"])["field"]]
    keys.append(_fields(new, ["input", "expected", "metadata"]).filter(among("field", held["twin"]))["twin"])
    if similarity := dataset.settings.similarity:
        both = pl.concat([_as_text(new, shape), _as_text(theirs, their_shape)]).unique("twin", maintain_order=True)
        copies = Copies.of(near.search(both, _TEXT, similarity, sample=pl.lit(True)))
        keys.append(copies.placeable(both["twin"]).around(held["twin"]))
    return pl.concat(keys)


def _fields(cases: pl.DataFrame, parts: Sequence[str]) -> pl.DataFrame:
    """Each case's `twin`, beside the twin key that each longer `field` of these parts would have as an input."""
    frames = [pl.DataFrame(schema={"twin": pl.String, "field": pl.String})]
    for part in parts:
        for name in cells.split(next(iter(cases[part].drop_nulls().head(1)), None)):
            values = cases.select("twin", cell=cells.member(cases[part], name))
            values = values.filter(pl.col("cell").str.len_bytes() >= _LEAST_FIELD)
            key = fingerprints.twin({name: fingerprints.input_text(pl.col("cell"))})
            frames.append(values.select("twin", field=key))
    return pl.concat(frames)


def _as_text(cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Inputs without their keys, which differ between datasets."""
    from caseline.core.model.near.words import texts  # As above.

    said = cases.select("twin", text=texts(cases["input"], shape))
    return said.select("twin", input=cells.pack({"text": cells.encode(pl.col("text"))}))


def _held_in(key: str, log: CaseLog) -> pl.DataFrame:
    token = log.token()
    if token is None:
        return pl.DataFrame(schema=_HELD)
    return MEMORY.recall(("holdout inputs", str(log.path)), token, lambda: _read_held(key, log.read()))


def _read_held(key: str, history: History) -> pl.DataFrame:
    rows = history.rows.filter("holdout").select("seq", "twin", "time", "source").collect().sort("seq")
    if rows.height:
        rows = rows.filter(among("twin", own_twins(history, history.version)), pl.col("twin").is_first_distinct())
    is_copy = cells.member(rows["source"], "case_id").is_not_null()
    return rows.with_columns(key=pl.lit(key), is_copy=is_copy).select(list(_HELD))
