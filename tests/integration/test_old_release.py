"""The first release, installed from this repository's history, beside today's code."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

import caseline
from tests.store.released.upgrader import paused
from tests.support import Printed, unavailable

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
RELEASE = "c642593"
COUNT = 24


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that holds the release. Its libraries are this environment's."""
    folder = tmp_path_factory.mktemp("release")
    if not (uv := shutil.which("uv", path=Path(sys.executable).parent)):
        unavailable("uv is not installed: run `make integration`")
    archive = folder / "caseline.tar.gz"
    if subprocess.run(["git", "archive", "--prefix=caseline/", "-o", archive, RELEASE], cwd=ROOT).returncode:
        unavailable(f"this checkout's history does not have {RELEASE}")
    install = [uv, "pip", "install", "--python", sys.executable, "--no-deps", "--target", folder / "site", archive]
    subprocess.run(install, cwd=folder, check=True)
    return folder / "site"


@pytest.fixture
def release(installed, bench):
    """Runs the release's command line in the bench's project."""

    def run(*arguments, status=0):
        command = [sys.executable, installed / "bin/caseline", *arguments]
        environment = os.environ | {"PYTHONPATH": str(installed)}
        done = subprocess.run(command, cwd=bench.root, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return Printed(done.stdout, done.stderr)

    return run


@pytest.mark.parametrize("state", ["upgraded", "half upgraded"])
def test_the_release_refuses_a_newer_store_and_leaves_it_unharmed(bench, release, state):
    shutil.unpack_archive(ROOT / "tests/store/released/format-1.tar.gz", bench.root)
    if state == "upgraded":
        assert release("cases", "d", "--json").lines
        caseline.open(bench.root).dataset("d").remove("r1")
    else:
        with paused(bench.root, "d", 1) as (process, _):
            process.kill()
            process.join()
    before = bench.contents()
    assert (b"upgrading_from" in before["store/store.json"]) == (state == "half upgraded")
    for line in (
        "cases d",
        "run --new-store",
        "import a.csv --dataset new",
        "case edit d r3 --expected x",
        "delete d --force --yes",
        "upkeep",
    ):
        assert "written by a newer Caseline. Upgrade this one." in release(*line.split(), status=1).err, line
        assert bench.contents() == before, line


def rotated(value, turns):
    items = list(value.items())
    return dict(items[turns % len(items) :] + items[: turns % len(items)])


def inputs(number, turns):
    """One question for each dataset. `turns` changes only the order of its JSON keys."""
    order = rotated({"order": number, "lines": [rotated({"sku": "Zoë 007", "n": 1.5}, turns)], "gift": False}, turns)
    chat = [rotated({"role": "user", "content": f"question {number}", "name": "dana"}, turns)]
    # With the same inputs, one dataset's holdout would take cases out of the other's train set.
    return {"chats": chat, "objects": order, "texts": json.dumps(order | {"shop": "north"})}


FILES = {"chats": "chats.jsonl", "objects": "objects.jsonl", "texts": "texts.csv"}


def write_files(bench, shifts):
    """Each shift gives every question once more, in another key order. The rows have no ids."""
    for key, name in FILES.items():
        questions = [inputs(number, number + shift)[key] for shift in shifts for number in range(COUNT)]
        bench.write([{"q": question, "a": f"answer {n % COUNT}"} for n, question in enumerate(questions)], name)


def make_project(bench, release):
    shutil.rmtree(bench.root / "store")
    (bench.root / "caseline.lock").unlink()
    write_files(bench, [0])
    shared = {"holdout": 30, "split": {"stable": True}, "exports": ["promptfoo", "inspect"]}
    shared["near_duplicates"] = False  # Only twins matter here.
    for key, name in FILES.items():
        bench.configure(key, sources=[{"upload": name, "columns": {"q": "input", "a": "output"}}], **shared)
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Exam")
    for row in [["q", "a"], *([f"exam {number}", "yes"] for number in range(6))]:
        sheet.append(row)
    book.save(bench.root / "book.xlsx")
    bench.write([{"q": f"practice {number}", "a": "no"} for number in range(COUNT)], "practice.csv")
    sources = [{"upload": "book.xlsx", "sheet": "Exam", "split": "test"}, {"upload": "practice.csv"}]
    bench.configure("sheets", sources=[one | {"columns": {"q": "input", "a": "output"}} for one in sources], **shared)
    release("run", "--yes")
    for key in ("chats", "sheets"):
        release("tag", key, "unread")
    assert json.loads((bench.root / "store/store.json").read_text())["format"] == 1


def export_lines(bench, key):
    """Each line's case and input. Its grader is today's default, as only a tag keeps `equals`."""
    files = {name: data for name, data in bench.exported(key).items() if name.endswith(".jsonl")}
    return {
        name: [
            (row["metadata"]["case_id"], row.get("input"), row.get("vars"))
            for row in map(json.loads, data.splitlines())
        ]
        for name, data in files.items()
    }


def without_graders(case):
    return {name: value for name, value in case.items() if name != "graders"}


def cases_of(bench, key):
    return {case_id: without_graders(case) for case_id, case in bench.cases(key).items()}


def test_a_project_of_the_release_keeps_its_answers_and_finds_twins_in_any_key_order(bench, cli, release, tmp_path):
    make_project(bench, release)
    keys = [*FILES, "sheets"]
    runner = bench.root / "exports/chats/inspect/caseline_task.py"
    edited = runner.read_text().replace('match("exact")', 'match("any")')
    assert edited != runner.read_text()
    runner.write_text(edited)
    of_tags = [f"split {key} --version unread --json" for key in ("chats", "sheets")]
    of_tags += ["export chats --version unread --format inspect --split test"]
    of_newest = [f"{verb} {key} --json" for verb in ("cases", "split") for key in keys]
    # The release answers on a copy, since its reads write.
    copy = shutil.copytree(bench.root, tmp_path / "copy")
    expected = {line: release(*line.split(), "--project", copy).lines for line in of_tags + of_newest}
    exported = {key: export_lines(bench, key) for key in keys}
    assert all(len(files) == 6 for files in exported.values())

    def assert_same(lines):
        for line in lines:
            for old, new in zip(expected[line], cli(*line.split()).lines, strict=True):
                assert {name: new[name] for name in without_graders(old)} == without_graders(old), line

    cli("run")
    assert json.loads((bench.root / "store/store.json").read_text())["format"] == 3
    assert_same(of_newest)
    assert {key: export_lines(bench, key) for key in keys} == exported
    stamp = re.compile(r"v\d+-[0-9a-f]{16}")  # It covers the graders, so it is new.
    assert stamp.sub("", runner.read_text()) == stamp.sub("", edited)

    before = {key: (cases_of(bench, key), bench.sets(key)) for key in keys}
    write_files(bench, [0, 1])
    bench.write([{"q": f"practice {number}", "a": "no"} for number in range(2 * COUNT)], "practice.csv")
    cli("run")
    assert_same(of_tags)
    assert runner.read_text().count('match("any")') == edited.count('match("any")')
    for key, (old_cases, old_sets) in before.items():
        cases, sets = cases_of(bench, key), bench.sets(key)
        assert cases.items() >= old_cases.items() and sets.items() >= old_sets.items()
        assert len(cases) == len(old_cases) + COUNT
        if key == "sheets":
            assert [sets[id_] for id_, case in cases.items() if case["expected"]["a"] == "yes"] == ["test"] * 6
            continue
        places = {(case["expected"]["a"], case["holdout"], sets.get(id_)) for id_, case in cases.items()}
        assert len(places) == COUNT and {held_out for _, held_out, _ in places} == {True, False}
