"""Keys and people's tokens. Only a token's hash is stored, as the name of the file that describes it.

That file never changes. Revoking adds a second one, and so does each new role, so that no older copy of a file brings
a token or a role back.
"""

import re
import secrets
from datetime import UTC, datetime

import msgspec
from upath import UPath

from caseline.base import hashing
from caseline.base.access import Actor, Role
from caseline.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.store.inventory import Finder, Inventory, decoded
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
    Inventory(store).put(
        {_file(store, hash_of(token)): msgspec.json.encode(Key(name, role, actor.name, datetime.now(UTC)))}
    )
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


def set_role(store: Store, name: str, role: Role, actor: Actor) -> None:
    _require(actor, role)
    path, inventory = _file(store, person(store, name, actor)), Inventory(store)
    store.prepare()
    content = msgspec.json.encode(role)
    next_file = _role_file(path, len(_roles(inventory.finder(), path)) + 1)
    if inventory.put({next_file: content})[next_file] != content:
        raise ConflictError(f"Someone else has just changed the role of `{name}`. Look at it again.")


def person(store: Store, name: str, actor: Actor) -> str:
    """The hash of a person's token, if the actor may manage it."""
    for path, key in _live(store, name).items():
        if key.role:
            _require(actor, key.role)
            return path.stem
    raise NotFoundError(f"There is no person `{name}`. An API key has no role, and cannot sign in.")


def hash_of(token: str) -> str:
    return hashing.of_values(token)


def holder(store: Store, token: str) -> Actor | None:
    """Who has this token, unless it is unknown or revoked."""
    return holder_of_hash(store, hash_of(token))


def holder_of_hash(store: Store, token_hash: str) -> Actor | None:
    path = _file(store, token_hash)
    key = _find(Inventory(store).finder(), path)
    if key is None or key.revoked:
        return None
    return Actor(key.name, key.role or "member", key.role is None, path.stem[:16])


def _require(actor: Actor, role: Role | None) -> None:
    actor.require("admin", "manage keys")
    actor.require(role or "admin", f"manage the token of an {role}")


def _file(store: Store, token_hash: str) -> UPath:
    return store.tokens / f"{token_hash}.json"


def _role_file(path: UPath, number: int) -> UPath:
    return path.with_suffix(f".role-{number}")


def _roles(find: Finder, path: UPath) -> list[Role]:
    """The roles that a person was given after their first."""
    found: list[Role] = []
    while content := find(_role_file(path, len(found) + 1)):
        found.append(msgspec.json.decode(content, type=Role))
    return found


def _find(find: Finder, path: UPath) -> Key | None:
    content = find(path)
    if content is None:
        return None
    key = decoded(path, content, Key)  # Format 1 kept the time of a revocation in this file.
    if roles := _roles(find, path):
        key = msgspec.structs.replace(key, role=roles[-1])
    revocation = path.with_suffix(REVOKED)
    revoked = find(revocation)
    return msgspec.structs.replace(key, revoked=decoded(revocation, revoked, datetime)) if revoked else key


def _stored(store: Store) -> dict[UPath, Key]:
    inventory = Inventory(store)
    find = inventory.finder()
    found = {path: _find(find, path) for path in inventory.paths(store.tokens) if path.suffix == ".json"}
    return {path: key for path, key in found.items() if key}


def _live(store: Store, name: str) -> dict[UPath, Key]:
    return {path: key for path, key in _stored(store).items() if key.name == name and not key.revoked}
