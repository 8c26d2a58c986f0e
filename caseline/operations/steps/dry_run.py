"""Tries a dataset's load without storing anything, so that an import that would be refused has changed nothing."""

from collections.abc import Callable
from dataclasses import replace

from caseline.core.base.errors import ConflictError, UnreadableFileError
from caseline.core.base.report import Report
from caseline.core.settings.options import Options
from caseline.core.settings.sources import TableSource
from caseline.datasets.context import DatasetContext
from caseline.ingest.merge.batch import Merge
from caseline.ingest.readers.batches import Pieces
from caseline.operations.steps.cases import Cases
from caseline.operations.steps.raw_upload import RawUpload
from caseline.operations.steps.typed_cases import TYPED_IN_DRY_RUN, TypedCases
from caseline.store.blobs import Blobs
from caseline.store.files import Stamp
from caseline.store.history import Batch
from caseline.store.memory import MEMORY


class _InMemory(TypedCases):
    """Reads the sources where they are, and writes nowhere."""

    image_store = None

    def __init__(self, dataset: DatasetContext) -> None:
        super().__init__(dataset)
        self.written: dict[str, Callable[[], bytes]] = {}
        self._blobs = Blobs()

    def read_upload(self, source: TableSource, name: str, sha256: str) -> Pieces:
        return self.read_source(source, name, sha256)

    def write(self, name: str, data: bytes, sha256: str) -> Stamp:
        self.written[name] = self._blobs.put(data)
        return Stamp(sha256, len(data), None)

    def read(self, name: str) -> bytes:
        return self.written[name]() if name in self.written else super().read(name)


def dry_run(dataset: DatasetContext, source: TableSource | None, options: Options) -> tuple[Batch, Report]:
    """What the load would do. Raises if a `source` would not be loaded, or if anything else would newly go wrong."""
    MEMORY.forget(TYPED_IN_DRY_RUN)
    step = _InMemory(dataset)
    sources = step.type_all(RawUpload(dataset).fetch_all(replace(options, ask_remote=True), None))
    position = dataset.settings.tables.index(source) if source else None
    added = None if position is None else sources[position]
    standing = [line for last in (step.outcome, Cases(dataset).outcome) if last for line in last.report.errors]
    errors = [line for typed in sources for line in typed.report.errors if typed is added or line not in standing]
    if errors:
        raise UnreadableFileError("\n".join(errors))

    loads = [typed.load(step.read) for typed in sources]
    merge = Merge(dataset, dataset.log.read(), loads, [typed.missing for typed in sources], options)
    batch, report = merge.decide()
    refusals = report.errors
    if (position is not None and merge.has_refused(position)) or not set(refusals) <= set(standing):
        raise ConflictError("\n".join(refusals))
    for typed in sources:
        if typed.good and typed.good.files.keys() <= step.written.keys() and not typed.good.shape.images:
            MEMORY.notes(TYPED_IN_DRY_RUN)[typed.key] = typed, [step.written[name] for name in typed.good.files]
    return batch, Report([], [*(added.report.warnings if added else ()), *report.warnings], report.notices)
