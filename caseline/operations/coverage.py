"""What production asks that a dataset lacks."""

import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import NotFoundError, SettingsError, UnreadableFileError
from caseline.core.settings.base import as_duration
from caseline.core.settings.traces import Redaction, Traces
from caseline.curation import coverage
from caseline.curation.coverage import Coverage
from caseline.datasets.context import DatasetContext
from caseline.operations.caller import Caller, operation

__all__ = ["Coverage"]


@operation("member", "read traces", people_only=True)
def measure(caller: Caller, key: str, traces: Attachment | None = None, since: str | None = None) -> Coverage:
    """Compare recent traffic, or a file of OTLP traces, with the dev cases. `since` is a time, or an age like `7d`."""
    snapshot, now = caller.snapshot(key), datetime.now(UTC)
    dataset, start = snapshot.dataset, _start(since, now) if since else None
    if traces is None:
        sources = [source.traces for source in dataset.settings.trace_sources.values()]
        if not sources:
            raise NotFoundError(f"`{key}` has no trace source. Add one, or give an OTLP file with --traces.")
        environment = {**os.environ, **caller.environment}
        return coverage.measure(snapshot, sources, environment, start or now - dataset.settings.coverage.window, now)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "traces.jsonl"
        with path.open("wb") as copy:
            copy.writelines(traces.chunks())
        source = Traces(store="otlp", path=str(path)).model_copy(update={"redact": _redaction(dataset)})
        try:
            return coverage.measure(snapshot, [source], {}, start or coverage.EVER, now + timedelta(days=365))
        except UnreadableFileError as error:
            raise UnreadableFileError(str(error).replace(str(path), traces.name)) from None


def _redaction(dataset: DatasetContext) -> Redaction:
    """A file has no settings, so it gets the usual kinds and every pattern of the dataset's sources."""
    rules = (source.traces.redact for source in dataset.settings.trace_sources.values())
    return Redaction(patterns=tuple(pattern for rule in rules if rule for pattern in rule.patterns))


def _start(since: str, now: datetime) -> datetime:
    try:
        if since[-1] in "smhd":
            return max(coverage.EVER, now - min(as_duration(since), now - coverage.EVER))
        start = datetime.fromisoformat(since)
    except ValueError:
        raise SettingsError("Write `since` as a time like 2026-01-31T14:00, or as an age like 7d.") from None
    return start.replace(tzinfo=start.tzinfo or UTC)
