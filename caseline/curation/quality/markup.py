"""What the card's template and the pages' templates share."""

from pathlib import Path
from typing import Any

from markupsafe import Markup, escape

from caseline.core.base import words

FOLDER = Path(__file__).parent
"""Has `look.css` and `findings.html`."""


def _message(text: str) -> Markup:
    """Show as code the names that a message puts between backticks."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return escape(text)
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


FILTERS: dict[str, Any] = {"number": "{:,}".format, "count": words.count, "message": _message}
