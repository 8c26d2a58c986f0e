"""Finding the labels that are wrong, and renaming labels."""

from collections.abc import Sequence

from caseline.core.base.errors import NotAllowedError, SettingsError
from caseline.curation import relabelling
from caseline.curation.editor import Change, Editor
from caseline.evals.suspects.suspect import Ranking, Suspect
from caseline.operations.caller import Caller, operation

__all__ = ["Suspect"]


@operation()
def suspects(caller: Caller, key: str, limit: int | None = None, *, holdout: bool = False) -> Ranking:
    """The cases that are likeliest to be wrong, first. It changes nothing."""
    from caseline.evals.suspects import ranking  # Its libraries are slow to import.

    if holdout and caller.actor.is_key:
        raise NotAllowedError("A key gets holdout cases only through a holdout run.")
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise SettingsError("`limit` is a whole number from 1 up.")
    return ranking.rank(caller.snapshot(key), holdout=holdout, limit=limit)


@operation("member", "rename labels", writes=True, people_only=True, edits_settings=True)
def rename(caller: Caller, key: str, old: Sequence[str], new: str, note: str | None = None) -> Change:
    """Give labels another name, in the settings and in the cases. If that is a label already, they merge with it."""
    return relabelling.rename(Editor(caller.project.dataset(key), caller.actor, note), old, new)
