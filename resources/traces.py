"""One resource for each trace store.

Each field stands for the vendor's environment variable of the same name, which is used if the field is not set.
Set one with `dg.EnvVar("OTHER_NAME")` to take a secret from elsewhere.
"""

import dagster as dg


class TraceStore(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A store's address and keys, which reach the connector as environment variables."""

    def environment(self) -> dict[str, str]:
        return {name.upper(): getattr(self, name) for name in type(self).model_fields if getattr(self, name)}


class Phoenix(TraceStore):
    """An Arize Phoenix server."""

    phoenix_collector_endpoint: str | None = None
    phoenix_api_key: str | None = None
    phoenix_client_headers: str | None = None

    def environment(self) -> dict[str, str]:
        given = super().environment()
        if self.phoenix_collector_endpoint:  # Or the process's own PHOENIX_ENDPOINT would come first.
            given["PHOENIX_ENDPOINT"] = self.phoenix_collector_endpoint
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


class OtlpFiles(TraceStore):
    """OTLP JSON files. Those in a bucket are reached with the cloud's usual credentials."""


def resources() -> dict[str, TraceStore]:
    """By the names under which assets ask for them."""
    servers = {"phoenix": Phoenix(), "mlflow": Mlflow(), "langfuse": Langfuse(), "langsmith": LangSmith()}
    return {**servers, "otlp": OtlpFiles()}
