"""Keys and people's tokens. Only a token's hash is stored, as the name of the file that describes it."""

import re
import secrets
from datetime import UTC, datetime

import msgspec
from upath import UPath

from caseline.base import hashing
from caseline.base.access import Actor, Role
from caseline.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.store import files
from caseline.store.root import Store

_NAME = r"\w[\w.@-]{0,62}"


class Key(msgspec.Struct, frozen=True):
    """An API key or a person's token, without the secret."""

    name: str
    role: Role | None
    """A person's role, or None for an API key."""
    author: str
    created: datetime
    revoked: datetime | None = None

    def describe(self) -> dict[str, object]:
        return msgspec.structs.asdict(self) | {"role": self.role or "key"}


def create(store: Store, name: str, role: Role | None, actor: Actor) -> str:
    """Returns the token, which cannot be shown again."""
    _require(actor, role)
    if not re.fullmatch(_NAME, name) or name == "pipeline":
        raise SettingsError("A key's name has up to 63 letters, digits, dots, @, - and _, and is not `pipeline`.")
    if _live(store, name):
        raise ConflictError(f"There is a key `{name}` already. Revoke it first, or choose another name.")
    store.prepare()
    token = f"cl_{secrets.token_hex(32)}"
    files.write(_path(store, token), msgspec.json.encode(Key(name, role, actor.name, datetime.now(UTC))), durable=True)
    return token


def every(store: Store, actor: Actor) -> list[Key]:
    _require(actor, None)
    return sorted(_stored(store).values(), key=lambda key: key.created)


def revoke(store: Store, name: str, actor: Actor) -> None:
    _require(actor, None)
    if not (found := _live(store, name)):
        raise NotFoundError("There is no key of that name in use. `caseline keys list` shows the names.")
    for path, key in found.items():
        _require(actor, key.role)
        store.prepare()
        files.write(path, msgspec.json.encode(msgspec.structs.replace(key, revoked=datetime.now(UTC))), durable=True)


def holder(store: Store, token: str) -> Actor | None:
    """Who has this token, unless it is unknown or revoked."""
    path = _path(store, token)
    try:
        key = msgspec.json.decode(path.read_bytes(), type=Key)
    except FileNotFoundError:
        return None
    return None if key.revoked else Actor(key.name, key.role or "member", key.role is None, path.stem[:16])


def _require(actor: Actor, role: Role | None) -> None:
    actor.require("admin", "manage keys")
    actor.require(role or "admin", f"manage the token of an {role}")


def _path(store: Store, token: str) -> UPath:
    return store.tokens / f"{hashing.of_values(token)}.json"


def _stored(store: Store) -> dict[UPath, Key]:
    paths = (path for path in files.below(store.tokens) if path.suffix == ".json")
    return {path: msgspec.json.decode(path.read_bytes(), type=Key) for path in paths}


def _live(store: Store, name: str) -> dict[UPath, Key]:
    return {path: key for path, key in _stored(store).items() if key.name == name and not key.revoked}
