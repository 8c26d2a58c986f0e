"""The page on the Python interface."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from typing import Any

import caseline
from scripts.reference.markdown import names, table

_INTRODUCTION = """\
# Python

These names of the package `caseline` are its whole public interface, and later releases keep them working. Its
modules, and the packages `assets`, `resources` and `pipelines`, are private, except for the code location
`pipelines.definitions` and [`pipelines.component`](deployment.md#in-a-dg-project).
Importing `caseline` loads no Dagster. The pytest plugin is described under [evals](runs.md#from-pytest)."""


def blocks() -> Iterator[str]:
    yield _INTRODUCTION
    public = {name: getattr(caseline, name) for name in caseline.__all__}
    errors = {name: item for name, item in public.items() if name.endswith("Error")}
    for name, item in sorted(public.items(), key=lambda pair: inspect.isclass(pair[1])):
        if name not in errors:
            yield f"## `{name}`"
            yield from _class(item) if inspect.isclass(item) else _function(f"caseline.{name}", item)
    yield "## Errors"
    yield "Each error that Caseline raises is a `CaselineError`."
    yield table(["Class", "Meaning"], ((f"`{name}`", item.__doc__) for name, item in errors.items()))


def _class(item: type) -> Iterator[str]:
    yield inspect.cleandoc(item.__doc__ or "")
    fields = [field.name for field in dataclasses.fields(item)] if dataclasses.is_dataclass(item) else None
    if fields := fields or list(inspect.get_annotations(item)):
        yield f"Attributes: {names(fields)}."
    for name, member in vars(item).items():
        if isinstance(member, property) and not name.startswith("_"):
            yield f"`{item.__name__}.{name}`: {member.__doc__}"
        elif inspect.isfunction(member) and not name.startswith("_"):
            yield from _function(f"{item.__name__}.{name}", member)


def _function(name: str, item: Any) -> Iterator[str]:
    signature = re.sub(r"(?:[a-z_]+\.)+(?=[A-Za-z])|self,? ?", "", str(inspect.signature(item)))
    signature = re.sub(r"-> '(\w+)'$", r"-> \1", signature)
    yield f"```python\n{name}{signature}\n```"
    assert item.__doc__, f"{name} has no docstring"
    yield inspect.cleandoc(item.__doc__)
