"""A results file, and its JSON. Readers name the fields they need, so transcripts are skipped and never built."""

import json
import re
from functools import cached_property
from typing import TypeVar

import msgspec

from caseline.core.base.errors import UnreadableFileError
from caseline.ingest.readers.source import Source

T = TypeVar("T")
Members = dict[str, msgspec.Raw]

_OBJECT = re.compile(rb"\s*\{")
_LINE = re.compile(rb"\s*(\{.*\})[ \t\r]*\n\s*\{")


class ResultsFile(Source):
    """A file that an eval tool may have written."""

    @cached_property
    def members(self) -> Members:
        """The members of the file's JSON object, or of its first line. Other content has none."""
        if not _OBJECT.match(self.data):
            return {}
        line = _LINE.match(self.data)
        return self.decode(line[1] if line else self.data, Members)

    def member(self, key: str, shape: type[T]) -> T:
        return self.decode(self.members.get(key, b"null"), shape, f"`{key}`")

    def decode(self, data: bytes | msgspec.Raw, shape: type[T], place: str = "") -> T:
        try:
            return _decode(data, shape)
        except msgspec.ValidationError:
            raise self.refusal(
                "a field is missing or has the wrong type. Give the file as the tool wrote it.", place
            ) from None
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise self.damaged(place) from None

    def damaged(self, place: str = "") -> UnreadableFileError:
        return self.refusal("the file is cut off or damaged. Let the eval finish, and copy the file again.", place)


def _decode(data: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.DecodeError as error:
        if isinstance(error, msgspec.ValidationError) or not bytes(data).rstrip().endswith(b"}"):
            raise
    # Python writes NaN for a missing score, and JavaScript writes half an emoji. Only the slow parser takes those.
    lenient = json.loads(bytes(data), parse_constant=lambda name: None)
    return msgspec.json.decode(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"), type=shape)
