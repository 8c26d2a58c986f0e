"""What an import is asked to do, as plain data. It cannot name a path or a host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, get_args

from caseline.core.base import words
from caseline.core.base.errors import SettingsError
from caseline.core.base.questions import Replies
from caseline.core.settings.options import Options
from caseline.core.settings.sources import Role, SecondRole, TableSource

_ROLES = (*get_args(Role), "image")
_SWITCHES = ("allow_removal", "allow_revert", "rekey", "confirm_holdout")
_ABOUT = ("name", "description", "tags", "purpose", "test_sets")
_GRADING = ("labels", "ordered", "grade", "answers", "tolerance", "decimal_comma", "ordered_calls", "extra_calls")
_SETTINGS = (*_ABOUT, *_GRADING, "holdout", "split", "exports")
_SPLIT_SETTINGS = ("train", "val", "test", "seed")


@dataclass(frozen=True, kw_only=True)
class ImportRequest:
    """The dataset to create or extend, how to read the file, and what the person has confirmed."""

    key: str
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The columns of each role, and of `image`. Roles that are left open are chosen."""
    source: Mapping[str, Any] = field(default_factory=dict)
    """Settings of the source, such as `sheet` and `layout`."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Settings of the dataset, such as `labels` and `holdout`."""
    replies: Replies = field(default_factory=Replies)
    allow_removal: bool = False
    allow_revert: bool = False
    rekey: bool = False
    confirm_holdout: bool = False
    whole_source: bool = False
    """`source` is complete, and is a new source or `replaces` one. By default it updates that of the same file."""
    replaces: str | None = None
    """The place of the source to replace."""
    seen: str | None = None
    """The stamp of an `effect`. The import is refused if the dataset or the request has changed since."""
    load_only: bool = False
    """Stop once the cases are loaded, since a daemon builds the rest."""

    @classmethod
    def of(cls, key: str, flags: Mapping[str, Any]) -> Self:
        """Make a request from options that are named as the command's flags are."""
        flags = without_empty(flags)
        replies = Replies(accept=flags.pop("yes", False))
        if replies.accept:
            flags["confirm_holdout"] = True
        roles = {name: _as_list(flags.pop(name)) for name in list(flags) if name in _ROLES}
        switches = {name: flags.pop(name) for name in _SWITCHES if name in flags}
        source = {name: flags.pop(name) for name in list(flags) if name in TableSource.model_fields and name != "name"}
        if isinstance(flags.get("labels"), str) and flags["labels"] != "boolean":
            flags["labels"] = [label.strip() for label in flags["labels"].split(",")]
        if "grade" in flags and len(graders := _as_list(flags["grade"])) == 1:
            flags["grade"] = graders[0]
        if "seed" in flags:
            flags["split"] = {"seed": flags.pop("seed")}
        if "format" in flags:
            flags["exports"] = _as_list(flags.pop("format"))
        return cls(key=key, roles=roles, source=source, settings=flags, replies=replies, **switches)

    def __post_init__(self) -> None:
        split = self.settings.get("split", {})
        if not self.roles.keys() <= set(_ROLES):
            raise SettingsError(f"There is no such role. Choose one of {words.listing(_ROLES, len(_ROLES))}.")
        unknown = [name for name in self.source if name not in TableSource.model_fields]
        unknown += [name for name in self.settings if name not in _SETTINGS]
        unknown += [name for name in split if name not in _SPLIT_SETTINGS] if isinstance(split, dict) else ["split"]
        if unknown:
            raise SettingsError(f"An import has no option {words.quoted(unknown)}.")

    @property
    def options(self) -> Options:
        """What the load is allowed to do."""
        return Options(self.allow_removal, self.allow_revert, self.rekey, self.confirm_holdout)

    @property
    def entry(self) -> dict[str, Any]:
        """The source as the dataset's file spells it, but for where its rows come from."""
        roles_of: dict[str, list[str]] = {}
        for role, names in self.roles.items():
            for name in names:
                roles_of[name] = list(dict.fromkeys([*roles_of.get(name, []), role]))
        columns = {name: _column(name, roles) for name, roles in roles_of.items()}
        return without_empty({"columns": columns, **self.source})

    @property
    def flags(self) -> dict[str, Any]:
        """The dataset's settings and the permissions by the names of their flags, to repeat in a proposed command."""
        flags = {name: self.settings.get(name) for name in ("purpose", "labels", "grade", "answers", "holdout")}
        if isinstance(flags["labels"], list):
            flags["labels"] = ",".join(map(str, flags["labels"]))
        flags |= {"seed": self.settings.get("split", {}).get("seed"), "format": self.settings.get("exports")}
        return without_empty(flags) | self.options.permissions


def without_empty(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the options that were not given."""
    return {name: value for name, value in values.items() if value not in (None, [], {})}


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _column(name: str, given: list[str]) -> Any:
    if "image" in given and set(given) <= {"image", "input"}:
        return {"role": "input", "kind": "image"}
    if len(given) == 1:
        return given[0]
    if len(given) > 2 or "input" not in given or set(given).isdisjoint(get_args(SecondRole)):
        raise SettingsError(f"Column `{name}` is given two roles. Keep one.")
    return given
