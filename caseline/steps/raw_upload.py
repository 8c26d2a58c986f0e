"""Keeps each source's bytes under their SHA-256."""

from typing import Any

import msgspec

from caseline.base import hashing, words
from caseline.base.errors import UnreadableFileError
from caseline.settings.options import Options
from caseline.settings.sources import TableSource
from caseline.sources.kinds import list_files
from caseline.sources.source_file import MissingSourceError, SourceFile, UnsettledError
from caseline.steps.base import Step
from caseline.store import files
from caseline.store.files import Stamp
from caseline.store.records import WHOLE, Outcome


class Fetched(msgspec.Struct, frozen=True):
    location: str
    files: dict[str, str] = {}
    """The SHA-256 of each file, by name."""
    error: str | None = None
    missing: bool = False


def fetched(outcome: Outcome | None) -> list[Fetched]:
    return msgspec.convert(outcome.detail, list[Fetched]) if outcome else []


class RawUpload(Step):
    name = "raw_upload"
    stage = "load"

    def settings(self) -> Any:
        return [source.location for source in self.dataset.settings.tables]

    def inputs(self, options: Options) -> dict[str, str]:
        return {"sources": hashing.of_values(self.fetch_all(options, None))}

    def build(self, options: Options) -> Outcome:
        stamps: dict[str, Stamp] = {}
        found = self.fetch_all(options, stamps)
        version = hashing.of_values(found)
        size = sum(stamp.size for stamp in stamps.values())
        listed = [{"file": name, "sha256": sha} for source in found for name, sha in source.files.items()]
        return Outcome(
            versions={WHOLE: version},
            inputs={"sources": version},
            summary=f"{words.count(len(listed), 'file')}, {words.size(size)}",
            figures={WHOLE: {"files": len(listed), "bytes": size, "uploads": listed[:50]}},
            stamps=stamps,
            detail=msgspec.to_builtins(found),
        )

    def fetch_all(self, options: Options, stamps: dict[str, Stamp] | None) -> list[Fetched]:
        return [self._fetch(source, options, stamps) for source in self.dataset.settings.tables]

    def _fetch(self, source: TableSource, options: Options, stamps: dict[str, Stamp] | None) -> Fetched:
        """Hash a source's files, and keep them too if there are `stamps` to fill."""
        try:
            source_files = list_files(self.dataset.project, source, settled=options.settled_only)
            return Fetched(
                source.location, {source_file.name: self._take(source_file, stamps) for source_file in source_files}
            )
        except UnreadableFileError as error:
            last = next((f for f in fetched(self.outcome) if f.location == source.location), None)
            if not (isinstance(error, UnsettledError) and options.settled_only):
                return Fetched(source.location, error=str(error), missing=isinstance(error, MissingSourceError))
            if not last or not self.outcome:
                return Fetched(source.location)
            if stamps is not None:
                stamps |= {name: self.outcome.stamps[name] for name in map(self._name, last.files.values())}
            return last

    def _take(self, source_file: SourceFile, stamps: dict[str, Stamp] | None) -> str:
        fingerprints = self.dataset.project.fingerprints
        if source_file.token and (sha256 := fingerprints.recall(source_file.name, source_file.token)):
            if stamps is None:
                return sha256
            stamp = self.outcome.stamps.get(self._name(sha256)) if self.outcome else None
            if stamp and fingerprints.matches(self.folder / self._name(sha256), stamp):
                stamps[self._name(sha256)] = stamp
                return sha256
        data = source_file.read()
        sha256 = hashing.of_bytes(data)
        fingerprints.remember(source_file.name, source_file.token, sha256)
        if stamps is not None:
            stamps[self._name(sha256)] = files.write(self.folder / self._name(sha256), data, sha256)
        return sha256

    def _name(self, sha256: str) -> str:
        return self.dataset.folder.name_of(self.dataset.folder.uploads / sha256)
