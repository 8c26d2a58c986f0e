"""The Python interface. Everything that is public is exported by the `caseline` package itself."""

from caseline.core.model.case import Case
from caseline.interfaces.api.datasets import Dataset
from caseline.interfaces.api.project import Project, open
from caseline.operations.cases import Change
from caseline.operations.history import Difference, Version

__all__ = ["Case", "Change", "Dataset", "Difference", "Project", "Version", "open"]
