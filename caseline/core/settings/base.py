"""The base of every settings model."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

Names = BeforeValidator(
    lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]
)
"""Lets a list of names be written as one name."""


class Settings(BaseModel):
    """A part of a settings file. It is frozen, and refuses a key that it does not know."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        validate_by_name=True,
        defer_build=True,
    )


def as_duration(value: object) -> timedelta:
    units = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
    if isinstance(value, timedelta):
        return value
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd]?)", str(value))):
        raise ValueError("Write a duration like 30s, 5m, 2h or 7d.")
    return timedelta(**{units[match[2] or "s"]: float(match[1])})


Duration = Annotated[timedelta, BeforeValidator(as_duration), WithJsonSchema({"type": ["string", "number"]})]
