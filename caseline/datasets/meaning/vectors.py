"""A dataset's embeddings: one vector for each input, under its twin key."""

import logging
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from caseline.core.base.errors import SettingsError
from caseline.core.model.near.tokens import Array
from caseline.core.model.near.words import texts
from caseline.core.model.shape import Shape
from caseline.datasets.meaning.encoder import Encoder
from caseline.store.embeddings import Embeddings
from caseline.store.layout import DatasetFolder
from caseline.store.memory import MEMORY

Inputs = Callable[[pl.DataFrame], pl.Series]
"""Gives the `input` of some cases. It is asked only for those that have no vector yet."""

_AT_ONCE = 2000
"""How many inputs are embedded between two commits, and so the most that an interruption costs."""

_UNSAVED = "unsaved vectors"
"""What this process has embedded for a read or a dry run, by model and twin key. The step need not do it again."""

progress = logging.getLogger("caseline.progress")


class Vectors:
    """The vectors of one model. Only `store` and `store_unsaved` write."""

    def __init__(self, folder: DatasetFolder, encoder: Encoder, shape: Shape) -> None:
        if shape.images:
            raise SettingsError("`embeddings` reads text, and this dataset's inputs have images. Remove the setting.")
        self._table, self._encoder, self._shape = Embeddings(folder), encoder, shape

    @property
    def warnings(self) -> list[str]:
        """What the model left open, once it has embedded something."""
        return self._encoder.warnings

    def of(self, cases: pl.DataFrame, inputs: Inputs) -> Array:
        """A row for each case, which needs a `twin`. What is not stored is embedded in memory."""
        model = self._model_for(cases)
        known = [self._table.of_model(model).collect(), *self._embed(self._lacking(cases, model), model, inputs)]
        in_order = cases.select("twin").join(pl.concat(known).unique("twin"), on="twin", maintain_order="left")
        return _as_array(in_order["vector"])

    def stored(self, twins: pl.Series, cases: pl.DataFrame) -> tuple[pl.Series, Array]:
        """Those of the twin keys that have a stored vector of the model for `cases`, and the vectors."""
        rows = self._table.of_model(self._model_for(cases)).filter(pl.col("twin").is_in(twins.implode())).collect()
        rows = rows.unique("twin", keep="first", maintain_order=True)
        return rows["twin"], _as_array(rows["vector"])

    def stamp(self, cases: pl.DataFrame) -> tuple[str, str | None]:
        """It stays the same for as long as the vectors of the cases do."""
        return self._model_for(cases), self._table.token()

    def store(self, cases: pl.DataFrame, inputs: Inputs) -> tuple[str, int]:
        """Store the vectors that are missing, and drop those of other models. Returns the model, and their number."""
        model = self._model_for(cases)
        lacking = self._lacking(cases, model)
        self._table.drop_others(model)
        for batch in self._embed(lacking, model, inputs):
            self._table.add(self._encoder.name, model, batch)
        MEMORY.forget(_UNSAVED)
        return model, lacking.height

    def store_unsaved(self, cases: pl.DataFrame) -> None:
        """Keep what this process has embedded of cases that are now stored, for a step that runs in another."""
        for model, vectors in list(MEMORY.notes(_UNSAVED).items()):
            if model == self._encoder.identity:
                own = _frame(vectors).join(self._lacking(cases, model), on="twin", how="semi")
                self._table.add(self._encoder.name, model, own)

    def _model_for(self, cases: pl.DataFrame) -> str:
        """A model of the hub is not fetched while the stored vectors cover the cases."""
        last = None if self._encoder.is_local else self._table.last_model(self._encoder.name)
        return last if last and self._lacking(cases, last).is_empty() else self._encoder.identity

    def _lacking(self, cases: pl.DataFrame, model: str) -> pl.DataFrame:
        stored = self._table.of_model(model).select("twin").collect()
        distinct = cases.drop_nulls("twin").unique("twin", keep="first", maintain_order=True)
        return distinct.join(stored, on="twin", how="anti", maintain_order="left")

    def _embed(self, cases: pl.DataFrame, model: str, inputs: Inputs) -> Iterator[pl.DataFrame]:
        unsaved = MEMORY.notes(_UNSAVED).setdefault(model, {}) if cases.height else {}
        for start in range(0, cases.height, _AT_ONCE):
            batch = cases.slice(start, _AT_ONCE)
            new = batch.filter(pl.Series([twin not in unsaved for twin in batch["twin"]]))
            if new.height:
                progress.info(f"embeddings: {start:,} of {cases.height:,} inputs")
                vectors = self._encoder.encode(texts(inputs(new), self._shape).to_list())
                unsaved.update(zip(new["twin"], (row.astype("<f4").tobytes() for row in vectors), strict=True))
            yield _frame({twin: unsaved[twin] for twin in batch["twin"]})


def _as_array(vectors: pl.Series) -> Array:
    if vectors.is_empty():
        return np.zeros((0, 0), np.float32)
    return vectors.bin.reinterpret(dtype=pl.Array(pl.Float32, len(vectors[0]) // 4)).to_numpy()


def _frame(vectors: dict[str, bytes]) -> pl.DataFrame:
    return pl.DataFrame(
        {"twin": list(vectors), "vector": list(vectors.values())}, {"twin": pl.String, "vector": pl.Binary}
    )
