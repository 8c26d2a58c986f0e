"""No sentence for everyone names a flag, a command or a key of a settings file."""

from typing import get_args

import pytest

from caseline.core.settings import sources
from caseline.core.settings.dataset import CheckName
from caseline.core.settings.grading import GraderName
from caseline.core.settings.slices import FormatName
from caseline.interfaces.web import plain_words, vocabulary


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("If that is meant, run with --allow-removal.", "If that is meant, allow it when you import the file."),
        ("It is full. Run `caseline upkeep`.", "It is full. For an engineer: Run caseline upkeep."),
        ("Graded by `json` (1 case), `mine` (2 cases).", "Graded by “Same structure” (1 case), mine (2 cases)."),
        ("Column `answer` is empty.", "Column answer is empty."),
    ],
)
def test_a_remedy_is_a_control_or_is_left_to_an_engineer(message, shown):
    assert plain_words.as_text(message) == shown


@pytest.mark.parametrize(
    ("names", "worded"),
    [
        (GraderName, vocabulary.GRADERS),
        (CheckName, vocabulary.CHECKS),
        (FormatName, [*vocabulary.FORMATS, "risicare"]),
        (sources.Role, [role.partition("+")[0] for role in vocabulary.ROLE_TITLES]),
        (sources.Kind, [*vocabulary.KINDS, "arguments", "argument"]),
        (sources.AnswerForm, vocabulary.ANSWER_FORMS),
    ],
)
def test_every_choice_has_its_words(names, worded):
    assert set(get_args(names)) == set(worded)
