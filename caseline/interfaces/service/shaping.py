"""The few routes whose documented shape differs from their operation's by more than names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import msgspec
import polars as pl
from starlette.responses import Response

from caseline import operations
from caseline.core.base.attachment import Attachment
from caseline.core.base.questions import Replies
from caseline.core.base.report import Report
from caseline.core.settings.options import Options, Pull
from caseline.datasets.query import Query
from caseline.evals.gate.result import Criteria, Gate
from caseline.interfaces.web import transport
from caseline.operations.builds import Built
from caseline.operations.caller import Caller
from caseline.operations.cases import KEEP, Change, Edit
from caseline.operations.exports import Cases
from caseline.operations.history import Difference
from caseline.operations.import_request import ImportRequest
from caseline.operations.labels import Suspect
from caseline.operations.queue import Task
from caseline.operations.staging import FileRef


@dataclass(frozen=True)
class StoredTrial:
    """One attempt at one case."""

    case_id: str
    answer: Any
    passed: bool
    score: float | None
    predicted: Any
    trace_id: str | None
    scores: dict[str, float] | None
    provider: str | None
    prompt: str | None
    latency_ms: float | None
    cost: float | None


@dataclass(frozen=True)
class NextTask:
    """The case that is kept for you, if there is one, and how many wait for you with it."""

    task: Task | None
    left: int


@dataclass(frozen=True)
class ShareSet:
    """The holdout share, and how many cases were there before it."""

    share: int
    staying_in_dev: int


@dataclass(frozen=True)
class Decided(Change):
    """The change that a decision made, if any."""

    id: str = ""


@dataclass(frozen=True)
class Materialized:
    """The steps that ran. With errors in the `report`, some step failed."""

    materialized: list[str]
    report: Report


def first_id(change: Change) -> str | None:
    return next(iter(change.ids), None)


def sentence(result: object) -> str:
    return str(result)


def is_ok(verification: "operations.verifying.Verification") -> bool:
    return verification.ok


def role_of(key: Any) -> str:
    return str(key.role or "key")


def list_cases(
    caller: Caller, key: str, query: Query, offset: int, limit: int, pending: bool | None = None
) -> tuple[pl.DataFrame, int]:
    """List cases, newest first. A key sees no holdout case."""
    query = msgspec.structs.replace(query, pending=pending is True, not_pending=pending is False)
    listing = operations.cases.browse(caller, key, query, offset, limit)
    return listing.rows, listing.total


def edit_case(caller: Caller, key: str, edit: Edit, note: str | None = None) -> Change:
    """Change the fields of a case that are sent, or confirm parts of its evidence."""
    return operations.cases.edit(caller, key, [replace(edit, is_required=True)], note)


def remove_case(caller: Caller, key: str, id: str, note: str | None = None) -> Change:
    """Remove a case. Earlier versions keep it."""
    return operations.cases.remove(caller, key, [id], note)


def diff_versions(caller: Caller, key: str, before: str, after: str | None = None) -> list[Difference]:
    """List the fields that differ between two versions."""
    return operations.history.diff(caller, key, before, after).differences


def export_cases(caller: Caller, key: str, format: str, query: Query, cases: Cases = "ready") -> Response:
    """Export cases as one data file, or as a zip file if they refer to image files."""
    return transport.download(operations.exports.download(caller, key, format, query, cases))


def import_file(
    caller: Caller, file: str, request: ImportRequest, given: dict[str, str] | None = None, accept: bool = False
) -> Materialized:
    """Make an uploaded file a source of a dataset, which is made if need be, and build it."""
    request = replace(request, replies=Replies(given or {}, accept))
    return _materialized(operations.importing.import_file(caller, FileRef(staged=file), request))


def upload_file(caller: Caller, name: Attachment) -> str:
    """Upload a file, which is the request's body, for an import. The reply has its id, which lasts for a day."""
    return operations.staging.stage(caller, name.name, name.size, name.chunks())


def build(caller: Caller, key: str, options: Options) -> Materialized:
    """Run a dataset's steps that are out of date, with the sources that the server has."""
    return _materialized(operations.builds.run(caller, [key], replace(options, pull=Pull())))


def unqueue_cases(caller: Caller, key: str, ids: Sequence[str] = (), all: bool = False) -> int:
    """Take cases out of the queue. Their votes stay on record."""
    return operations.queue.remove(caller, key, None if all else ids)


def take_next_case(caller: Caller, key: str, skipped: bool = False) -> NextTask:
    """Take the next case. It is kept for you until you vote or skip."""
    desk = operations.queue.take_next(caller, key, skipped=skipped)
    return NextTask(desk.task, desk.left)


def decide_case(
    caller: Caller,
    key: str,
    id: str,
    answer: Any = KEEP,
    failure_class: str | None = KEEP,
    note: str | None = None,
    if_version: int | None = None,
    new_label: bool = False,
    audit: str | None = None,
    calls: Any = None,
    passages: Any = None,
) -> Decided:
    """Decide a queued case, which ends the voting on it. Only the fields that are sent change."""
    change = operations.queue.decide(
        caller,
        key,
        id,
        answer=answer,
        failure_class=failure_class,
        note=note,
        if_version=if_version,
        new_label=new_label,
        audit=audit,
        calls=calls,
        passages=passages,
    )
    return Decided(**vars(change), id=id)


def list_suspects(
    caller: Caller, key: str, offset: int, limit: int, holdout: bool = False
) -> tuple[list[Suspect], int]:
    """Rank the cases whose answer is likeliest to be wrong."""
    ranking = operations.labels.suspects(caller, key, offset + limit, holdout=holdout)
    return ranking.suspects[offset:], ranking.total


def gate_run(
    caller: Caller,
    id: str,
    criteria: Criteria,
    baseline: str | None = None,
    dataset: str | None = None,
    markdown: bool = False,
) -> Gate | Response:
    """Test whether a run is really worse than a baseline. The status is 200 whatever the `verdict`."""
    gate = operations.runs.gate(caller, baseline, id, criteria, dataset)
    if markdown:
        return Response(gate.markdown(), media_type="text/markdown", headers={"Caseline-Verdict": gate.verdict})
    return gate


def set_holdout_share(
    caller: Caller, key: str, share: Annotated[int, msgspec.Meta(ge=0, le=50)], confirm: bool = False
) -> ShareSet:
    """Set the holdout share. Once above 0 it is final. With cases, which all stay in dev, it needs `confirm`."""
    return ShareSet(share, operations.datasets.set_share(caller, key, share, confirmed=confirm))


def _materialized(built: Built) -> Materialized:
    return Materialized(built.materialized, built.report)
