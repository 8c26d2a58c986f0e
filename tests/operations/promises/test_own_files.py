"""Caseline deletes and overwrites only files that it wrote."""

import json

import pytest

from caseline.core.base.errors import NotAllowedError
from caseline.core.settings.options import Options
from caseline.operations.steps import planner
from caseline.store import files
from tests.workbench import WITH_ID, table


@pytest.fixture
def folder(bench):
    bench.upload(table(20), WITH_ID, split={"seed": 1})
    bench.build()
    return bench.root / "exports/d"


def add_own_files(folder):
    own = {
        folder / "promptfoo/val.promptfooconfig.yaml": lambda text: text.replace("[echo]", "[my:model]"),
        folder / "inspect/caseline_task.py": lambda text: text + "# mine\n",
        folder / "inspect/logs/first.eval": lambda _: "a log",
        folder / "promptfoo/results.jsonl": lambda _: "{}\n",
        folder / "deepeval/.deepeval/cache": lambda _: "a cache",
        folder / "notes.md": lambda _: "notes",
    }
    for path, change in own.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(change(path.read_text() if path.exists() else ""))
    return {path: path.read_bytes() for path in own}


@pytest.mark.integration
def test_a_rebuild_keeps_edited_runners_and_logs_and_renews_the_stamp(bench, folder):
    own, stamp = add_own_files(folder), (folder / "promptfoo/stamp.json").read_text()
    assert not planner.plan(bench.dataset(), Options())
    bench.write(table(25))
    assert "val.promptfooconfig.yaml has your edits, and stays as it is." in bench.build().notices
    assert {path: path.read_bytes() for path in own} == own
    assert '"v20-' in stamp and '"v25-' in (folder / "promptfoo/stamp.json").read_text()

    bench.configure(split={"seed": 1, "train": 0.5, "test": 0.5})
    assert any("caseline_task.py has your edits, so it stays, but" in line for line in bench.build().warnings)
    assert {path: path.read_bytes() for path in own} == own and not list(folder.glob("*/val.jsonl"))
    (folder / "inspect/caseline_task.py").unlink()
    bench.build()
    assert "val.jsonl" not in (folder / "inspect/caseline_task.py").read_text()


@pytest.mark.integration
def test_an_edited_runner_that_holds_the_stamp_itself_gets_the_new_one(bench, folder):
    config = folder / "promptfoo/val.promptfooconfig.yaml"
    config.write_text('tags:\n  caseline_export: "v20-0123456789abcdef"\nproviders: [my:model]\n')
    bench.write(table(25))
    bench.build()
    stamp = json.loads((folder / "promptfoo/stamp.json").read_text())["metadata"]["caseline_export"]
    assert config.read_text() == f'tags:\n  caseline_export: "{stamp}"\nproviders: [my:model]\n'


@pytest.mark.integration
def test_a_runners_support_file_is_always_rewritten(bench, folder):
    support = folder / "inspect/caseline_task_support.py"
    written = support.read_text()
    support.write_text("mine")
    bench.write(table(25))
    bench.build()
    assert support.read_text() == written


def test_deleting_a_dataset_leaves_the_users_files(bench, folder, cli):
    own = add_own_files(folder)
    cli("delete", "d", "--yes")
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == own


def test_a_file_in_the_way_is_named_and_kept(bench):
    bench.upload(table(20), exports=["inspect"])
    mine = bench.write(table(3), "exports/d/inspect/test.jsonl")
    before = mine.read_bytes()
    with pytest.raises(NotAllowedError, match=r"test\.jsonl is in the export's way"):
        bench.build()
    assert bench.exported() == {"inspect/test.jsonl": before}


@pytest.mark.integration
@pytest.mark.parametrize("copies", range(0, 12, 2))
def test_a_swap_that_is_cut_short_mixes_no_sets_and_is_finished_by_the_next(bench, monkeypatch, copies):
    bench.upload(table(20), WITH_ID, split={"seed": 1, "train": 0.5, "test": 0.5}, exports=["inspect"])
    bench.build()
    left, copy = iter(range(copies)), files.copy

    def failing(source, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        copy(source, target)

    bench.configure(split={"seed": 2})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(files, "copy", failing)
        bench.build()
    lines = [line for path in bench.root.glob("exports/d/inspect/*.jsonl") for line in path.read_text().splitlines()]
    assert len(lines) == len(set(lines))
    bench.configure(split={"seed": 3, "train": 1})
    assert not any("edits" in line for line in bench.build().warnings)
    assert {name.split("/")[1] for name in bench.exported()} == {
        *("train.jsonl", "manifest.json", "stamp.json", "caseline_task.py", "caseline_task_support.py")
    }


@pytest.mark.parametrize("form", ["promptfoo", "deepeval", "inspect", "risicare"])
def test_an_export_on_request_replaces_an_export_and_keeps_an_edited_runner(bench, folder, cli, form):
    (bench.root / "x.jsonl").write_text(cli("export", "d", "--format", form, "--split", "val").out)
    cli("export", "d", "--format", form, "--out", "x.jsonl")
    runners = [*bench.root.glob("*_task.py"), *bench.root.glob("*_goldens.py"), *bench.root.glob("x.*.yaml")]
    for runner in runners:
        runner.write_text("mine")
    cli("export", "d", "--format", form, "--version", 10, "--out", "x.jsonl")
    assert (bench.root / "x.jsonl").read_text().count("\n") == 10
    assert [runner.read_text() for runner in runners] == ["mine"] * (form != "risicare")


def test_a_page_of_the_users_is_not_replaced_by_the_card(bench, folder):
    (folder / "card.html").write_text("<p>mine</p>")
    with pytest.raises(NotAllowedError, match="in the card's way"):
        bench.build()
    assert (folder / "card.html").read_text() == "<p>mine</p>"
