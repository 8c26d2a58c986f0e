"""All that `show` tells of one dataset."""

from dataclasses import asdict
from typing import Any

from caseline.catalog import library
from caseline.dataset import tags
from caseline.dataset.context import DatasetContext
from caseline.dataset.snapshot import Snapshot, Tally
from caseline.evals import summary
from caseline.settings.traces import TraceSource
from caseline.store.ledger import Ledger

_NEWEST_RUNS = 5


def describe(dataset: DatasetContext) -> dict[str, Any]:
    snapshot = Snapshot(dataset)
    sides = {side: snapshot.index.filter(holdout=side == "holdout") for side in ("dev", "holdout")}
    shape = snapshot.state.shape
    ledger = Ledger(dataset.project.store)
    return {
        **library.entry_of(dataset.project, dataset.key).describe(),
        "cases": snapshot.index.height,
        "version": snapshot.version,
        "holdout_share": snapshot.state.share,
        "looks": ledger.looks(dataset.key).height,
        "runs": summary.totals(dataset, ledger.runs(dataset.key)[:_NEWEST_RUNS]),
        "sides": {side: {"cases": index.height, **asdict(Tally.of(index))} for side, index in sides.items()},
        "keys": asdict(shape) if shape else None,
        # Only locations: a source's other settings, and its URL as written, may hold a secret.
        "sources": [
            f"traces:{source.traces.store}" if isinstance(source, TraceSource) else source.location
            for source in dataset.settings.sources
        ],
        "version_tags": {tag.name: tag.version for tag in tags.every(dataset)},
        "settings": dataset.settings.model_dump(mode="json", exclude={"name", "description", "tags", "sources"}),
    }
