"""A documented HTTP route. What it takes and answers, and its description, all follow from an operation's types."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin, get_type_hints

import msgspec
import polars as pl
from starlette.datastructures import QueryParams
from starlette.responses import Response

from caseline.core.base import words
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import SettingsError
from caseline.datasets import listing
from caseline.interfaces.forms import MEANINGS, REQUIRED, Field, Form, is_record, members_of
from caseline.operations.caller import Caller

Item = TypeVar("Item")
_PAGING = {
    "offset": Field(Annotated[int, msgspec.Meta(ge=0, le=10**9)], 0, "offset"),
    "limit": Field(Annotated[int, msgspec.Meta(ge=1, le=10_000)], 1000, "limit"),
}


class Items(msgspec.Struct, Generic[Item]):
    """One page of a list."""

    items: list[Item]
    total: int
    next_offset: int | None


@dataclass(frozen=True)
class Route:
    """A GET or DELETE takes its fields from the address. Any other takes a JSON body, or a file as its body."""

    address: str
    """The method and the path."""
    name: str
    form: Form
    about: str = ""
    """Default: the first line of the operation's docstring."""
    items: Any = None
    """For a paged list, the type of an item. The result is a list or a frame, or a page of one with the total."""
    rows: Any = None
    """For a result that is a frame of one row, that row's type."""
    named: str = ""
    """The reply is an object that has the result under this name, or with no result the field of this name."""
    without: Sequence[str] = ()
    """Members of the result that the reply leaves out."""
    plus: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    """Members that the reply adds, each worked out from the result."""
    media_types: Sequence[str] = ()
    """What the reply may be besides JSON, for a function that makes its own response."""

    @property
    def method(self) -> str:
        return self.address.split()[0]

    @property
    def path(self) -> str:
        return self.address.split()[1]

    @property
    def description(self) -> str:
        return self.about or (inspect.getdoc(self.form.function) or "").partition("\n")[0]

    @cached_property
    def in_path(self) -> list[str]:
        return re.findall(r"{(\w+)", self.path)

    @cached_property
    def file(self) -> str | None:
        """The field that is sent as the whole body, with its name in the address under the field's."""
        return next((name for name, one in self.form.fields.items() if one.kind is Attachment), None)

    @property
    def has_json_body(self) -> bool:
        return self.method not in ("GET", "DELETE") and not self.file

    @cached_property
    def request(self) -> type[msgspec.Struct]:
        """The type of the body, or of the query."""
        fields = {name: one for name, one in self.form.fields.items() if name not in self.in_path}
        return _struct(_title(self.name), fields | (_PAGING if self.items else {}))

    @cached_property
    def reply(self) -> Any:
        if self.named:
            result = self.form.result
            kind = self.form.fields[self.named].kind if result is type(None) and self._is_echo else result
            return msgspec.defstruct(f"{_title(self.name)}Reply", [(self.named, kind)])
        kind = self.items or self.rows or self.form.result
        if self.without or self.plus:
            kinds = {name: one.kind for name, one in members_of(kind).items() if name not in self.without}
            kinds |= {name: get_type_hints(work_out)["return"] for name, work_out in self.plus.items()}
            kind = msgspec.defstruct(f"{_title(self.name)}Reply", list(kinds.items()))
        return Items[kind] if self.items else kind  # type: ignore[valid-type]

    def parse(self, query: QueryParams, body: bytes) -> dict[str, Any]:
        """The fields that a request gives, but for those in its path."""
        try:
            if self.has_json_body:
                given = msgspec.json.decode(body or b"{}", type=self.request)
            else:
                given = msgspec.convert(self._from_query(query), self.request, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise SettingsError(f"The request is wrong: {words.shorten(ascii(str(error))[1:-1], 200)}.") from None
        return _values(given, self.form.fields)

    def answer(self, caller: Caller, values: dict[str, Any]) -> Response:
        result = self.form.call(caller, {name: value for name, value in values.items() if name in self.form.fields})
        if isinstance(result, Response):
            return result
        if self.items:
            content: Any = self._page(result, values["offset"], values["limit"])
        elif self.rows:
            content = msgspec.Raw(listing.json_lines(result)[0])
        elif self.named:
            content = {self.named: values.get(self.named) if result is None else result}
        else:
            content = self._shown(result)
        return Response(msgspec.json.encode(content), media_type="application/json")

    @property
    def _is_echo(self) -> bool:
        return self.named in self.form.fields

    def _from_query(self, query: QueryParams) -> dict[str, Any]:
        values = {}
        for one in msgspec.structs.fields(self.request):
            if one.name in query:
                is_list = isinstance(_bare(msgspec.inspect.type_info(one.type)), msgspec.inspect.CollectionType)
                values[one.name] = query.getlist(one.name) if is_list else query[one.name]
        return values

    def _page(self, result: Any, offset: int, limit: int) -> Items[Any]:
        page, total = result[:2] if isinstance(result, tuple) else (result[offset : offset + limit], len(result))
        if isinstance(page, pl.DataFrame):  # Stored JSON keeps its spelling.
            items: list[Any] = [msgspec.Raw(line) for line in listing.json_lines(page)]
        else:
            items = [self._shown(item) for item in page]
        return Items(items, total, offset + limit if offset + limit < total else None)

    def _shown(self, result: Any) -> Any:
        if not (self.without or self.plus):
            return result
        members = {name: value for name, value in msgspec.to_builtins(result).items() if name not in self.without}
        return members | {name: work_out(result) for name, work_out in self.plus.items()}


def _struct(title: str, fields: Mapping[str, Field]) -> type[msgspec.Struct]:
    """A type that refuses the fields that it does not know, also in a list of records."""
    members = []
    for name, one in fields.items():
        kind = str if one.kind is Attachment else one.kind
        if record := _record_in_list(kind):
            kind = list[_struct(record.__name__, _with_optional_values(record))]  # type: ignore[misc]
        if name in MEANINGS:
            kind = Annotated[kind, msgspec.Meta(description=MEANINGS[name])]
        members.append((name, kind, one.default))
    return msgspec.defstruct(title, members, kw_only=True, forbid_unknown_fields=True)


def _with_optional_values(record: type) -> dict[str, Field]:
    """A member that may be anything may also be left out."""
    return {
        name: Field(Any, None, name) if one.kind is Any and one.default is REQUIRED else one
        for name, one in members_of(record).items()
    }


def _values(given: msgspec.Struct, fields: Mapping[str, Field]) -> dict[str, Any]:
    values = {name: value for name, value in msgspec.structs.asdict(given).items() if value is not msgspec.UNSET}
    for name in values.keys() & fields.keys():
        if record := _record_in_list(fields[name].kind):
            values[name] = [record(**msgspec.structs.asdict(item)) for item in values[name]]
    return values


def _record_in_list(kind: Any) -> Any:
    return get_args(kind)[0] if get_origin(kind) is Sequence and is_record(get_args(kind)[0]) else None


def _bare(info: msgspec.inspect.Type) -> msgspec.inspect.Type:
    return info.type if isinstance(info, msgspec.inspect.Metadata) else info


def _title(name: str) -> str:
    return name.title().replace("_", "")
