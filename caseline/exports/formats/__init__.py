"""The export formats: pure functions from cases to lines, and to the files that run those lines."""

from caseline.exports.formats import deepeval, inspect, promptfoo, risicare
from caseline.exports.formats.base import Format

__all__ = ["FORMATS", "Format"]

FORMATS: dict[str, Format] = {
    "promptfoo": promptfoo.FORMAT,
    "deepeval": deepeval.FORMAT,
    "inspect": inspect.FORMAT,
    "risicare": risicare.FORMAT,
}
