"""The table of a dataset's embeddings. A vector tells much of its text, so an erasure blanks it."""

import polars as pl

from caseline.store.layout import DatasetFolder
from caseline.store.log import Log, Schema

_ROW: Schema = {
    "name": pl.String,  # The model as the settings name it.
    "model": pl.String,  # The hash of its files.
    "twin": pl.String,
    "vector": pl.Binary,  # Little-endian float32.
}


class Embeddings(Log):
    """A row without a `twin` has been blanked."""

    def __init__(self, folder: DatasetFolder) -> None:
        super().__init__(folder.embeddings, _ROW, folder)

    def of_model(self, model: str) -> pl.LazyFrame:
        return self.scan().filter(pl.col("twin").is_not_null(), model=model).select("twin", "vector")

    def last_model(self, name: str) -> str | None:
        last = self.scan().filter(pl.col("name") == name).select("seq", "model").top_k(1, by="seq").collect()
        return last["model"][0] if last.height else None

    def add(self, name: str, model: str, vectors: pl.DataFrame) -> None:
        self.append(vectors.with_columns(name=pl.lit(name), model=pl.lit(model)))

    def drop_others(self, model: str) -> None:
        self.blank(pl.col("model") != model)

    def blank(self, which: pl.Expr) -> None:
        self.rewrite(which & pl.col("twin").is_not_null(), lambda rows: rows.with_columns(twin=None, vector=None))
