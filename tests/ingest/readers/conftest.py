import io

import openpyxl
import pytest

from caseline.core.base import cells
from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.reading import Limits, ReadOptions
from caseline.ingest.readers import delimited, read_table


@pytest.fixture(scope="session")
def read():
    def read(data, name="f.csv", limits=None, **options):
        data = data.encode() if isinstance(data, str) else data

        def with_pyarrow_from(size):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(delimited, "SMALL", size)
                return read_table(data, name, ReadOptions(**options), Limits(**limits or {}))

        table = with_pyarrow_from(0)
        if name.endswith((".csv", ".tsv")) and len(data) <= delimited.SMALL:
            other = with_pyarrow_from(len(data))
            assert other.frame.equals(table.frame) and other.rows.equals(table.rows)
            assert (other.warnings, other.notices) == (table.warnings, table.notices)
        return table

    return read


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(*args, **options):
        with pytest.raises(UnreadableFileError) as caught:
            read(*args, **options)
        return str(caught.value)

    return refusal


@pytest.fixture(scope="session")
def records():
    def records(table):
        value = cells.loads if table.typed else str
        return [{k: value(v) for k, v in row.items() if v is not None} for row in table.frame.to_dicts()]

    return records


@pytest.fixture(scope="session")
def xlsx():
    def xlsx(rows, edit=None):
        book, saved = openpyxl.Workbook(), io.BytesIO()
        for row in rows:
            book.active.append(row)
        if edit:
            edit(book)
        book.save(saved)
        return saved.getvalue()

    return xlsx
