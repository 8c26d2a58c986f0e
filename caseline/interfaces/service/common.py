"""What the routes share: the caller, pages, and replies in which stored JSON keeps its spelling."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import polars as pl
from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from caseline.datasets import listing
from caseline.operations.caller import Caller


@dataclass(frozen=True)
class Page:
    """Which part of a list a request asks for."""

    offset: Annotated[int, Query(ge=0, le=10**9)] = 0
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000

    def of_list(self, items: Sequence[Any]) -> Response:
        return self.reply(items[self.offset : self.offset + self.limit], len(items))

    def of_rows(self, rows: pl.DataFrame, total: int) -> Response:
        """`rows` are those of this page."""
        return self.reply(map(msgspec.Raw, listing.json_lines(rows)), total)

    def of_frame(self, rows: pl.DataFrame) -> Response:
        return self.of_rows(rows.slice(self.offset, self.limit), rows.height)

    def reply(self, items: Iterable[Any], total: int) -> Response:
        end = self.offset + self.limit
        return reply({"items": list(items), "total": total, "next_offset": end if end < total else None})


class Body(BaseModel):
    """The base of every request's body."""

    # The length makes pydantic look at each text, and so refuse one that is not valid Unicode.
    model_config = ConfigDict(extra="forbid", str_max_length=4096, use_attribute_docstrings=True)


def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Who = Annotated[Caller, Depends(_caller)]
Paged = Annotated[Page, Depends()]
Version = Annotated[str | None, Query(description="A version or a tag. Default: the newest.")]
Where = Annotated[tuple[str, ...], Query(description="A condition such as `language=de`. Repeatable.")]


def reply(content: Any) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")
