"""One module for each platform that keeps datasets. Its trace store logs in through the same module."""

import os
from contextlib import closing
from importlib import import_module
from typing import TYPE_CHECKING

from caseline.core.settings.platforms import PlatformDataset
from caseline.datasets.context import ProjectContext

if TYPE_CHECKING:
    from caseline.ingest.platforms.base import Platform

# Imported on use, to keep start-up light.
PLATFORMS = {"phoenix": "Phoenix", "mlflow": "Mlflow", "langfuse": "Langfuse", "langsmith": "LangSmith"}


def kind(settings: PlatformDataset) -> "type[Platform]":
    platform: type[Platform] = getattr(import_module(f"{__name__}.{settings.store}"), PLATFORMS[settings.store])
    return platform


def connect(project: ProjectContext, settings: PlatformDataset) -> "closing[Platform]":
    """It sends no request yet."""
    return closing(kind(settings)(settings, {**os.environ, **project.connections.environment}))
