"""What a command says of a harmed file, and that the way back which it names leads to the old answer."""

import json
import shutil

import pytest

import caseline
from caseline import DamagedStoreError, operations
from caseline.datasets import tags
from caseline.store import images
from tests.ingest.traces.making import trace_id
from tests.operations.integrity.sample import HARMS, KEPT, forget_what_was_read, replace
from tests.operations.integrity.test_every_file import is_spent
from tests.workbench import WITH_ID, table

slow = pytest.mark.integration
EXPORT = ("export", "d", "--format", "promptfoo", "--split", "test")
READS = {
    "seed": ("datasets/d/seeds/*", ("split", "d")),
    "assignments": ("datasets/d/assignments/*.parquet", EXPORT),
    "tag": ("datasets/d/tags/first.json", (*EXPORT, "--version", "first")),
    "split of a tag": ("datasets/d/tagged_sets/*", (*EXPORT, "--version", "first")),
    "selection": ("datasets/d/selections/*", ("eval", "show", "RUN", "--json")),
    "key": ("keys/*.json", ("keys", "list")),
    "revocation": ("keys/*.revoked", ("keys", "list")),
    "evidence": ("evidence/*.parquet", ("case", "show", "d", f"t{trace_id(1)}", "--json")),
    "image": ("images/*", EXPORT),
    "looks": ("runs/*.parquet", ("eval", "looks", "d")),
}
QUICK = {("seed", "emptied"), ("tag", "truncated"), ("revocation", "deleted"), ("evidence", "flipped")}


@pytest.mark.parametrize(
    ("kind", "harm"),
    [pytest.param(kind, harm, marks=() if (kind, harm) in QUICK else slow) for kind in READS for harm in HARMS],
)
def test_a_command_names_the_harmed_file_and_copying_it_back_mends_it(sample, cli, kind, harm):
    pattern, command = READS[kind]
    command = [sample.runs[0] if word == "RUN" else word for word in command]
    in_use = [path for path in sample.store.glob(pattern) if not is_spent(sample, path.relative_to(sample.store))]
    path = max(in_use, key=lambda path: path.stat().st_size)
    content, before = path.read_bytes(), cli(*command).out
    assert kind != "evidence" or KEPT in before

    replace(path, HARMS[harm](content))
    forget_what_was_read()
    refusal = cli(*command, status=1)
    assert not refusal.out and path.name in refusal.err and "from a backup" in refusal.err
    assert "No version is lost" not in refusal.err

    replace(path, content)
    assert cli(*command).out == before


@pytest.mark.integration
def test_lost_seeds_move_no_case_of_a_stable_split(bench, cli):
    bench.upload(table(40), WITH_ID, split={"stable": True}, near_duplicates=False, exports=["inspect"])
    bench.build()
    bench.write(table(60))
    bench.build()
    exported, seeds = bench.exported(), bench.root / "store/datasets/d/seeds"
    [seed] = seeds.iterdir()
    shutil.rmtree(seeds)
    bench.write(table(70))

    assert f"{seed.name} is missing" in cli("run", status=1).err
    assert bench.exported() == exported and not seeds.exists()


@pytest.mark.parametrize("lost", [["runs/_delta_log"], ["runs"], pytest.param(["runs", "witnesses/runs"], marks=slow)])
def test_a_lost_ledger_gives_no_look_back(sample, cli, lost):
    look = ("export", "d", "--format", "inspect", "--split", "holdout", "--out", "look.jsonl")
    assert "has had its 1 look" in cli(*look, status=1).err
    for name in lost:
        shutil.rmtree(sample.store / name)

    assert f"{lost[0]} is missing" in cli(*look, status=1).err
    assert not (sample.root / "look.jsonl").exists()


@pytest.mark.integration
def test_a_lost_revocation_lets_no_token_in_even_once_the_loss_is_accepted(sample):
    sample.one("keys/*.revoked").unlink()
    with pytest.raises(DamagedStoreError, match=r"\.revoked is missing"):
        operations.keys.sign_in(sample.root, sample.revoked_token)

    assert sample.verify(accept=True).ok
    assert operations.keys.sign_in(sample.root, sample.revoked_token) is None
    assert operations.keys.sign_in(sample.root, sample.live_token).actor.name == "ci"


@slow
@pytest.mark.parametrize("kind", sorted(READS.keys() - {"assignments", "looks"}))
def test_accepting_a_lost_file_lets_the_work_go_on_with_the_same_cases(sample, cli, kind):
    path, cases = min(sample.store.glob(READS[kind][0])), set(sample.cases())
    path.unlink()

    assert f"{path.name} is missing" in cli("verify", "--accept").out
    cli("verify")
    sample.data.edit("r2", expected="afterwards")
    if kind == "image":  # Nothing can stand in for it.
        assert images.WAY_BACK in cli(*EXPORT, status=1).err
    else:
        cli("run")
    assert set(sample.cases()) == cases
    cli("verify")


def test_tags_runs_and_manifests_pin_the_hash_of_their_version(sample):
    history = sample.dataset().log.read()
    tag, run = tags.find(sample.dataset(), "first"), operations.runs.show(sample.caller, sample.runs[0])
    manifest = json.loads((sample.root / "team.manifest.json").read_text())

    assert tag.hash == history.hash_of(tag.version) != history.hash_of(history.version)
    assert run.hash == manifest["hash"] == history.hash_of(history.version)


@pytest.mark.integration
def test_a_version_with_other_content_is_refused_by_all_that_pinned_it(bench, cli, tmp_path):
    """The change log goes back with both of its witnesses, so that only the pins can tell."""
    bench.upload(table(6), WITH_ID, near_duplicates=False)
    bench.load()
    names = ["store/datasets/d/cases", "store/witnesses/datasets/d/cases", ".caseline"]
    for name in names:
        shutil.copytree(bench.root / name, tmp_path / "earlier" / name)
    data = caseline.open(bench.root).dataset("d")
    data.edit("r1", expected="pinned")
    data.tag("v7")
    data.export(bench.root / "out.jsonl", "inspect")
    with caseline.run("d", "dev", project=bench.root) as run:
        run.record(run.cases[0], "x", passed=True)
    for name in names:
        shutil.rmtree(bench.root / name)
        shutil.copytree(tmp_path / "earlier" / name, bench.root / name)
    forget_what_was_read()
    assert caseline.open(bench.root).dataset("d").edit("r1", expected="another").version == 7

    assert "v7.json pins a version 7 that" in cli("cases", "d", "--version", "v7", status=1).err
    assert (
        f"has lost the version 7 that run `{run.id}` pinned" in cli("eval", "copy", run.id, "--to", "e", status=1).err
    )
    harmed = [harm["file"] for harm in cli("verify", "--json", status=1).json["harms"]]
    assert harmed == ["store/datasets/d/tags/v7.json", "store/datasets/d/cases"]
    cli("verify", "--accept")
    assert "pins another version 7" in cli("verify", "d", "--export", "out.jsonl", status=1).out
