"""SHA-256, the only hash that is stored."""

import hashlib

import msgspec


def of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def of_values(*values: object) -> str:
    """The hash of settings, records or anything else that JSON can hold."""
    return of_bytes(msgspec.json.encode(values, enc_hook=lambda model: model.model_dump(mode="json")))
