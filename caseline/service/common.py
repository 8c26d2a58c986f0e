"""What the routes share: the caller, pages, and replies in which stored JSON keeps its spelling."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import polars as pl
from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from caseline.base.access import Actor
from caseline.curation.editor import Editor
from caseline.dataset import listing
from caseline.dataset.context import ProjectContext
from caseline.dataset.snapshot import Snapshot
from caseline.evals.runs import EvalRun


@dataclass(frozen=True)
class Caller:
    project: ProjectContext
    actor: Actor

    def snapshot(self, key: str, version: int | str | None = None) -> Snapshot:
        return Snapshot(self.project.dataset(key), version)

    def editor(self, key: str, note: str | None) -> Editor:
        """It has no folder, so an image cannot be a path on the server."""
        return Editor(self.project.dataset(key), self.actor, note)

    def run(self, run_id: str) -> EvalRun:
        return EvalRun(self.project, run_id, self.actor)


@dataclass(frozen=True)
class Page:
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000

    def of_list(self, items: Sequence[Any]) -> Response:
        return self.reply(items[self.offset : self.offset + self.limit], len(items))

    def of_rows(self, rows: pl.DataFrame, total: int) -> Response:
        """`rows` are those of this page."""
        return self.reply(map(msgspec.Raw, listing.json_lines(rows)), total)

    def reply(self, items: Iterable[Any], total: int) -> Response:
        end = self.offset + self.limit
        return reply({"items": list(items), "total": total, "next_offset": end if end < total else None})


class Body(BaseModel):
    # The length makes pydantic look at each text, and so refuse one that is not valid Unicode.
    model_config = ConfigDict(extra="forbid", str_max_length=4096, use_attribute_docstrings=True)


def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Who = Annotated[Caller, Depends(_caller)]
Paged = Annotated[Page, Depends()]
Version = Annotated[str | None, Query(description="A version or a tag. Default: the newest.")]


def reply(content: Any) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")
