"""The settings that follow from what the columns hold, once they have their roles."""

from contextlib import suppress
from typing import Any

from caseline.core.base import cells
from caseline.core.settings.sources import AnswerForm, Role
from caseline.ingest.rows import chats, choices, literals
from caseline.ingest.rows.layouts import names, questions
from caseline.ingest.rows.layouts.choice import Choice
from caseline.ingest.rows.layouts.layout import Layout
from caseline.ingest.rows.layouts.plan import RoleDraft
from caseline.ingest.rows.layouts.sample import Sample
from caseline.ingest.rows.roles import GRADED_BY


def cut_repeated_answer(plan: RoleDraft) -> None:
    """If the input is a chat that ends with the output column's text, take the answer out of the chat instead."""
    sample = plan.sample
    outputs = [name for name in plan.named("output") if name in plan.chosen and sample.find(name) == name]
    inputs = [name for name in plan.named("input") if name in plan.chosen and sample.find(name) == name]
    if len(outputs) != 1 or outputs[0] in inputs:
        return
    for name in filter(sample.ends_in_answer, inputs):
        if all(_ends_with(chat, answer) for chat, answer in sample.rows([name, outputs[0]])):
            del plan.chosen[outputs[0]]
            plan.change(name, also="output", kind="chat")
            return


def _ends_with(chat: Any, answer: Any) -> bool:
    ending = chats.ending(chats.as_chat(chat) or [])
    return bool(ending and not ending.after and ending.text.strip() == literals.as_text(answer).strip())


def set_kinds(plan: RoleDraft) -> None:
    """Mark the chosen columns that hold chats in another spelling, or lists as text."""
    sample = plan.sample
    there = {name: column for name, column in plan.chosen.items() if column.kind == "text" and sample.find(name)}
    has_chat = any(sample.chats(name) for name in plan.named("input") if sample.find(name) == name)
    for name, column in there.items():
        if column.role not in ("input", "output"):
            continue
        given = [cells.loads(cell) for cell in sample.filled(name).head(1000)]
        if column.role == "output":
            if given and all(map(chats.as_reply, given)):
                plan.change(name, kind="chat")
            elif _lists_answers(sample, name) and any(isinstance(value, str) and value[0] == "[" for value in given):
                plan.change(name, kind="list")
        elif has_chat and names.plain(column.key or name.rpartition(".")[2]) in names.SYSTEM and not sample.chats(name):
            plan.change(name, kind="system")
        elif any(chats.as_chat(value) not in (None, value) for value in given):
            plan.change(name, kind="chat")


def settle_options(choice: Choice, sample: Sample, given_form: AnswerForm | None, layout: Layout | None) -> None:
    """Find how the answers name their options, so that a later change of the file cannot turn it, and how many."""
    options = {name: column for name, column in choice.columns.items() if column.role == "choices"}
    outputs = [name for name, column in choice.columns.items() if column.role == "output"]
    found = [sample.find(name) for name in [*options, *outputs[-1:]]]
    if not options or not outputs or None in found:
        return
    answered = []
    split_at = next(iter(options.values())).split_at
    for row in zip(*(sample.cells(str(name)) for name in found), strict=True):
        *values, answer = map(cells.loads, row)
        with suppress(ValueError):
            listed = choices.options_of(values) if len(values) > 1 else choices.options_in(values[0], split_at)
            if listed.texts and answer not in (None, "", []):
                answered.append((listed, answer))
    if not answered:
        return
    forms = [given_form] if given_form else choices.likeliest_forms(answered)
    usual_form = layout.source.get("answer_form") if layout else None
    form = usual_form if usual_form in forms else forms[0]
    if len(forms) > 1 and form != usual_form:
        choice.questions.append(questions.about_answer_form(forms))
    elif not given_form:
        choice.source["answer_form"] = form
    if not any(isinstance(choices.letters(*pair, form), list) for pair in answered):
        return
    if (layout and layout.accepts_any) or names.plain(outputs[-1]) in ("ideal", "acceptedanswers"):
        choice.dataset["answers"] = "any"
    else:
        choice.dataset["answers"] = "all"
        choice.questions.append(questions.about_several_options())


def settle_passages(choice: Choice, plan: RoleDraft, layout: Layout | None) -> None:
    """Ask whether the model is to see the passages, unless the layout or their name says that it retrieves them."""
    if (layout and layout.retrieves) or plan.named("retrieval_context") or plan.is_given("input"):
        return
    hidden = [name for name, column in plan.chosen.items() if column.role == "context" and plan.sample.values(name)]
    for name in hidden:
        choice.columns[name] = choice.columns[name].model_copy(update={"role": "input", "also": "context"})
    # One passage under an everyday name is there to be read.
    if open_to_both := [name for name in hidden if layout or not plan.sample.holds(name, str)]:
        choice.questions.append(questions.about_retrieval(open_to_both))


def settle_decimal_mark(choice: Choice, sample: Sample) -> None:
    """Where an answer such as `45.000` can be read in two ways, go by the other answers, or ask."""
    outputs = [name for name, column in choice.columns.items() if column.role == "output" and sample.find(name) == name]
    if not outputs or any(column.role == "choices" for column in choice.columns.values()):
        return
    # A number of JSON's is no text, and has a decimal point.
    numbers = sample.filled(outputs[0]).str.extract(r'^"\s*-?([0-9][0-9.,]*[.,][0-9]+)\s*"$').drop_nulls()
    is_open = numbers.str.contains(r"^[1-9][0-9]{0,2}\.[0-9]{3}$")
    has_decimal_comma = numbers.str.contains(r"^[0-9]+,[0-9]{1,2}$|^0,|\.[0-9]{3}[.,]")
    if not is_open.any() or not (is_open | has_decimal_comma).all():
        return
    if has_decimal_comma.any():
        choice.dataset["decimal_comma"] = True
    elif numbers.str.ends_with("0").any():
        choice.questions.append(questions.about_decimal_mark())


def _lists_answers(sample: Sample, column: str) -> bool:
    lists = [value for value in sample.values(column) if isinstance(value, list)]
    if sample.table.typed and not lists:  # One list among many texts is enough.
        filled = sample.filled(column)
        lists = [cells.loads(cell) for cell in filled.filter(filled.str.starts_with("[")).head(10)]
    are_plain = all(isinstance(item, str | int | float) for items in lists for item in items)
    has_text = any(isinstance(item, str) for items in lists for item in items)
    is_wrapped = names.plain(column) == "groundtruth" and all(len(items) == 1 for items in lists)  # By early Ragas.
    if names.plain(column) == "ideal":  # OpenAI's evals take any list so, even one of numbers.
        return are_plain and any(lists)
    return are_plain and has_text and (names.accepts_any(column) or is_wrapped)


def choose_graders(choice: Choice, plan: RoleDraft, layout: Layout | None) -> None:
    """Set `grade` and `answers` where the defaults would fail a right answer."""
    sample = plan.sample
    output = next((name for name in plan.named("output") if sample.find(name) == name), None)
    is_value = bool(output and plan.columns[output].role == "output" and plan.columns[output].kind != "chat")
    if output and is_value and not plan.named("choices"):
        # In text, a list is one only if it is read as one.
        is_list = plan.columns[output].kind == "list" or sample.filled(output).str.starts_with("[").any()
        if is_list and _lists_answers(sample, output):
            choice.dataset["answers"] = "any"
    if plan.all_doubts and not any(map(plan.named, GRADED_BY)):
        choice.dataset["grade"] = "none"
    if not layout or not layout.needs_no_answer:
        return

    def filled(*graded_by: Role) -> int:
        columns = [name for role in graded_by for name in plan.named(role) if sample.find(name) == name]
        return max((len(sample.filled(name)) for name in columns), default=0)

    # Promptfoo runs and passes a test that has no assertion.
    is_partly_checked = layout.name == "promptfoo" and 0 < filled("assertions") < sample.table.frame.height
    if not filled(*GRADED_BY) or is_partly_checked:
        choice.dataset["grade"] = "none"
        if layout.name == "bfcl":
            choice.notes.append(
                "BFCL keeps its answers apart. To grade the calls, add each row's `ground_truth`, "
                "and import that file into a new dataset."
            )
    elif "scenario" in layout.marks and not sample.find("additional_metadata.case_id"):
        choice.dataset["grade"] = "factuality"
