"""Keeps each source's bytes under their SHA-256."""

import msgspec

from caseline.core.base import hashing, words
from caseline.core.base.errors import UnreadableFileError
from caseline.core.base.report import Report
from caseline.core.settings.options import Options
from caseline.core.settings.platforms import PlatformSource
from caseline.core.settings.sources import AssetSource, TableSource, UploadSource
from caseline.datasets.erased_elsewhere import may_hold_erased
from caseline.ingest.sources.kinds import is_remote, list_files
from caseline.ingest.sources.source_file import MissingSourceError, OutOfReachError, SourceFile, UnsettledError
from caseline.operations.steps.base import Step
from caseline.store import uploads
from caseline.store.files import Stamp
from caseline.store.records import WHOLE, Outcome


class Fetched(msgspec.Struct, frozen=True):
    """What one source held, or why that is not known."""

    location: str
    files: dict[str, str] = {}
    """The SHA-256 of each file, by name."""
    error: str | None = None
    missing: bool = False


class RawOutcome(Outcome, kw_only=True):
    """Has one entry for each source, in the order of the settings."""

    sources: list[Fetched] = msgspec.field(name="detail")


class RawUpload(Step):
    """Copies the sources' files into the store. Once a case is erased it only hashes them, as they may hold it."""

    name = "raw_upload"
    stage = "load"
    outcome_type = RawOutcome
    outcome: RawOutcome | None

    def settings(self) -> object:
        return [source.location for source in self.dataset.settings.tables]

    def has_remote_source(self, options: Options) -> bool:
        failed = {last.location for last in self.outcome.sources if last.error} if self.outcome else set()
        retries_asset = self.dataset.project.connections.assets and not failed.isdisjoint(self._materializations())
        tables = self.dataset.settings.tables
        pulls = options.pull and any(isinstance(source, PlatformSource) for source in tables)
        return bool(retries_asset or pulls) or any(is_remote(source.location) for source in tables)

    def inputs(self, options: Options) -> dict[str, str]:
        return self._materializations() | {"sources": hashing.of_values(self.fetch_all(options, None))}

    def _materializations(self) -> dict[str, str]:
        """The latest of each source that is an asset. Outside Dagster, the one that was last read."""
        assets, last = self.dataset.project.connections.assets, self.outcome.inputs if self.outcome else {}
        return {
            source.location: assets.mark(source.asset) if assets else last.get(source.location, "")
            for source in self.dataset.settings.assets
        }

    def build(self, options: Options) -> RawOutcome:
        stamps: dict[str, Stamp] = {}
        keeps_copies = not may_hold_erased(self.dataset)
        fetched = self.fetch_all(options, stamps if keeps_copies else None)
        version = hashing.of_values(fetched)
        size = sum(stamp.size for stamp in stamps.values())
        listed = [{"file": name, "sha256": sha} for source in fetched for name, sha in source.files.items()]
        materializations = self._materializations()
        awaited = [one.location for one in fetched if one.location in materializations and not (one.files or one.error)]
        return RawOutcome(
            versions={WHOLE: version},
            inputs=materializations | {"sources": version},
            report=Report(notices=[f"Waiting for {location} to be materialized in Dagster." for location in awaited]),
            summary=f"{words.count(len(listed), 'file')}, {words.size(size) if keeps_copies else 'no copy kept'}",
            figures={WHOLE: {"files": len(listed), "bytes": size, "uploads": listed[:50]}},
            stamps=stamps,
            sources=fetched,
        )

    def fetch_all(self, options: Options, stamps: dict[str, Stamp] | None) -> list[Fetched]:
        """Hash each source's files, and store them too if there are `stamps` to fill."""
        # By position, since two URLs that differ only in their query have the same location.
        recorded = self.outcome.sources if self.outcome and self.outcome.code == self.code else None
        fetched = []
        for position, source in enumerate(self.dataset.settings.tables):
            if options.ask_remote or not (
                is_remote(source.location) or isinstance(source, AssetSource | PlatformSource)
            ):
                fetched.append(self._fetch(source, options, stamps))
            else:
                fetched.append(recorded[position] if recorded else Fetched(source.location))
        return fetched

    def _fetch(self, source: TableSource, options: Options, stamps: dict[str, Stamp] | None) -> Fetched:
        last = self.outcome.sources if self.outcome and self.outcome.inputs else []  # An expired record has no inputs.
        was_pulled = any(one.location == source.location for one in last)
        if isinstance(source, PlatformSource) and was_pulled and options.pull is None:  # It waits for its schedule.
            return self._as_before(source, stamps)
        try:
            listed = list_files(self.dataset.project, source, settled=options.settled_only, into=self.dataset)
            return Fetched(source.location, {file.name: self._hash(file, stamps) for file in listed})
        except UnreadableFileError as error:
            if isinstance(error, OutOfReachError) or (isinstance(error, UnsettledError) and options.settled_only):
                return self._as_before(source, stamps)
            is_sent = isinstance(source, UploadSource) and source.is_sent
            if is_sent and isinstance(error, MissingSourceError) and may_hold_erased(self.dataset):
                return Fetched(source.location)  # A server keeps no copy that may hold an erased case.
            return Fetched(source.location, error=str(error), missing=isinstance(error, MissingSourceError))

    def _as_before(self, source: TableSource, stamps: dict[str, Stamp] | None) -> Fetched:
        """A source that is being written, or is out of this process's reach, keeps the files of its last build."""
        previous = self.outcome.sources if self.outcome else []
        last = next((last for last in previous if last.location == source.location), Fetched(source.location))
        if self.outcome and stamps is not None:
            names = {name for sha256 in last.files.values() for name in self._names(sha256)}
            stamps |= {name: stamp for name, stamp in self.outcome.stamps.items() if name in names}
        return last

    def _hash(self, file: SourceFile, stamps: dict[str, Stamp] | None) -> str:
        fingerprints = self.dataset.project.fingerprints
        sha256 = file.token and fingerprints.recall(file.name, file.token)
        if sha256:
            if stamps is None:
                return sha256
            for name in self._names(sha256):
                stamp = self.outcome.stamps.get(name) if self.outcome else None
                if stamp and self.is_intact(name, stamp):
                    stamps[name] = stamp
                    return sha256
        pieces = file.opened()
        sha256 = hashing.of_pieces(pieces())
        fingerprints.remember(file.name, file.token, sha256)
        if stamps is not None:
            path, stamp = uploads.put(self.dataset.folder, pieces(), sha256)
            stamps[self.dataset.folder.name_of(path)] = stamp
        return sha256

    def _names(self, sha256: str) -> list[str]:
        return [self.dataset.folder.name_of(path) for path in uploads.paths(self.dataset.folder, sha256)]
