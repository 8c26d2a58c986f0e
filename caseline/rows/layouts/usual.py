"""Roles by the usual names, and where those fail by a column's place."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from string import ascii_lowercase
from typing import Any

from caseline.model import grading
from caseline.rows import choices, literals
from caseline.rows.layouts import names
from caseline.rows.layouts.names import plain
from caseline.rows.layouts.plan import Candidates, Plan
from caseline.rows.roles import GRADED_BY
from caseline.settings.sources import Role

_MOST_GUESSED_INPUTS = 200
"""So many columns are no prompt's variables. Past this, the first is the input and the others are metadata."""
_NEARLY_ALL = 0.9
_END_OF_TURN = re.compile(r"(<[^<>\s]{1,24}>\s?){1,2}$")
_DATE_OR_LINK = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?|\d\d?[./]\d\d?[./]\d{4}( \d\d?:\d\d.*)?|https?://\S+")


def assign_all(plan: Plan, candidates: Candidates, *, by_place: bool = True) -> None:
    """Give the input, the output and the other roles to columns of a file in no known layout."""
    assign_id(plan, candidates)
    assign_output(plan, candidates)
    _assign_inputs(plan, candidates)
    assign_grading(plan, candidates)
    _take_calls_as_expected(plan)
    if by_place and not any(map(plan.named, GRADED_BY)):
        _guess_output_by_name(plan, candidates)
    assign_choices(plan, candidates)
    if by_place:
        _guess_by_place(plan, candidates)
        _guess_further_inputs(plan, candidates)
        _take_calls_as_expected(plan)
        _take_reply_as_answer(plan)
    plan.guessed |= bool(unexplained(plan, candidates))


def unexplained(plan: Plan, candidates: Candidates) -> list[str]:
    """The columns without a role whose names do not show that they need none."""
    return [
        column
        for column, name in plan.free(candidates).items()
        if not (names.is_bookkeeping(name) or names.is_topic(name) or names.is_produced(name))
    ]


def assign_id(plan: Plan, candidates: Candidates) -> None:
    for column in _called(plan, candidates, ["id"])[:1]:
        plan.put(column, "id")


def assign_output(plan: Plan, candidates: Candidates) -> None:
    found = _called(plan, candidates, names.ANSWERS)
    found = [column for column in found if "reference" not in plain(column) or not _holds_dates_or_links(plan, column)]
    filled = [column for column in found if not plan.sample.filled(column).is_empty()]
    for column in (filled or found)[:1]:
        plan.put(column, "output", candidates[column])


def assign_grading(plan: Plan, candidates: Candidates, only: Sequence[Role] = tuple(names.GRADING)) -> None:
    """The tools, and what a case is graded by. A column must hold what its name says."""
    for role in only:
        if plan.named(role) and role != "rubric":
            continue
        found = [column for column in _called(plan, candidates, names.GRADING[role]) if _can_be(plan, column, role)]
        for column in found if role == "rubric" else found[:1]:
            plan.put(column, role, candidates[column])


def assign_choices(plan: Plan, candidates: Candidates) -> None:
    if plan.named("choices"):
        return
    for column in _called(plan, candidates, names.CHOICES):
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


def _called(plan: Plan, candidates: Candidates, wanted: Sequence[str]) -> list[str]:
    """The free columns with these names, in their order."""
    order = {name: place for place, name in enumerate(wanted)}
    found = [column for column, name in plan.free(candidates).items() if plain(name) in order]
    return sorted(found, key=lambda column: order[plain(candidates[column])])


def _assign_inputs(plan: Plan, candidates: Candidates) -> None:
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
    for column in [*_called(plan, candidates, names.COMPANIONS), *passages, *main] if main else ():
        parts = plan.sample.parts(column) if plan.sample.find(f"{column}.messages") else {}
        if parts:
            assign_inputs_among(plan, parts)
        else:
            plan.put(column, "input", candidates[column])


def _is_transcript(plan: Plan, column: str) -> bool:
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


def _take_reply_as_answer(plan: Plan) -> None:
    """A chat that ends with the assistant holds its own answer, if no other column does."""
    inputs = plan.named("input")
    if len(inputs) != 1 or inputs[0] not in plan.chosen or any(map(plan.named, GRADED_BY)):
        return
    if plan.sample.ends_in_answer(inputs[0]):
        plan.change(inputs[0], also="output", kind="chat")


def assign_inputs_among(plan: Plan, parts: Candidates, *, adds_graders: bool = True) -> None:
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
            plan.guessed = True
            plan.withheld.append(column)
        elif not is_option:
            is_passage = plain(name) in names.GRADING["context"] and _can_be(plan, column, "context")
            plan.put(column, "input", name, **({"also": "context"} if is_passage else {}))


def _take_calls_as_expected(plan: Plan) -> None:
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


def _guess_output_by_name(plan: Plan, candidates: Candidates) -> None:
    free = plan.free(candidates)
    options = {column for run in option_columns(free).values() for column in run}
    found = [
        column
        for column, name in free.items()
        if names.tells_answer(name) and not names.is_bookkeeping(name) and not names.is_produced(name)
    ]
    for column in ([column for column in found if column not in options] or found)[:1]:
        plan.put(column, "output", candidates[column])
        plan.guessed = True


def _guess_by_place(plan: Plan, candidates: Candidates) -> None:
    """The last column that can be an answer is the output. With no input so far, the others are the input."""
    free = plan.free(candidates)
    shown = [column for column, name in free.items() if not names.tells_answer(name)]
    meant = _meant_despite_their_names(plan, candidates)
    others = [column for column in shown if column in meant or not names.is_bookkeeping(free[column])]
    inputs = [] if plan.named("input") else [column for column in others if names.tells_input(free[column])]
    if not any(map(plan.named, GRADED_BY)):
        reserved = inputs or ([] if plan.named("input") else others[:1])
        reserved = [*reserved, *_case_names(candidates, plan.named("input") or inputs)]
        possible = [column for column in others if column not in reserved and not names.is_produced(free[column])]
        last = next((column for column in reversed(possible) if not _holds_dates_or_links(plan, column)), None)
        if last is not None:
            plan.put(last, "output", free[last])
            others.remove(last)
            plan.guessed = True
    if plan.named("input"):
        return
    # In `source, target`, the source is the input after all.
    last_resort = sorted(shown, key=lambda column: "source" not in plain(free[column]))[:1]
    for column in inputs or (others if len(others) <= _MOST_GUESSED_INPUTS else others[:1]) or last_resort:
        plan.put(column, "input", free[column])
        plan.guessed = True


def _case_names(candidates: Candidates, inputs: list[str]) -> list[str]:
    before = takewhile(lambda column: column not in inputs, candidates) if inputs else ()
    return [column for column in before if names.names_the_case(candidates[column])]


def _meant_despite_their_names(plan: Plan, candidates: Candidates) -> list[str]:
    """The columns whose place shows them to be an input or the answer, though their names suggest bookkeeping."""
    columns = [column for column in candidates if column not in plan.named("id")]
    in_a_pair = len(columns) == 2
    first = [column for column in columns[:1] if names.may_lead(candidates[column], in_a_pair=in_a_pair)]
    second = [column for column in columns[1:] if in_a_pair and names.may_answer(candidates[column])]
    meant = second if plan.named("input") else first + second
    return [column for column in meant if not _holds_dates_or_links(plan, column)]


def _guess_further_inputs(plan: Plan, candidates: Candidates) -> None:
    """In `sentence, aspect, label`, the label cannot be given without the aspect."""
    inputs = plan.named("input")
    if not inputs or not all(column in candidates and plan.sample.holds(column, str) for column in inputs):
        return
    if any(plain(candidates[column]) in names.SOLE_INPUTS or plan.sample.chats(column) for column in inputs):
        return
    texts = [column for column in unexplained(plan, candidates) if plan.sample.holds(column, str)]
    further = [column for column in texts if not names.tells_answer(candidates[column])]
    for column in further if len(further) <= _MOST_GUESSED_INPUTS else ():
        plan.put(column, "input", candidates[column])
        plan.guessed = True


def _holds_dates_or_links(plan: Plan, column: str) -> bool:
    values = plan.sample.values(column)
    return bool(values) and all(isinstance(value, str) and _DATE_OR_LINK.fullmatch(value) for value in values)


def _can_be(plan: Plan, column: str, role: Role) -> bool:
    values = plan.sample.values(column)
    if role == "tools":
        return all(isinstance(value, list) and all(map(_is_object, value)) for value in values)
    if role == "expected_tools":
        try:
            return all(grading.normalized(role, value) is not None for value in values)
        except ValueError:
            return False
    if role == "assertions":
        return all(isinstance(value, list | dict | str) for value in values)
    return all(isinstance(value, list | str) or (role == "rubric" and _is_object(value)) for value in values)


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def _are_answered(plan: Plan, columns: list[str], *, lettered: bool) -> bool:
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
