"""A system's failure modes, from what reviewers have said."""

from collections.abc import Sequence

from caseline.core.base.errors import SettingsError
from caseline.curation.editor import Change, Edit, Editor
from caseline.curation.review import failures
from caseline.curation.review.failures import Failures
from caseline.datasets.editing import add_failure_classes
from caseline.operations.caller import Caller, operation

__all__ = ["Failures"]
_LONGEST_NAME = 64


@operation("member", "see the votes")
def summarize(caller: Caller, key: str) -> Failures:
    """Count the right and wrong outputs and each failure class, and group the reviewers' comments."""
    return failures.of(caller.snapshot(key), caller.actor)


@operation("member", "make a failure class", writes=True, people_only=True)
def assign(caller: Caller, key: str, failure_class: str, ids: Sequence[str]) -> Change:
    """Give cases a failure class. A new one is added to `caseline.yaml`."""
    name, ids = checked_name(failure_class), list(dict.fromkeys(ids))
    if not ids:
        raise SettingsError("Choose the cases that are to get the class.")
    dataset = caller.project.dataset(key)
    Editor(dataset, caller.actor).present(dataset.log.read(), ids)  # A refusal must leave the settings alone.
    known = {each.casefold(): each for each in caller.project.settings.failure_classes}
    name = name if name in caller.project.settings.failure_classes else known.get(name.casefold(), name)
    add_failure_classes(caller.project, [name])
    editor = Editor(caller.project.reopened().dataset(key), caller.actor)
    return editor.edit([Edit(case_id, failure_class=name) for case_id in ids])


def checked_name(failure_class: str) -> str:
    name = failure_class.strip()
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise SettingsError(f"A failure class needs a name of one line, with at most {_LONGEST_NAME} characters.")
    return name
