"""Who may erase, how cases are chosen, and what a refusal leaves."""

import json
import shutil
from pathlib import Path

import pytest

from tests.interfaces.service.conftest import serving
from tests.operations.erasure.conftest import SECRET
from tests.operations.erasure.searching import found_in


@pytest.mark.integration
def test_a_dry_run_and_a_refusal_change_nothing(bench, data, cli):
    before = bench.contents()
    assert cli("erase", "d", "--text", "ANN exam", "--dry-run", "--json").json["ids"] == ["r3"]
    assert "r3, r4, r5" in cli("erase", "d", "--where", "team=team 1", "--dry-run").out
    assert data.erase(where={"team": "team 1"}, text="question", dry_run=True).ids == ("r4", "r5")
    assert "nothing is erased" in cli("erase", "d", "--text", "nobody", "--yes").err
    for arguments, problem in [
        (["d", "r3"], "--yes"),
        (["d", "r3", "r99", "--yes"], "r99"),
        (["d", "--yes"], "either"),
        (["d", "r3", "--text", "x", "--yes"], "either"),
        (["d", "--text", " ", "--yes"], "every case would match"),
        (["d", "--where", "tean=x", "--yes"], "tean"),
        (["d", "--text", SECRET, "--note", f"{SECRET} asked", "--yes"], "note holds the text"),
        (["e", "r3", "--yes"], "no dataset"),
    ]:
        assert problem in cli("erase", *arguments, status=1).err
    assert bench.contents() == before


@pytest.mark.parametrize("text", ['say "hi"', "back\\slash", "two\nlines", "Zoë ÅNGSTRÖM", "100% (a+b)*"])
def test_a_text_is_found_however_json_spells_it(bench, data, text):
    data.edit("r1", input=f"<{text}>")
    data.edit("r1", input="later")
    data.edit("r2", metadata={"nested": {"deep": [text]}})
    assert data.erase(text=text.lower(), dry_run=True).ids == ("r1", "r2")


def test_erasing_twice_is_no_error_and_one_entry(data):
    data.erase("r3")
    assert data.erase("r3", "r4").ids == ("r3", "r4")
    assert [version.case_id for version in data.versions() if version.change == "erase"] == ["r3", "r4"]


@pytest.mark.integration
def test_every_case_can_go(bench, data, cli):
    data.erase(where=["team!=none"])
    assert "No case is ready" in cli("run", status=1).err
    cli("verify")
    assert bench.cases() == {} and found_in(bench.root, "question 1") == ["a.csv"]


@pytest.mark.integration
def test_only_an_admin_or_owner_erases(bench, data):
    with serving(bench) as service:
        tokens = {role: service.token(f"the-{role}", role) for role in (None, "viewer", "member", "admin")}
        replies = {role: service.call(t, "POST", "/datasets/d/erase", {"ids": ["r3"]}) for role, t in tokens.items()}
    assert [reply.status_code for reply in replies.values()] == [403, 403, 403, 200]
    assert replies["admin"].json()["ids"] == ["r3"] and data.versions("r3")[-1].author == "the-admin"


def test_a_dataset_whose_file_is_broken(bench, data, cli):
    (bench.root / "datasets/d.yaml").write_text("sources: [")
    cli("erase", "d", "r3", "--yes")
    assert found_in(bench.root, SECRET) == ["a.csv"]


@pytest.mark.integration
def test_a_damaged_dataset_beside_it_is_named_and_can_be_deleted(bench, data, cli):
    bench.configure("other", sources=[{"dataset": "d"}])
    cli("run")
    max((bench.root / "store/datasets/other/cases").glob("*.parquet")).unlink()
    assert "`other` was not searched" in cli("erase", "d", "r3", "--yes").err
    cli("delete", "other", "--yes")
    assert found_in(bench.root, SECRET) == ["a.csv"]
    cli("verify")


@pytest.mark.integration
@pytest.mark.needs_store("It replaces the store.")
def test_a_store_of_the_first_release(bench, cli):
    for path in bench.root.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.unpack_archive(Path(__file__).parents[2] / "store/released/format-1.tar.gz", bench.root)
    cases, sets = bench.cases(), bench.sets()
    chosen = max(sets, key=lambda id_: (len(json.dumps(cases[id_]["input"])), id_))
    text = cases[chosen]["input"]["q"]
    assert any(name.startswith("store/") for name in found_in(bench.root, text))
    cli("erase", "d", chosen, "--yes")
    assert not [name for name in found_in(bench.root, text) if name.startswith(("store/", "exports/"))]
    no_graders = {"graders": None}  # They list the labels, and an erased case takes its own along.
    left = {id_: case | no_graders for id_, case in bench.cases().items()}
    assert left == {id_: case | no_graders for id_, case in cases.items() if id_ != chosen}
    assert bench.sets() == {id_: name for id_, name in sets.items() if id_ != chosen}
    cli("verify")
