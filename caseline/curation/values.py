"""Checks the values that a person gives, and turns them into a case's content."""

import string
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl
from upath import UPath

from caseline.core.base import cells, words
from caseline.core.base.errors import SettingsError, UnreadableFileError
from caseline.core.model import grading as grading_fields
from caseline.core.model.fingerprints import EMPTY_CELLS
from caseline.core.model.shape import Shape
from caseline.core.settings.dataset import Labels
from caseline.core.settings.reading import Limits
from caseline.datasets.context import DatasetContext
from caseline.datasets.fields import check_failure_class
from caseline.ingest.rows import labels
from caseline.ingest.sources.pictures import Pictures
from caseline.store import images


@dataclass(frozen=True)
class Values:
    """Turns given values into the content of a case of one dataset."""

    dataset: DatasetContext
    shape: Shape
    folder: UPath | None = None
    """Where the paths of images start. None refuses paths."""
    _images: dict[str, bytes] = field(default_factory=dict)

    def store_images(self) -> None:
        """Store the images that the values named. Call it once nothing more can be refused."""
        for reference, data in self._images.items():
            images.put(self.dataset.project.store, reference, data)

    def input(self, given: Mapping[str, Any] | str, present: str | None = None) -> str:
        """The input with the given keys replaced. Plain text stands for the only key beside any tools."""
        if isinstance(given, str):
            keys = [key for key in self.shape.inputs if key != self.shape.tools]
            if len(keys) != 1:
                raise SettingsError(f"The input has several keys. Name one of {words.listing(self.shape.inputs)}.")
            given = {keys[0]: given}
        _require_object(given, "An input is a text, or an object")
        if unknown := [key for key in given if key not in self.shape.inputs]:
            raise SettingsError(
                f"`{self.dataset.key}` has no input `{unknown[0]}`. Its inputs are {words.listing(self.shape.inputs)}."
            )
        old = dict.fromkeys(self.shape.inputs, '""') | cells.split(present)
        lists = (self.shape.choices, self.shape.tools)
        new = {key: self._cell(_as_list(key, value) if key in lists else value) for key, value in given.items()}
        for key in self.shape.images:
            if key in new and new[key] not in (*EMPTY_CELLS, old[key]):
                new[key] = cells.dumps(self._image(key, given[key]))
        return cells.join(old | new)

    def expected(self, given: Any) -> str | None:
        """The answer, given bare or as an object with the output key. An empty one is pending."""
        if isinstance(given, Mapping) and list(given) == [self.shape.output]:
            given = given[self.shape.output]
        if self.dataset.settings.answers != "one" and isinstance(_parsed(given), list):
            given = _parsed(given)
        return self.expected_cell(self._cell(given))

    def expected_cell(self, cell: str) -> str | None:
        if cell in EMPTY_CELLS:
            return None
        declared = self.dataset.settings.labels
        if declared and not (cell := _label(cell, declared)):
            raise SettingsError(f"An answer in `{self.dataset.key}` must be {labels.allowed(declared)}.")
        return cells.join({self.shape.output: cell})

    def metadata(self, given: Mapping[str, Any], present: str | None = None) -> str:
        _require_object(given, "Metadata is an object")
        return cells.join(cells.split(present) | {key: self._cell(value) for key, value in given.items()})

    def grading(self, given: Mapping[str, Any], present: str | None = None) -> str | None:
        """The grading with the given fields replaced. An empty value removes its field."""
        _require_object(given, "`grading` is an object")
        members = cells.split(present)
        for name, value in given.items():
            try:
                value = grading_fields.normalized(name, value if name == "rubric" else _parsed(value))
            except (ValueError, TypeError, RecursionError) as error:
                raise SettingsError(f"Grading `{name}`: {error}.") from None
            members.pop(name, None)
            if value is not None:
                members[name] = self._cell(value)
        if "assertions" in given:
            self.refuse_code(members.get("assertions"))
        return cells.join(members) if members else None

    def refuse_code(self, assertions: str | None) -> None:
        if not self.dataset.settings.allow_code and any(map(grading_fields.runs_code, cells.loads(assertions) or ())):
            raise SettingsError(f"An assertion {grading_fields.ALLOW_CODE}.")

    def as_letters(self, case_input: str, expected: str | None) -> str | None:
        """Where a case has options, its answer is the right one's letter. An option's text stands for that."""
        options = cells.loads(case_input).get(self.shape.choices)
        if not options or not isinstance(options, list) or expected is None:
            return expected
        letters = list(string.ascii_uppercase[: len(options)])
        known = {letter.lower(): letter for letter in letters} | dict(zip(map(str, options), letters, strict=False))
        known |= dict(zip(letters, letters, strict=True))
        answer = cells.loads(expected)[self.shape.output]
        chosen = [known.get(str(item)) for item in (answer if isinstance(answer, list) else [answer])]
        if None in chosen:
            raise SettingsError(
                f"The answer must be one of the case's options: its text, or a letter from A to {letters[-1]}."
            )
        return cells.dumps({self.shape.output: chosen if isinstance(answer, list) else chosen[0]})

    def failure_class(self, given: str | None) -> str | None:
        check_failure_class(self.dataset, given)
        return given or None

    def _cell(self, value: Any) -> str:
        return checked_cell(value, self.dataset.project.settings.limits)

    def _image(self, key: str, value: Any) -> str:
        project = self.dataset.project
        try:
            return Pictures(self.folder, self._images.__setitem__, project.settings.limits.cell_size).keep(str(value))
        except UnreadableFileError as error:
            raise SettingsError(f"Input `{key}`: {error}.") from None


def checked_cell(value: Any, limits: Limits) -> str:
    try:
        cell = cells.dumps(value)
    except (TypeError, UnicodeError, RecursionError, msgspec.EncodeError):
        raise SettingsError("A value is not valid text or JSON.") from None
    if len(cell.encode()) > limits.cell_size:
        raise SettingsError(
            f"A value is over the limit of {limits.cell_size:,} bytes. Raise `limits.cell_size` in caseline.yaml."
        )
    if not _is_shallow(value, limits.json_depth):
        raise SettingsError(f"A value is nested more than {limits.json_depth} levels deep. Raise `limits.json_depth`.")
    return cell


def _parsed(value: Any) -> Any:
    """A terminal and a workbook give a list or an object as its JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(value)
    return value


def _as_list(key: str, value: Any) -> Any:
    value = _parsed(value)
    if value not in ("", None) and not isinstance(value, list | tuple):
        raise SettingsError(f'Input `{key}` is a list. As text, write it in JSON, such as ["red", "green"].')
    return value


def _require_object(given: object, wanted: str) -> None:
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise SettingsError(f"{wanted} whose keys are text.")


@lru_cache(1024)
def _label(cell: str, declared: Labels) -> str:
    return pl.DataFrame({"cell": [cell]}).select(labels.accept(pl.first(), declared)).item() or ""


def _is_shallow(value: Any, depth: int) -> bool:
    if not isinstance(value, list | tuple | Mapping):
        return True
    members = value.values() if isinstance(value, Mapping) else value
    return depth > 0 and all(_is_shallow(member, depth - 1) for member in members)
