"""How a case appears in a row. Writing and reading both go by it, so what differs is the reviewer's work."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any, get_args

from caseline.core.base import cells
from caseline.core.model.grading import FIELDS
from caseline.core.settings.traces import Part
from caseline.datasets.context import DatasetContext

SHEET = "Review"
ID, EVIDENCE, EXPECTED, FAILURE_CLASS, REF = "id", "evidence", "expected answer", "failure class", "ref"
COMMENT = "comment"
CONTENT = ("id", "version", "input", "expected", "failure_class")
GRADING = {f"grading: {name}": name for name in FIELDS}
"""The field of `grading` behind each column."""
EVIDENCE_PARTS = {f"{EVIDENCE}: {name}": name for name in get_args(Part)}
"""The part of the evidence behind each column."""
CELL_LIMIT = 32_767
CUT = "… [cut here: too long for Excel]"

Case = Mapping[str, Any]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
BLIND = "x"
"""Ends the `ref` of a row that is for a vote, and so was written without the case's answer and class."""
_REF = re.compile(f"([0-9a-f]{{8}})v([0-9]{{1,18}})c[0-9a-f]{{12}}{BLIND}?")


def input_column(key: str) -> str:
    return f"input: {key}"


def editable(case: Case) -> dict[str, str]:
    """The JSON cell behind each column that a reviewer may change."""
    inputs = {input_column(key): cell for key, cell in cells.split(case["input"]).items()}
    answer = next(iter(cells.split(case["expected"]).values()), "null")
    held = cells.split(case["grading"])
    grading = {column: held.get(name, "null") for column, name in GRADING.items()}
    return inputs | {EXPECTED: answer, FAILURE_CLASS: cells.dumps(case["failure_class"])} | grading


def evidence(case: Case) -> dict[str, str]:
    """The text of each column that shows some of a case's evidence."""
    parts = cells.split(case["evidence_parts"])
    shown = {column: parts[name] for column, name in EVIDENCE_PARTS.items() if name in parts}
    return {EVIDENCE: case["evidence"] or "", **shown}


def text(cell: str) -> str:
    """A string's content, or the JSON text of any other value."""
    return (cells.loads(cell) or "") if cell.startswith('"') or cell == "null" else cell


def length(value: str) -> int:
    """Excel counts UTF-16 units, and some programs count a control character as its escape, `_x000D_`."""
    return len(value.encode("utf-16-le")) // 2 + 6 * len(_CONTROL.findall(value))


def fit(value: str) -> str:
    """As much as a cell holds, with a mark if that is not all."""
    if length(value) <= CELL_LIMIT:
        return value
    value = value[:CELL_LIMIT]
    while (excess := length(value) + len(CUT) - CELL_LIMIT) > 0:
        value = value[: -max(1, excess // 7)]
    return value + CUT


def essence(value: str) -> str:
    """Text without what spreadsheet programs alter unasked: escapes, control characters and outer white space."""
    escapes = 1
    while escapes:
        value, escapes = _ESCAPE.subn(lambda match: chr(int(match[1], 16)), value)
    return _CONTROL.sub("", re.sub("\r+\n?", "\n", value)).strip()


def origin(dataset: DatasetContext) -> str:
    return _digest(dataset.project.store.id, dataset.key)[:8]


def ref(source: str, case: Case) -> str:
    """Names the dataset, and the case as it was shown. Each row has its own, so rows can move or go."""
    return f"{source}v{case['version']}c{_digest(*(case[name] for name in CONTENT))[:12]}"


def parse_ref(value: str) -> tuple[str, int] | None:
    """The origin and the case's version."""
    return (match[1], int(match[2])) if (match := _REF.fullmatch(value)) else None


def _digest(*values: object) -> str:
    return hashlib.sha256(cells.dumps(values).encode()).hexdigest()
