"""Finds the case that a row without an id continues, although its input has been corrected."""

from collections.abc import Callable, Iterable

import polars as pl

from caseline.core.base import cells
from caseline.core.model import gists, ids
from caseline.core.model.gists import GIST
from caseline.core.model.shape import Shape
from caseline.datasets.copies import among
from caseline.datasets.inputs import under_keys
from caseline.store.history import History

Inputs = Callable[[], Iterable[pl.Series]]
_MOST_PAIRS = 1_000_000
"""Up to so many, every row is compared with every case. Beyond, only those that have something in common."""
_ENDS = (8, 20)
_MOST_CHANGED = 24
_SLIP = 2
_LEAST_LENGTH, _LEAST_PART, _LEAST_WITH_OTHER_NUMBERS = 6, 12, 20

_OLD = pl.col("gist_old")
_SHORTER = pl.min_horizontal(GIST.str.len_chars(), _OLD.str.len_chars()).cast(pl.Int64)
_LONGER = pl.max_horizontal(GIST.str.len_chars(), _OLD.str.len_chars()).cast(pl.Int64)
_DISTANCE = pl.col("distance")
_SAME_NUMBERS = pl.col("numbers") == pl.col("numbers_old")
_SAME_ANSWER = (pl.col("expected") == pl.col("expected_old")).fill_null(True)
_SAME_ROW = (pl.col("row") == pl.col("row_old")).fill_null(False) & pl.col("listed")


def of_rows(rows: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Rows as `match` takes them. They need `place`, `input`, `expected`, `row` and `is_last`."""
    return rows.select("place", "expected", "row", "is_last").hstack(gists.of(rows["input"], shape).drop("text"))


def of_cases(history: History, cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Stored cases as `match` takes them: with every input that each has had, or that its source has given."""
    content = ["input", "expected"]
    logged = history.rows.filter(among("id", cases["id"])).select("seq", "id", *content, "base", "source").collect()
    given = logged.with_columns(pl.col("base").str.json_path_match(f"$.{name}").alias(name) for name in content)
    both = pl.concat([logged, given]).drop_nulls("input").sort("seq", maintain_order=True)
    both = both.unique(["id", *content], keep="last", maintain_order=True)
    both = both.join(cases.select("id", "twin", "listed", "holdout"), on="id", maintain_order="left")
    row = cells.member(both["source"], "row").cast(pl.Int64, strict=False)
    said = gists.of(under_keys(both["input"], shape, history), shape).drop("text")
    return both.select("id", "twin", "expected", "listed", "holdout", row=row).hstack(said)


def match(rows: pl.DataFrame, cases: pl.DataFrame, others: Inputs, shape: Shape) -> pl.DataFrame:
    """For each row's `place`: the twin key of the closest case as its `kin`, and the `id` of the case that it is.

    A row is a case if little has changed. One that is too unlike for that must still not land on the other side of a
    split. `others` gives the inputs of all the load's rows, which tell whether a text is a template for numbers.
    """
    rows, cases = rows.filter(GIST != "").with_columns(id=pl.lit(None, pl.String)), cases.filter(GIST != "")
    for keys in (["gist", "numbers", "expected"], ["gist", "numbers"]):
        rows = ids.pair(rows, cases.filter(~among("id", rows["id"])).unique(["id", *keys], maintain_order=True), keys)
        rows = rows.with_columns(id=pl.when(pl.col("id").is_first_distinct()).then("id"))
    exact = rows.select("place", "id").join(cases.select("id", kin="twin").unique("id"), on="id")
    waiting, cases = rows.filter(pl.col("id").is_null()).drop("id"), cases.filter(~among("id", exact["id"]))
    if waiting.is_empty() or cases.is_empty():
        return exact
    pairs = _close_pairs(waiting, cases)
    pairs = pairs.with_columns(is_same=_is_corrected() | _is_cut_short() | _has_corrected_number(pairs, others, shape))
    pairs = pairs.filter(pl.col("is_same") | (_SAME_NUMBERS & (_DISTANCE <= _SHORTER // 4)))
    return pl.concat([exact, _best(pairs)])


def variants(rows: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """The `place` of each row that differs by a slip from a case which stays, with that case's twin key as `kin`."""
    pairs = _close_pairs(rows.with_columns(is_last=False), cases.with_columns(listed=False))
    pairs = pairs.filter(_is_corrected(), _DISTANCE <= _SLIP).sort(_DISTANCE, ~pl.col("holdout"), "id")
    return pairs.unique("place", keep="first").select("place", kin="twin")


def _is_corrected() -> pl.Expr:
    """A few characters have changed, or words were added at one end. With another answer too, only a slip counts."""
    is_part = (_DISTANCE == _LONGER - _SHORTER) & (_SHORTER >= _LEAST_PART) & (3 * _SHORTER >= 2 * _LONGER)
    is_close = (_SHORTER >= _LEAST_LENGTH) & (_DISTANCE <= 1 + _SHORTER // 12)
    is_slip = pl.min_horizontal(_SHORTER // 25, _SLIP) >= _DISTANCE
    has_more_words = is_part & (_overlap(GIST, _OLD) | _overlap(_OLD, GIST))
    return _SAME_NUMBERS & (_DISTANCE <= _MOST_CHANGED) & (is_slip | (_SAME_ANSWER & (is_close | has_more_words)))


def _overlap(whole: pl.Expr, part: pl.Expr) -> pl.Expr:
    return whole.str.starts_with(part) | whole.str.ends_with(part)


def _is_cut_short() -> pl.Expr:
    """The last row of a file that was read while it was being written, or that row once it is whole."""
    is_cut = pl.col("is_last") & pl.col("listed") & _OLD.str.starts_with(GIST)
    was_cut = pl.col("expected_old").is_null() | ((_SHORTER >= _LEAST_PART) & _SAME_ANSWER)
    keeps_numbers = (pl.col("numbers") + " ").str.starts_with(pl.col("numbers_old") + " ") | (
        pl.col("numbers_old") == ""
    )
    return is_cut | (_SAME_ROW & was_cut & keeps_numbers & GIST.str.starts_with(_OLD))


def _has_corrected_number(pairs: pl.DataFrame, others: Inputs, shape: Shape) -> pl.Expr:
    """Another number makes another case if any other row has the same words around its own."""
    is_slip = ~_SAME_NUMBERS & _SAME_ANSWER & (_DISTANCE <= _SLIP) & (_SHORTER >= _LEAST_WITH_OTHER_NUMBERS)
    if pairs.filter(is_slip).is_empty():
        return pl.lit(False)
    bare = GIST.str.replace_all(gists.DIGITS, "")
    doubtful = pairs.filter(is_slip).select(bare)["gist"]
    alike = (gists.of(some, shape).select(bare).filter(among("gist", doubtful)) for some in others())
    templates = pl.concat(alike).filter(GIST.is_duplicated())["gist"]
    is_alone = pl.col("id").filter(is_slip).n_unique().over("place") == 1
    return is_slip & is_alone & ~bare.is_in(templates.implode())


def _close_pairs(rows: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """Rows beside the cases that they may be, with the `distance` of their gists. The case's columns end in `_old`."""
    from rapidfuzz import distance, process  # Most loads correct nothing.

    ends = _candidates(rows, cases)
    old = cases.rename({name: f"{name}_old" for name in ("expected", "row", "gist", "numbers")})
    new_gists, old_gists = rows["gist"].to_numpy()[ends["new"]], cases["gist"].to_numpy()[ends["old"]]
    # This distance is quick for long texts. It counts a swap of two characters twice, and the next one does not.
    rough = process.cpdist(new_gists, old_gists, scorer=distance.Levenshtein.distance, score_cutoff=_MOST_CHANGED)
    pairs = rows[ends["new"]].hstack(old[ends["old"]]).with_columns(distance=pl.Series(rough, dtype=pl.Int64))
    is_close = (_DISTANCE <= _MOST_CHANGED) & (_DISTANCE <= _SLIP + _SHORTER // 2)
    close, far = pairs.filter(is_close), pairs.filter(~is_close, _is_cut_short())
    exact = process.cpdist(close["gist"].to_list(), close["gist_old"].to_list(), scorer=distance.OSA.distance)
    return pl.concat(
        [close.with_columns(distance=pl.Series(exact, dtype=pl.Int64)), far.with_columns(distance=_LONGER)]
    )


def _candidates(rows: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """The places, `new` and `old`, of pairs that share a key. The keys that give fewest pairs are used first."""

    def keyed(frame: pl.DataFrame, name: str) -> pl.DataFrame:
        frame = frame.with_row_index(name)
        keys = [pl.lit(""), "#" + pl.col("numbers"), "@" + pl.col("row").cast(pl.String)]
        keys += [mark + end for n in _ENDS for mark, end in (("<", GIST.str.head(n)), (">", GIST.str.tail(n)))]
        # A slip leaves one end of a long text alone. Two short texts are equal once each has lost a character.
        short = frame.filter(GIST.str.len_chars() <= 2 * max(_ENDS) + _SLIP).select(name, "gist")
        short = short.with_columns(place=pl.int_ranges(GIST.str.len_chars() + 1)).explode("place")
        place = pl.col("place")
        slips = short.select(name, key="=" + GIST.str.head(place) + GIST.str.slice(place + 1))
        return pl.concat([slips, *(frame.select(name, key=key) for key in keys)])

    new, old = keyed(rows, "new"), keyed(cases, "old")
    sizes = new.group_by("key").len().join(old.group_by("key").len(), on="key")
    sizes = sizes.select("key", pairs=pl.col("len").cast(pl.Int64) * pl.col("len_right")).sort("pairs", "key")
    affordable = sizes.filter(pl.col("pairs").cum_sum() <= _MOST_PAIRS)["key"]
    return new.filter(among("key", affordable)).join(old, on="key").select("new", "old").unique()


def _best(pairs: pl.DataFrame) -> pl.DataFrame:
    """The closest pairs first, each row and each case once. In doubt the holdout wins, so that none of it gets out."""
    is_far = pl.when(_is_cut_short() & _SAME_ROW).then(_SLIP).otherwise(_DISTANCE)
    rivals = pl.len().over("place", "distance")  # A row with only one case so close has the first claim to it.
    ranked = pairs.sort(is_far, ~_SAME_ANSWER, ~_SAME_ROW, rivals, ~pl.col("holdout"), "place", "id")
    chosen: dict[int, str] = {}
    taken: set[str] = set()
    for place, case_id in ranked.filter("is_same").select("place", "id").iter_rows():
        if place not in chosen and case_id not in taken:
            chosen[place] = case_id
            taken.add(case_id)
    best = pl.col("place").replace_strict(chosen, default=None, return_dtype=pl.String)
    firsts = ranked.unique("place", keep="first", maintain_order=True)
    return firsts.select("place", id=best, kin="twin")
