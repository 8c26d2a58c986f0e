"""What a change log still knows of its erased cases: enough to keep them out, and the other cases in their sets."""

from collections.abc import Collection
from functools import cached_property

import msgspec
import polars as pl

from caseline.core.base import cells, words
from caseline.core.model import gists, sketches
from caseline.core.model.shape import Shape
from caseline.datasets.copies import among
from caseline.store.history import SOURCE_DIGEST, Fill, History, as_they_are


class Remains(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the `erase` row of a case records. None of it is content."""

    peers: dict[int, dict[str, int]] = {}
    """For each of the case's rows and each column that splits go by, a row that had the same value."""
    near: dict[str, list[str]] = {}
    """For each of its twin keys, those of its near-duplicates and paraphrases, if splits group them."""
    images: tuple[str, ...] = ()
    """The references of its images."""
    sketch: tuple[str, ...] = ()
    """Hashes that know its input again after a small correction."""


class Erased:
    """The erased cases of one history. It is false if there is none."""

    def __init__(self, history: History) -> None:
        self._history = history

    def __bool__(self) -> bool:
        return not self._history.erasures.is_empty()

    @property
    def ids(self) -> pl.Series:
        return self._history.erasures["id"]

    @cached_property
    def remains(self) -> Remains:
        """Those of all erased cases together."""
        each = [msgspec.json.decode(text, type=Remains) for text in self._history.erasures["remains"].drop_nulls()]
        near: dict[str, list[str]] = {}
        for remains in each:
            for twin, others in remains.near.items():
                near.setdefault(twin, []).extend(others)
        return Remains(
            peers={seq: peers for remains in each for seq, peers in remains.peers.items()},
            near=near,
            images=tuple(sorted({image for remains in each for image in remains.images})),
            sketch=tuple({hashed for remains in each for hashed in remains.sketch}),
        )

    @property
    def links(self) -> pl.DataFrame:
        """Each erased `twin` with each `other` that it matched, since no search can read it any more."""
        rows = [(twin, other) for twin, others in self.remains.near.items() for other in others]
        return pl.DataFrame(rows, {"twin": pl.String, "other": pl.String}, orient="row")

    def peer(self, seq: int, column: str) -> int | None:
        """The row whose value in a column a row stands for. It is an erased one if no other had the value."""
        while seq in self.remains.peers:
            peer = self.remains.peers[seq].get(column)
            if peer is None or peer == seq:
                return peer
            seq = peer
        return seq

    def without(self, rows: pl.DataFrame, owner: str | None = None, fill: Fill = as_they_are) -> pl.DataFrame:
        """Rows of a source, less those that would bring an erased case back. They need `id`, `twin` and `digest`.

        A row with an erased case's input stays only if it is a case that is there already, as a twin may be.
        With an `owner`, that must be a case of this source. Of typed rows, those go too that are an erased input
        with a small correction, or the start of one at the end of a file.
        """
        if not self:
            return rows
        cases = self._history.rows.filter(pl.col("id").is_not_null())
        logged = cases.select("id", "twin", "digest", "owner", given=SOURCE_DIGEST).collect()
        erased, living = logged.filter(among("id", self.ids)), logged.filter(~among("id", self.ids))
        erased_digests = pl.concat([erased["digest"], erased["given"]])
        rows = self.without_corrected(rows, living, fill)
        living = living.filter(pl.col("owner") == owner if owner else pl.col("owner").is_not_null())

        numbered = rows.select("id", "twin", "digest").with_row_index("place").filter(~among("id", self.ids))
        is_suspect = among("twin", erased["twin"]) | among("digest", erased_digests)
        suspects = numbered.filter(is_suspect)
        named = suspects.drop_nulls("id").join(living, on=["id", "twin"], how="semi", nulls_equal=True)
        unnamed = _as_many_as_live(suspects.filter(pl.col("id").is_null()), living, erased_digests)
        places = pl.concat([numbered.filter(~is_suspect)["place"], named["place"], unnamed["place"]])
        return rows if len(places) == rows.height else rows[places.sort()]

    def without_corrected(self, rows: pl.DataFrame, living: pl.DataFrame, fill: Fill) -> pl.DataFrame:
        """Typed rows, less those that the sketches know. One with the `id` or `twin` of a living case stays."""
        if not self.remains.sketch or "file" not in rows.columns:
            return rows
        numbered = rows.with_row_index("place").with_columns(is_last=pl.col("row") == pl.col("row").max().over("file"))
        new = numbered.filter(~among("twin", living["twin"]), ~among("id", living["id"]))
        if new.is_empty():
            return rows
        said, sketch = _gists(fill(new)["input"], self._history), set(self.remains.sketch)
        cut_short = [place for place in sketches.begun(said, sketch) if new["is_last"][place]]
        recognised = new["place"].gather([*sketches.recognised(said, sketch), *cut_short])
        return numbered.filter(~among("place", recognised)).select(rows.columns) if len(recognised) else rows


def sketches_of(history: History, ids: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The sketch of each case that is about to be erased, of every input that it has had."""
    rows = history.rows.filter(pl.col("id").is_in(list(ids))).select("id", "input", "base").collect()
    given = rows.select("id", input=pl.col("base").str.json_path_match("$.input"))
    going = pl.concat([rows.drop("base"), given]).drop_nulls().unique()
    if going.is_empty():
        return {}
    others = history.latest(["input", "removed"]).filter(~pl.col("removed"), ~pl.col("id").is_in(list(ids)))
    said = pl.concat(_gists(pl.Series([text]), history) for text in going["input"])
    staying = _gists(others["input"], history) if others.height else said.clear()
    return sketches.of_each(going["id"], said, staying)


def _gists(inputs: pl.Series, history: History) -> pl.DataFrame:
    """The inputs all have the keys of the first, which need not be the dataset's present ones."""
    tools = (history.state.shape or Shape()).tools
    return gists.of(inputs, Shape(tuple(sorted(cells.split(inputs[0]))), tools=tools))


def left_out_notice(number: int) -> str:
    rows = words.count(number, "row is", "rows are")
    return f"{rows} left out, for having the id or the input of an erased case. Take such rows out of the source too."


def _as_many_as_live(rows: pl.DataFrame, living: pl.DataFrame, erased_digests: pl.Series) -> pl.DataFrame:
    """Of rows without an id, one for each living case with their input. Those that it was loaded from come first."""
    rows = rows.with_columns(is_known=among("digest", living["given"]))
    rows = rows.filter(pl.col("is_known") | ~among("digest", erased_digests))
    room = living.group_by("twin").agg(room=pl.col("id").n_unique())
    rows = rows.join(room, on="twin", nulls_equal=True).sort("is_known", "place", descending=[True, False])
    return rows.filter(pl.int_range(pl.len()).over("twin") < pl.col("room"))
