"""Turn a text file's bytes into UTF-8.

BeautifulSoup's decoder honours a byte-order mark and tries encodings in order in one call, where the standard
library has none. `charset_normalizer` guesses, and misreads short files.
"""

import codecs
import re
from collections import Counter
from typing import NamedTuple

from bs4 import UnicodeDammit

from caseline.core.base import words
from caseline.ingest.readers.source import Source

_LABELS = {"utf-8": "UTF-8", "cp1252": "Windows-1252"}
_LABELS |= {f"utf-{bits}-{order}": f"UTF-{bits}" for bits in (16, 32) for order in ("le", "be")}
_HEAD = 4096
_SHOWN_CHARACTERS = 8
_EXAMPLE = "such as `encoding: cp1250`"


class Text(NamedTuple):
    """A file's text as UTF-8 without a byte-order mark, and the name of the encoding that it had."""

    content: bytes
    encoding: str


def as_utf8(source: Source) -> Text:
    given = _given_encoding(source)
    decoded = UnicodeDammit(source.data, [given] if given else [], user_encodings=["utf-8", "cp1252"])
    text, used = decoded.unicode_markup or "", codecs.lookup(decoded.original_encoding or "utf-8").name
    if not text or text.isspace():
        raise source.refusal("the file is empty. Save or export it again.")
    head = text[:_HEAD]
    if "\0" in head and len(re.findall(r"[\x00-\x08\x0e-\x1a]", head)) > 1 + len(head) // 20:
        raise source.refusal(
            "it is full of control characters, so it is binary or UTF-16 without a byte-order mark. "
            "Save it as UTF-8 text, or set `encoding: utf-16-le`."
        )
    marked = codecs.lookup(decoded.detector.sniffed_encoding or "utf-8").name
    # When none of these fits, the library goes on to guess.
    if decoded.contains_replacement_characters or used not in ([given] if given else [marked, "cp1252"]):
        tried = given or "UTF-8, UTF-16 or Windows-1252"
        raise source.refusal(f"it is not text in {tried}. Save it as UTF-8, or name its encoding, {_EXAMPLE}.")
    if used == "cp1252" and not given:
        # Words are not quoted, as their rows may go to the holdout.
        commonest = Counter(re.findall(r"[^\x00-\x7f]", text)).most_common(_SHOWN_CHARACTERS)
        characters = words.quoted(sorted(character for character, _ in commonest))
        source.warnings.append(
            f"The file is not UTF-8 and was read as Windows-1252, giving characters such as {characters}. "
            f"If that looks wrong, name its encoding, {_EXAMPLE}."
        )
    return Text(decoded.detector.markup if used == "utf-8" else text.encode(), _LABELS.get(used, used))


def _given_encoding(source: Source) -> str | None:
    name = source.options.encoding
    if name is None:
        return None
    try:
        "a".encode(name)  # Unlike a look-up, this also refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise source.refusal(f"`encoding: {name}` is not known. Use a name {_EXAMPLE}.") from None
    codec = codecs.lookup(name).name
    # The mark is gone before decoding, so it alone can give the byte order.
    return None if codec in ("utf-16", "utf-32") else codec.removesuffix("-sig")
