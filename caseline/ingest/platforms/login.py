"""A platform's address and keys, from the settings and the vendor's usual variables."""

from collections.abc import Mapping
from typing import NamedTuple

from caseline.core.base.errors import SettingsError


class Login(NamedTuple):
    """What a client needs."""

    url: str
    credentials: str
    """Tells a user where the key comes from."""
    headers: Mapping[str, str]


def variable(environment: Mapping[str, str], *names: str) -> str | None:
    """The first of these variables that is set and not blank."""
    return next(filter(None, (environment.get(name, "").strip() for name in names)), None)


def key(platform: str, environment: Mapping[str, str], *names: str) -> str:
    if value := variable(environment, *names):
        return value
    raise SettingsError(f"{platform} needs a key. Set the environment variable {names[0]}.")
