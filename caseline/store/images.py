"""Images, stored once under the hash of their content."""

import base64
import binascii
import re
from collections.abc import Callable
from urllib.parse import unquote_to_bytes

import filetype
import polars as pl

from caseline.core.base import hashing
from caseline.core.base.errors import UnreadableFileError
from caseline.store import files
from caseline.store.inventory import CHANGED, LOST, DamagedFileError
from caseline.store.layout import StoreFolder

REFERENCE = r"^images/[0-9a-f]{64}\.[a-z0-9]+$"
"""What a case holds in place of a stored image."""
WAY_BACK = "Copy it back from a backup, or put the original image there under that name."
URL = r"(?i)^https?://"


def reference_to(data: bytes, most_bytes: int) -> str:
    """Check an image, and return what a case holds in its place."""
    if len(data) > most_bytes:
        raise UnreadableFileError("the image is larger than `limits.cell_size` allows")
    if not (kind := filetype.image_match(data)):
        raise UnreadableFileError("this is not an image, such as PNG, JPEG, GIF or WebP")
    return f"images/{hashing.of_bytes(data)}.{kind.extension}"


def is_reference(text: str) -> bool:
    return bool(re.fullmatch(REFERENCE, text))


def put(store: StoreFolder, reference: str, data: bytes) -> None:
    """This also mends a stored image that is damaged."""
    if files.read_if_there(store.image(reference)) != data:
        files.write(store.image(reference), data, durable=True)


def get(store: StoreFolder, reference: str) -> bytes:
    if not is_reference(reference):
        raise UnreadableFileError("A case's image cell holds neither a stored image nor a URL.")
    path = store.image(reference)
    data = files.read_if_there(path)
    if data is None or hashing.of_bytes(data) != path.stem:
        raise DamagedFileError(path, LOST if data is None else CHANGED, WAY_BACK)
    return data


def remove(store: StoreFolder, reference: str) -> None:
    """Delete an image that no row refers to any more, with the drafts that killed writers have left of it."""
    path = store.image(reference)
    for draft in files.drafts_of(path):
        draft.unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def mentioned(inputs: pl.Series) -> set[str]:
    """The stored images that some cases' inputs refer to."""
    extracted = inputs.filter(inputs.str.contains('"images/', literal=True)).str.extract_all(REFERENCE[1:-1])
    return {reference for references in extracted for reference in references}


def from_data_uri(uri: str) -> bytes:
    head, _, body = uri.partition(",")
    try:
        data = unquote_to_bytes(body)
        return base64.b64decode(data) if head.lower().endswith(";base64") else data
    except binascii.Error:
        raise UnreadableFileError("the data URI is cut off or is not base64") from None


def inline(cell: str, load: Callable[[str], bytes]) -> str:
    """A cell that refers to a stored image as one that holds its data URI. Any other stays as it is."""
    if not cell.startswith('"images/'):
        return cell
    data = load(cell.strip('"'))
    return f'"data:{filetype.image_match(data).mime};base64,{base64.b64encode(data).decode()}"'
