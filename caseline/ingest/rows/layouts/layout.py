"""What a known layout consists of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from caseline.core.settings.sources import LayoutName
from caseline.ingest.rows.layouts.plan import RoleDraft
from caseline.ingest.rows.layouts.sample import Sample


@dataclass(frozen=True)
class Layout:
    """The columns that identify a kind of file, and the settings that they mean.

    A column is named in any letter case and with any separators. `a|b` is the first of the two that the file has.
    """

    name: LayoutName
    marks: str
    """The columns that it must have, between spaces."""
    roles: Mapping[str, Any] = field(default_factory=dict)
    """As under `columns:`, for those that the file has. Other columns get tools, rubrics and so on by their names.
    With no roles and no `inputs`, all columns go by their names."""
    assign: Callable[[RoleDraft], None] | None = None
    """Gives the roles instead, for a layout whose table `preparing` rewrites."""
    when: Callable[[Sample], bool] = lambda _: True
    """What the values must be like."""
    inputs: str = ""
    """An object whose members are the inputs. A CSV file may have a column for each."""
    outputs: str = ""
    """Likewise for the answer."""
    metadata: str = ""
    """An object whose members are the metadata."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """The options without which the file is not read as its maker meant."""
    source: Mapping[str, Any] = field(default_factory=dict)
    """Other settings of the source. `answer_form` holds only where the answers leave a doubt."""
    dataset: Mapping[str, Any] = field(default_factory=dict)
    is_common: bool = False
    """Its names are everyday ones, so it fits only if every other column is accounted for."""
    needs_no_answer: bool = False
    """Its tool runs cases that hold nothing to grade by, so a file of such cases gets `grade: none`."""
    retrieves: bool = False
    """Its tool tests systems that retrieve for themselves, so passages stay out of the prompt."""
    accepts_any: bool = False
    """Of several right options, any one does."""
    note: str = ""
