"""Keys and people's tokens. Only a token's hash is stored, as the name of the file that describes it.

That file never changes. Revoking adds a second one, and so does each new role, so that no older copy of a file brings
a token or a role back.
"""

import secrets
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
from upath import UPath

from caseline.core.base import hashing, words
from caseline.core.base.access import Actor, Role, TokenRole
from caseline.core.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.store import remembered
from caseline.store.inventory import Finder, Inventory, decoded
from caseline.store.root import Store

REVOKED = ".revoked"
_PUNCTUATION = " .,@+'\u2019()-_"
_LONGEST_NAME = 100


class Key(msgspec.Struct, frozen=True):
    """An API key or a person's token, without the secret."""

    name: str
    role: TokenRole | None
    """None for an API key that is a member."""
    author: str
    created: datetime
    revoked: datetime | None = None
    maker: str | None = None
    """The id of the token that it was made with, or empty text for none. Formats 1 and 2 have only the `author`."""
    was_shown: bool | None = None
    """Whether its maker saw the secret. No one sees that of a person who is invited."""

    @property
    def person_role(self) -> Role | None:
        """None for an API key."""
        return None if self.role == "ci" else self.role

    def describe(self) -> dict[str, object]:
        told = {name: getattr(self, name) for name in ("name", "role", "author", "created", "revoked")}
        return told | {"role": self.role or "key"}


@dataclass(frozen=True)
class Revocation:
    """What revoking a token came to."""

    revoked: str
    also_revoked: list[str]
    """The tokens that its holder made and saw, and so could have gone on using."""
    still_live: list[str]
    """The other tokens that its holder made, such as those of the people whom they invited."""

    def __str__(self) -> str:
        sentences = [f"Revoked `{self.revoked}`."]
        if self.also_revoked:
            sentences.append(f"The tokens that they made are revoked too: {words.listing(self.also_revoked, 200)}.")
        if self.still_live:
            sentences.append(f"They also let in {words.listing(self.still_live, 200)}, who can still sign in.")
        return " ".join(sentences)


def create(store: Store, name: str, role: TokenRole | None, actor: Actor, *, is_shown: bool = True) -> str:
    """Returns the token, which cannot be shown again."""
    _require(actor, role)
    _check_name(store, name)
    store.prepare()
    token = f"cl_{secrets.token_hex(32)}"
    key = Key(name, role, actor.name, datetime.now(UTC), maker=actor.token or "", was_shown=is_shown)
    Inventory(store).put({_file(store, hash_of(token)): msgspec.json.encode(key)})
    return token


def _check_name(store: Store, name: str) -> None:
    """Names sign changes and votes, so no two that are in use may look the same."""
    is_spelled = all(unicodedata.category(sign)[0] in "LMN" or sign in _PUNCTUATION for sign in name)
    starts_well = name[:1].isalnum() or name[:1] == "_"
    if not (is_spelled and starts_well and len(name) <= _LONGEST_NAME and name == " ".join(name.split())):
        raise SettingsError(
            f"A name starts with a letter or digit, and has up to {_LONGEST_NAME} letters, digits, single spaces "
            "and the signs . , @ + ' ( ) - _"
        )
    if _folded(name) == "pipeline":
        raise SettingsError("The name `pipeline` is Caseline's own. Choose another.")
    for key in _stored(store).values():
        if not key.revoked and _folded(key.name) == _folded(name):
            raise ConflictError(f"There is a key or person `{key.name}` already. Revoke it, or choose another name.")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().replace("\u2019", "'")


def every(store: Store, actor: Actor) -> list[Key]:
    _require(actor, None)
    return sorted(_stored(store).values(), key=lambda key: key.created)


def revoke(store: Store, name: str, actor: Actor) -> Revocation:
    """Revoke a token, and those whose secrets its holder was shown when they made them."""
    _require(actor, None)
    if not (named := _live(store, name)):
        raise NotFoundError("There is no key of that name in use. `caseline keys list` shows the names.")
    for path, key in named.items():
        _require(actor, key.role)
        _require_another_owner(store, path, actor)
    stored, going = _stored(store), list(named)
    staying: list[UPath] = []
    for path in going:  # The list grows, since a token that was made may have made others.
        for made, key in _made_with(path, stored[path], stored).items():
            is_known_to_maker = key.was_shown or key.person_role is None
            may_revoke = actor.has(key.person_role or "admin") and _id_of(made) != actor.token
            (going if is_known_to_maker and may_revoke else staying).append(made)
    store.prepare()
    for path in reversed(going):  # The named one goes last, so that the command can be repeated if it is cut short.
        Inventory(store).put({path.with_suffix(REVOKED): msgspec.json.encode(datetime.now(UTC))})
        remembered.keep(store, path.with_suffix(REVOKED))
    return Revocation(
        revoked=name,
        also_revoked=sorted(stored[path].name for path in going if path not in named),
        still_live=sorted(stored[path].name for path in staying if _id_of(path) != actor.token),
    )


def set_role(store: Store, name: str, role: Role, actor: Actor) -> None:
    _require(actor, role)
    path, inventory = _file(store, person(store, name, actor)), Inventory(store)
    if role != "owner":
        _require_another_owner(store, path, actor)
    store.prepare()
    content = msgspec.json.encode(role)
    next_file = _role_file(path, len(_roles(inventory.finder(), path)) + 1)
    if inventory.put({next_file: content})[next_file] != content:
        raise ConflictError(f"Someone else has just changed the role of `{name}`. Look at it again.")
    remembered.keep(store, next_file)


def restore_remembered(store: Store) -> list[str]:
    """Put back the revocations and roles that a restored backup lacks. Returns the names of their holders."""
    stored = _stored(store)
    lost = remembered.lost(store, store.tokens)
    lost = {path: content for path, content in lost.items() if path.with_suffix(".json") in stored}
    if lost:
        Inventory(store).put(lost)
    return sorted({stored[path.with_suffix(".json")].name for path in lost})


def person(store: Store, name: str, actor: Actor) -> str:
    """The hash of a person's token, if the actor may manage it."""
    for path, key in _live(store, name).items():
        if key.person_role:
            _require(actor, key.role)
            return path.stem
    raise NotFoundError(f"There is no person `{name}`. An API key has no role, and cannot sign in.")


def hash_of_own(store: Store, actor: Actor) -> str | None:
    """The hash of the token that an actor came with. Whoever runs the process has none."""
    return next((path.stem for path in _stored(store) if _id_of(path) == actor.token), None)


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
    role = key.person_role or ("viewer" if key.role == "ci" else "member")
    return Actor(key.name, role, is_key=key.person_role is None, token=_id_of(path))


def _require(actor: Actor, role: TokenRole | None) -> None:
    actor.require("admin", "manage keys")
    if role and role != "ci":
        actor.require(role, f"manage the token of an {role}")


def _id_of(path: UPath) -> str:
    return path.stem[:16]


def _require_another_owner(store: Store, path: UPath, actor: Actor) -> None:
    """No admin can make an owner, so the last one must not lock themselves out."""
    owners = [other for other, key in _stored(store).items() if key.role == "owner" and not key.revoked]
    if owners == [path] and actor.token == _id_of(path):
        raise ConflictError("You are the only owner. Give someone else the role `owner` first.")


def _made_with(path: UPath, maker: Key, stored: dict[UPath, Key]) -> dict[UPath, Key]:
    """The live tokens that were made with one token."""

    def is_theirs(key: Key) -> bool:
        if key.maker is None:
            return maker.person_role is not None and key.author == maker.name and key.created > maker.created
        return key.maker == _id_of(path)

    return {other: key for other, key in stored.items() if not key.revoked and is_theirs(key)}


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
