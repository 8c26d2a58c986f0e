"""Roles for a file in no known layout: by the usual names, and then by a guess with the reasons to doubt it."""

import re
from itertools import takewhile

from caseline.core.base import words
from caseline.core.settings.sources import Role
from caseline.ingest.rows import chats, literals
from caseline.ingest.rows.layouts import leftovers, names, usual
from caseline.ingest.rows.layouts.names import plain
from caseline.ingest.rows.layouts.plan import Candidates, RoleDraft
from caseline.ingest.rows.roles import GRADED_BY

_MOST_GUESSED_INPUTS = 200
"""So many columns are no prompt's variables. Past this, the first is the input and the others are metadata."""


def assign_all(plan: RoleDraft, candidates: Candidates, *, by_place: bool = True) -> None:
    """Give the input, the output and the other roles to columns of a file in no known layout."""
    usual.assign_id(plan, candidates)
    usual.assign_output(plan, candidates)
    usual.assign_inputs(plan, candidates)
    usual.assign_grading(plan, candidates)
    usual.take_calls_as_expected(plan)
    if by_place and not any(map(plan.named, GRADED_BY)):
        _find_output_by_word(plan, candidates)
    usual.assign_choices(plan, candidates)
    if not by_place:
        return
    _take_the_rest(plan, candidates)
    usual.take_calls_as_expected(plan)
    _take_reply_as_answer(plan)
    _guess_further_inputs(plan, candidates)
    show_material(plan, candidates)
    doubt_nested_values(plan)
    free, unexplained = plan.free(candidates), leftovers.unexplained(plan, candidates)
    if not any(map(plan.named, GRADED_BY)):  # A `model_answer` may be the right one.
        unexplained += [name for name in free if names.tells_answer(free[name]) and plan.sample.values(name)]
    if unexplained:
        plan.doubts.append(f"the model may need {words.quoted(dict.fromkeys(unexplained))}, or the answer may be there")


def show_material(plan: RoleDraft, candidates: Candidates) -> None:
    """Guess that the model must see what the question is about, or the reply that is to be judged."""
    if plan.is_given("input"):
        return
    for column in [*leftovers.material(plan, candidates), *leftovers.judged(plan, candidates)]:
        _guess(plan, column, "input", candidates[column])


def _guess(plan: RoleDraft, column: str, role: Role, name: str) -> None:
    plan.put(column, role, name)
    if column in plan.chosen:
        plan.guessed.append(column)


def _take_reply_as_answer(plan: RoleDraft) -> None:
    """A chat that ends with the assistant holds its own answer, if no other column does."""
    inputs = plan.named("input")
    if len(inputs) != 1 or inputs[0] not in plan.chosen or any(map(plan.named, GRADED_BY)):
        return
    if plan.sample.ends_in_answer(inputs[0]):
        plan.change(inputs[0], also="output", kind="chat")


def _find_output_by_word(plan: RoleDraft, candidates: Candidates) -> None:
    """A name such as `truth` or `gold_sql` settles the answer, if no other column has such a name."""
    free = plan.free(candidates)
    options = {column for run in usual.option_columns(free).values() for column in run}
    found = [
        column
        for column, name in free.items()
        if names.tells_answer(name) and not (names.is_bookkeeping(name) or names.is_produced(name))
    ]
    likely = [column for column in found if column not in options and not names.describes_another(free[column])]
    for column in (likely or found)[:1]:
        is_plain = names.is_trusted(free[column]) or names.words_in(free[column])[-1] in names.ANSWERS
        if likely == [column] and is_plain:
            plan.put(column, "output", free[column])
        else:
            _guess(plan, column, "output", free[column])


def _take_the_rest(plan: RoleDraft, candidates: Candidates) -> None:
    """Find the answer and the input, where no usual name has given them, among the columns that are left."""
    free = plan.free(candidates)
    shown = [column for column, name in free.items() if not names.tells_answer(name)]
    meant = _meant_despite_their_names(plan, candidates)
    others = [column for column in shown if column in meant or not leftovers.is_record(plan, column, free[column])]
    inputs = [] if plan.named("input") else [column for column in others if names.tells_input(free[column])]
    if not any(map(plan.named, GRADED_BY)):
        reserved = inputs or ([] if plan.named("input") else others[:1])
        reserved = [*reserved, *_case_names(candidates, plan.named("input") or inputs)]
        possible = [column for column in others if column not in reserved and not names.is_produced(free[column])]
        _take_answer(
            plan, {column: free[column] for column in possible if not usual.holds_dates_or_links(plan, column)}
        )
        others = [column for column in others if column not in plan.chosen]
    if plan.named("input"):
        return
    others = [column for column in others if not _is_aside(free[column])] or others
    if any(names.is_material(free[column]) and leftovers.is_prose(plan, column) for column in others):
        others = [column for column in others if leftovers.is_prose(plan, column) or names.is_material(free[column])]
    others = _before_the_answer(plan, candidates, others) or others
    # In `source, target`, the source is the input after all.
    last_resort = sorted(shown, key=lambda column: "source" not in plain(free[column]))[:1]
    found = inputs or (others if len(others) <= _MOST_GUESSED_INPUTS else others[:1]) or last_resort
    is_settled = _are_plainly_inputs(plan, {column: free[column] for column in found})
    for column in found:
        if is_settled:
            plan.put(column, "input", free[column])
        else:
            _guess(plan, column, "input", free[column])


def _take_answer(plan: RoleDraft, possible: Candidates) -> None:
    """A text's only class, as in `text, category`, is its answer. Any other column is a guess."""
    possible = {column: name for column, name in possible.items() if plan.sample.values(column)}
    is_asked = leftovers.is_asked(plan)
    classes = [column for column, name in possible.items() if names.is_class(name)]
    classes = classes or [column for column, name in possible.items() if plain(name) in ("category", "topic")]
    if len(classes) == 1 and not is_asked:
        plan.put(classes[0], "output", possible[classes[0]])
        return
    likely = [
        column
        for column, name in possible.items()
        if not (is_asked and (names.is_topic(name) or _stands_in_the_input(plan, column)))
        and plain(name) not in names.CHOICES
    ]
    if likely:
        column = next((column for column in reversed(likely) if column in classes), likely[-1])
        _guess(plan, column, "output", possible[column])
    elif possible:
        plan.doubts.append(f"no column is named like an answer, though {words.quoted(possible)} may hold one")


def _stands_in_the_input(plan: RoleDraft, column: str) -> bool:
    """Whether a column only repeats a word of the prompt, which leaves nothing to work out."""
    inputs = [name for name in plan.named("input") if plan.sample.find(name) == name]
    if len(inputs) != 1:
        return False
    rows = [[literals.as_text(value) for value in row] for row in plan.sample.rows([column, *inputs])]
    repeated = sum(part != text and part.casefold() in text.casefold() for part, text in rows)
    return repeated * 2 > len(rows)


def _is_aside(name: str) -> bool:
    """Whether a column describes the case or may give its answer away, so that no guess shows it."""
    tests = (names.is_topic, names.is_produced, names.describes_another, names.is_working, names.is_class)
    return any(test(name) for test in tests) or plain(name) in ("facts", "evidence", "support", "hint")


def _before_the_answer(plan: RoleDraft, candidates: Candidates, columns: list[str]) -> list[str]:
    """Files have what is asked before the answer, and the notes on it after."""
    before = set(takewhile(lambda column: column not in plan.named("output"), candidates))
    return [column for column in columns if column in before]


def _are_plainly_inputs(plan: RoleDraft, found: Candidates) -> bool:
    """The one column of text that is left is the input. So are the halves of a pair, such as premise and hypothesis."""
    if len(found) == 1:
        [(column, name)] = found.items()
        is_record = names.is_bookkeeping(name) and not names.may_lead(name, in_a_pair=True)
        return not is_record and (plan.sample.holds(column, str) or bool(plan.sample.chats(column)))
    stems = {re.sub(r"[12ab]$", "", plain(name)) for name in found.values()}
    is_numbered = len(stems) == 1 and stems <= {"sentence", "question", "text"}
    return is_numbered or all(plain(name) in names.COMPANIONS for name in found.values())


def doubt_nested_values(plan: RoleDraft) -> None:
    """A column of a usual name may hold a whole record, of which only a part is the input or the answer."""
    for column, settings in plan.chosen.items():
        if settings.role not in ("input", "output") or plan.sample.find(column) != column:
            continue
        values = [value for value in plan.sample.values(column) if not (chats.as_chat(value) or chats.as_reply(value))]
        records = [item for value in values for item in (value if isinstance(value, list) else [value])]
        keys = {key for record in records if isinstance(record, dict) for key in record}
        is_wrapper = settings.role == "output" and not keys.isdisjoint(("text", "spans", "input_text", "aliases"))
        if is_wrapper or any(names.tells_answer(key) for key in keys):
            plan.doubts.append(f"{words.quoted([column])} holds objects, and the answer may be one of their members")
        elif settings.role == "input" and plain(column) == "questions" and plan.sample.holds(column, list):
            plan.doubts.append(f"{words.quoted([column])} holds several questions in a row")


def _case_names(candidates: Candidates, inputs: list[str]) -> list[str]:
    before = takewhile(lambda column: column not in inputs, candidates) if inputs else ()
    return [column for column in before if names.names_the_case(candidates[column])]


def _meant_despite_their_names(plan: RoleDraft, candidates: Candidates) -> list[str]:
    """The columns whose place shows them to be an input or the answer, though their names suggest bookkeeping."""
    columns = [column for column in candidates if column not in plan.named("id")]
    in_a_pair = len(columns) == 2
    first = [column for column in columns[:1] if names.may_lead(candidates[column], in_a_pair=in_a_pair)]
    second = [column for column in columns[1:] if in_a_pair and names.may_answer(candidates[column])]
    meant = second if plan.named("input") else first + second
    return [column for column in meant if not usual.holds_dates_or_links(plan, column)]


def _guess_further_inputs(plan: RoleDraft, candidates: Candidates) -> None:
    """In `sentence, aspect, label`, the label cannot be given without the aspect."""
    inputs = plan.named("input")
    if not inputs or not all(column in candidates and plan.sample.holds(column, str) for column in inputs):
        return
    if any(map(plan.sample.chats, inputs)):
        return
    texts = [column for column in leftovers.unexplained(plan, candidates) if plan.sample.holds(column, str)]
    further = [
        column for column in texts if not names.tells_answer(candidates[column]) and not _is_aside(candidates[column])
    ]
    if any(plain(candidates[column]) in names.SOLE_INPUTS for column in inputs):
        further = [column for column in further if plan.named("output") and leftovers.is_prose(plan, column)]
    further = _before_the_answer(plan, candidates, further)
    for column in further if len(further) <= _MOST_GUESSED_INPUTS else ():
        _guess(plan, column, "input", candidates[column])
