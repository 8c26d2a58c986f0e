"""The page on the HTTP service."""

from collections.abc import Iterator
from typing import Any

from caseline.interfaces.service.description import openapi
from scripts.reference.markdown import names, table

_INTRODUCTION = """\
# HTTP

These are the routes of `caseline serve`. [The guard](access.md#the-service) describes tokens, pages and errors,
and the running service has the types at `/docs`. A field with `*` is required."""


def blocks() -> Iterator[str]:
    yield _INTRODUCTION
    document = openapi()
    rows = (
        _row(f"{method.upper()} {path}", route, document["components"]["schemas"])
        for path, methods in document["paths"].items()
        for method, route in methods.items()
    )
    yield table(["Route", "Does", "Query", "JSON body"], rows)


def _row(name: str, route: dict[str, Any], schemas: dict[str, Any]) -> list[str]:
    query = [item["name"] + "*" * item["required"] for item in route.get("parameters", ()) if item["in"] == "query"]
    body: dict[str, Any] = {}
    if sent := route.get("requestBody", {}).get("content", {}).get("application/json"):
        body = schemas[sent["schema"]["$ref"].rpartition("/")[2]]
    fields = [field + "*" * (field in body.get("required", ())) for field in body.get("properties", ())]
    return [f"`{name}`", route["description"], names(query), names(fields)]
