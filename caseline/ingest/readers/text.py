"""Turn a text file's bytes into UTF-8. A byte-order mark or the source's `encoding` decides, and nothing is guessed."""

import codecs
import re
from typing import NamedTuple

import webencodings

from caseline.ingest.readers.source import Source

_LABELS = {"utf-8": "UTF-8", "utf-16le": "UTF-16", "utf-16be": "UTF-16", "cp1252": "Windows-1252"}
_HEAD = 4096
_BINARY = (
    "it is full of control characters, so it is binary, UTF-32, or UTF-16 without a byte-order mark. "
    "Save it as UTF-8 text, or for UTF-16 set `encoding: utf-16-le`."
)


class Text(NamedTuple):
    """A file's text as UTF-8 without a byte-order mark, and the name of the encoding that it had."""

    content: bytes
    encoding: str


def as_utf8(source: Source) -> Text:
    """Decode a file, or refuse it with the setting that would read it."""
    named = _named_encoding(source)
    try:
        text, used = webencodings.decode(source.data, named, errors="strict")
    except UnicodeError:
        if b"\0" in source.data[:_HEAD]:
            raise source.refusal(_BINARY) from None
        raise source.refusal(
            f"it is not text in {_LABELS.get(named.name, named.name)}. Save it as UTF-8, or name its encoding. "
            "Excel's plain CSV is Windows-1252 in Western Europe and the Americas: for that, set `encoding: cp1252`."
        ) from None
    if not text or text.isspace():
        raise source.refusal("the file is empty. Save or export it again.")
    head = text[:_HEAD]
    if "\0" in head and len(re.findall(r"[\x00-\x08\x0e-\x1a]", head)) > 1 + len(head) // 20:
        raise source.refusal(_BINARY)
    content = source.data.removeprefix(codecs.BOM_UTF8) if used.name == "utf-8" else text.encode()
    return Text(content, _LABELS.get(used.name, used.name))


def _named_encoding(source: Source) -> webencodings.Encoding:
    name = source.options.encoding or "utf-8"
    try:
        "a".encode(name)  # Unlike a look-up, this also refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise source.refusal(f"`encoding: {name}` is not known. Use a name such as `encoding: cp1250`.") from None
    codec = codecs.lookup(name)
    return webencodings.Encoding(codec.name, codec)
