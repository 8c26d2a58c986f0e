"""The known layouts, in the order in which they are tried. The first that fits a file is taken."""

from caseline.ingest.rows.layouts import known_choices, known_sets, known_tools
from caseline.ingest.rows.layouts.layout import Layout

LAYOUTS = (
    *known_tools.LAYOUTS,
    *known_sets.LAYOUTS,
    *known_choices.LAYOUTS,
    # Kinds of file that no maker defines
    Layout("agent", "messages|input|question|prompt expected_tools|expected_tool_calls", is_common=True),
    Layout("rubric", "prompt|input|question rubric|rubrics|criteria", is_common=True),
    Layout("qa", "question|input answer|answers", is_common=True),
)
