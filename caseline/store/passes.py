"""Secrets that stand for a person for a while: a browser's session, or a link that signs one in.

Each is a file in the project's scratch folder, under the secret's hash. Losing them only signs people out.
"""

import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import msgspec
from upath import UPath

from caseline.core.base import hashing
from caseline.store import files


class Pass(msgspec.Struct, frozen=True):
    """Whom a secret stands for: the holder of a token, or by name the owner who runs the server."""

    token_hash: str | None = None
    owner: str | None = None
    issuer: str | None = None
    """The hash of the token of the admin who made the link. The pass works only while they could make it again."""
    is_first: bool = False
    """Whether the link is the one that its person was invited with."""


@dataclass(frozen=True)
class Passes:
    """The passes of one kind. One ends when it has not been used for its `lifetime`."""

    folder: Path
    lifetime: timedelta

    def issue(self, holder: Pass) -> str:
        with suppress(FileNotFoundError):  # Another request may be sweeping too.
            files.sweep(UPath(self.folder), keep=(), older_than=self.lifetime.total_seconds())
        secret = secrets.token_urlsafe(32)
        files.write(UPath(self._path(secret)), msgspec.json.encode(holder))
        return secret

    def use(self, secret: str) -> Pass | None:
        path = self._path(secret)
        try:
            if time.time() - path.stat().st_mtime > self.lifetime.total_seconds():
                return None
            os.utime(path)
            return msgspec.json.decode(path.read_bytes(), type=Pass)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def take(self, secret: str) -> Pass | None:
        """Use a pass up. Of two who take it at once, only the one who deletes its file gets it."""
        holder = self.use(secret)
        try:
            self._path(secret).unlink()
        except FileNotFoundError:
            return None
        return holder

    def withdraw(self, token_hash: str) -> None:
        """End every pass that stands for one person."""
        for path in self.folder.glob("[!.]*"):
            with suppress(FileNotFoundError, msgspec.DecodeError):
                if msgspec.json.decode(path.read_bytes(), type=Pass).token_hash == token_hash:
                    path.unlink()

    def _path(self, secret: str) -> Path:
        return self.folder / hashing.of_bytes(secret.encode(errors="replace"))
