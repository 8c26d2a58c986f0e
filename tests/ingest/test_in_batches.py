"""A file that is read in batches gives what the whole file gives."""

import random

import pytest

from caseline.core.base import cells
from caseline.core.base.errors import CaselineError
from caseline.curation.editor import Edit
from caseline.ingest.readers import batches
from caseline.ingest.rows.reading import Reading
from caseline.store import case_log
from tests.workbench import QA, WITH_ID, Workbench, table

ODD_TEXTS = ['say "hi"', "two\nlines", "a, b", "", "é\r\n", "\ufeffmark", '5" disk']


def as_if_large(patch):
    patch.setattr(batches, "BATCH_BYTES", 500)
    patch.setattr(cells, "SLICE", 25)
    patch.setattr(case_log, "_WRITTEN_AT_ONCE", 35)


def some_rows(draw, count=90):
    rows = []
    for number in range(count):
        text = f"{' '.join(f'w{draw.randrange(900)}' for _ in range(5))} {draw.choice(['', '', *ODD_TEXTS])}"
        answer = draw.choice(["yes", "no"] * 9 + ["Yes", ""])
        rows.append({"id": f"r{number}", "q": text if draw.random() < 0.95 else "", "a": answer, "split": ""})
    return rows


def spoiled(draw, data):
    """The file with one thing that people's files have, at any row."""
    lines = data.split(b"\r\n" if b'"q"' not in data else b"\n")
    place = draw.randrange(1, len(lines))
    oddity = draw.choice(
        [b"", b"", b",,,", lines[0], b"r1,again,no,", b"x,short", b'y,"open,no,', b'z,5" disk,no,', b"t,late,no,test"]
    )
    return draw.choice([b"", b"\xef\xbb\xbf"]) + b"\n".join([*lines[:place], oddity, *lines[place:]])


def read(bench, data, name, *, in_pieces):
    dataset = bench.dataset()
    reading = Reading(dataset, dataset.settings.tables[0], None)
    try:
        if in_pieces:
            reading.add_in_pieces(lambda: (data[start : start + 333] for start in range(0, len(data), 333)), name)
        else:
            reading.add(data, name)
    except CaselineError as error:
        return str(error), False
    rows, report = reading.finish(), reading.report
    was_batched = rows is not None and "shelved" in rows.columns
    rows = None if rows is None else reading.shelf.filled(rows).drop("shelved", strict=False).rows()
    return (rows, report.errors, report.warnings, sorted(report.notices), reading.choice), was_batched


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_batches_give_the_rows_and_the_report_of_the_whole_file(bench, monkeypatch, name):
    as_if_large(monkeypatch)
    batched = 0
    for seed in range(14):
        draw = random.Random(seed)
        bench.upload(some_rows(draw, 40), draw.choice([QA, WITH_ID]), name)
        data = (bench.root / name).read_bytes()
        data = spoiled(draw, data) if seed > 2 else data
        result, was_batched = read(bench, data, name, in_pieces=True)
        assert result == read(bench, data, name, in_pieces=False)[0]
        batched += was_batched
    assert 4 <= batched < 14


def test_roles_are_chosen_from_all_over_a_large_file(bench, monkeypatch):
    as_if_large(monkeypatch)
    bench.upload([{"id": row["id"], "question": row["q"], "label": row["a"]} for row in table(90)], {})
    data = (bench.root / "a.csv").read_bytes()
    assert read(bench, data, "a.csv", in_pieces=True) == (read(bench, data, "a.csv", in_pieces=False)[0], True)


@pytest.mark.parametrize("columns", [QA, pytest.param(WITH_ID, marks=pytest.mark.integration)])
def test_loads_in_parts_make_the_history_that_whole_loads_make(tmp_path, columns):
    histories = []
    for is_large in (False, True):
        bench, draw = Workbench(tmp_path / str(is_large)), random.Random(1)
        rows = some_rows(draw)
        with pytest.MonkeyPatch.context() as patch:
            if is_large:
                as_if_large(patch)
            bench.upload(rows, columns, holdout=20)
            bench.load()
            bench.editor().edit([Edit(min(bench.cases()), expected="by hand")])
            rows[40]["q"] += "s"
            rows[70]["a"] = "changed"
            bench.write([*rows[3:], *({**row, "id": f"new{row['id']}"} for row in some_rows(draw, 30))])
            bench.load()
            assert (len(list(bench.dataset().folder.typed.iterdir())) > 1) == is_large
        histories.append(bench.dataset().log.read().rows.drop("time", "added").collect())
    assert histories[0].rows() == histories[1].rows()
