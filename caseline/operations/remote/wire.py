"""How an operation's arguments, result and errors travel.

A message is one line of JSON, followed by the content of the files that it lists. A table is a file in Arrow's format.
A reply may begin with lines that only report progress.
"""

import io
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from importlib.metadata import version
from numbers import Integral, Real
from typing import Any, get_args, get_type_hints

import msgspec
import polars as pl
from pydantic import BaseModel

from caseline.core.base import errors
from caseline.core.base.attachment import Attachment

MEDIA_TYPE = "application/vnd.caseline"
RELEASE, REQUEST_ID, AUTHOR = "Caseline-Release", "Idempotency-Key", "Caseline-Author"
HEARTBEAT = 5
"""A server that is at work says so at least every so many seconds."""
_PLAIN: dict[type, Any] = {Mapping: dict, Integral: int, Real: float, str: str.__str__, Sequence: list}
"""What stands for a value of another library, such as a NumPy number."""


class Listed(msgspec.Struct):
    """A file whose content follows the line."""

    name: str
    size: int
    modified: float


class Failure(msgspec.Struct):
    """An error that an operation raised."""

    kind: str
    message: str
    details: dict[str, Any] = {}


class Edit(msgspec.Struct):
    """What an operation did to a dataset's file. None stands for no file."""

    before: str | None
    after: str | None


class Line(msgspec.Struct, omit_defaults=True):
    """The start of a request or a reply. One without `value` or `error` only shows that the server is at work."""

    value: msgspec.Raw = msgspec.Raw()
    files: list[Listed] = []
    progress: str | None = None
    error: Failure | None = None
    checkout: msgspec.Raw = msgspec.Raw()
    """In a request, the settings and files of the client's checkout."""
    edits: dict[str, Edit] = {}
    """In a reply, what the operation did to datasets' files."""
    store: str = ""
    """In a reply, the id of the server's store."""

    def encoded(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


@cache
def release() -> str:
    return version("caseline")


def pack(value: object, checkout: object = None) -> tuple[Line, list[Attachment]]:
    """A value as a line, and the files that go after it. In the line, a file is its position among them."""
    files: list[Attachment] = []

    def stand_in(item: Any) -> Any:
        if isinstance(item, pl.DataFrame):
            buffer = io.BytesIO()
            item.write_ipc(buffer, compression="lz4")
            item = Attachment("table", buffer.getvalue())
        if isinstance(item, Attachment):
            files.append(item)
            return len(files) - 1
        if isinstance(item, BaseModel):
            return item.model_dump(mode="json", by_alias=True)
        for general, plain in _PLAIN.items():
            if isinstance(item, general):
                return plain(item)
        raise TypeError(f"A value of type `{type(item).__name__}` is not valid text or JSON")

    line = Line(msgspec.Raw(msgspec.json.encode(value, enc_hook=stand_in)))
    if checkout is not None:
        line.checkout = msgspec.Raw(msgspec.json.encode(checkout, enc_hook=stand_in))
    line.files = [Listed(file.name, file.size, file.modified) for file in files]
    return line, files


def unpack(content: msgspec.Raw, files: Sequence[Attachment], kind: Any, *, keep_spelling: bool = False) -> Any:
    """A value of a line, checked against its type. Of several record types, the first that fits is taken."""

    def attached(wanted: type, position: Any) -> Any:
        if issubclass(wanted, BaseModel):
            return wanted.model_validate(position)
        if position not in range(len(files)):
            raise ValueError("No such file was sent")
        return pl.read_ipc(files[position].data) if wanted is pl.DataFrame else files[position]

    def decoded(wanted: Any) -> Any:
        number = _as_spelled if keep_spelling else None
        return msgspec.json.Decoder(wanted, dec_hook=attached, float_hook=number).decode(content)

    if isinstance(kind, type(int | str)) and all(map(is_dataclass, get_args(kind))):
        *earlier, kind = get_args(kind)
        for wanted in earlier:
            try:
                return decoded(wanted)
            except msgspec.ValidationError:
                continue
    return decoded(kind)


def _as_spelled(text: str) -> float | msgspec.Raw:
    """A stored number such as 1.10 keeps its spelling, as it does without a server."""
    return float(text) if msgspec.json.encode(float(text)).decode() == text else msgspec.Raw(text)


def failure_of(error: errors.CaselineError) -> Failure:
    kind = next(kind for kind in type(error).__mro__ if getattr(errors, kind.__name__, None) is kind)
    details = {name: value for name, value in vars(error).items() if name in _details(kind)}
    return Failure(kind.__name__, str(error), details)


def error_of(failure: Failure) -> errors.CaselineError:
    """The error again, of its own class and with what it carried."""
    kinds = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type)}
    kind = kinds.get(failure.kind, errors.CaselineError)
    kind = kind if issubclass(kind, errors.CaselineError) else errors.CaselineError
    error = kind.__new__(kind)
    error.args = (failure.message,)
    for name, hint in _details(kind).items():
        if name in failure.details:
            setattr(error, name, msgspec.convert(failure.details[name], hint))
    return error


def _details(kind: type[Exception]) -> dict[str, Any]:
    return get_type_hints(kind.__init__)
