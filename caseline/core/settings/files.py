"""Reads settings files, and explains what is wrong with them."""

import difflib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from caseline.core.base.errors import SettingsError
from caseline.core.settings.dataset import SOURCE_KINDS, DatasetSettings
from caseline.core.settings.sources import UploadSource

Model = TypeVar("Model", bound=BaseModel)
_FORMS = {
    "holdout": "a whole number from 0 to 50, such as 20 for 20%",
    "labels": "`boolean`, or a list such as [a, b]",
    "near_duplicates": "true, false, or a similarity from 0.5 to 1",
}
"""The keys for which pydantic would name only one of the forms that they take."""
_BLANKS = ("", "null", "~")
_EXACT = ("value_error", "extra_forbidden", "less_than_equal", "greater_than_equal")


def read(path: Path, model: type[Model], label: str) -> Model:
    return parse(path.read_bytes(), model, label)


def parse(content: bytes, model: type[Model], label: str) -> Model:
    try:
        data = _load(content)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Write a path with / instead of \\." if "escape" in str(error.problem) else ""
        raise SettingsError(f"{label}{line}: this is not valid YAML: {error.problem}.{hint}") from None
    except YAMLError:
        raise SettingsError(f"{label} is not UTF-8 text. Save it as UTF-8.") from None
    return validate(_without_blanks(data) or {}, model, label)


def validate(data: Any, model: type[Model], label: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A union reports once for each of its members; the first is enough.
        problems: dict[str, str] = {}
        for details in error.errors():
            problems.setdefault(*_explain(details, model))
        lines = (": ".join(filter(None, (label, place, text))) for place, text in problems.items())
        raise SettingsError("\n".join(lines)) from None


def nearest(word: str, choices: Iterable[str]) -> str | None:
    folded = {choice.casefold(): choice for choice in choices}
    return next((folded[near] for near in difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=0)), None)


@lru_cache(1024)
def _load(content: bytes) -> Any:
    """Scalars stay text until the model gives them a type, so a label `007` or a column `no` survives.

    The service and the sensor read the same files again and again, and parsing YAML is slow.
    """
    return YAML(typ="base").load(content)


def _without_blanks(data: Any, place: tuple[str, ...] = ()) -> Any:
    """A blank setting is not set. In a slice's `where` it asks for no value: dropping it would widen the slice."""
    if isinstance(data, list):
        return [_without_blanks(item) for item in data]
    if not isinstance(data, dict):
        return data
    if place[::2] == ("slices", "where"):
        return {key: None if value in _BLANKS else value for key, value in data.items()}
    return {key: _without_blanks(value, (*place, key)) for key, value in data.items() if value not in _BLANKS}


def _explain(details: ErrorDetails, model: type[BaseModel]) -> tuple[str, str]:
    """The place of one problem, and its description."""
    location = details["loc"]
    place = ".".join(str(part + 1) if isinstance(part, int) else part for part in location if _is_key(part))
    if place in _FORMS and details["type"] not in _EXACT:
        return place, f"expected {_FORMS[place]}."
    match details["type"]:
        case "extra_forbidden" if model is DatasetSettings and place in UploadSource.model_fields:
            return place, "this key belongs to a source. Indent it under the source's `upload:`."
        case "extra_forbidden":
            valid = [field.alias or name for name, field in _owner(model, location).model_fields.items()]
            return place, f"unknown key. The nearest valid key is `{nearest(str(location[-1]), valid)}`."
        case "source_kind":
            keys = details["input"] if isinstance(details["input"], dict) else ()
            typo = next((k for k in keys if difflib.get_close_matches(str(k), SOURCE_KINDS)), None)
            hint = f" The nearest valid key to `{typo}` is `{nearest(typo, SOURCE_KINDS)}`." if typo else ""
            return place, f"a source needs one of the keys {', '.join(SOURCE_KINDS)}.{hint}"
        case "model_type" | "dict_type":
            return place, "expected lines of the form `key: value`."
        case "tuple_type":
            return place, "expected a list, such as [a, b], or lines that start with `- `."
        case "missing":
            return place, "this key is required."
    text = details["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return place, text.rstrip(".") + "."


def _is_key(part: str | int) -> bool:
    """Whether a part of an error's location is the user's, not pydantic's name for a member of a union."""
    return isinstance(part, int) or not (part[:1] == "<" or "[" in part or part in ("bool", "constrained-float"))


def _owner(model: type[BaseModel], location: tuple[str | int, ...]) -> type[BaseModel]:
    """The model that lacks the last key of a location."""
    candidates = [model]
    for part in location[:-1]:
        name = str(part)
        if name.startswith("<"):
            candidates = [c for c in candidates if name.strip("<>") in c.model_fields]
        elif field := candidates[0].model_fields.get(name):
            candidates = list(_models(field.annotation)) or candidates
    return candidates[0]


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
