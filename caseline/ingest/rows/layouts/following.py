"""Gives a known layout's roles to the columns that a file has."""

import polars as pl

from caseline.core.base import cells, words
from caseline.ingest.rows import chats, paths
from caseline.ingest.rows.layouts import guessing, names, usual
from caseline.ingest.rows.layouts.layout import Layout
from caseline.ingest.rows.layouts.plan import RoleDraft
from caseline.ingest.rows.layouts.preparing import JSON_STRING
from caseline.ingest.rows.layouts.sample import Sample


def follow(plan: RoleDraft, layout: Layout) -> None:
    sample, top = plan.sample, plan.sample.top
    if layout.assign:
        layout.assign(plan)
        return
    _spread_metadata(plan, layout.metadata)
    if not layout.roles and not layout.inputs:
        guessing.assign_all(plan, top, by_place=False)
        guessing.doubt_nested_values(plan)
        return
    for name, settings in layout.roles.items():
        column = sample.find(name)
        if not column:
            continue
        fields = {"role": settings} if isinstance(settings, str) else dict(settings)
        if "split_at" in fields and not any(isinstance(value, str) for value in sample.values(column)):
            del fields["split_at"]
        if fields["role"] != "id" or _identifies(plan, column):
            plan.put(column, **fields)
    if layout.outputs:
        _take_outputs(plan, layout.outputs)
    if layout.inputs:
        _take_inputs(plan, layout.inputs)
    if not plan.named("id"):
        usual.assign_id(plan, top)
    usual.assign_grading(plan, top)
    usual.assign_choices(plan, top)
    if not (layout.inputs or layout.retrieves):  # A platform or an eval tool says itself what the input is.
        guessing.show_material(plan, top)
    if layout.is_common and not layout.outputs:
        guessing.doubt_nested_values(plan)


def _identifies(plan: RoleDraft, column: str) -> bool:
    return not plan.named("id") and plan.sample.filled(column).n_unique() == plan.sample.table.frame.height


def _spread_metadata(plan: RoleDraft, name: str) -> None:
    parts = plan.sample.parts(name) if name else {}
    if parts and (parent := plan.sample.find(name)):
        plan.put(parent + paths.EVERY, "metadata")
    else:
        for column, key in parts.items():
            if key not in plan.sample.header:
                plan.put(column, "metadata", key)


def _take_inputs(plan: RoleDraft, name: str) -> None:
    parts, whole = plan.sample.parts(name), plan.sample.find(name)
    if whole and (not parts or all(chats.as_chat([value]) for value in plan.sample.values(whole))):
        plan.put(whole, "input", kind="json" if _is_quoted(plan.sample, whole) else "text")
    else:
        usual.assign_inputs_among(plan, parts)


def _take_outputs(plan: RoleDraft, name: str) -> None:
    sample = plan.sample
    parts, whole = sample.parts(name), sample.find(name)
    if whole and (not parts or all(map(chats.as_reply, sample.values(whole)))):
        plan.put(whole, "output", kind="json" if _is_quoted(sample, whole) else "text")
        return
    usual.assign_grading(plan, parts, ["context", "retrieval_context", "expected_tools", "rubric"])
    rest = plan.free(parts)
    graded = len(rest) < len(parts)
    # Members that are all there is to an answer, like `label` and `score`, are one value.
    named = {column: key for column, key in rest.items() if names.plain(key) != "label" or len(rest) == 1}
    usual.assign_output(plan, named)
    if plan.named("output") or not rest:
        return
    if whole and len(rest) > 1 and not graded:
        plan.put(whole, "output", kind="text" if sample.table.typed else "list")
        return
    column = next((column for column, key in rest.items() if not names.is_bookkeeping(key)), None)
    if column:
        plan.put(column, "output", rest[column])
        if len(rest) > 1:
            plan.doubts.append(f"any of {words.quoted(rest)} may be the answer")


def _is_quoted(sample: Sample, column: str) -> bool:
    """Whether a CSV file has each text as a JSON string."""
    texts = sample.filled(column).to_frame().select(cells.decode(pl.first())).to_series()
    return not sample.table.typed and not texts.is_empty() and texts.str.contains(JSON_STRING).all()
