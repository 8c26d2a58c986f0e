"""SHA-256, the only hash that is stored."""

import hashlib
from typing import Any

import msgspec


def of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def of_values(*values: Any) -> str:
    """The hash of settings, records or anything else that JSON can hold."""
    return of_bytes(msgspec.json.encode(values, enc_hook=lambda model: model.model_dump(mode="json")))
