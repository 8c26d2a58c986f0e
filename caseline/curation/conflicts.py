"""The fields of a case that its source changed after a person had. The person's value stands until someone chooses."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from caseline.core.base.access import PIPELINE
from caseline.core.base.errors import ConflictError
from caseline.curation.editor import Change, Editor
from caseline.datasets.fields import shape_of
from caseline.ingest.merge import fields
from caseline.ingest.merge.fields import Field
from caseline.store.history import CASE, CONTENT, Batch, History, as_changes


@dataclass(frozen=True)
class Conflict:
    """One field, such as `expected` or `input.question`, with its two values as JSON text."""

    field: str
    manual: str | None
    source: str | None


def of_case(rows: pl.DataFrame) -> list[Conflict]:
    """`rows` are the case's rows of the change log, in order."""
    case = rows.row(-1, named=True)
    manual, source = fields.flat(fields.content(case)), fields.flat(fields.base(case))
    return [Conflict(".".join(field), manual.get(field), source.get(field)) for field in _open(rows)]


def ids_with_any(history: History, among: list[str] | None = None) -> list[str]:
    """The cases that have a conflict now. Only one that its source changed while it was edited can."""
    edited = history.rows.filter(pl.col("base").is_not_null()).select("id", "author").collect()
    likely = edited.filter(among is None or pl.col("id").is_in(among), author=PIPELINE.name)["id"]
    if likely.is_empty():
        return []
    wanted = ("seq", "id", "author", "change", "removed", "base", *CONTENT)
    own = history.rows.filter(pl.col("id").is_in(likely.implode())).select(wanted).collect().sort("seq")
    return [case["id"][0] for case in own.partition_by("id") if not case["removed"][-1] and _open(case)]


def settle(editor: Editor, case_id: str, taken: Collection[str], if_version: int) -> Change:
    """Take the source's value for the named fields, and keep the manual one for the case's other conflicts."""

    def decide(history: History) -> Batch:
        present = editor.present(history, [case_id])
        conflicts = _open(history.rows.filter(id=case_id).collect().sort("seq"))
        if present["version"].item() != if_version or not set(taken) <= {".".join(field) for field in conflicts}:
            raise ConflictError(f"`{case_id}` has changed since you saw it. Look at it again.")
        case, shape = present.row(0, named=True), shape_of(editor.dataset, history)
        values, source = fields.flat(fields.content(case)), fields.flat(fields.base(case))
        values |= {field: source.get(field) for field in conflicts if ".".join(field) in taken}
        content = pl.DataFrame([fields.nested(values)], dict.fromkeys(CONTENT, pl.String))
        edited = fields.rewritten(present, present.with_columns(content), shape).select(list(CASE))
        if content["expected"].item() != case["expected"]:
            edited = edited.with_columns(from_evidence=False)
        # A person's `base` row makes no version. It puts on record that the conflicts were seen.
        changes = [as_changes(present.head(len(conflicts)), "base"), as_changes(edited.head(len(taken)), "edit")]
        return Batch(pl.concat(changes), history.state)

    return editor.commit(decide)


def _open(rows: pl.DataFrame) -> list[Field]:
    open_fields: set[Field] = set()
    if rows["base"][-1] is None:
        return []
    for earlier, later in pairwise(rows.iter_rows(named=True)):
        old_source, source = fields.flat(fields.base(earlier)), fields.flat(fields.base(later))
        old_manual, manual = fields.flat(fields.content(earlier)), fields.flat(fields.content(later))
        if later["author"] != PIPELINE.name and old_source != source:  # A label was renamed, and no source changed.
            continue
        if later["change"] == "base" and later["author"] != PIPELINE.name:
            open_fields.clear()
        open_fields = {field for field in open_fields if old_manual.get(field) == manual.get(field)}
        open_fields |= {field for field in {*old_source, *source} if old_source.get(field) != source.get(field)}
        open_fields = {field for field in open_fields if manual.get(field) != source.get(field)}
    return sorted(open_fields)
