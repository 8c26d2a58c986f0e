"""A store of format 1 is upgraded by its first write, whatever happens meanwhile."""

import hashlib
import json
import shutil
import signal
from pathlib import Path

import polars as pl
import pytest
from deltalake import write_deltalake

import caseline
from caseline.core.model import fingerprints
from caseline.datasets import holdouts
from caseline.operations.steps.holdout import Holdout
from caseline.store import migrations
from caseline.store.root import Store
from tests.processes import status_of
from tests.store.released.upgrader import paused
from tests.workbench import WITH_ID, Workbench, table

CHATS = ("chats", "more_chats")
MOMENTS = {
    0: "before the new format is set",
    2: "before the first dataset",
    4: "between two datasets",
    6: "before the upgrade is marked as done",
    7: "before the write itself",
}


def chat(number, order=("role", "content")):
    message = {"role": "user", "content": f"question {number}"}
    return [{name: message[name] for name in order}]


def reordered(number):
    return chat(number, ("content", "role"))


def chats(count):
    return [{"id": f"c{number}", "q": chat(number), "a": "yes"} for number in range(count)]


def by_id_in_holdout(case_id):
    return int(hashlib.sha256(case_id.encode()).hexdigest()[:8], 16) % 100 < 50


def load_as_format_1(bench, key, rows):
    """Format 1 hashed JSON in the order in which it came. tests/integration/test_old_release.py has the real thing."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fingerprints, "in_key_order", lambda text: text)
        patch.setattr(holdouts, "marked", lambda dataset, history, changes, shape, fill: changes)
        patch.setattr(Holdout, "logic", 1)
        patch.setattr(Store, "_prepare", lambda _: False)
        bench.upload(rows, WITH_ID, f"{key}.jsonl", key, holdout=50, split={"stable": True}, exports=["inspect"])
        bench.build(key)
    for path in bench.project.store.folder(key).tables:
        if path.exists():
            rows = pl.read_delta(str(path)).sort("seq").drop("hash", strict=False)
            shutil.rmtree(path)
            write_deltalake(str(path), rows)
    for witnesses in ("store/witnesses", ".caseline/seen"):
        shutil.rmtree(bench.root / witnesses)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """The released store, with two more datasets whose twin keys the upgrade must change."""
    bench = Workbench(tmp_path_factory.mktemp("old"))
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.gz"), bench.root)
    for key in CHATS:
        load_as_format_1(bench, key, chats(12))
    return bench.root


@pytest.fixture
def old(template, bench):
    shutil.copytree(template, bench.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".caseline"))
    assert marker(bench) == {"format": 1}
    return bench


def marker(bench):
    stored = json.loads((bench.root / "store/store.json").read_text())
    assert stored.pop("id") == json.loads((bench.root / "caseline.lock").read_text())["store"]
    return stored


def answers(bench):
    versions = [("d", "first"), ("d", 12), *((key, 12) for key in CHATS)]
    return [(bench.cases(key, version), bench.sets(key, version)) for key, version in versions]


def assert_upgraded(bench):
    """Each chat in another key order takes the side of the stored one. By chance, that happens once in 4,096 times."""
    assert marker(bench) == {"format": 3}
    for key in CHATS:
        twins = [{"id": f"twin{number}", "q": reordered(number), "a": "yes"} for number in range(12)]
        bench.write(chats(12) + twins, f"{key}.jsonl")
        bench.load(key)
        sides = bench.sides(key)
        assert [sides[f"twin{number}"] for number in range(12)] == [sides[f"c{number}"] for number in range(12)]


@pytest.mark.integration
def test_reading_changes_no_byte(old, cli):
    before = old.contents()
    recorded = json.loads((old.root / "expected.json").read_text())["answers"]
    reads = [line for line in recorded if not line.startswith("export")]
    reads += ["list", "show d", "check d", "diff d first", "tag d", "run --dry-run", "split chats"]
    for line in [*reads, "export chats --format inspect --dry-run", "trace pull d --dry-run"]:
        cli(*line.split())
        assert old.contents() == before, line


@pytest.mark.integration
def test_no_refused_command_upgrades(old, cli):
    old.write([{"other": "x", "columns": "y"}] * 3, "other.csv")
    old.write(table(2), "few.csv")
    before = old.contents()
    for line in (
        "import other.csv --dataset d",
        "import few.csv --dataset d --id id --input q --output a",
        "import a.csv --dataset d --holdout 10",
        "import a.csv --dataset new --input nothing",
        "case add d --id r1 --input q=again",
        "case edit d absent --expected x",
        "case edit d r1 --failure-class unknown",
        "case remove d r1 absent",
        "restore d 999",
        "tag d first --version 3",
        "export d --format inspect --split test --out a.csv",
        "eval import d other.csv",
        "keys create ci",
        "delete d --yes",
    ):
        cli(*line.split(), status=1)
        assert old.contents() == before, line


@pytest.mark.parametrize(
    "line", ["case edit d r1 --expected again", "tag d second", "run copies", "keys create other", "keys revoke ci"]
)
@pytest.mark.integration
def test_the_first_write_upgrades_every_dataset(old, cli, line):
    before = answers(old)
    cli(*line.split())
    assert answers(old) == before
    assert_upgraded(old)


@pytest.mark.integration
@pytest.mark.parametrize("way", ["by hand", "by upload"])
def test_the_first_write_already_knows_the_new_twins(old, way):
    sides = old.sides("chats")
    number = next(number for number in range(12) if sides[f"c{number}"])
    new_id = next(f"c{n}" for n in range(12, 99) if not by_id_in_holdout(f"c{n}"))
    if way == "by hand":
        caseline.open(old.root).dataset("chats").add({"q": reordered(number)}, "yes", id=new_id)
    else:
        old.write([*chats(12), {"id": new_id, "q": reordered(number), "a": "yes"}], "chats.jsonl")
        old.load("chats")
    assert old.sides("chats") == sides | {new_id: True}


@pytest.mark.parametrize("first_write", ["run leaky", "tag leaky first", "keys create other"])
@pytest.mark.integration
def test_a_dev_case_that_turns_out_to_be_a_holdout_twin_is_withheld_at_once(old, cli, first_write):
    rows = chats(12) + [{"id": f"twin{number}", "q": reordered(number), "a": "yes"} for number in range(12)]
    old.configure("leaky", near_duplicates=False)  # In format 1, the search decided no side.
    load_as_format_1(old, "leaky", rows)
    sides = old.sides("leaky")
    safe = {row["id"] for n in range(12) for row in rows[n::12] if not (sides[f"c{n}"] or sides[f"twin{n}"])}
    assert old.sets("leaky").keys() - safe
    cli(*first_write.split())
    tagged = old.sets("leaky", "first") if first_write.startswith("tag") else None
    old.build("leaky")
    sets = old.sets("leaky")
    assert old.sides("leaky") == sides
    assert tagged in (None, sets)
    assert sets.keys() <= safe
    # Of two dev cases that turn out to be twins, the one in train is withheld if the other is in val or test.
    for number in (number for number in range(12) if f"c{number}" in safe):
        places = {sets.get(f"c{number}"), sets.get(f"twin{number}")}
        assert places == {"train"} or ("train" not in places and places != {None})
    exported = b"".join(data for name, data in old.exported("leaky").items() if name.endswith(".jsonl"))
    assert {json.loads(line)["id"] for line in exported.splitlines()} == sets.keys()


@pytest.mark.integration
@pytest.mark.parametrize("moment", MOMENTS, ids=MOMENTS.values())
def test_after_a_kill_reads_answer_as_before_and_the_next_write_finishes(old, moment):
    before = answers(old), old.version()
    with paused(old.root, "d", moment) as (process, _):
        process.kill()
        assert status_of(process) == -signal.SIGKILL
    assert marker(old) == {0: {"format": 1}, 7: {"format": 3}}.get(moment, {"format": 3, "upgrading_from": 1})
    left = old.contents()
    assert (answers(old), old.version()) == before and old.contents() == left
    old.editor().remove(["r1"])
    assert_upgraded(old)
    assert answers(old) == before[0]


@pytest.mark.integration
def test_a_second_upgrade_changes_nothing_also_after_new_cases(old):
    old.editor().remove(["r1"])
    assert_upgraded(old)
    before = old.contents()
    for step in migrations.STEPS.values():
        step(old.project.store)
    assert old.contents() == before


@pytest.mark.parametrize("moment", [0, 4], ids=MOMENTS.get)
@pytest.mark.integration
def test_an_upgrader_that_is_overtaken_by_another_loses_nothing(old, moment):
    before, version = answers(old), old.version()
    with paused(old.root, "d", moment) as (process, go_on):
        old.editor().remove(["r1"])
        assert_upgraded(old)
        go_on()
        assert status_of(process) == 0
    assert_upgraded(old)
    cases = old.cases()
    assert "other" in cases and "r1" not in cases and old.version() == version + 2
    assert answers(old) == before
