"""What the pages call the graders, the roles of columns and the checks, each with a line that explains it."""

from typing import NamedTuple


class Term(NamedTuple):
    """A name for people, and what it means."""

    title: str
    meaning: str = ""


COMMON_GRADERS = {
    "answer": Term("Same answer", "Its final answer is the expected one, in any letter case."),
    "number": Term("Same number", "Its final number has the expected value."),
    "choice": Term("Right option", "It names the right option of a multiple-choice question."),
    "tools": Term("Right tool calls", "It makes the expected calls, with their arguments."),
    "factuality": Term("Agrees with the answer", "A model judges that it says the same as the expected answer."),
    "faithfulness": Term("Rests on the passages", "A model judges that it claims only what the passages say."),
    "rubric": Term("Meets the rubric", "A model judges it by the case's written criteria."),
    "icontains": Term("Mentions the answer", "The expected answer is somewhere in it, in any letter case."),
}
OTHER_GRADERS = {
    "contains": Term("Mentions it exactly", "The expected answer is somewhere in it, in the same letter case."),
    "iequals": Term("Is only the answer", "It is the expected answer and nothing more, in any letter case."),
    "equals": Term("Is exactly the answer", "It is the expected answer, character for character."),
    "math": Term("Same formula", "It ends in an expression of the same value."),
    "json": Term("Same structure", "It holds the same structured value (JSON), in any order of keys."),
    "regex": Term("Matches a pattern", "The expected answer is a regular expression that matches it."),
    "not-icontains": Term("Avoids the text", "The text in the answer column is nowhere in it, in any letter case."),
    "not-contains": Term("Avoids it exactly", "That text is nowhere in it in the same letter case."),
    "not-iequals": Term("Is something else", "It is not that text, in any letter case."),
    "not-equals": Term("Is not exactly that", "It differs from that text in at least one character."),
    "not-regex": Term("Does not match", "That text is a regular expression that does not match it."),
    "none": Term("Your own checks", "An engineer adds checks in the eval tool. It goes with no other grader."),
}
GRADERS = COMMON_GRADERS | OTHER_GRADERS
"""Each meaning says when a model's output passes."""

ROLES = {
    "The model sees it": {
        "input": "Input",
        "input+context": "Passages, for model and judge",
        "input+retrieval_context": "Retrieved passages, for both",
        "input+output": "A chat that ends in the answer",
        "choices": "Options to choose from",
        "tools": "Tools on offer",
    },
    "It grades the output": {
        "output": "Expected answer",
        "expected_tools": "Expected calls",
        "expected_tools+arguments": "The call's arguments",
        "expected_tools+argument": "One argument of the call",
        "rubric": "Rubric for a judge",
        "context": "Passages, for the judge only",
        "retrieval_context": "Retrieved passages, judge only",
        "assertions": "The case's own checks",
    },
    "About the case": {
        "id": "Id",
        "failure_class": "Failure class",
        "metadata": "Kept for filters",
        "skip": "Left out",
    },
}
"""After a `+` comes a column's second role, or a kind that goes with only this role."""
ROLE_TITLES = {role: title for group in ROLES.values() for role, title in group.items()}
KINDS = {
    "text": "Text",
    "list": "A list",
    "chat": "A conversation",
    "system": "The system message",
    "image": "An image's address",
    "json": "Structured data (JSON)",
}

SEPARATORS = {
    "\n": "A new line",
    "\n\n": "An empty line",
    "|": "A vertical bar |",
    "||": "Two bars ||",
    ";": "A semicolon ;",
    ",": "A comma ,",
    "/": "A slash /",
    "---": "Three dashes ---",
}
ANSWER_FORMS = {
    "letter": "Its letter",
    "text": "Its text",
    "from-0": "Its number, from 0",
    "from-1": "Its number, from 1",
}
ENCODINGS = {
    "utf-8": "UTF-8",
    "cp1252": "Western European (Windows)",
    "cp1250": "Central European (Windows)",
    "cp1251": "Cyrillic (Windows)",
    "cp1253": "Greek (Windows)",
    "cp1254": "Turkish (Windows)",
    "cp1255": "Hebrew (Windows)",
    "cp1256": "Arabic (Windows)",
    "cp1257": "Baltic (Windows)",
    "cp1258": "Vietnamese (Windows)",
    "cp874": "Thai (Windows)",
    "cp932": "Japanese (Windows)",
    "cp949": "Korean (Windows)",
    "gb18030": "Chinese, simplified",
    "cp950": "Chinese, traditional",
    "mac_roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
}
PERMISSIONS = {
    "allow_removal": Term("It may remove or empty most of the cases", "Earlier versions keep them."),
    "rekey": Term("It may have other input or id columns", "The cases keep their sets and your edits."),
    "allow_revert": Term("It may go back to an older file", "What the newer one brought is taken back."),
}
"""What an import can be allowed to do, once it has been refused for that."""

CHECKS = {
    "twin_leakage": Term("Twin leakage", "The same input is in two sets"),
    "near_duplicate_leakage": Term("Near duplicate leakage", "Nearly equal cases are in different sets"),
    "paraphrase_leakage": Term("Paraphrase leakage", "Cases that mean the same are in different sets"),
    "group_leakage": Term("Group leakage", "A group of cases is partly held out"),
    "conflicting_labels": Term("Conflicting labels", "The same input has different answers"),
    "unknown_labels": Term("Unknown labels", "Some answers are not among the labels"),
    "duplicates": Term("Duplicates", "Some cases are repeated"),
    "label_balance": Term("Label balance", "The labels are spread unevenly over the sets"),
    "test_size": Term("Test size", "The test set is small"),
    "moved_cases": Term("Moved cases", "Cases have moved between train and test"),
    "held_out": Term("Held out", "Some cases are also in a test set"),
    "reviewer_agreement": Term("Reviewer agreement", "The reviewers often disagree"),
}
"""Each meaning says when the check fails."""

SETTINGS = {
    "grade": "Graders",
    "answers": "Several answers",
    "tolerance": "Tolerance",
    "decimal_comma": "Decimal comma",
    "ordered_calls": "Calls in order",
    "extra_calls": "Further calls allowed",
    "labels": "Labels",
    "ordered": "Labels are a scale",
    "purpose": "Purpose",
    "test_sets": "Test sets to stay clear of",
    "checks": "Checks",
    "exports": "Exports kept up to date",
    "split.train": "Share of train",
    "split.val": "Share of val",
    "split.test": "Share of test",
    "split.seed": "Shuffle number",
    "split.stratify": "Same mix of",
    "split.group_by": "Kept together by",
    "split.stable": "Each case keeps its set",
}
FORMATS = {
    "promptfoo": "Promptfoo",
    "deepeval": "DeepEval",
    "inspect": "Inspect",
    "csv": "A spreadsheet (CSV)",
    "openai": "OpenAI's chat format",
    "parquet": "Parquet",
    "full": "Caseline's own, with all of each case",
}
