"""Embeds each input of the pinned version that has no vector yet."""

import msgspec

from caseline.core.base import hashing, words
from caseline.core.base.errors import SettingsError
from caseline.core.base.report import Report
from caseline.core.model import fingerprints
from caseline.core.settings.options import Options
from caseline.datasets import likeness
from caseline.datasets.snapshot import Snapshot
from caseline.operations.steps.base import Step
from caseline.store.records import WHOLE, Outcome


class EmbeddingsOutcome(Outcome, kw_only=True):
    """Also has the hash of the model's files."""

    model: str = msgspec.field(name="detail")


class Embed(Step):
    """Stores a vector for each input, those of the holdout too, since the checks compare both sides."""

    name = "embeddings"
    stage = "split"
    outcome_type = EmbeddingsOutcome
    outcome: EmbeddingsOutcome | None

    def settings(self) -> object:
        return self.dataset.settings.embeddings

    def outdated_by(self, options: Options) -> str | None:
        assert self.outcome is not None
        encoder = likeness.encoder(self.dataset)
        try:
            return "its model changed" if encoder.is_local and encoder.identity != self.outcome.model else None
        except SettingsError:  # The build will meet the same error, and report it.
            return "its model changed"

    def build(self, options: Options) -> EmbeddingsOutcome:
        snapshot = Snapshot(self.dataset, self.upstream.pinned)
        vectors = likeness.vectors(self.dataset, snapshot.shape)
        model, new = vectors.store(snapshot.index, lambda some: snapshot.fetch(some, ["input"])["input"])
        twins = snapshot.index.select("twin").drop_nulls().unique().sort("twin")
        figures = {"dagster/row_count": twins.height, "embedded": new, "model": self.dataset.settings.embeddings}
        return EmbeddingsOutcome(
            versions={WHOLE: hashing.of_values(model, fingerprints.of_rows(twins))},
            summary=f"{words.count(twins.height, 'input')}, {new:,} embedded now",
            figures={WHOLE: figures},
            pinned=snapshot.version,
            model=model,
            report=Report(warnings=vectors.warnings),
        )
