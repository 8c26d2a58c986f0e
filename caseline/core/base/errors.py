"""Errors that users can act on. Each message gives the cause and the remedy."""

from collections.abc import Sequence

from caseline.core.base.questions import Question


class CaselineError(Exception):
    """A request that Caseline refuses or cannot carry out. The message is meant for the user."""


class SettingsError(CaselineError):
    """A settings file or an option is wrong."""


class MisspelledLabelError(SettingsError):
    """An answer is nearly one of the dataset's labels, and nobody has said that it is a new one."""


class UnreadableFileError(CaselineError):
    """A file cannot be read without guessing."""


class NoSuchSheetError(UnreadableFileError):
    """A workbook lacks the sheet that was asked for."""


class OpenQuestionError(UnreadableFileError):
    """Something is open that only a person can settle. Put the `question` to them, or else show the message."""

    def __init__(self, message: str, question: Question | None = None) -> None:
        super().__init__(message)
        self.question = question


class TooLargeError(UnreadableFileError):
    """A file is over `limits.file_size`."""


class BadRowsError(UnreadableFileError):
    """Some rows of a file are wrong. The message may be logged, and their `values` may not."""

    def __init__(self, message: str, values: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.values = values


class NotFoundError(CaselineError):
    """The dataset, case, version or run does not exist."""


class NoSuchCaseError(NotFoundError):
    """The dataset has no case with that id that the caller may see."""

    def __init__(self, dataset: str, case_id: str) -> None:
        super().__init__(f"`{dataset}` has no case `{case_id}`. `caseline cases` lists the ids.")


class ConflictError(CaselineError):
    """The request contradicts what is stored."""


class StaleEditError(ConflictError):
    """Someone else has changed the case since the editor read it."""


class AlreadyCaseError(ConflictError):
    """The trace or span has been made a case before."""

    def __init__(self, message: str, case_id: str = "") -> None:
        super().__init__(message)
        self.case_id = case_id


class NotAllowedError(CaselineError):
    """The caller's role does not allow the request."""


class StorageError(CaselineError):
    """The storage cannot be read or written."""


class DamagedStoreError(StorageError):
    """A file of the store is lost, changed or older than it was. The message names it, and the way back."""


class CaselineWarning(UserWarning):
    """A request was carried out, but not in full or not as you may think. The command line prints the same text."""
