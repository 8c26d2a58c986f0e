"""Keys and people's tokens. Only a token's hash is stored, as the name of the file that describes it.

That file never changes. Revoking adds a second one, so that no older copy of a file brings a token back.
"""

import re
import secrets
from datetime import UTC, datetime

import msgspec
from upath import UPath

from caseline.base import hashing
from caseline.base.access import Actor, Role
from caseline.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.store.inventory import Inventory, decoded
from caseline.store.root import Store

REVOKED = ".revoked"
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
    Inventory(store).put({_path(store, token): msgspec.json.encode(Key(name, role, actor.name, datetime.now(UTC)))})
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
        Inventory(store).put({path.with_suffix(REVOKED): msgspec.json.encode(datetime.now(UTC))})


def holder(store: Store, token: str) -> Actor | None:
    """Who has this token, unless it is unknown or revoked."""
    path = _path(store, token)
    key = _find(Inventory(store), path)
    if key is None or key.revoked:
        return None
    return Actor(key.name, key.role or "member", key.role is None, path.stem[:16])


def _require(actor: Actor, role: Role | None) -> None:
    actor.require("admin", "manage keys")
    actor.require(role or "admin", f"manage the token of an {role}")


def _path(store: Store, token: str) -> UPath:
    return store.tokens / f"{hashing.of_values(token)}.json"


def _find(inventory: Inventory, path: UPath) -> Key | None:
    content = inventory.find(path)
    if content is None:
        return None
    key = decoded(path, content, Key)  # Format 1 kept the time of a revocation in this file.
    revocation = path.with_suffix(REVOKED)
    revoked = inventory.find(revocation)
    return msgspec.structs.replace(key, revoked=decoded(revocation, revoked, datetime)) if revoked else key


def _stored(store: Store) -> dict[UPath, Key]:
    inventory = Inventory(store)
    found = {path: _find(inventory, path) for path in inventory.paths(store.tokens) if path.suffix == ".json"}
    return {path: key for path, key in found.items() if key}


def _live(store: Store, name: str) -> dict[UPath, Key]:
    return {path: key for path, key in _stored(store).items() if key.name == name and not key.revoked}
