"""The OpenAPI description of the documented routes."""

import re
from functools import cache
from types import UnionType
from typing import Any, get_args

import msgspec
from starlette.responses import Response

from caseline.interfaces.service.route import Route
from caseline.interfaces.service.routes import ROUTES
from caseline.interfaces.web.transport import Problem
from caseline.operations.remote import wire

_ERRORS = {
    401: "The token is missing, unknown or revoked.",
    403: "The role does not allow it.",
    404: "There is no such thing.",
    409: "It contradicts what is stored.",
    413: "The body is over `limits.request_size`, or the file over `limits.file_size`.",
    422: "The request is wrong.",
    502: "A source failed.",
    503: "The storage failed.",
}
_REFERENCE = "#/components/schemas/{name}"
_A_FILE = {"schema": {"type": "string", "format": "binary"}}


@cache
def openapi() -> dict[str, Any]:
    routes = [route for group in ROUTES.values() for route in group]
    kinds = [Problem, *(kind for route in routes for kind in (route.request, *_replies(route)))]
    references, schemas = msgspec.json.schema_components(kinds, ref_template=_REFERENCE)
    schema_of = dict(zip(kinds, references, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for tag, group in ROUTES.items():
        for route in group:
            described = _described(route, schema_of, schemas) | {"tags": [tag]}
            paths.setdefault(re.sub(r":path", "", route.path), {})[route.method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {"title": "Caseline", "version": wire.release()},
        "paths": paths,
        "security": [{"HTTPBearer": []}],
        "components": {"schemas": schemas, "securitySchemes": {"HTTPBearer": {"type": "http", "scheme": "bearer"}}},
    }


def _replies(route: Route) -> list[Any]:
    kinds = get_args(route.reply) if isinstance(route.reply, UnionType) else [route.reply]
    return [kind for kind in kinds if kind is not Response]


def _described(route: Route, schema_of: dict[Any, Any], schemas: dict[str, Any]) -> dict[str, Any]:
    """It takes the type of a query out of `schemas`, since a query is described field by field."""
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in route.in_path
    ]
    described: dict[str, Any] = {"operationId": route.name, "description": route.description, "parameters": parameters}
    request = schemas[route.request.__name__]
    if route.has_json_body and request["properties"]:
        body = {"application/json": {"schema": schema_of[route.request]}}
        described["requestBody"] = {"required": bool(request["required"]), "content": body}
    else:
        for name, schema in schemas.pop(route.request.__name__)["properties"].items():
            about = {"description": schema["description"]} if "description" in schema else {}
            parameters.append({"name": name, "in": "query", "required": name in request["required"], "schema": schema})
            parameters[-1] |= about
    if route.file:
        described["requestBody"] = {"required": True, "content": {"application/octet-stream": _A_FILE}}
    content: dict[str, Any] = dict.fromkeys(route.media_types, _A_FILE)
    if replies := [schema_of[kind] for kind in _replies(route)]:
        content = {"application/json": {"schema": {"anyOf": replies} if len(replies) > 1 else replies[0]}} | content
    problem = {"application/json": {"schema": schema_of[Problem]}}
    errors = {str(status): {"description": text, "content": problem} for status, text in _ERRORS.items()}
    return described | {"responses": {"200": {"description": "Done.", "content": content}, **errors}}
