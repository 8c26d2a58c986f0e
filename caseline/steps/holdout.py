"""The cases of the pinned version, by side."""

from caseline.base import hashing
from caseline.dataset.snapshot import Snapshot, Tally
from caseline.settings.options import Options
from caseline.steps import figures
from caseline.steps.base import Step
from caseline.store.records import WHOLE, Figures, Outcome


class Holdout(Step):
    """Hashes each side apart, so that an edit in the holdout reruns nothing below."""

    name = "holdout"
    stage = "hold_out"
    partitions = ("dev", "holdout")
    logic = 2

    def settings(self) -> object:
        settings = self.dataset.settings
        return [bool(settings.trace_sources), settings.grade, settings.answers]

    def build(self, options: Options) -> Outcome:
        snapshot = Snapshot(self.dataset, self.upstream.pinned)
        sides = {name: snapshot.index.filter(holdout=name == "holdout") for name in self.partitions}
        common = [snapshot.history.created_at, snapshot.shape, snapshot.mode, snapshot.pins]
        versions = {
            name: hashing.of_values(common, figures.content_hash(index.sort("id"), "ready", "withheld"))
            for name, index in sides.items()
        }
        shown: dict[str, Figures] = {}
        for name, index in sides.items():
            shown[name] = {"dagster/partition_row_count": index.height, **Tally.of(index).counts}
        shown["dev"] |= figures.of_dev(snapshot, sides["dev"])
        sizes = {name: index.height for name, index in sides.items()}
        shown[WHOLE] = figures.of_whole(snapshot, snapshot.index.height) | sizes | Tally.of(snapshot.index).counts
        shown[WHOLE]["holdout_share"] = snapshot.state.share
        return Outcome(
            versions={WHOLE: versions["dev"], **versions},  # Nothing below reads the holdout.
            summary=", ".join(f"{index.height:,} {name}" for name, index in sides.items()),
            figures=shown,
            pinned=snapshot.version,
        )
