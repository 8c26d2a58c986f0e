"""The templates, and how they spell values. All text is escaped."""

import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import jinja2
from jinja2.ext import Extension
from markupsafe import Markup

from caseline.core.base import cells, hashing, words
from caseline.curation.quality import markup
from caseline.evals import wording
from caseline.interfaces.web import differences, plain_words, reading, vocabulary
from caseline.interfaces.web.site import link, stamp

_HERE = Path(__file__).parent
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
ASSETS = {
    path.name: (path, _MEDIA_TYPES[path.suffix])
    for path in (markup.FOLDER / "look.css", *(_HERE / "static").iterdir())
    if path.suffix in _MEDIA_TYPES
}


class _WithoutRefilling(Extension):
    """After Back or a reload, a browser would put old values into a fresh form, beside its new version."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return source.replace("<form ", '<form autocomplete="off" ')


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_HERE / "templates", markup.FOLDER]),
        autoescape=True,
        extensions=[_WithoutRefilling],
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {"link": link, "asset": _asset, "wording": wording, "stamp": stamp}
    environment.globals |= {"picked_note": wording.picked_note, "vocabulary": vocabulary}
    environment.filters |= markup.FILTERS | {
        "message": plain_words.as_markup,
        "fields_of_sample": lambda sample: differences.between(None, sample.content, sample.shape),
        "source_name": _source_name,
        "percent": _percent,
        "when": _when,
        "gist": reading.gist,
        "readable": reading.readable,
        "raw_text": lambda value: reading.readable(value and cells.dumps(value)),
        "parsed": cells.loads,
        "setting": words.setting,
        "shorten": words.shorten,
    }
    return environment


@cache
def _asset(name: str) -> str:
    """Its address changes with its content, so browsers may keep it."""
    return link(f"/static/{name}", v=hashing.of_bytes(ASSETS[name][0].read_bytes())[:8])


def _source_name(place: str) -> str:
    """A person knows an uploaded file by its name, and not by the folder that it was given."""
    return re.sub(r"^uploads/[\w-]+/[0-9a-f]{16}/|^(?:dataset|traces):", "", place)


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _when(moment: datetime | None) -> Markup:
    """In UTC. The page's script puts it into the reader's time zone."""
    if moment is None:
        return Markup("–")
    moment = moment.astimezone(UTC)
    return Markup('<time datetime="{}">{}</time>').format(moment.isoformat("T", "seconds"), f"{moment:%Y-%m-%d %H:%M}")
