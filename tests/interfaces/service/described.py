"""Holds a real reply against what `/openapi.json` says of it."""

from functools import cache

import jsonschema

from caseline.interfaces.service.description import openapi


@cache
def description():
    return openapi()


@cache
def _validator(method, path, status):
    """It refuses a key that the description lacks."""
    found = description()
    schemas = {name: one | {"additionalProperties": False} for name, one in found["components"]["schemas"].items()}
    content = found["paths"][path][method.lower()]["responses"][str(status)]["content"]
    return jsonschema.Draft202012Validator(content["application/json"]["schema"] | {"components": {"schemas": schemas}})


def assert_is_described(route, reply):
    if reply.headers["content-type"] == "application/json":
        _validator(*route, reply.status_code).validate(reply.json())
