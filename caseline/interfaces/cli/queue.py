"""The commands of the queue in which people label cases."""

import sys
from dataclasses import asdict
from typing import Annotated, Any, Literal

import msgspec
import typer

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import SettingsError
from caseline.datasets.query import Query
from caseline.interfaces.cli import app, editing, labelling, output, reading

Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="The cases' ids.")]
Every = Annotated[bool, typer.Option("--all", help="Every case.")]
Answer = Annotated[str | None, typer.Option(metavar="TEXT", help="The answer, or a label.")]
NewLabel = Annotated[bool, typer.Option("--new-label", help="Take an answer that is nearly one of the labels in use.")]
Calls = Annotated[str | None, typer.Option(metavar="JSON", help="The tool calls to expect, as a list.")]
Passages = Annotated[str | None, typer.Option(metavar="JSON", help="The passages to retrieve, as a list.")]
Comment = Annotated[str | None, typer.Option(metavar="TEXT", help="A remark for the members.")]
InAudit = Annotated[
    str | None,
    typer.Option(metavar="RUN", help="If the case is queued more than once: the audit that is meant, or `none`."),
]
Skipped = Annotated[bool, typer.Option("--skipped", help="Take up the cases that you skipped again.")]


def add(
    key: app.Key,
    ids: Ids = None,
    pending: app.Pending = False,
    slice_: app.InSlice = None,
    suspects: Annotated[int | None, typer.Option(metavar="N", min=1, help="The N likeliest suspects.")] = None,
    failure_class: app.OfClass = None,
    text: app.Containing = None,
    where: app.Where = None,
    every: Every = False,
    again: Annotated[bool, typer.Option("--again", help="Also cases that were reviewed before.")] = False,
    include_holdout: Annotated[
        bool, typer.Option("--include-holdout", help="Also holdout cases, which reviewers then see.")
    ] = False,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Put cases into the queue."""
    query = Query(
        ids=tuple(ids) if ids else None,
        pending=pending,
        slice=slice_,
        failure_class=failure_class,
        text=text,
        where=tuple(where or ()),
    )
    with output.progress():
        done = operations.queue.add(
            app.caller(author), key, query, suspects=suspects, every=every, holdout=include_holdout, again=again
        )
    if as_json:
        output.as_json(asdict(done))
        return
    output.result(str(done))
    for number, option in ((done.already_reviewed, "--again"), (done.holdout, "--include-holdout")):
        if number:
            output.notice(f"{option} takes {number:,} more.")


def remove(key: app.Key, ids: Ids = None, every: Every = False, author: app.Author = None) -> None:
    """Take cases out of the queue. Their votes stay on record."""
    if bool(ids) == every:
        raise SettingsError("Give either the cases' ids or --all.")
    number = operations.queue.remove(app.caller(author), key, ids)
    output.result(f"Took {words.count(number, 'case')} out of the queue.")


def status(key: app.Key, as_json: app.AsJson = False) -> None:
    """Show the progress, and how well the reviewers agree."""
    found = operations.queue.progress(app.caller(), key)
    if as_json:
        output.as_json(asdict(found))
        return
    output.result(str(found))
    if found.by_reviewer:
        output.result("")
        rows = ((one.reviewer, one.votes, one.skips, _alpha(one.alpha)) for one in found.by_reviewer)
        output.table(["Reviewer", "Votes", "Skips", "Alpha with the others"], rows)
    if found.by_label:
        output.result("")
        output.table(["Label", "Votes", "Alpha"], ((one.label, one.votes, _alpha(one.alpha)) for one in found.by_label))


def label(key: app.Key, skipped: Skipped = False, author: app.Author = None) -> None:
    """Label the queue's cases here, one after the other."""
    if not sys.stdin.isatty():
        raise SettingsError("This takes a terminal. A program calls `queue next` and `queue vote`.")
    labelling.work(app.caller(author), key, skipped=skipped)


def next_(key: app.Key, skipped: Skipped = False, author: app.Author = None, as_json: app.AsJson = False) -> None:
    """Take the next case. It is kept for you until you vote or skip."""
    desk = operations.queue.take_next(app.caller(author), key, skipped=skipped)
    if as_json:
        _print([desk.task])
    else:
        labelling.show(desk, with_guidelines=True)


def vote(
    key: app.Key,
    case_id: editing.Id,
    answer: Answer = None,
    evidence: Annotated[
        Literal["right", "wrong"] | None,
        typer.Option(help="Judge the evidence. `right` makes it your answer, calls and passages."),
    ] = None,
    calls: Calls = None,
    passages: Passages = None,
    failure_class: editing.FailureClass = None,
    comment: Comment = None,
    new_label: NewLabel = False,
    audit: InAudit = None,
    author: app.Author = None,
) -> None:
    """Vote on a queued case."""
    caller = app.caller(author)
    ballot = operations.queue.Ballot(
        case_id, answer, evidence, failure_class, comment, new_label=new_label, calls=calls, passages=passages
    )
    operations.queue.vote(caller, key, ballot, audit=audit)
    output.result(f"Stored the vote of {operations.keys.own_name(caller)} on {case_id}.")


def skip(
    key: app.Key, case_id: editing.Id, comment: Comment = None, audit: InAudit = None, author: app.Author = None
) -> None:
    """Leave a case to the others."""
    operations.queue.skip(app.caller(author), key, case_id, comment, audit=audit)
    output.result(f"Skipped {case_id}.")


def undo(
    key: app.Key,
    case_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Default: the last case.")] = None,
    author: app.Author = None,
) -> None:
    """Take back your vote or skip, and any answer that it made."""
    output.result(f"Took back what you did on {operations.queue.undo(app.caller(author), key, case_id)}.")


def disputes(key: app.Key, limit: reading.Limit = None, as_json: app.AsJson = False) -> None:
    """List the cases that wait for a decision, and the skipped ones."""
    found, total = operations.queue.disputes(app.caller(), key, limit=limit or (None if as_json else reading.PAGE))
    if as_json:
        _print(found)
    elif not found:
        output.notice("No case waits for a decision.")
    else:
        rows = ((one.id, output.plain(_json(one.input), 60), one.reason, votes_in_words(one.votes)) for one in found)
        output.table(["Case", "Input", "Why", "Votes"], rows)
        reading.mention_more(len(found), total, "case")


def decide(
    key: app.Key,
    case_id: editing.Id,
    answer: Answer = None,
    calls: Calls = None,
    passages: Passages = None,
    failure_class: editing.FailureClass = None,
    keep: Annotated[bool, typer.Option("--keep", help="Leave the case as it is.")] = False,
    new_label: NewLabel = False,
    audit: InAudit = None,
    note: app.Note = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Decide a queued case, which ends the voting on it."""
    fields: dict[str, Any] = {"answer": answer, "failure_class": failure_class, "calls": calls, "passages": passages}
    given = {name: value for name, value in fields.items() if value is not None}
    if bool(given) == keep:
        raise SettingsError("Give --answer, --calls, --passages or --failure-class, or else --keep.")
    change = operations.queue.decide(
        app.caller(author), key, case_id, note=note, new_label=new_label, audit=audit, **given
    )
    if as_json or change.ids:
        editing.tell(change, "Decided", as_json=as_json)
    else:
        output.result(f"Decided {case_id}. It stays as it is.")


def votes(
    key: app.Key,
    case_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Only this case's.")] = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """List the votes. Other people's show once a case has all of its own."""
    found = operations.queue.votes(app.caller(author), key, case_id)
    if as_json:
        _print(found)
    elif not found:
        output.notice("There are no votes to show.")
    else:
        rows = (
            (one.case_id, one.version, one.time, votes_in_words([one]), "yes" if one.counts else "no") for one in found
        )
        output.table(["Case", "Version", "When (UTC)", "Vote", "Counts"], rows)


def votes_in_words(found: "list[operations.queue.Vote]") -> str:
    """Such as `ann: billing; bo: returns, class tone ("It names a parcel")`."""
    said = []
    for one in found:
        parts = ["skipped"] if one.skipped else []
        parts += [labelling.as_text(one.answer, 80)] if one.answer else []
        parts += [f"evidence {one.evidence}"] if one.evidence else []
        parts += [f"class {one.failure_class}"] if one.failure_class else []
        comment = f' ("{words.shorten(one.comment, 200)}")' if one.comment else ""
        said.append(f"{one.author}: {', '.join(parts)}{comment}")
    return "; ".join(said)


def _alpha(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _print(found: list[Any]) -> None:
    output.lines(map(_json, found))


COMMANDS = app.group(
    "Have cases labelled by one reviewer or several.",
    {
        "add": add,
        "remove": remove,
        "status": status,
        "label": label,
        "next": next_,
        "vote": vote,
        "skip": skip,
        "undo": undo,
        "disputes": disputes,
        "decide": decide,
        "votes": votes,
    },
)
