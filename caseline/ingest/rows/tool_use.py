"""The tools that each row offers and the calls that it expects, from all the columns that bear on them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from caseline.core.model import grading
from caseline.ingest.rows import literals, written_calls
from caseline.ingest.rows.roles import Bound, Roles
from caseline.ingest.rows.written_calls import Call, Tool, WrittenTool

ReadColumn = Callable[[Bound, Callable[[Any], Any]], list[Any]]
"""Gives what a function makes of each cell of a column. Its `ValueError` is an error of that row."""
ReadValues = Callable[[str, Iterable[Any], Callable[[Any], Any]], list[Any]]
"""Likewise for one value of each row, with the name of the column to blame."""


class ToolUse(NamedTuple):
    """For each row, or None where it has none."""

    offered: list[list[Tool] | None]
    expected: list[list[Call] | None]


def read(roles: Roles, rows: int, each: ReadColumn, convert: ReadValues) -> ToolUse:
    tools = roles.inputs.get(roles.shape.tools or "")
    offered = each(tools, _tools) if tools and tools.role == "tools" else [None] * rows
    columns = roles.all("expected_tools")
    expected: list[list[Call] | None] = [None] * rows
    for bound in (bound for bound in columns if bound.kind not in ("arguments", "argument")):
        given = each(bound, partial(calls_in, split_at=bound.split_at))
        expected = [old if new is None else [*(old or ()), *new] for old, new in zip(expected, given, strict=True)]
    for bound in (bound for bound in columns if bound.kind in ("arguments", "argument")):
        values = each(bound, lambda value: value)
        convert(bound.column, zip(expected, values, strict=True), partial(_add_arguments, bound))
    are_written = [any(isinstance(tool, WrittenTool) for tool in row or ()) for row in offered]
    written_calls.settle(offered, expected)
    if columns:
        pairs = zip(offered, expected, are_written, strict=True)
        convert(columns[0].column, ((own, calls) if written else None for own, calls, written in pairs), _check_offer)
    return ToolUse(offered, expected)


def calls_in(value: Any, split_at: str | None = None) -> list[Call] | None:
    """The calls in one cell. Raises `ValueError`."""
    value = literals.listed(value, split_at)
    if isinstance(value, str) and (written := written_calls.calls_in(value)) is not None:
        return written
    calls: list[Call] | None = grading.normalized("expected_tools", value)
    return calls


def _tools(value: Any) -> list[Tool] | None:
    tools = literals.listed(value) or []
    if isinstance(tools, str) and (written := written_calls.tools_in(tools)) is not None:
        return written or None
    listed = tools if isinstance(tools, list) else [tools]
    for tool in listed:
        match tool:
            case {"name": str()} | {"function": {"name": str()}} | {"type": str()}:
                pass
            case _:
                raise ValueError(
                    "the tools are not a list of definitions, each with a `name`, nor names without spaces such as "
                    "find_order, refund(order, reason). Mend them"
                )
    return listed or None


def _add_arguments(bound: Bound, row: tuple[list[Call] | None, Any]) -> None:
    calls, value = row
    if value is None:
        return
    if not calls:
        raise ValueError("this row expects no call that the argument could belong to")
    if bound.kind == "argument":
        given = [{bound.key: written_calls.value_of(value) if isinstance(value, str) else value}]
    else:
        parts = value.splitlines() if isinstance(value, str) and len(calls) > 1 else [value]
        given = [_arguments(literals.parsed(part)) for part in parts]
    if len(given) != len(calls):
        raise ValueError("it is not clear which call this belongs to. Write it there, like find(city=Paris)")
    for call, arguments in zip(calls, given, strict=True):
        if arguments:
            call["arguments"] = call.get("arguments", {}) | arguments


def _arguments(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else written_calls.arguments_in(literals.as_text(value))


def _check_offer(row: tuple[list[Tool], list[Call] | None]) -> None:
    """No model could pass such a case."""
    tools, calls = row
    for call in calls or ():
        declared = written_calls.declared_arguments(tools, call["name"])
        if declared is None:
            raise ValueError("the expected tool is not among those on offer. Spell both alike")
        if not call.get("arguments", {}).keys() <= declared.keys():
            raise ValueError("the call has an argument that its tool does not name. Spell both alike")
