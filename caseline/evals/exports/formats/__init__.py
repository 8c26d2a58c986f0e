"""The export formats: pure functions from cases to lines, and to the files that run those lines."""

from caseline.evals.exports.formats import csv, deepeval, full, inspect, openai, parquet, promptfoo
from caseline.evals.exports.formats.base import Format

__all__ = ["FORMATS", "Format"]

FORMATS: dict[str, Format] = {
    "promptfoo": promptfoo.FORMAT,
    "deepeval": deepeval.FORMAT,
    "inspect": inspect.FORMAT,
    "parquet": parquet.FORMAT,
    "csv": csv.FORMAT,
    "openai": openai.FORMAT,
    "full": full.FORMAT,
    "risicare": full.FORMAT,
}
