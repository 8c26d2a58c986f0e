"""One resource for each trace store.

Each field stands for the vendor's environment variable of the same name. By default it is a `dg.EnvVar` of that, which
the UI never shows. Give it another, as in `Phoenix(phoenix_api_key=dg.EnvVar("TEAM_KEY"))`, to take it from elsewhere.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Self

import dagster as dg


class TraceStore(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A store's address and keys, which reach the connector as environment variables."""

    @classmethod
    def from_environment(cls) -> Self:
        """Dagster refuses a run whose `EnvVar` is not set, so only those that are get one."""
        return cls(**{name: dg.EnvVar(name.upper()) for name in cls.model_fields if name.upper() in os.environ})

    def environment(self) -> dict[str, str]:
        return {name.upper(): getattr(self, name) for name in type(self).model_fields if getattr(self, name)}


class Phoenix(TraceStore):
    """An Arize Phoenix server."""

    phoenix_endpoint: str | None = None
    phoenix_collector_endpoint: str | None = None
    phoenix_api_key: str | None = None
    phoenix_client_headers: str | None = None

    def environment(self) -> dict[str, str]:
        given = super().environment()
        if self.phoenix_collector_endpoint:  # Or the process's own PHOENIX_ENDPOINT would come first.
            given.setdefault("PHOENIX_ENDPOINT", self.phoenix_collector_endpoint)
        return given


class Mlflow(TraceStore):
    """An MLflow tracking server."""

    mlflow_tracking_uri: str | None = None
    mlflow_tracking_token: str | None = None
    mlflow_tracking_username: str | None = None
    mlflow_tracking_password: str | None = None


class Langfuse(TraceStore):
    """Langfuse Cloud, or a server of version 4 or later."""

    langfuse_base_url: str | None = None
    langfuse_public_key: str | None = None
    langfuse_secret_key: str | None = None


class LangSmith(TraceStore):
    """LangSmith's cloud, or a server of version 0.16 or later."""

    langsmith_endpoint: str | None = None
    langsmith_api_key: str | None = None
    langsmith_workspace_id: str | None = None


STORES: Mapping[str, type[TraceStore]] = {
    "caseline_phoenix": Phoenix,
    "caseline_mlflow": Mlflow,
    "caseline_langfuse": Langfuse,
    "caseline_langsmith": LangSmith,
}
"""By resource key. OTLP files need none: those in a bucket are reached with the cloud's usual credentials."""


def keys_of(stores: Iterable[str]) -> list[str]:
    return sorted(STORES.keys() & {f"caseline_{store}" for store in stores})


def environment(stores: Iterable[TraceStore]) -> dict[str, str]:
    return {name: value for store in stores for name, value in store.environment().items()}
