"""Renaming and merging labels."""

import pytest

import caseline
from caseline import operations
from caseline.curation import relabelling
from caseline.operations.caller import Caller
from tests.curation.review.conftest import LABELS, answer, vote
from tests.workbench import WITH_ID, table

ROWS = [row | {"a": LABELS[n % 3]} for n, row in enumerate(table(6))]
FILE = """\
labels: [billing, delivery, returns]  # By team
slices:
  money: {where: {label: [billing, returns]}}
  rest: {where: a!=billing}
sources:
  - upload: a.csv
    columns: {id: id, q: input, a: output}
"""


@pytest.fixture
def data(bench):
    bench.write(ROWS)
    (bench.root / "datasets/d.yaml").write_text(FILE)
    bench.load()
    return caseline.open(bench.root).dataset("d")


def answers(bench):
    return [answer(bench, case_id) for case_id in sorted(bench.cases())]


@pytest.mark.integration
def test_a_new_name_holds_in_the_settings_the_cases_and_the_next_upload(bench, data, cli):
    data.edit("r0", expected="returns")
    data.edit("r1", expected="billing")
    data.add("Typed", "billing", id="r9")
    cli("label", "rename", "d", "billing", "payments")
    text = (bench.root / "datasets/d.yaml").read_text()
    assert "[payments, delivery, returns]" in text and "# By team" in text and "a!=payments" in text
    assert answers(bench) == ["returns", "payments", "returns", "payments", "delivery", "returns", "payments"]
    version = bench.version()
    assert bench.load().warnings == [] and bench.version() == version
    assert operations.details.of_case(Caller.local(bench.root), "d", "r0").conflicts == []
    assert len(cli("cases", "d", "--slice", "money", "--json").lines) == 6

    bench.write([*ROWS[:3], ROWS[3] | {"a": "delivery"}, *ROWS[4:], *(row | {"a": "billing"} for row in table(1, 6))])
    report = bench.load()
    assert (report.errors, report.warnings) == ([], [])
    assert answers(bench) == ["returns", "payments", "returns", "delivery", "delivery", "returns", *["payments"] * 2]
    assert cli("cases", "d", "--version", 6, "--where", "label=billing", "--json").lines != []
    cli("verify")


def test_merging_chains_and_going_back(bench, data, cli):
    cli("label", "merge", "d", "delivery", "returns", "--into", "parcels")
    assert bench.dataset().settings.labels == ("billing", "parcels")
    data.rename_label("parcels", "billing")
    assert bench.dataset().settings.labels == ("billing",) and set(answers(bench)) == {"billing"}
    data.rename_label("billing", "returns")
    assert bench.dataset().settings.renamed_labels == dict.fromkeys(("delivery", "parcels", "billing"), "returns")
    assert bench.load().errors == [] and set(answers(bench)) == {"returns"}
    data.edit("r0", expected="returns")


def test_a_mistake_changes_nothing(bench, data, cli):
    cli("label", "rename", "d", "billing", "payments")
    before = bench.contents()
    assert "The nearest is `delivery`" in cli("label", "rename", "d", "delivry", "x", status=1).err
    assert "is the old name of `payments`" in cli("label", "rename", "d", "returns", "billing", status=1).err
    cli("label", "rename", "d", "returns", "", status=1)
    assert bench.contents() == before


def test_the_same_command_finishes_an_interrupted_one(bench, data, monkeypatch):
    data.add("Typed", "billing", id="r9")
    with monkeypatch.context() as patch, pytest.raises(caseline.CaselineError):
        patch.setattr(relabelling, "_batch", lambda *_: 1 / 0)
        data.rename_label("billing", "payments")
    bench.load()
    assert data.rename_label("billing", "payments").ids == ("r9",) and "billing" not in answers(bench)


@pytest.mark.parametrize(
    ("old", "new", "wanted"), [("0", "1", [1, 1, ["007", 1]]), ("007", "no", [0, 1, ["no", 0, 1]])]
)
def test_numbers_lists_and_odd_names_keep_their_kind(bench, old, new, wanted):
    bench.upload([row | {"a": a} for row, a in zip(table(3), (0, 1, ["007", 0, 1]), strict=True)], WITH_ID, "a.jsonl")
    bench.load()
    caseline.open(bench.root).dataset("d").rename_label(old, new)
    version = bench.version()
    bench.load()
    assert answers(bench) == wanted and bench.version() == version


def test_votes_for_an_old_name_count_for_the_new(bench, queue_of):
    vote(queue_of, "r0", "delivery", "returns")
    caseline.open(bench.root).dataset("d").rename_label(["delivery", "returns"], "parcels")
    queue_of("cy").vote("r0", "parcels")
    assert answer(bench, "r0") == "parcels"
