"""Whether the columns that got no role can do without one.

Such a column becomes metadata. That is wrong if the model needs it, or if it is the real answer.
"""

import re
from statistics import median
from typing import Any

from caseline.ingest.rows import literals
from caseline.ingest.rows.layouts import names
from caseline.ingest.rows.layouts.names import plain
from caseline.ingest.rows.layouts.plan import Candidates, RoleDraft

_FEWEST_TO_TELL = 10
"""In fewer rows than this, values do not show what kind of column they are."""
_LONGEST_TAG = 4
_LONGEST_REMARK = 15
"""In words."""
_VERDICTS = {"pass", "fail", "correct", "incorrect", "partial", "good", "bad", "factual", "hallucinated"}
_CODE = re.compile(r"\S*\d\S*")
_MEDIA = re.compile(r"(?i)\.(png|jpe?g|gif|webp|mp3|wav|mp4)$")


def unexplained(plan: RoleDraft, candidates: Candidates) -> list[str]:
    """The columns without a role of which neither the name nor the values show that they need none."""
    return [column for column, name in plan.free(candidates).items() if not _needs_no_role(plan, column, name)]


def material(plan: RoleDraft, candidates: Candidates) -> list[str]:
    """The columns without a role that the model probably has to see."""
    free = plan.free(candidates)
    return [column for column, name in free.items() if names.is_material(name) and not _holds_flags(plan, column)]


def judged(plan: RoleDraft, candidates: Candidates) -> list[str]:
    """The columns without a role that hold some system's reply, if the answer is a verdict."""
    if not any(_holds_verdicts(plan, column) for column in plan.named("output")):
        return []
    return [
        column
        for column, name in plan.free(candidates).items()
        if names.is_reply(name) and plan.sample.holds(column, str) and not _is_like_the_answer(plan, column)
    ]


def wrong_answers(plan: RoleDraft) -> list[str]:
    """The columns without a role that are the wrong halves of pairs, as `incorrect_sent` is beside `correct_sent`."""
    if not any(column in plan.chosen for column in plan.named("output")):
        return []
    free = plan.free(plan.sample.top)
    return [column for column, name in free.items() if {"wrong", "incorrect"} & set(names.words_in(name))]


def is_asked(plan: RoleDraft) -> bool:
    """Whether the input is a question or an instruction, and not a bare text."""
    return any(names.is_ask(_name(column)) for column in plan.named("input"))


def is_record(plan: RoleDraft, column: str, name: str) -> bool:
    """Whether a column is bookkeeping by its name, or is the nameless index that pandas writes."""
    is_index = name == "column_1" and all(str(value).isdecimal() for value in plan.sample.values(column))
    return is_index or names.is_bookkeeping(name)


def is_prose(plan: RoleDraft, column: str) -> bool:
    return bool(plan.sample.values(column)) and _words(plan, column) > _LONGEST_TAG


def _holds_verdicts(plan: RoleDraft, column: str) -> bool:
    values = plan.sample.values(column) if plan.sample.find(column) == column else []
    return names.is_verdict(_name(column)) or (bool(values) and {str(one).lower() for one in values} <= _VERDICTS)


def _holds_flags(plan: RoleDraft, column: str) -> bool:
    """Whether a column has only true and false, or nothing."""
    return all(str(value).lower() in ("true", "false") for value in plan.sample.values(column))


def _needs_no_role(plan: RoleDraft, column: str, name: str) -> bool:
    values = plan.sample.values(column)
    has_answer = bool(plan.named("output"))
    if not values:
        return True
    if names.is_material(name) or all(isinstance(value, str) and _MEDIA.search(value) for value in values):
        return False
    if judged(plan, {column: name}) or (plain(name) in ("filename", "attachment") and _are_files(values)):
        return False
    if names.is_produced(name) or names.describes_another(name) or (names.is_working(name) and has_answer):
        return True
    if plain(name) in ("source", "file", "description"):  # These may be the very text that is asked about.
        return _words(plan, column) <= _LONGEST_REMARK
    if is_record(plan, column, name):
        return True
    if names.tells_answer(name) or names.is_verdict(name) or names.is_class(name):
        return has_answer and not _rivals_the_answer(plan, column, name)
    if names.is_topic(name):
        is_heading = plain(name) in ("title", "subject") and not _repeats(plan, column)
        return is_asked(plan) or not is_heading
    return has_answer and _only_sorts_the_cases(plan, column)


def _are_files(values: list[Any]) -> bool:
    return all(isinstance(value, str) and re.search(r"\.[a-z0-9]{2,4}$", value) for value in values)


def _rivals_the_answer(plan: RoleDraft, column: str, name: str) -> bool:
    """Whether a column that is named like an answer may be the one that is meant."""
    output = plan.named("output")[-1]
    if plan.named("choices") and not names.is_verdict(name):
        return False
    if _mirrors(plan, column, output):
        return False
    if plain(_name(output)) in ("labeltext", "labelname", "bestanswer"):
        return False
    if names.is_class(name):
        return not is_asked(plan) and not names.is_trusted(_name(output))
    if names.is_verdict(name):
        return not (names.is_trusted(_name(output)) or names.is_verdict(_name(output)))
    return names.is_trusted(name) or not names.is_trusted(_name(output))


def _only_sorts_the_cases(plan: RoleDraft, column: str) -> bool:
    """Whether a column holds numbers, codes or a few tags, beside inputs that tell the cases apart without it."""
    sample = plan.sample
    inputs = [name for name in plan.named("input") if sample.find(name) == name]
    if sample.table.frame.height < _FEWEST_TO_TELL or not inputs:
        return False
    if sample.distinct(inputs) < 0.95 * sample.table.frame.height:
        return False
    values = sample.values(column)
    if any(isinstance(value, list | dict) for value in values):
        return False
    are_codes = all(not isinstance(value, str) or _CODE.fullmatch(value) for value in values)
    are_tags = _repeats(plan, column) and not is_prose(plan, column)
    if is_asked(plan):
        return are_codes or are_tags
    # A bare text may be judged with regard to a tag, so only one that never varies is safe.
    return (are_codes and not are_tags) or (are_tags and sample.distinct([column]) == 1)


def _mirrors(plan: RoleDraft, column: str, output: str) -> bool:
    """Whether two columns spell the same answers, as a label's number and its name do."""
    sample = plan.sample
    if sample.find(output) != output:
        return False
    if sample.cells(column).equals(sample.cells(output)):
        return True
    pairs = sample.distinct([column, output])
    return _repeats(plan, column) and pairs == sample.distinct([column]) == sample.distinct([output])


def _is_like_the_answer(plan: RoleDraft, column: str) -> bool:
    """Whether a column has the answers' own values, as a model's predictions of a label have."""
    outputs = [name for name in plan.named("output") if plan.sample.find(name) == name]
    return any(plan.sample.filled(column).is_in(plan.sample.filled(name).implode()).all() for name in outputs)


def _repeats(plan: RoleDraft, column: str) -> bool:
    return plan.sample.distinct([column]) * 2 <= plan.sample.table.frame.height


def _words(plan: RoleDraft, column: str) -> float:
    return median(len(literals.as_text(value).split()) for value in plan.sample.values(column))


def _name(column: str) -> str:
    return column.rpartition(".")[2]
