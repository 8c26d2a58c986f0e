"""Where tables of rows come from."""

from caseline.context import ProjectContext
from caseline.settings.sources import TableSource, UploadSource
from caseline.sources import uploads
from caseline.sources.offers import Offer


def offered(project: ProjectContext, source: TableSource, *, settled: bool = False) -> list[Offer]:
    """The source's files. Raises `UnreadableFileError` if it cannot tell."""
    assert isinstance(source, UploadSource)
    return uploads.offers(project, source.upload, settled=settled)
