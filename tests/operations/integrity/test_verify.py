"""`verify` through each adapter, and the proof of exports."""

import json
import shutil

import pytest

import caseline
from caseline.core.base import hashing
from caseline.evals.exports.formats import FORMATS
from caseline.store.ledger import Ledger
from tests.interfaces.service.conftest import serving
from tests.operations.integrity.sample import flipped
from tests.workbench import WITH_ID, Workbench, table

slow = pytest.mark.integration


@pytest.mark.integration
def test_each_adapter_gives_the_same_result_and_changes_nothing(sample, cli):
    history = sample.dataset().log.read()
    whole = cli("verify", "--json").json
    assert whole["ok"] and whole["datasets"] == {"d": {"version": 21, "hash": history.hash_of(21)}}

    with serving(sample) as service:
        admin = service.token("ada", "admin")
        for path in (sample.one("datasets/d/seeds/*"), sample.one("images/*")):
            path.write_bytes(flipped(path.read_bytes(), 3))
        before = sample.contents()
        found = cli("verify", "d", "--json", status=1).json
        assert service.call(admin, "GET", "/verify?dataset=d").json() == found
        assert service.call(sample.live_token, "GET", "/verify").status_code == 403
    assert caseline.open(sample.root).verify("d").describe() == found
    assert not found["ok"] and [harm["file"].split("/")[-2] for harm in found["harms"]] == ["seeds", "images"]
    assert sample.contents() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing"], "There is no dataset `nothing`"),
        (["--export", "exports"], "Give its key"),
        (["d", "--export", "a.csv"], "has no export"),
        (["d", "--export", "nowhere"], "has no export"),
    ],
)
def test_a_mistake_is_never_taken_for_a_pass(sample, cli, arguments, message):
    assert message in cli("verify", *arguments, status=1).err


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("built"))
    rows = [row | {"team": "ab"[n % 2]} for n, row in enumerate(table(24))]
    slices = {"team": {"where": {"team": "a"}}}
    bench.upload(rows, WITH_ID, holdout=25, looks=1, near_duplicates=False, exports=["promptfoo"], slices=slices)
    bench.build()
    return bench


@pytest.fixture
def exported(built, bench):
    shutil.copytree(built.root, bench.root, dirs_exist_ok=True)
    return bench


def harmed(bench, place):
    return {harm.file: harm.problem for harm in caseline.open(bench.root).verify("d", export=bench.root / place).harms}


@slow
@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_proven_after_the_dataset_has_moved_on_and_no_changed_file_is(exported, cli, name):
    exported.configure(exports=[name])
    exported.build()
    suffix = FORMATS[name].suffix
    choices = [["--split", "train"], ["--slice", "team"], ["--where", "team=b"], ["--version", "20"]]
    if name == "openai":  # It takes one set at a time.
        choices = [choice if "--split" in choice else [*choice, "--split", "train"] for choice in choices]
    for number, choice in enumerate([*choices, ["--split", "holdout" if name == "openai" else "all"]]):
        cli("export", "d", "--format", name, "--out", f"out/{number}/cases{suffix}", *choice)
    shutil.copytree(exported.root / "exports/d", exported.root / "out/built")
    caseline.open(exported.root).dataset("d").edit("r1", expected="later")
    exported.configure(split={"seed": 99}, slices=None)
    exported.build()

    found = cli("verify", "d", "--export", "out", "--json").json
    assert [proof["proven"] for proof in found["exports"]] == [True] * 6
    assert Ledger(exported.project.store).looks("d").height == 1

    data_files = [path for path in (exported.root / "out").rglob(f"*{suffix}") if "manifest" not in path.name]
    assert len(data_files) >= 8
    for path in data_files:
        path.write_bytes(flipped(path.read_bytes(), path.stat().st_size // 2))
    assert set(harmed(exported, "out")) == {path.relative_to(exported.root).as_posix() for path in data_files}


@pytest.mark.integration
def test_a_changed_answer_fails_even_with_its_hash_mended_in_the_manifest(exported, cli):
    assert "1 export is proven" in cli("verify", "d", "--export", "exports/d").out
    path = exported.root / "exports/d/promptfoo/test.jsonl"
    manifest, old = path.with_name("manifest.json"), path.read_bytes()
    path.write_bytes(old.replace(b"answer", b"Answer", 1))
    manifest.write_text(manifest.read_text().replace(hashing.of_bytes(old), hashing.of_bytes(path.read_bytes())))

    found = cli("verify", "d", "--export", path, status=1).out
    assert "test.jsonl is not what version 24 gives, from line 1 on" in found and "Proven" not in found


@slow
@pytest.mark.parametrize(
    "change",
    [
        {"version": 23},
        {"hash": "0" * 64},
        {"hash": None},
        {"store": "x"},
        {"dataset": "e"},
        {"export": "v24-" + "0" * 16},
        {"format": "inspect"},
        {"format": "x"},
        {"files": {}},
        {"counts": {}},
        {"split": None},
        {"version": "x"},
    ],
    ids=str,
)
def test_a_changed_manifest_fails(exported, change):
    path = exported.root / "exports/d/promptfoo/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert "exports/d/promptfoo/manifest.json" in harmed(exported, "exports/d/promptfoo")


@pytest.mark.integration
def test_a_lost_file_fails_and_an_edited_runner_is_only_told(exported, cli):
    folder = exported.root / "exports/d/promptfoo"
    runner = min(folder.glob("*.yaml"))
    runner.write_text(runner.read_text() + "# mine\n")
    data = caseline.open(exported.root).dataset("d")
    data.edit(min(id_ for id_, holdout in exported.sides().items() if not holdout), expected="later")
    exported.build()
    assert f"{runner.name} is a runner that has been edited" in cli("verify", "d", "--export", folder).err

    (folder / "val.jsonl").unlink()
    assert harmed(exported, folder) == {"exports/d/promptfoo/val.jsonl": "is missing"}


@slow
def test_the_images_and_the_tag_of_an_export_are_proven(sample, cli):
    cli("export", "d", "--format", "inspect", "--version", "first", "--split", "test", "--out", "out/tagged.jsonl")
    assert harmed(sample, ".") == {}
    [image] = sample.root.glob("out/images/*")
    image.write_bytes(b"")
    assert list(harmed(sample, "out/tagged.jsonl")) == [f"out/images/{image.name}"]
