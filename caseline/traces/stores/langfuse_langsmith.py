"""What Langfuse and LangSmith share: both list spans as flat rows, page by page."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar
from uuid import UUID

import msgspec

from caseline.base.errors import SettingsError
from caseline.base.rest import ServiceError
from caseline.traces.model import Trace
from caseline.traces.stores.base import Slice, variable

T = TypeVar("T")
Row = dict[str, Any]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def key(service: str, environment: Mapping[str, str], *names: str) -> str:
    if value := variable(environment, *names):
        return value
    raise SettingsError(f"{service} needs a key. Set the environment variable {names[0]}.")


def reply(service: str, given: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(given, shape)
    except msgspec.ValidationError:
        raise ServiceError(f"{service}'s answer has an unknown shape. Check that this is its API's address.") from None


def paged(service: str, fetch: Callable[[Row], tuple[list[Any], str | None]]) -> Iterator[Any]:
    """A page may be short or empty and still have a cursor, so only a missing cursor ends the list."""
    cursors: set[str] = set()
    rows, cursor = fetch({})
    yield from rows
    while cursor:
        if cursor in cursors:
            raise ServiceError(f"{service} sent the same page twice. Check that no proxy drops or caches the cursor.")
        cursors.add(cursor)
        rows, cursor = fetch({"cursor": cursor})
        yield from rows


def readable(rows: Iterable[Any], shape: type[T], lost: Slice) -> Iterator[T]:
    for row in rows:
        try:
            yield msgspec.convert(row, shape)
        except msgspec.ValidationError:
            lost.unreadable += 1


def grouped(rows: Iterable[Any], field: str) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if isinstance(row, dict) and isinstance(row.get(field), str):
            groups.setdefault(row[field], []).append(row)
    return groups


def batches(items: list[T], size: int) -> Iterator[list[T]]:
    return (items[at : at + size] for at in range(0, len(items), size))


def may_still_finish(trace: Trace, lookback: timedelta) -> bool:
    """Whether a later run reads the trace again. If not, its open span has probably crashed, and it is now or never."""
    return trace.start >= nanoseconds(datetime.now(UTC) - lookback)


def content(given: Any, answer: Any) -> dict[str, Any]:
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in (("input.value", given), ("output.value", answer))
        if value not in (None, "", {})
    }


def dashed(trace_id: str) -> str | None:
    try:
        return str(UUID(trace_id))
    except ValueError:
        return None


def utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def stamp(moment: datetime) -> str:
    return utc(moment).isoformat().replace("+00:00", "Z")


def nanoseconds(moment: datetime) -> int:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
