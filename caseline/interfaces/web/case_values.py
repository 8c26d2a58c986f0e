"""What was typed into a case's fields, as values. What does not fit raises an error that names its field or row.

A row that the case has had all along is never refused, so that an oddity in the source blocks no other edit.
"""

from collections.abc import Callable, Mapping, Sequence
from string import ascii_uppercase
from typing import Any

import msgspec

from caseline.core.base import cells, words
from caseline.core.model.checks.patterns import InvalidPatternError, pattern_matches
from caseline.interfaces.web import reading, tools
from caseline.interfaces.web.case_form import Field, Layout, letters_in
from caseline.interfaces.web.tools import Argument, Tool
from caseline.interfaces.web.visit import FieldError

_WANTED = {
    "string": "a text",
    "number": "a number, such as 7 or 2.5",
    "integer": "a whole number, such as 7",
    "boolean": "yes or no",
    "array": "a list",
    "object": "a group of fields",
}


def arguments(shown: Mapping[str, Field], typed: Mapping[str, str], layout: Layout) -> dict[str, Any]:
    """The arguments of an `Edit` or a `NewCase`."""
    by_part: dict[str, Any] = {}
    for name, text in typed.items():
        field = shown[name]
        if field.kind == "options":
            by_part.setdefault("input", {})[field.key], by_part["expected"] = _options(field, text, layout)
        elif field.key:
            by_part.setdefault(field.part, {})[field.key] = value_of(field, text)
        else:
            by_part[field.part] = value_of(field, text)
    for name, key in layout.mirrors.items():
        if key in by_part.get("input", {}):
            by_part.setdefault("grading", {})[name] = by_part["input"][key]
    for key, separator in layout.separators.items():
        if key in by_part.get("input", {}):
            by_part["input"][key] = separator.join(map(str, by_part["input"][key]))
    offering = next((field for field in shown.values() if field.kind == "tools"), None)
    if offering and {offering.name, "expected_tools"} & typed.keys():
        calls = by_part.get("grading", {}).get("expected_tools", shown["expected_tools"].rows)
        now = by_part.get("input", {}).get(offering.key, offering.rows)
        require_on_offer(shown["expected_tools"], calls or [], tools.offered(now), tools.offered(offering.rows))
    return by_part


def value_of(field: Field, typed: str) -> Any:
    """A text stays a text, even `007`."""
    if not field.has_rows:
        return _number_or_text(typed) if field.kind == "value" else typed
    if not typed.strip():
        return ""
    value = _parsed(field, typed)
    if field.kind == "tree":
        return value
    return _READERS[field.kind](field, value)


def require_on_offer(field: Field, calls: Sequence[Any], offered: list[Tool], earlier: list[Tool]) -> None:
    """Raises for a call that no model could make with these tools, unless the case was like that before."""
    for at, call in enumerate(calls):
        problem = _problem_with(call, offered)
        if problem and not (call in field.rows and _problem_with(call, earlier)):
            raise FieldError(f"{field.name}/{at}{problem[0]}", problem[1])


def _parsed(field: Field, typed: str) -> Any:
    try:
        value = reading.parse(typed)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FieldError(field.name, f"{field.label}: this cannot be read as JSON. {error}.") from None
    if not isinstance(value, list) and not (field.kind == "tree" and isinstance(value, dict)):
        wanted = "a list or an object" if field.kind == "tree" else "a list, in square brackets"
        raise FieldError(field.name, f"{field.label}: in JSON, this is {wanted}.")
    return value


def _number_or_text(typed: str) -> Any:
    try:
        value = reading.parse(typed)
    except (msgspec.DecodeError, RecursionError):
        return typed
    return typed if isinstance(value, str) else value


def is_blank(item: Any) -> bool:
    return isinstance(item, str) and not item.strip()


def _filled(field: Field, items: list[Any]) -> list[Any]:
    """Without the rows that were added and left empty."""
    had = field.rows
    return [item for item in items if not is_blank(item) or item in had]


def _list(field: Field, items: list[Any]) -> Any:
    items = _filled(field, items)
    if field.part != "expected":
        return items
    was_list = (field.cell or "").startswith("[")
    return items[0] if len(items) == 1 and field.cell and not was_list else items or ""


def _chat(field: Field, turns: list[Any]) -> Any:
    had = field.rows
    for at, turn in enumerate(turns):
        place = f"{field.name}/{at}"
        if turn in had:
            continue
        if not isinstance(turn, dict) or not isinstance(turn.get("role"), str):
            raise FieldError(field.name, f'In JSON, turn {at + 1} is like {{"role": "user", "content": "Hello"}}.')
        content, calls = turn.get("content"), turn.get("tool_calls")
        if (not content or is_blank(content)) and not calls and turn.keys() <= {"role", "content", "tool_calls"}:
            raise FieldError(place, f"Turn {at + 1} is empty. Write it, or remove it.")
        for call in reading.pieces_of(calls or [], are_calls=True):
            if call.kind == "call" and not call.name.strip():
                raise FieldError(place, f"A call in turn {at + 1} has no tool. Choose one, or remove the call.")
    is_one_text = len(turns) == 1 and turns[0] == {"role": "user", "content": turns[0].get("content")}
    was_text = (field.cell or "").startswith('"') and field.cell != '""'
    return turns[0]["content"] if was_text and is_one_text else turns or ""


def _options(field: Field, typed: str, layout: Layout) -> tuple[list[Any], Any]:
    """The options, and the answer that their ticks make."""
    had = [row["option"] for row in field.rows]
    options: list[Any] = []
    right: list[int] = []
    for at, row in enumerate(_parsed(field, typed) if typed.strip() else []):
        if not isinstance(row, dict) or "option" not in row:
            raise FieldError(field.name, 'In JSON, an option is like {"option": "Paris", "right": true}.')
        option, place = row["option"], f"{field.name}/{at}"
        if is_blank(option) and option not in had:
            if row.get("right"):
                raise FieldError(place, "This option is ticked, but empty. Write it, or remove it.")
            continue
        if option in options and had.count(option) < 2:
            raise FieldError(place, "Two options are the same. Change one, or remove it.")
        right += [len(options)] if row.get("right") is True else []
        options.append(option)
    if len(options) > len(ascii_uppercase):
        raise FieldError(field.name, f"A case has at most {len(ascii_uppercase)} options, from A to Z.")
    letters, before = [ascii_uppercase[at] for at in right], letters_in(field.answer)
    if before and not letters and options != had:
        raise FieldError(field.name, "No option is ticked any more. Tick the right one.")
    if set(letters) == set(before):
        return options, cells.loads(field.answer)
    if len(letters) > 1 and layout.kinds.get("expected") != "list":
        raise FieldError(field.name, "Tick one option. For several, first say what that means under Settings, Grading.")
    is_list = len(letters) > 1 or (field.answer or "").startswith("[")
    return options, (letters if is_list else letters[0]) if letters else None


def _tools(field: Field, items: list[Any]) -> list[Any]:
    items, names = _filled(field, items), set()
    for at, item in enumerate(items):
        body = tools.body_of(item)
        if body and item not in field.rows and not body["name"].strip():
            raise FieldError(f"{field.name}/{at}", f"Tool {at + 1} has no name. Give it one, or remove it.")
        if body and body["name"] in names and item not in field.rows:
            raise FieldError(f"{field.name}/{at}", f"Two tools are named “{body['name']}”. Rename or remove one.")
        names |= {body["name"]} if body else set()
    return items


def _calls(field: Field, calls: list[Any]) -> list[Any]:
    for at, call in enumerate(calls):
        name = call.get("name") if isinstance(call, dict) else call
        if is_blank(name):
            raise FieldError(f"{field.name}/{at}", f"Call {at + 1} has no tool. Choose one, or remove the call.")
        if isinstance(name, str) and "(" in name and call not in field.rows:
            raise FieldError(f"{field.name}/{at}", "Give only the tool's name here. Arguments have their own fields.")
    return calls


def _assertions(field: Field, items: list[Any]) -> list[Any]:
    kept = []
    for at, item in enumerate(items):
        place = f"{field.name}/{at}"
        if item not in field.rows and isinstance(item, dict) and item.get("type") in reading.ASSERTIONS:
            if isinstance(item.get("value"), list):
                item = item | {"value": [text for text in item["value"] if not is_blank(text)]}
            if item.get("value") in ("", []):
                raise FieldError(place, f"Assertion {at + 1} has nothing to look for. Fill it in, or remove it.")
            if item["type"].endswith("regex") and isinstance(item.get("value"), str):
                _require_pattern(place, item["value"])
        kept.append(item)
    return kept


def _require_pattern(place: str, pattern: str) -> None:
    try:
        pattern_matches(pattern, "")
    except (InvalidPatternError, TimeoutError) as error:
        raise FieldError(place, f"This is no valid pattern: {error or 'it is too large'}.") from None


def _problem_with(call: Any, offered: list[Tool]) -> tuple[str, str] | None:
    """The place within the call, and what is wrong there."""
    name = call.get("name") if isinstance(call, dict) else call
    if not offered or not isinstance(name, str):
        return None
    tool = next((one for one in offered if one.name == name), None)
    if tool is None:
        return "", f"“{name}” is not among the tools on offer, so no model could call it. Choose another tool."
    given = call.get("arguments") if isinstance(call, dict) else None
    return _misfit(Argument(name, "object", members=tool.arguments), given) if isinstance(given, dict) else None


def _misfit(wanted: Argument, value: Any) -> tuple[str, str] | None:
    plain = cells.loads(cells.dumps(value))
    if plain is None:
        return None
    if wanted.kind and not _is_of_kind(plain, wanted.kind):
        return "", f"{wanted.name or 'This item'} must be {_WANTED[wanted.kind]}."
    if wanted.allowed and plain not in cells.loads(cells.dumps(wanted.allowed)):
        return "", f"{wanted.name or 'This item'} must be one of {words.listing(wanted.allowed)}."
    inner: list[tuple[object, Argument, Any]] = []
    if wanted.kind == "array" and wanted.members:
        inner = [(at, wanted.members[0], item) for at, item in enumerate(value)]
    elif isinstance(value, dict):
        inner = [(member.name, member, value[member.name]) for member in wanted.members if member.name in value]
    for step, member, item in inner:
        if problem := _misfit(member, item):
            return f"/{step}{problem[0]}", problem[1]
    for member in wanted.members if isinstance(value, dict) else ():
        if member.is_required and member.name not in value:
            return f"/{member.name}", f"The tool requires {member.name}. Fill it in, or let any arguments do."
    return None


def _is_of_kind(value: Any, kind: str) -> bool:
    if kind == "integer":
        return type(value) is int or (type(value) is float and value.is_integer())
    types = {"string": (str,), "number": (int, float), "boolean": (bool,), "array": (list,), "object": (dict,)}
    return type(value) in types[kind]


_READERS: dict[str, Callable[[Field, list[Any]], Any]] = {
    "list": _list,
    "chat": _chat,
    "tools": _tools,
    "calls": _calls,
    "assertions": _assertions,
}
