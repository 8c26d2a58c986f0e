"""A dataset on a platform, as one JSONL file in that platform's layout."""

import msgspec

from caseline.core.base.errors import CaselineError, UnreadableFileError
from caseline.core.settings.platforms import PlatformSource
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.ingest import platforms
from caseline.ingest.platforms.base import owner_of
from caseline.ingest.readers import check_size
from caseline.ingest.sources import frames
from caseline.ingest.sources.source_file import MissingSourceError, SourceFile


def list_files(project: ProjectContext, source: PlatformSource, into: DatasetContext | None) -> list[SourceFile]:
    """The items that `into` has pushed there are its cases already, and are passed over."""
    owner = owner_of(into) if into else None
    data = project.fetch_once(source.location, f"{source.platform.url} {owner}", lambda: _pull(project, source, owner))
    return [SourceFile(f"{source.location}.jsonl", None, lambda: data)] if data else []


def _pull(project: ProjectContext, source: PlatformSource, owner: str | None) -> bytes:
    try:
        with platforms.connect(project, source.platform) as platform:
            items = platform.read(with_splits=True)
    except CaselineError as error:
        raise UnreadableFileError(f"{source.location} cannot be read. {error}") from None
    if items is None:
        raise MissingSourceError(
            f"{source.location}: {platform.name} has no such dataset. Check the name and the keys."
        )
    if not items:
        raise frames.empty(source.location)
    rows = [platform.as_row(item) for item in items if owner is None or item.owner != owner]
    data = msgspec.json.Encoder().encode_lines(rows)
    check_size(len(data), source.location, project.settings.limits)
    return data
