"""Roles for the columns that have a usual name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from string import ascii_lowercase
from typing import Any

from caseline.core.base import words
from caseline.core.settings.sources import Role
from caseline.ingest.rows import choices, literals, tool_use, written_calls
from caseline.ingest.rows.layouts import names
from caseline.ingest.rows.layouts.names import plain
from caseline.ingest.rows.layouts.plan import Candidates, RoleDraft

_NEARLY_ALL = 0.9
_END_OF_TURN = re.compile(r"(<[^<>\s]{1,24}>\s?){1,2}$")
_DATE_OR_LINK = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?|\d\d?[./]\d\d?[./]\d{4}( \d\d?:\d\d.*)?|https?://\S+")


def assign_id(plan: RoleDraft, candidates: Candidates) -> None:
    for column in _called(plan, candidates, ["id"])[:1]:
        plan.put(column, "id")


def assign_output(plan: RoleDraft, candidates: Candidates) -> None:
    found = _called(plan, candidates, names.ANSWERS)
    if [plain(name) for name in candidates.values() if plain(name) != "id"] == ["q", "a"]:
        found = _called(plan, candidates, ["a"])
    found = [column for column in found if "reference" not in plain(column) or not holds_dates_or_links(plan, column)]
    filled = [column for column in found if not plan.sample.filled(column).is_empty()]
    for column in (filled or found)[:1]:
        plan.put(column, "output", candidates[column])


def assign_grading(plan: RoleDraft, candidates: Candidates, only: Sequence[Role] = tuple(names.GRADING)) -> None:
    """The tools, and what a case is graded by. A column must hold what its name says."""
    for role in only:
        if plan.named(role) and role != "rubric":
            continue
        found = [column for column in _called(plan, candidates, names.GRADING[role]) if _can_be(plan, column, role)]
        for column in found if role == "rubric" else found[:1]:
            plan.put(column, role, candidates[column])
    if "tools" in only and plan.named("expected_tools") and not plan.is_given("expected_tools"):
        _assign_written_tools(plan, candidates)


def _assign_written_tools(plan: RoleDraft, candidates: Candidates) -> None:
    """Beside expected calls, a column of names is the tools on offer, and one of pairs is the calls' arguments."""
    for column in [] if plan.named("tools") else _called(plan, candidates, names.GRADING["tools"])[:1]:
        values = plan.sample.values(column)
        if all(isinstance(value, str) and written_calls.tools_in(value) is not None for value in values):
            plan.put(column, "tools", candidates[column])
    for column in _called(plan, candidates, names.ARGUMENTS)[:1]:
        plan.put(column, "expected_tools", kind="arguments")


def assign_choices(plan: RoleDraft, candidates: Candidates) -> None:
    if plan.named("choices"):
        return
    for column in _called(plan, candidates, names.CHOICES):
        if _are_too_many_for_letters(plan, column):
            plan.put(column, "input", candidates[column])
            return
        with suppress(ValueError):
            if [choices.options_in(value) for value in plan.sample.values(column)]:
                plan.put(column, "choices", candidates[column])
                return
    for prefix, columns in option_columns(plan.free(candidates)).items():
        if prefix in ("option", "choice") or (
            plan.named("input") and _are_answered(plan, columns, lettered=not prefix)
        ):
            for column in columns:
                plan.put(column, "choices")
            return


def _are_too_many_for_letters(plan: RoleDraft, column: str) -> bool:
    """Such options are shown as a plain list, which does if each answer is an option's text."""
    outputs = [name for name in plan.named("output") if plan.sample.find(name) == name]
    if not outputs or not plan.sample.holds(column, list):
        return False
    rows = [(literals.parsed(options) or [], answer) for options, answer in plan.sample.rows([column, outputs[0]])]
    is_long = any(len(options) > len(ascii_lowercase) for options, _ in rows)
    return is_long and all(answer in options for options, answer in rows if answer not in (None, ""))


def option_columns(candidates: Candidates) -> dict[str, list[str]]:
    """Each run of columns like `A`, `B`, `C` or `option1`, `option2`, by what their names share."""
    marked: dict[str, dict[str, str]] = defaultdict(dict)
    for column, name in candidates.items():
        if found := names.OPTION.fullmatch(plain(name)):
            marked[found[1]][found[2]] = column
    runs = {}
    for prefix, columns in marked.items():
        numbers = [str(number) for number in range(0 if "0" in columns else 1, 27)]
        run = []
        for mark in ascii_lowercase if "a" in columns or not prefix else numbers:
            if mark not in columns:
                break
            run.append(columns[mark])
        if len(run) > 1:
            runs[prefix] = run
    return runs


def _called(plan: RoleDraft, candidates: Candidates, wanted: Sequence[str]) -> list[str]:
    """The free columns with these names, in their order."""
    order = {name: place for place, name in enumerate(wanted)}
    found = [column for column, name in plan.free(candidates).items() if plain(name) in order]
    return sorted(found, key=lambda column: order[plain(candidates[column])])


def assign_inputs(plan: RoleDraft, candidates: Candidates) -> None:
    transcripts = [column for column in _called(plan, candidates, names.INPUTS) if _is_transcript(plan, column)]
    candidates = {column: name for column, name in candidates.items() if column not in transcripts}
    for column in transcripts:
        plan.put(column, "metadata")
    main = _called(plan, candidates, names.INPUTS) or _called(plan, candidates, names.OTHER_INPUTS)[:1]
    for column in _called(plan, candidates, ["context"]) if main else ():
        # One passage beside a question is there to be read. A list of them is what a retriever should find.
        if plan.sample.holds(column, str):
            plan.put(column, "input", candidates[column], also="context")
    passages = [column for column, name in plan.free(candidates).items() if names.tells_passage(name)]
    if plan.named("output") and _called(plan, candidates, ["question"]):  # A word problem's story.
        passages += _called(plan, candidates, ["body"])
    for column in [*_called(plan, candidates, names.COMPANIONS), *passages, *main] if main else ():
        parts = plan.sample.parts(column) if plan.sample.find(f"{column}.messages") else {}
        if parts:
            assign_inputs_among(plan, parts)
        else:
            plan.put(column, "input", candidates[column])


def _is_transcript(plan: RoleDraft, column: str) -> bool:
    """Whether the column is the question and then its answer in one text, as sets for fine-tuning have it."""
    sample = plan.sample
    questions = [name for name in _called(plan, sample.top, names.INPUTS + names.OTHER_INPUTS) if name != column]
    outputs = [name for name in plan.named("output") if name in sample.header]
    if not questions or not outputs:
        return False

    def repeats(text: Any, answer: Any, *asked: Any) -> bool:
        whole = _END_OF_TURN.sub("", literals.as_text(text).rstrip()).rstrip()
        reply = literals.as_text(answer).strip()
        parts = [literals.as_text(question).strip() for question in asked]
        return bool(reply) and any(part and whole.partition(part)[2].endswith(reply) for part in parts)

    rows = sample.rows([column, outputs[0], *questions])
    return sum(repeats(*row) for row in rows) > _NEARLY_ALL * len(rows)


def assign_inputs_among(plan: RoleDraft, parts: Candidates, *, adds_graders: bool = True) -> None:
    """Roles for what another tool keeps as a case's input. All of it is shown, but for an answer."""
    if adds_graders:
        assign_grading(plan, parts, ["tools", "retrieval_context", "expected_tools"])
    if not plan.named("output"):
        assign_output(plan, parts)
    if plan.named("output") and adds_graders:
        assign_choices(plan, parts)
    free = plan.free(parts)
    has_chat = any(plan.sample.chats(column) for column in free)
    for column, name in free.items():
        is_option = has_chat and name in ("model", "temperature", "max_tokens", "tool_choice", "parallel_tool_calls")
        if names.tells_answer(name) or names.tells_rubric(name):
            plan.withheld.append(column)
            if not (names.is_trusted(name) or names.tells_rubric(name)):
                plan.doubts.append(f"{words.quoted([column])} is among the inputs, and is named like an answer")
        elif not is_option:
            is_passage = plain(name) in names.GRADING["context"] and _can_be(plan, column, "context")
            plan.put(column, "input", name, **({"also": "context"} if is_passage else {}))


def take_calls_as_expected(plan: RoleDraft) -> None:
    """In a set for function calling, the answers are calls."""

    def are_calls(value: Any) -> bool:
        match value:
            case {"name": _, "arguments": _} | {"name": _, "args": _} | {"function": {"name": _}}:
                return True
            case [*calls]:
                return all(map(are_calls, calls))
        return False

    if not plan.named("tools") or plan.named("expected_tools"):
        return
    for column in [name for name in plan.named("output") if name in plan.chosen]:
        values = plan.sample.values(column)
        if values and all(map(are_calls, values)):
            plan.change(column, role="expected_tools", key=None)


def holds_dates_or_links(plan: RoleDraft, column: str) -> bool:
    values = plan.sample.values(column)
    return bool(values) and all(isinstance(value, str) and _DATE_OR_LINK.fullmatch(value) for value in values)


def _can_be(plan: RoleDraft, column: str, role: Role) -> bool:
    values = plan.sample.values(column)
    if role == "tools":
        return all(isinstance(value, list) and all(map(_is_object, value)) for value in values)
    if role == "expected_tools":
        try:
            return all(tool_use.calls_in(value) is not None for value in values)
        except ValueError:
            return False
    if role == "assertions":
        return all(isinstance(value, list | dict | str) for value in values)
    return all(isinstance(value, list | str) or (role == "rubric" and _is_object(value)) for value in values)


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def _are_answered(plan: RoleDraft, columns: list[str], *, lettered: bool) -> bool:
    """Whether most answers name one of these columns, which might else be `a` and `b` of a sum."""
    output = plan.sample.find("|".join(plan.named("output"))) if plan.named("output") else None
    if not output:
        return False
    rows = [row for row in plan.sample.rows([*columns, output]) if row[-1] not in (None, "")]
    answered = []
    for *values, answer in rows:
        with suppress(ValueError):
            answered.append((choices.options_of(values), answer))
    form = choices.likeliest_forms(answered)[0]
    fitting = sum(choices.letters(*pair, form) is not None for pair in answered)
    return fitting * 2 > len(rows) and (not lettered or form == "letter" or len(columns) > 2)
