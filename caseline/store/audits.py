"""The audits of a dataset's runs, as a table of all that has happened in them."""

from caseline.store.layout import DatasetFolder
from caseline.store.log import Log
from caseline.store.votes import EVENT

WITHDRAW = "withdraw"
"""An audit is given up, and nothing before this event counts."""


class AuditLog(Log):
    """It has the events of a queue, each with its `run`. A verdict is in `evidence`, as `right` or `wrong`."""

    def __init__(self, folder: DatasetFolder) -> None:
        super().__init__(folder.audits, {**EVENT, "run": EVENT["id"]}, folder)
