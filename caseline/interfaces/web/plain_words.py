"""Puts the operations' messages into the words of the pages.

A message names its remedy as a flag, a command or a key of a settings file. Where a page has a control for that, the
message names the control instead. What is left is for an engineer to do, and says so.
"""

import re

from markupsafe import Markup

from caseline.curation.quality import markup
from caseline.interfaces.web.vocabulary import GRADERS

_READ = "under “How the file is read”"
_MORE = "under “More” beside the column"
_ALLOW = "allow it when you import the file"
_SOURCES = "under Settings, Sources"
_GRADING = "under Settings, Grading"
_SPLIT = "under Settings, Split"
REWORDED = {
    # Reading a file
    r"Set `separator: none` or `separator: [^`]*`": f"Choose the separator {_READ}",
    r"Set `separator: none` to confirm that, or `separator: [^`]*`": f"If that is wrong, choose the separator {_READ}",
    r"`separator: ([^`]*)`": rf"the separator “\1” {_READ}",
    r"Set --quote none .* if they enclose cells": f"Say {_READ} whether quotes are text, or enclose cells",
    r"use --quote none \(`quote: none`\)": f"say that quotes are text, {_READ}",
    r"with --header \(`header:`\)|with `header:`": _READ,
    r"(set|Correct) `header_row:[^`]*`": rf"\1 the row of the column names {_READ}",
    r"`header:`": "the list of column names",
    r"with `records:`": _READ,
    r"`records: ([^`]*)`": r"“\1”",
    r"set `encoding: ([^`]*)`": rf"choose the encoding \1 {_READ}",
    r"`encoding: ([^`]*)`": r"“\1”",
    r"(?<=passed over) (.*)\. Choose with `sheet:`": r" \1",
    r" with `sheet:`": "",
    r"Set `sheet:` to": "Choose",
    r"(?:use|Import the file with) `--layout none`": f"choose the layout “none” {_READ}",
    r" --json gives them all\.": "",
    r" `caseline preview` shows the file(?:'s columns)?\.": "",
    r"(Make it smaller|Split it|Flatten it|Send less), or raise": r"\1. Or raise",
    # Its columns
    r"(rows (?:[\d-]+, ){12})[\d, -]+(?: and [\d,]+ more)?:": r"\1and more:",
    r"a column with the role `choices`": "a column of options",
    r"The guess: .*, and other columns are metadata\.": "",
    r"Write one, or name what parts them, as with `split_at: \"\|\"`": f"Say what parts them, {_MORE}",
    r"choose letter, text, from-0 or from-1 with `--answer-form`": "choose how the answer names an option",
    r"Say which with .*, or with `answer_form:` in the source": "Choose how the answer names an option",
    r": `--answers all` or `--answers any`, or `answers:` in the dataset's file": ", under “Several answers”",
    r"not valid JSON\. Mend it or drop `kind: json`": f"not valid JSON. Mend it, or say that it holds text, {_MORE}",
    r"Add it under `columns:` as `input` and run with --rekey, or add it as `metadata`": "Give it a role",
    r", or use --input COLUMN": "",
    r"Give one another with `as:`": f"Give one another name in the case, {_MORE}",
    r"Map (?:them|each column) with `as:`(?:, or run with --rekey)?": f"Give each the dataset's name for it, {_MORE}",
    r"the class is not under `failure_classes` in caseline\.yaml": "this is not one of the project's failure classes",
    r"it to `failure_classes` in caseline\.yaml": "it under Settings, Failure classes",
    r"then import the file again with --input and --output": f"{_SOURCES}",
    r"`split_column: ([^`]*)`": r"The column `\1`",
    r"These rows are meant for .*\. Write that in the dataset's file": (
        f"These rows have several answers each. First say what that means, {_GRADING}"
    ),
    r"meant for .*, which the dataset lacks": f"meant for other graders than the dataset has, {_GRADING}",
    r"Saved `(?:grade|answers|decimal_comma|labels|tolerance|ordered\w*|extra_calls): .*": (
        f"How the cases are graded is saved {_GRADING}."
    ),
    r" They are saved in datasets/[\w-]+\.ya?ml\.": "",
    r"To use every row, import with `--grade none`|`--grade none` uses every row": (
        "To use every row, choose the grader “Your own checks”"
    ),
    # Loading it
    r"give `([^`]*)` the role `skip` and run with --rekey": r"leave the column `\1` out and allow other id columns",
    r"run with --allow-removal": _ALLOW,
    r"Fetch that, or run with --allow-revert": f"To go back to this one, {_ALLOW}",
    r"Run with --rekey to keep sides and edits": f"If that is meant, {_ALLOW}: sets and edits are kept",
    r"Give this source an `id_prefix`\. If its file replaces another, change that source's path instead": (
        "Let the file replace the other one, or give a text to put before each id"
    ),
    r"Set an `id_prefix`": "Give a text to put before each id",
    r"Put it back, or remove them with `caseline run --allow-removal`": f"Upload it again, or remove it {_SOURCES}",
    r"Name an output or a grader, or drop `holdout`": "Choose an answer column or a grader, or have no holdout",
    # Settings and checks
    r"Leave `grade` out, and the answers decide": "Choose no grader, and the answers decide",
    r"cannot grade `answers: all`": "cannot ask for all of several answers",
    r"run `caseline run [^`]* --confirm-moves`": f"confirm it {_SPLIT}",
    r"`stratify: label` evens that out": f"The same mix of labels in each set can be chosen {_SPLIT}",
    r"With `stable: true` only a new seed moves cases": f"To keep each case in its set, choose that {_SPLIT}",
    r"`group_by: ([^`]*)` keeps each cluster in one set": f"To keep them in one set, choose that {_SPLIT}",
    r"a column that `group_by` names": "the column that keeps cases together",
    r"an answer that is not under `labels`, or a class that is not under `failure_classes`": (
        "an answer that is not among the labels, or a failure class that the project lacks"
    ),
    r"a twin(?= on \w+ tuning side)": "a case with the same input",
    r"on (?:its|their|the) tuning side": "among the cases that a system is tuned on",
    r"No twins have": "No cases with the same input have",
    r"(groups?) of twins": r"\1 of cases with the same input",
    r"Change its `name:`": "Choose another name",
    r"^datasets/[\w-]+\.ya?ml: (`[^`]*` has the name)": r"\1",
    r" \(`new_label`\)": "",
    r"`caseline check [^`]* --all`": "the list of all findings",
    # Where else to look
    r" `caseline (?:cases|list|keys list|eval list)` (?:lists|shows) [\w ]+\.": "",
    r"`caseline versions [^`]*` says": "The dataset's versions say",
    r"Make one with `caseline import`": "Import a file to make one",
    r"To delete it anyway, give --force": "To delete it anyway, tick the box",
    r"Begin one with `caseline eval audit`": "Begin one on the run's page",
    r"`caseline eval audit` corrects it": "An audit corrects it",
    r"mark one with `caseline eval baseline`": "mark one on its page",
    r"Allow it with --include-holdout": "An admin can allow it",
    r"Once the error is mended, a run does the rest": "The rest is built once the error is mended",
}
"""Each pattern, with what takes its place. They are applied in this order."""

_KEYS = (
    "allow_code answer_form decimal_comma failure_classes group_by group_sessions header_row holdout_by id_prefix "
    "leave_out near_duplicates paraphrases renamed_labels split_at split_column test_sets"
)
TECHNICAL = re.compile(
    r"(?<![\w-])--[a-z][a-z-]+|`caseline [a-z]|\bcaseline\.(?:yaml|lock)\b|\bdatasets/[^\s/]+\.ya?ml\b|dataset's file"
    rf"|`[a-z_]+:(?: [^`]*)?`|`(?:limits|pages|split)\.\w+`|`(?:{'|'.join(_KEYS.split())})`"
    r"|\b[A-Z]+_[A-Z_]*(?:KEY|URL)\b"
)
"""A flag, a command, a settings file or one of its keys, or a variable of the environment."""
_COMPILED = [(re.compile(pattern), words) for pattern, words in REWORDED.items()]
_GRADER = re.compile(
    r"(?:(?<=Graded by )|(?<=cases\), )|(?<=case\), ))`([\w-]+)`|`([\w-]+)`(?= cannot | needs a column)"
)
_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z`])")
_ENGINEER = Markup('<span class="engineer">For an engineer: {}</span>')


def reworded(text: str) -> str:
    for pattern, words in _COMPILED:
        text = pattern.sub(words, text)
    return _GRADER.sub(_grader_title, text)


def _grader_title(mention: re.Match[str]) -> str:
    grader = GRADERS.get(mention[1] or mention[2])
    return f"“{grader.title}”" if grader else mention[0]


def as_text(text: str) -> str:
    """A message for a script, or a file, to show."""
    for_all, for_engineers = _parted(text)
    return f"{for_all} {for_engineers and 'For an engineer: '}{for_engineers}".strip().replace("`", "")


def as_markup(text: str) -> Markup:
    for_all, for_engineers = _parted(text)
    shown: Markup = markup.FILTERS["message"](for_all)
    return shown + " " + _ENGINEER.format(markup.FILTERS["message"](for_engineers)) if for_engineers else shown


def _parted(text: str) -> tuple[str, str]:
    """The sentences before the first technical one, and the rest."""
    text = reworded(text)
    technical = TECHNICAL.search(text)
    if technical is None:
        return text, ""
    starts = [gap.end() for gap in _BETWEEN_SENTENCES.finditer(text) if gap.end() <= technical.start()]
    start = starts[-1] if starts else 0
    return text[:start].rstrip(), text[start:]
