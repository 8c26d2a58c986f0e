"""Cases and versions, from the command line and from Python."""

import shutil
import subprocess
import sys

import pytest

import caseline
from tests.workbench import WITH_ID, table


@pytest.fixture
def dataset(bench):
    bench.upload(table(10), WITH_ID, exports=["inspect"])
    bench.build()
    return caseline.open(bench.root, author="ada").dataset("d")


def test_changes_record_their_author_and_note(dataset, cli):
    added = cli("case", "add", "d", "--input", "q=a=b", "--note", "seen live", "--author", "bo", "--json").json["id"]
    assert "as version 12." in cli("case", "edit", "d", added, "--expected", "007", "--failure-class", "tone").out
    assert "Nothing changed" in cli("case", "edit", "d", added, "--expected", "007").out
    case = cli("case", "show", "d", added, "--json").json
    assert (case["input"], case["expected"], case["failure_class"]) == ({"q": "a=b"}, {"a": "007"}, "tone")
    cli("case", "remove", "d", added)
    history = cli("versions", "d", "--case", added, "--json").lines
    assert [(v["version"], v["change"]) for v in history] == [(11, "add"), (12, "edit"), (13, "remove")]
    assert (history[0]["author"], history[0]["note"], dataset.versions()[0].author) == ("bo", "seen live", "pipeline")
    assert "seen live" in cli("versions", "d").out
    assert "Version 12 is read-only" in cli("cases", "d", "--version", 12).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("add d --input text=x", "Its inputs are q"),
        ("add d --input x", "Write the key"),
        ("add d --input q=", "not empty"),
        ("add d --input q=x --id r1", "is taken"),
        ("edit d r1 --failure-class rude", "tone, refusal"),
        ("edit d r1", "Say what to change"),
        ("remove d r1 nothing", "no case `nothing`"),
        ("use-evidence d r1 --yes", "has no evidence"),
    ],
)
def test_a_bad_change_changes_nothing(dataset, cli, arguments, message):
    assert message in cli("case", *arguments.split(), status=1).err
    assert dataset.version == 10


def test_cases_are_listed_newest_first_and_filtered(dataset, cli):
    dataset.add('Say "É" \x1b[2J[bold]', id="new", failure_class="tone")

    def ids(*options):
        return [case["id"] for case in cli("cases", "d", "--json", *options).lines]

    assert ids("--limit", 3) == ["new", "r9", "r8"]
    assert ids("--pending") == ids("--failure-class", "tone") == ids("--text", 'say "é"') == ["new"]
    assert ids("--side", "holdout") == [] and len(ids("--side", "dev")) == 11
    assert "\\x1b[2J[bold]" in cli("cases", "d").out


@pytest.mark.integration
def test_evidence_is_confirmed_never_exported_and_really_erased(bench, dataset, cli):
    bench.add_evidence("the model said so", "one")
    bench.add_evidence("a private answer", "two")
    assert "--yes" in cli("case", "use-evidence", "d", "one", status=1).err
    cli("case", "use-evidence", "d", "one", "--yes")
    assert (dataset.case("one").answer, dataset.case("one").from_evidence) == ("the model said so", True)
    dataset.edit("one", expected="better")
    assert not dataset.case("one").from_evidence
    cli("run")
    cli("list")
    assert "private" not in cli("export", "d", "--format", "risicare", "--cases", "all").out
    assert len(bench.files_with("a private answer")) == 1
    assert dataset.clear_evidence("two").version == 15
    dataset.restore(12)
    assert not bench.files_with("a private answer") and dataset.case("two", version=12).evidence is None
    assert dataset.case("one").evidence == "the model said so"


def test_diff_and_restore(dataset, cli):
    before = [(case.id, case.expected) for case in dataset.cases()]
    dataset.edit("r0", expected=1, metadata={"n": 2})
    dataset.remove("r1")
    dataset.add("new", id="x")
    assert [(d.case_id, d.change, d.field, d.before, d.after) for d in dataset.diff(10)] == [
        ("r0", "edit", "expected.a", "answer 0", 1),
        ("r0", "edit", "metadata.n", None, 2),
        ("r1", "remove", "input.q", "question 1", None),
        ("r1", "remove", "expected.a", "answer 1", None),
        ("x", "add", "input.q", None, "new"),
    ]
    assert "1 added, 1 edited, 1 removed" in cli("diff", "d", 10, 13).out
    assert "version 13 → 16" in cli("restore", "d", 10).out
    assert dataset.diff(10) == [] and sorted((case.id, case.expected) for case in dataset.cases()) == sorted(before)


def test_a_tag_pins_the_split_and_never_moves(bench, dataset, cli):
    cli("tag", "d", "release-1")
    sets, exported = bench.sets(), bench.exported()["inspect/val.jsonl"]
    dataset.remove("r0")
    bench.configure(split={"seed": 5, "train": 0.5, "val": 0.5})
    assert bench.sets(version="release-1") == sets != bench.sets(version=10)
    assert (
        cli("export", "d", "--format", "inspect", "--version", "release-1", "--split", "val").out.encode() == exported
    )
    assert "never moves" in cli("tag", "d", "release-1", status=1).err
    assert "starts with a letter" in cli("tag", "d", "12", status=1).err
    assert "release-1" in cli("cases", "d", "--version", "release-2", status=1).err
    assert dataset.restore("release-1").ids == ("r0",)


@pytest.mark.integration
def test_python_gives_cases_or_a_frame_without_dagster(bench, dataset):
    val = sorted(id_ for id_, name in bench.sets().items() if name == "val")
    assert sorted(dataset.frame(version=10, split="val")["id"]) == val
    dataset.edit(val[0], expected=10**30)
    assert dataset.case(val[0]).answer == 10**30
    program = (
        "import caseline, sys; cases = caseline.open(sys.argv[1]).dataset('d').cases(version=10, split='val');"
        "print(sorted(case.id for case in cases), {'dagster', 'duckdb', 'webencodings'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, bench.root], text=True).strip() == f"{val} set()"
    assert all(getattr(caseline, name) for name in caseline.__all__)


@pytest.mark.integration
def test_upkeep_loses_no_version_and_drops_superseded_uploads_in_time(bench, dataset, cli):
    for number in range(3):
        dataset.edit("r0", expected=number)
    bench.write(table(11))
    bench.build()
    before = [bench.cases(version=version) for version in range(15)]
    assert "tables and dropped 0" in cli("upkeep").out
    bench.settings(keep_uploads=0)
    assert "dropped 1 old upload" in cli("upkeep").out
    assert [bench.cases(version=version) for version in range(15)] == before
    assert cli("run", "--json").json == {"materialized": []}


def test_a_copy_of_the_store_is_a_backup(bench, dataset, cli, tmp_path):
    bench.add_evidence("kept")
    dataset.edit("r0", expected="mine")
    dataset.tag("v1")
    bench.build()
    before = bench.cases(), bench.exported()
    shutil.copytree(bench.root / "store", tmp_path / "backup")
    dataset.remove("r0")
    for folder in ("store", "exports", ".caseline"):
        shutil.rmtree(bench.root / folder)
    shutil.copytree(tmp_path / "backup", bench.root / "store")
    assert cli("run", "--json").json == {"materialized": ["d/exports/inspect"]}
    assert (bench.cases(version="v1"), bench.exported()) == before


@pytest.mark.parametrize(
    "call",
    [
        lambda dataset: dataset.add(["q"]),
        lambda dataset: dataset.add("q", metadata=["x"]),
        lambda dataset: dataset.edit("r0", metadata={1: "x"}),
        lambda dataset: dataset.edit(None, expected="x"),
        lambda dataset: dataset.remove(["r0", "r1"]),
        lambda dataset: dataset.case(dataset.cases()[0]),
    ],
)
def test_python_arguments_of_the_wrong_type_get_a_plain_error(dataset, call):
    with pytest.raises(caseline.CaselineError, match="text"):
        call(dataset)
    assert len(dataset.versions()) == 10


def test_a_number_stands_for_its_digits_as_an_id(dataset):
    dataset.add("seven", id=7)
    assert dataset.case(7).id == "7"
