"""What an export holds, and what it says beforehand."""

import hashlib
import json
import shutil
from dataclasses import replace

import pytest

from caseline.core.base.access import PIPELINE
from caseline.core.base.errors import NotAllowedError, StorageError
from caseline.curation.editor import Edit
from caseline.datasets.query import Query
from caseline.evals.exports import request
from caseline.evals.exports.formats import FORMATS
from caseline.store import files
from tests.workbench import WITH_ID, table


def test_an_export_counts_first(bench, cli):
    rows = table(41) + [{"id": f"p{n}", "q": f"open {n}", "a": ""} for n in range(3)] + [{"id": "e", "q": "", "a": "x"}]
    bench.upload(rows, WITH_ID)
    bench.load()
    assert cli("export", "d", "--format", "inspect", "--dry-run", "--out", "x.jsonl").out.strip() == (
        "41 cases are ready. 3 have no expected answer and are left out. 1 has no input content and is left out."
    )
    assert not (bench.root / "x.jsonl").exists()
    everything = cli("export", "d", "--format", "promptfoo", "--cases", "all")
    assert len(everything.lines) == 45 and "give it no verdict" in everything.err


@pytest.mark.parametrize("split", ["dev", "train"])
def test_with_none_ready_no_file_is_written(bench, cli, split):
    bench.upload(table(5))
    bench.load()
    refusal = cli("export", "d", "--format", "inspect", "--version", 0, "--split", split, "--out", "x.jsonl", status=1)
    assert "No case is ready to export" in refusal.err and not list(bench.root.glob("x.*"))
    assert "from 0 to 5" in cli("export", "d", "--format", "inspect", "--version", 6, status=1).err


@pytest.mark.integration
def test_the_holdout_is_for_people_and_never_under_exports(bench, cli):
    bench.upload(table(40), WITH_ID, holdout=30)
    bench.build()
    held = {id_ for id_, side in bench.sides().items() if side}

    def ids(*options):
        return {case["id"] for case in cli("export", "d", "--format", "risicare", *options).lines}

    assert ids("--split", "holdout") == held and ids("--split", "all") == ids() | held and not ids() & held
    assert not any(f'"{id_}"'.encode() in content for id_ in held for content in bench.exported().values())
    assert (
        "never goes under"
        in cli("export", "d", "--format", "inspect", "--split", "all", "--out", "exports/x.jsonl", status=1).err
    )
    with pytest.raises(NotAllowedError):
        request.prepare(bench.snapshot(), "inspect", Query(split="all"), PIPELINE, unready=False)


@pytest.mark.parametrize("form", FORMATS)
def test_the_same_version_gives_the_same_bytes_and_the_manifest_lists_them(bench, cli, form):
    bench.upload(table(20), WITH_ID, exports=[form], split={"seed": 1})
    bench.build()
    exported, suffix = bench.exported(), FORMATS[form].suffix
    manifest = json.loads(exported.pop(f"{form}/manifest.json"))
    listed = {f"{form}/{name}": facts["sha256"] for name, facts in manifest["files"].items()}
    assert listed == {name: hashlib.sha256(content).hexdigest() for name, content in exported.items()}
    assert (manifest["store"], manifest["dataset"], manifest["version"]) == (bench.project.store.id, "d", 20)
    assert manifest["counts"] == {"train": 14, "val": 3, "test": 3} and manifest["split"]["seed"] == 1
    bench.editor().edit([Edit(f"r{n}", expected="later") for n in range(20)])
    cli("export", "d", "--format", form, "--version", 20, "--split", "val", "--out", f"out/val{suffix}")
    assert (bench.root / f"out/val{suffix}").read_bytes() == exported[f"{form}/val{suffix}"]


def test_large_promptfoo_sets_are_sharded_with_a_config_each(bench, monkeypatch):
    monkeypatch.setitem(FORMATS, "promptfoo", replace(FORMATS["promptfoo"], shard_size=10))
    bench.upload(table(20), exports=["promptfoo"])
    bench.build()
    exported = bench.exported()
    assert [exported[f"promptfoo/train-00{n}.jsonl"].count(b"\n") for n in (1, 2)] == [10, 4]
    assert b"train-002.jsonl" in exported["promptfoo/train_002.promptfooconfig.yaml"]


def test_a_folder_is_replaced_whole_or_not_at_all(bench, monkeypatch):
    bench.upload(table(20), exports=["inspect"])
    bench.build()
    before, write = bench.exported(), files.write_pieces

    def full_disk(path, *rest, **options):
        if path.name == "val.jsonl":
            raise OSError(28, "No space left on device")
        return write(path, *rest, **options)

    bench.configure(split={"train": 0.5, "val": 0.5})
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="No space"):
        patch.setattr(files, "write_pieces", full_disk)
        bench.build()
    assert bench.exported() == before
    bench.build()
    assert "inspect/test.jsonl" not in bench.exported()


def test_the_size_of_the_pieces_changes_no_byte(bench, monkeypatch):
    bench.upload(table(20), exports=["promptfoo", "deepeval", "inspect"])
    bench.build()
    whole = bench.exported()
    shutil.rmtree(bench.root / "exports")
    monkeypatch.setattr("caseline.evals.exports.content._BYTES_AT_ONCE", 100)
    bench.build()
    assert bench.exported() == whole


def test_an_export_replaces_only_an_export(bench, cli):
    bench.upload(table(10), name="a.jsonl")
    bench.load()
    bench.write(table(3), "notes.csv")
    for name, message in (("a.jsonl", "is a source"), ("notes.csv", "is no export")):
        before = (bench.root / name).read_bytes()
        assert message in cli("export", "d", "--format", "inspect", "--out", name, status=1).err
        assert (bench.root / name).read_bytes() == before
    for _ in range(2):
        cli("export", "d", "--format", "inspect", "--out", "out.txt")
