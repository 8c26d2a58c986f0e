"""Lists and objects that were saved as text, as JSON or as pandas prints them."""

import ast
import re
import warnings
from typing import Any

import msgspec

from caseline.core.base import cells

_STRING = r"""'[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+\""""
_STRING_AND_GAP = re.compile(rf"""({_STRING})(\s+(?=['"]))?""")


def as_cell(text: str) -> str | None:
    """The list or object that a text spells, as JSON. None if it spells neither."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    try:
        msgspec.json.decode(text)
        return msgspec.json.format(text, indent=-1)
    except (msgspec.DecodeError, RecursionError):
        return _from_python(text)


def parsed(value: Any) -> Any:
    """The list or object that a text spells. Any other value is returned as it is."""
    cell = as_cell(value) if isinstance(value, str) else None
    return value if cell is None else cells.loads(cell)


def listed(value: Any, split_at: str | None = None) -> Any:
    """As `parsed`, but a text may also be parted at `split_at`, and one that is a broken list is an error."""
    value = parsed(value)
    if not isinstance(value, str):
        return value
    if split_at:
        return value.split(split_at)
    if re.match(r"""\s*\[['"].*(['"],\s*['"]|['"]\]\s*$)""", value, re.DOTALL):
        raise ValueError("this begins as a list, but is cut short or wrongly quoted. Mend it")
    return value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else cells.dumps(value)


class _WithoutArrays(ast.NodeTransformer):
    """Turns NumPy's `array([...], dtype=object)` into its list."""

    def visit_Call(self, node: ast.Call) -> Any:
        is_array = isinstance(node.func, ast.Name) and node.func.id == "array" and len(node.args) == 1
        return self.visit(node.args[0]) if is_array else node


def _from_python(text: str) -> str | None:
    # NumPy puts no commas between strings, and Python would join them into one.
    text = _STRING_AND_GAP.sub(lambda match: match[1] + ("," if match[2] else ""), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
        value = ast.literal_eval(_WithoutArrays().visit(tree))
        return cells.dumps(value) if isinstance(value, list | dict) else None
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
