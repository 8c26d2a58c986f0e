"""One module for each kind of trace store."""

from collections.abc import Mapping
from contextlib import closing
from importlib import import_module

from caseline.core.settings.traces import Traces
from caseline.datasets.context import ProjectContext
from caseline.ingest.traces.stores.base import TraceStore

# Imported on use, to keep start-up light.
STORES = {
    "otlp": "OtlpFiles",
    "phoenix": "Phoenix",
    "mlflow": "Mlflow",
    "langfuse": "Langfuse",
    "langsmith": "LangSmith",
}


def connect(project: ProjectContext, settings: Traces, environment: Mapping[str, str]) -> closing[TraceStore]:
    kind = getattr(import_module(f"{__name__}.{settings.store}"), STORES[settings.store])
    return closing(kind(project, settings, environment))
