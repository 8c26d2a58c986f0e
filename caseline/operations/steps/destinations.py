"""One dataset on a platform, kept equal to a set."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from caseline.core.base import hashing
from caseline.core.base.report import Report
from caseline.core.settings.options import Options
from caseline.core.settings.platforms import Destination, PlatformSource
from caseline.datasets.context import DatasetContext
from caseline.datasets.erased import Erased
from caseline.datasets.source_names import stable_names
from caseline.ingest import platforms
from caseline.operations.steps.base import Step
from caseline.operations.steps.raw_upload import RawUpload
from caseline.operations.steps.splits import Splits
from caseline.operations.steps.typed_cases import TypedCases
from caseline.store import records
from caseline.store.records import WHOLE, Outcome

if TYPE_CHECKING:
    from caseline.evals.pushing.pulled import Link
    from caseline.ingest.platforms.base import Platform

PREFIX = "destinations/"
COUNTS = ("added", "updated", "removed", "unchanged")


class Push(Step):
    """Sends what has changed. It waits for the gate, if there is one."""

    stage = "push"

    def __init__(
        self, dataset: DatasetContext, destination: Destination, splits: Splits, gates: Sequence[Step]
    ) -> None:
        super().__init__(dataset, [splits, *gates])
        self.destination, self.splits = destination, splits
        self.name = PREFIX + destination.name

    def settings(self) -> object:
        return self.destination.model_dump(mode="json")

    def inputs(self, options: Options) -> dict[str, str]:
        """A change in another set is none of its business."""
        versions = self.splits.outcome.versions if self.splits.outcome else {}
        return {self.splits.name: hashing.of_values([versions.get(name) for name in self.destination.sets])}

    def build(self, options: Options) -> Outcome:
        from caseline.evals.pushing import sending  # Its HTTP client is slow to import.

        erased = self.delete_erased() if self.outcome and self.outcome.code == records.ERASED else 0
        snapshot, index = self.splits.open_cases(self.destination.sets)
        with platforms.connect(self.dataset.project, self.destination) as platform:
            sent = sending.push(platform, snapshot, index, self._links(platform), self._pull_again)
        counts = {name: getattr(sent, name) for name in COUNTS}
        counts["removed"] += erased
        made = ", ".join(f"{number:,} {name}" for name, number in counts.items() if number and name != "unchanged")
        location = self.destination.location
        figures = {"dagster/row_count": index.height, "version": snapshot.version, "destination": location, **counts}
        return Outcome(
            versions={WHOLE: hashing.of_values(self.inputs(options), location)},
            summary=f"{location}: {made or 'nothing to send'}",
            figures={WHOLE: figures},
            pinned=snapshot.version,
            report=Report(warnings=[f"{location}: {line}" for line in sent.warnings]),
        )

    def delete_erased(self) -> int:
        """Returns how many items it deleted."""
        from caseline.evals.pushing import sending
        from caseline.ingest.platforms.base import owner_of

        erased = set(Erased(self.dataset.log.read()).ids)
        if not erased:
            return 0
        with platforms.connect(self.dataset.project, self.destination) as platform:
            return sending.delete_erased(platform, owner_of(self.dataset), erased, self._links(platform))

    def _pull_again(self) -> None:
        """Otherwise an edit that is undone before the next pull would come back with it."""
        self.dataset.project.forget_fetches()
        records.expire(self.dataset.folder, RawUpload.name)

    def _links(self, destination: "Platform") -> "list[Link]":
        """The dataset's sources that read this very destination."""
        from caseline.evals.pushing.pulled import Link

        tables, links = self.dataset.settings.tables, []
        loads = {typed.location: typed.good for typed in TypedCases(self.dataset).sources}
        for name, source in zip(stable_names(tables, self.dataset.log.read().state), tables, strict=True):
            if isinstance(source, PlatformSource) and source.location == self.destination.location:
                with platforms.connect(self.dataset.project, source.platform) as origin:
                    if origin.address == destination.address:
                        load = loads.get(source.place)
                        links.append(Link(name, source.id_prefix, load.roles if load else []))
        return links
