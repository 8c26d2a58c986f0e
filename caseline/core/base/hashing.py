"""SHA-256, the only hash that is stored."""

import hashlib
from collections.abc import Iterable

import msgspec


def of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def of_pieces(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def of_values(*values: object) -> str:
    """The hash of settings, records or anything else that JSON can hold."""
    return of_bytes(msgspec.json.encode(values, enc_hook=lambda model: model.model_dump(mode="json")))
