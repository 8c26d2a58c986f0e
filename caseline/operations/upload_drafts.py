"""What a person has chosen for a staged file, and what the file then comes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from caseline.core.base.errors import SettingsError
from caseline.core.base.questions import Question
from caseline.core.settings import files as settings_files
from caseline.core.settings.sources import Column
from caseline.datasets.snapshot import Snapshot
from caseline.ingest.rows import roles
from caseline.ingest.rows.preview import Preview, Summary
from caseline.ingest.sources.staged import Draft, Found, Staged

READING = ("sheet", "records", "separator", "quote", "encoding", "header_row", "header", "layout")
"""The settings of a source that decide which columns it has."""
PLACING = ("id_prefix", "split", "split_column")
"""Those that decide where its rows go."""
INHERITED = {"labels", "ordered", "grade", "answers", "tolerance", "decimal_comma", "ordered_calls", "extra_calls"}
"""What a dataset takes over from the one in the library that it is made of."""
_CHOOSABLE = {*INHERITED, "purpose", "test_sets"}
_DETAILS = ("kind", "split_at", "as")
_MOST_COLUMNS = 200


@dataclass(frozen=True)
class Choices:
    """All that the page of a file's columns asks."""

    source: Mapping[str, Any] = field(default_factory=dict)
    """The settings in `READING` and `PLACING`."""
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Each offered column's settings, as a source spells them."""
    replies: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The graders, labels and purpose of a new dataset."""
    sample_row: int = 0
    sample_output: str = ""


def take(draft: Draft, choices: Choices) -> bool:
    """Put the choices into the draft. Returns whether the file is now read in another way."""
    _take_edits(draft, choices.columns)
    draft.replies = {topic: reply for topic, reply in choices.replies.items() if reply}
    draft.sample_row, draft.sample_output = choices.sample_row, choices.sample_output
    if draft.file and not draft.dataset and draft.found.columns:
        draft.settings = {name: value for name, value in choices.settings.items() if value and name in _CHOOSABLE}
    given = {name: value for name in (*READING, *PLACING) if (value := choices.source.get(name)) or value is False}
    is_read_anew = any(given.get(name) != draft.source.get(name) for name in READING)
    draft.source = {name: value for name, value in draft.source.items() if name not in (*READING, *PLACING)} | given
    if is_read_anew:
        draft.edits = draft.source.pop("columns", {}) | draft.edits
        draft.replies.pop("roles", None)
    draft.found = Found(draft.found.columns)
    return is_read_anew


def previewed(staged: Staged, draft: Draft) -> tuple[Summary, Found]:
    source, settings = dict(draft.source), dict(draft.settings)
    if draft.replies.get("answer_form"):
        source["answer_form"] = draft.replies["answer_form"]
    standing: list[Question] = []
    if draft.edits or settings.get("purpose") == "test":
        source, settings, standing = _with_edits(staged, draft, source, settings)
    summary = _preview_of(staged, draft, source, settings).summary(draft.replies, draft.sample_row)
    summary = replace(summary, questions=[*standing, *summary.questions])
    choice = summary.choice
    if settings.get("purpose") == "test" and not roles.are_complete(choice.columns, labelled=True):
        summary.report.errors.append("A test set needs a column with the expected answer. Choose another purpose.")
    found = Found(
        columns={} if choice.layout == "caseline" else _offered(summary.columns, choice.columns),
        source=source,
        dataset=settings if draft.file else choice.dataset | settings,
        open_topics=[one.topic for one in summary.questions if draft.replies.get(one.topic) not in one.options],
        ready=summary.ready,
        pinned=summary.pinned,
        is_valid=not summary.report.errors,
    )
    return summary, found


def spelled(column: Column) -> dict[str, Any]:
    return {"role": column.role} | column.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def _offered(header: Sequence[str], chosen: Mapping[str, Column]) -> dict[str, dict[str, Any]]:
    """The file's columns in their order, then those that a path or a layout gives, or that the file lacks."""
    as_chosen = {roles.find_column(name, header): name for name in chosen}
    names = dict.fromkeys([*(as_chosen.get(name, name) for name in header[:_MOST_COLUMNS]), *chosen])
    return {name: spelled(chosen[name]) if name in chosen else {} for name in names}


def _preview_of(staged: Staged, draft: Draft, source: Mapping[str, Any], settings: dict[str, Any]) -> Preview:
    earlier, kept_grader = [], None
    if draft.dataset:
        snapshot = Snapshot(staged.project.dataset(draft.dataset))
        present, kept_grader = snapshot.dataset.settings, snapshot.policy.default if snapshot.version else None
        own = {"purpose", "test_sets", "allow_code", "renamed_labels", *INHERITED}
        settings = settings | present.model_dump(include=own, exclude_unset=True)
        earlier = [other.columns for other in present.tables]
    origin = {"dataset": draft.library}
    if draft.file:
        origin = {"upload": staged.file(draft.file).relative_to(staged.project.root).as_posix()}
    return Preview(staged.project, {**source, **origin}, settings, earlier, kept_grader)


def _with_edits(
    staged: Staged, draft: Draft, source: dict[str, Any], settings: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], list[Question]]:
    """Once a person changes one role, all are written down, with the settings that were found along with them.

    So they are for a test set, whose load would else go by other names than the page has shown.
    Also returns the questions that these roles would hide, though the person has not touched their columns.
    """
    choice, questions, table = _preview_of(staged, draft, source, settings).choice(draft.replies)
    offered = _offered(table.frame.columns, choice.columns)
    edits = {name: column for name, column in draft.edits.items() if name in offered}
    if not edits and settings.get("purpose") != "test":
        return source, settings, []
    columns = {name: column for name, column in (offered | edits).items() if column}
    new_output = next((name for name in reversed(edits) if edits[name]["role"] == "output"), None)
    for name, column in columns.items():
        if new_output and name != new_output and column["role"] == "output":
            columns[name] = {"role": "skip"}
    affected = {
        one.get("role") for name in edits for one in (offered[name], edits[name]) if edits[name] != offered[name]
    }
    found_source, found_settings = dict(choice.source), dict(choice.dataset)
    if any(question.topic == "answers" for question in questions):
        found_settings.pop("answers")
    if affected & {"choices", *roles.GRADED_BY}:
        found_source.pop("answer_form", None)
        found_settings = {}
    standing = [one for one in questions if one.columns and edits.keys().isdisjoint(one.columns)]
    if "output" not in affected:
        standing += [one for one in questions if one.topic == "decimal_comma"]
        found_settings |= {"decimal_comma": True} if choice.dataset.get("decimal_comma") else {}
    return found_source | source | {"columns": columns}, found_settings | settings, standing


def _take_edits(draft: Draft, given: Mapping[str, Mapping[str, str]]) -> None:
    """What was found for a column goes with its role, unless the person has set it."""
    for name, sent in given.items():
        if name not in draft.found.columns:
            continue
        shown = {"role": "metadata"} | draft.found.columns[name]
        edit = {key: value for key, value in sent.items() if value and (key, value) != ("kind", "text")}
        if edit == shown:
            continue
        if edit.get("role") != shown["role"]:
            edit = {key: value for key, value in edit.items() if key not in _DETAILS or value != shown.get(key)}
        if "role" not in edit:
            raise SettingsError(f"`{name}` needs a role.")
        settings_files.validate(edit, Column, f"`{name}`")
        draft.edits.pop(name, None)  # Of two outputs, the later counts.
        draft.edits[name] = edit
