"""A case's id as a program gives it."""

from caseline.core.base.errors import SettingsError


def case_id(given: object) -> str:
    """A number stands for its digits, as it does in a file."""
    if not isinstance(given, str | int):
        raise SettingsError(f"A case's id is a text. This is of type `{type(given).__name__}`.")
    return str(given)
