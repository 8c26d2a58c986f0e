"""Reads the rows of a filled workbook, and refuses a file that is not this dataset's."""

from dataclasses import dataclass

from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import ConflictError, NoSuchSheetError, UnreadableFileError
from caseline.core.settings.reading import Limits, ReadOptions
from caseline.curation.review import layout
from caseline.datasets.context import DatasetContext
from caseline.ingest.readers import Table, check_size, read_table
from caseline.ingest.rows.roles import find_column

_FIXED = (
    layout.ID,
    layout.EVIDENCE,
    layout.EXPECTED,
    layout.FAILURE_CLASS,
    layout.REF,
    layout.COMMENT,
    *layout.GRADING,
    *layout.EVIDENCE_PARTS,
)


@dataclass(frozen=True)
class Sheet:
    """A filled workbook, with the versions that its rows were written from."""

    rows: dict[int, dict[str, str]]
    """Each row's cells, by the number that the reviewer sees."""
    versions: list[int]
    warnings: list[str]


def read(dataset: DatasetContext, file: Attachment) -> Sheet:
    table = _table(file, dataset.project.settings.limits)
    frame = table.frame.rename({found: name for name in _FIXED if (found := find_column(name, table.frame.columns))})
    # A reviewer may delete a column. With a new one beside it, it was more likely renamed.
    foreign = any(name not in _FIXED and not name.startswith(layout.input_column("")) for name in frame.columns)
    needed = [layout.ID, layout.REF, layout.EXPECTED] if foreign else [layout.ID, layout.REF]
    absent = [name for name in needed if name not in frame.columns]
    if absent:
        raise UnreadableFileError(
            f"{file.name} has no column `{absent[0]}`. Put it back, or write a workbook with `caseline review --out`."
        )
    rows = dict(zip(table.rows, frame.to_dicts(), strict=True))
    refs = [ref for row in rows.values() if (ref := layout.parse_ref(row[layout.REF].strip()))]
    if {origin for origin, _ in refs} - {layout.origin(dataset)}:
        raise ConflictError(
            f"{file.name} was written for another dataset or store, not for this `{dataset.key}`. "
            "Apply it where it came from."
        )
    if foreign and layout.FAILURE_CLASS not in frame.columns:
        table.warnings.append(f"{file.name} has no column `{layout.FAILURE_CLASS}`, so no class is read from it.")
    return Sheet(rows, [version for _, version in refs], table.warnings)


def _table(file: Attachment, limits: Limits) -> Table:
    if not file.name.lower().endswith(".xlsx"):
        raise UnreadableFileError(f"{file.name} is no review workbook. Save it as .xlsx.")
    check_size(file.size, file.name, limits)
    try:
        return read_table(file.data, file.name, ReadOptions(sheet=layout.SHEET), limits)
    except NoSuchSheetError:
        return read_table(file.data, file.name, ReadOptions(), limits)  # The reviewer renamed it.
