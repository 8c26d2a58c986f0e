"""A build does work in proportion to the change, and gives the bytes of a build from nothing."""

import json
import random
import shutil
from dataclasses import replace

import pytest

from caseline.core.model import near
from caseline.curation.editor import Edit
from caseline.datasets import near_search
from caseline.evals.exports import content
from caseline.evals.exports.formats import FORMATS
from caseline.store import history, spool
from caseline.store.memory import MEMORY
from tests.workbench import WITH_ID, Workbench, table

WORDS = [f"w{n}" for n in range(400)]
TEMPLATE = " ".join(f"rule{n}" for n in range(20))
COLUMNS = {**WITH_ID, "rubric": "rubric", "calls": "expected_tools", "checks": "assertions"}


def as_if_large(patch):
    patch.setattr(content, "AT_ONCE", 0)
    patch.setattr(near_search, "GROWS_FROM", 0)
    patch.setattr(spool, "IN_MEMORY", 3000)
    patch.setattr(history, "_FIRST_PIECE", 40)
    patch.setattr(history, "PIECE_BYTES", 8000)


@pytest.fixture(autouse=True)
def _small_shards(monkeypatch):
    monkeypatch.setitem(FORMATS, "promptfoo", replace(FORMATS["promptfoo"], shard_size=50))


def some_row(draw, number, rows, *, chats):
    text = " ".join(draw.sample(WORDS, 18))
    if rows and draw.random() < 0.2:  # A near-duplicate.
        text = f"{draw.choice(rows)['text']} {draw.choice(WORDS)}"
    elif draw.random() < 0.2:
        text = f"{TEMPLATE} {text}"
    text += draw.choice([""] * 20 + [" {{x}}", " [DEEPEVAL:IMAGE:a]", " é\u2028"])
    question = [{"role": "user", "content": text}] if draw.random() < chats else text
    row = {"id": f"r{number}", "q": question, "a": draw.choice(["yes", "no", "maybe"]), "text": text}
    extras = [{"rubric": "Kind"}, {"calls": [{"name": "f"}]}, {"checks": [{"type": "bleu", "value": "x"}]}]
    return row | {"rubric": None, "calls": None, "checks": None} | draw.choice([{}] * 25 + extras * (chats < 1))


def change(draw, bench, rows, number, chats):
    kind = draw.choice(["answer", "by hand", "add", "add", "remove", "input", "label", "plain", "seed"])
    place = draw.randrange(len(rows))
    if kind == "by hand":
        bench.editor().edit([Edit(rows[place]["id"], expected=draw.choice(["yes", "no"]))])
    elif kind == "seed":
        bench.configure(split={"seed": number})
    elif kind == "remove":
        del rows[place]
    elif kind in ("add", "plain"):
        rows.append(some_row(draw, number, rows, chats=chats if kind == "add" else 0))
    elif kind == "input":
        rows[place] = some_row(draw, 0, rows, chats=chats) | {"id": rows[place]["id"]}
    else:
        rows[place]["a"] = draw.choice(["yes", "no"]) if kind == "answer" else "never"
    bench.write(rows, "a.jsonl")


def built_from_nothing(bench, folder):
    """The same store, with no export, no findings and nothing in the scratch folder."""
    shutil.copytree(bench.root, folder, ignore=shutil.ignore_patterns(".caseline", "exports", "checks.json"))
    MEMORY.forget_all()
    copy = Workbench(folder)
    return copy, copy.build()


def all_files(bench):
    return bench.exported() | {"card": (bench.root / "exports/d/card.html").read_bytes()}


@pytest.mark.parametrize(
    ("seed", "chats"), [(0, 0.1), *(pytest.param(n, n % 2 or 0.1, marks=pytest.mark.integration) for n in (1, 2, 3))]
)
def test_each_build_gives_the_bytes_of_a_build_from_nothing(bench, tmp_path, seed, chats):
    draw, rows = random.Random(seed), []
    for number in range(110):
        rows.append(some_row(draw, number, rows, chats=chats))
    formats = ["promptfoo", "deepeval", "inspect", "full", "openai"] if seed else ["promptfoo", "deepeval"]
    bench.upload(rows, COLUMNS, "a.jsonl", exports=formats, holdout=10 * (seed % 2))
    for step in range(6 if seed else 3):
        with pytest.MonkeyPatch.context() as patch:
            as_if_large(patch)
            if step:
                change(draw, bench, rows, 1000 + step, chats)
            report = bench.build()
        copy, fresh_report = built_from_nothing(bench, tmp_path / f"copy{step}")
        assert all_files(bench) == all_files(copy)
        assert report.warnings == fresh_report.warnings


@pytest.fixture
def rendered(bench, monkeypatch):
    """Builds a dataset, and then collects the ids of the cases whose lines are rendered."""
    as_if_large(monkeypatch)
    ids, form = [], FORMATS["inspect"]

    def lines(cases, *others):
        ids.extend(cases["id"])
        return form.lines(cases, *others)

    monkeypatch.setitem(FORMATS, "inspect", replace(form, lines=lines))
    draw = random.Random(0)
    bench.upload([row | {"q": " ".join(draw.sample(WORDS, 9))} for row in table(100)], WITH_ID, exports=["inspect"])
    bench.build()
    ids.clear()
    return ids


def edit_in_train(bench):
    line = bench.exported()["inspect/train.jsonl"].splitlines()[5]
    case = json.loads(line)
    bench.editor().edit([Edit(case["id"], expected="answer 1" if case["target"] == "answer 0" else "answer 0")])
    return case["id"]


def test_an_edit_renders_one_line_and_leaves_the_other_sets_files_alone(bench, rendered):
    test_file = bench.root / "exports/d/inspect/test.jsonl"
    written_at = test_file.stat().st_mtime_ns
    edited = edit_in_train(bench)
    bench.build()
    assert rendered == [edited]
    assert test_file.stat().st_mtime_ns == written_at


def test_a_new_label_renders_one_line(bench, rendered):
    case = json.loads(bench.exported()["inspect/train.jsonl"].splitlines()[5])["id"]
    bench.editor().edit([Edit(case, expected="a new label")])
    bench.build()
    assert rendered == [case]


def test_an_unchanged_answer_that_is_no_label_any_more_gets_its_new_grader(bench, monkeypatch):
    as_if_large(monkeypatch)
    rows = [{"id": f"r{n}", "q": f"q{n}", "a": "no" if n % 2 else "yes"} for n in range(40)]
    rows += [{"id": "long", "q": "long", "a": "The card was never sent."}]
    bench.upload(rows, WITH_ID, exports=["inspect"])
    bench.build()

    def graders():
        lines = b"".join(data for name, data in bench.exported().items() if name.endswith(".jsonl")).splitlines()
        return next(one["metadata"]["caseline_graders"] for one in map(json.loads, lines) if one["id"] == "long")

    before = graders()
    bench.write(rows + [{"id": f"s{n}", "q": f"s{n}", "a": f"rare {n}"} for n in range(30)], "a.csv")
    bench.build()
    assert before != (after := graders())
    assert after == [{"type": "factuality", "value": "The card was never sent."}]


def test_a_new_case_is_searched_without_reading_the_others(bench, rendered, monkeypatch):
    monkeypatch.setattr(near, "search_distinct", None)
    original = next(case for case in bench.cases().values() if bench.sets()[case["id"]] == "test")
    with (bench.root / "a.csv").open("a") as file:
        file.write(f"copy,{original['input']['q']} more,answer 0\n")
    bench.build()
    assert bench.sets()["copy"] == "test"


@pytest.mark.parametrize("harm", ["decayed export", "edited export", "damaged note"])
def test_no_line_is_copied_from_a_file_that_is_not_as_it_was_written(bench, rendered, tmp_path, monkeypatch, harm):
    edit_in_train(bench)
    path = bench.root / (
        ".caseline/derived/d/exports/inspect" if harm == "damaged note" else "exports/d/inspect/train.jsonl"
    )
    data = bytearray(path.read_bytes())
    data[-60] ^= 1
    path.write_bytes(data)
    with monkeypatch.context() as patch:
        if harm == "decayed export":
            patch.setattr("caseline.store.files.Fingerprints.matches", lambda *_: True)
        bench.build()
    assert bench.exported() == built_from_nothing(bench, tmp_path / "copy")[0].exported()
