"""The cases of the pinned version, by side."""

import polars as pl

from caseline.core.base import hashing
from caseline.core.model import fingerprints
from caseline.core.settings.options import Options
from caseline.datasets import holdouts
from caseline.datasets.copies import among
from caseline.datasets.snapshot import Snapshot, Tally
from caseline.operations.steps import figures
from caseline.operations.steps.base import Step
from caseline.store.records import WHOLE, Figures, Outcome

_HASHED = ("id", "digest", "version", "ready", "withheld", "pin")


class Holdout(Step):
    """Hashes each side apart, so that a new answer in the holdout reruns nothing below."""

    name = "holdout"
    stage = "hold_out"
    partitions = ("dev", "holdout")
    logic = 3

    def settings(self) -> object:
        settings = self.dataset.settings
        return [bool(settings.trace_sources), settings.grade, settings.answers]

    def inputs(self, options: Options) -> dict[str, str]:
        others = holdouts.stamp(holdouts.of_others(self.dataset))
        return super().inputs(options) | ({"other holdouts": others} if others else {})

    def build(self, options: Options) -> Outcome:
        inputs, snapshot = self.inputs(options), Snapshot(self.dataset, self.upstream.pinned)
        sides = {name: snapshot.index.filter(holdout=name == "holdout") for name in self.partitions}
        common = [snapshot.history.created_at, snapshot.shape, snapshot.mode, snapshot.pins]
        versions = {
            name: hashing.of_values(common, fingerprints.of_rows(index.select(_HASHED).sort("id")))
            for name, index in sides.items()
        }
        shown: dict[str, Figures] = {}
        for name, index in sides.items():
            shown[name] = {"dagster/partition_row_count": index.height, **Tally.of(index).counts}
        sizes = {name: index.height for name, index in sides.items()}
        shown[WHOLE] = figures.of_whole(snapshot, snapshot.index.height) | sizes | Tally.of(snapshot.index).counts
        shown[WHOLE]["holdout_share"] = snapshot.state.share
        # Of a holdout, the split reads only the inputs, to keep their copies out of train.
        repeated = sides["dev"].filter(among("twin", snapshot.other_holdouts["twin"]))
        guarded = pl.concat([sides["holdout"], repeated]).select(pl.col("twin").sort())
        return Outcome(
            versions={WHOLE: hashing.of_values(versions["dev"], fingerprints.of_rows(guarded)), **versions},
            inputs=inputs,
            summary=", ".join(f"{index.height:,} {name}" for name, index in sides.items()),
            figures=shown,
            pinned=snapshot.version,
        )
