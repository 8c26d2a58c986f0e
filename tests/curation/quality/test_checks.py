"""The checks and the card."""

import re

import pytest

from caseline.curation.editor import Edit, NewCase
from tests.pipeline.conftest import events, sensor  # noqa: F401
from tests.workbench import WITH_ID, table

LONG = "my card payment was declined at the shop this morning"


def checked(cli, key="d", status=0):
    return cli("check", key, "--json", status=status).json["checks"]


def pinned(bench, **settings):
    train = [*table(20), {"id": "a", "q": LONG, "a": "answer 0"}]
    test = [
        *table(6, 20),
        {"id": "b", "q": "QUESTION  1", "a": "answer 2"},
        {"id": "c", "q": f"{LONG} <script>", "a": "answer 0"},
    ]
    for name, rows in (("train", train), ("test", test)):
        bench.write(rows, f"{name}.csv")
    sources = [{"upload": f"{name}.csv", "columns": WITH_ID, "split": name} for name in ("train", "test")]
    bench.configure(sources=sources, exports=["inspect"], **settings)


def evaluations(instance):
    found = [
        entry.dagster_event for run in instance.get_runs(ascending=True) for entry in instance.all_logs(run.run_id)
    ]
    return [
        event.event_specific_data for event in found if event and event.event_type_value == "ASSET_CHECK_EVALUATION"
    ]


@pytest.mark.integration
def test_pinned_rows_stay_and_their_leaks_are_counted(bench, cli, instance):
    pinned(bench, name="<b>Name</b>")
    assert "twin_leakage: 1 case has a twin" in cli("run").err
    found = checked(cli)
    counts = {"twin_leakage": 1, "near_duplicate_leakage": 2, "conflicting_labels": 1, "duplicates": 1, "test_size": 8}
    assert {name: check["count"] for name, check in found.items() if not check["passed"]} == counts
    assert {e.check_name: e.metadata["count"].value for e in evaluations(instance) if not e.passed} == counts
    assert [(pair["case"], pair["match"]) for pair in found["near_duplicate_leakage"]["examples"]] == [
        ("b", "r1"),
        ("c", "a"),
    ]
    card = (bench.root / "exports/d/card.html").read_text()
    assert "&lt;script&gt;" in card and "<script" not in card and "<b>Name" not in card and "http:" not in card
    told = [entry.dagster_event for entry in instance.all_logs(instance.get_runs()[0].run_id) if entry.dagster_event]
    kinds = [event.event_type_value for event in told]
    assert "ASSET_MATERIALIZATION" not in kinds[kinds.index("ASSET_CHECK_EVALUATION") :], "no export waits for them"
    bench.configure(near_duplicates=False, checks={"duplicates": "off"})
    assert not {"near_duplicate_leakage", "duplicates"} & set(checked(cli))


@pytest.mark.integration
def test_a_blocking_check_fails_the_command_and_holds_the_exports(bench, cli, sensor):  # noqa: F811
    pinned(bench, checks={"twin_leakage": "block"})
    for _ in range(2):
        assert "This check blocks the exports" in cli("run", status=1).err
    assert not checked(cli, status=1)["twin_leakage"]["passed"] and not bench.exported()
    assert (bench.root / "exports/d/card.html").exists() and not sensor.tick()
    bench.editor().remove(["b"])
    sensor.settle()
    assert bench.exported() and checked(cli)["twin_leakage"]["passed"]
    (bench.root / "exports/d/card.html").unlink()
    sensor.settle()
    assert (bench.root / "exports/d/card.html").exists()


@pytest.mark.integration
def test_holdout_leaks_are_counted_and_never_shown(bench, cli, instance):
    bench.upload(table(30), WITH_ID, holdout=50, exports=[])
    bench.build(until="splits")
    held = next(id_ for id_, side in bench.sides().items() if side)
    bench.editor().edit([Edit(min(id_ for id_, name in bench.sets().items() if name == "val"), input=LONG)])
    bench.editor().edit([Edit(held, input=f"{LONG} secret")])
    bench.editor().add([NewCase(f"{LONG} SECRET", "another secret")])
    cli("run")
    found = checked(cli)
    assert (found["near_duplicate_leakage"]["holdout"], found["conflicting_labels"]["count"]) == (2, 1)
    assert (found["near_duplicate_leakage"]["hidden"], found["conflicting_labels"]["hidden"]) == (2, 1)
    listed = cli("check", "d", "--all").out
    assert "2 are never listed" in listed and held not in listed
    shown = listed + str(found) + str(evaluations(instance)) + (bench.root / "exports/d/card.html").read_text()
    assert "secret" not in shown.lower() and "declined" not in shown


def test_a_missing_or_skewed_label_is_found(bench, cli):
    bench.write([row | {"a": "yes" if n % 10 else "no"} for n, row in enumerate(table(300))], "train.csv")
    bench.write([row | {"a": "no"} for row in table(100, 300)], "test.csv")
    bench.configure(
        sources=[{"upload": f"{name}.csv", "columns": WITH_ID, "split": name} for name in ("train", "test")]
    )
    bench.load()
    found = checked(cli)
    problems = {(e["label"], e["set"]): e["problem"] for e in found["label_balance"]["examples"]}
    assert (problems["yes", "test"], problems["no", "test"]) == ("missing", "skewed")
    assert found["test_size"]["passed"] and round(found["test_size"]["margin"], 2) == 0.1


@pytest.mark.integration
def test_moves_between_train_and_test_are_noticed(bench, cli):
    bench.upload(table(60), WITH_ID, split={"seed": 1, "stable": False}, exports=[])
    bench.build()
    before = bench.sets()
    assert checked(cli)["moved_cases"]["passed"]
    bench.configure(split={"seed": 2, "stable": False})
    after = sorted(bench.sets().items())
    listed = [{"case": id_, "set": name} for id_, name in after if {name, before[id_]} == {"train", "test"}]
    moved, unbuilt = len(listed), checked(cli)["moved_cases"]
    assert unbuilt["count"] == moved > 0 and unbuilt["examples"] == listed
    assert any(f"{moved} cases have moved" in warning for warning in bench.build().warnings)
    assert checked(cli)["moved_cases"] == unbuilt
    table_of_moves = cli("check", "d", "--all").out.partition("\nmoved_cases\n")[2]
    assert all(move["case"] in table_of_moves for move in listed)


@pytest.mark.integration
def test_a_training_set_shares_no_row_with_the_evaluation_part(bench, cli):
    bench.upload(
        [{"input": f"text {n}", "label": n % 2} for n in range(20)], {}, "t.csv", "truth", purpose="test", exports=[]
    )
    bench.load("truth")
    text = {name: bench.cases("truth")[id_]["input"]["input"] for id_, name in bench.sets("truth").items()}
    bench.upload(
        [*table(5), {"id": "", "q": text["train"], "a": "x"}],
        purpose="training",
        test_sets=["truth"],
        exports=["inspect"],
    )
    cli("run")
    assert checked(cli)["held_out"]["passed"]
    bench.editor().add([NewCase(text["test"].upper(), "x")])
    assert "1 case is also in the evaluation part of truth" in cli("run", "d", status=1).err
    bench.configure(test_sets=["absent"])
    assert "cannot be compared" in checked(cli, status=1)["held_out"]["message"]


def leaky(bench, **settings):
    """Each of 30 test cases has a near-copy in train, and 25 groups of 7 twins in train disagree."""
    texts = [" ".join(f"w{n}x{place}" for place in range(9)) for n in range(30)]
    train = [{"id": f"a{n}", "q": text, "a": "yes"} for n, text in enumerate(texts)]
    train += [{"id": f"g{n},{copy}", "q": f"twin {n}", "a": str(copy)} for n in range(25) for copy in range(7)]
    bench.write(train, "train.csv")
    bench.write([{"id": f"b{n}", "q": f"{text} more", "a": "yes"} for n, text in enumerate(texts)], "test.csv")
    sources = [{"upload": f"{name}.csv", "columns": WITH_ID, "split": name} for name in ("train", "test")]
    bench.configure(sources=sources, exports=[], **settings)


@pytest.mark.integration
def test_the_command_can_give_every_finding(bench, cli):
    leaky(bench)
    bench.load()
    found = checked(cli)
    pairs = {(e["case"], e["match"], e["similarity"]) for e in found["near_duplicate_leakage"]["examples"]}
    assert pairs == {(f"b{n}", f"a{n}", 0.9) for n in range(30)}
    groups = sorted(example["ids"] for example in found["conflicting_labels"]["examples"])
    assert groups == sorted([f"g{n},{copy}" for copy in range(7)] for n in range(25))
    short, whole = cli("check", "d").out, cli("check", "d", "--all").out
    assert "it has 5 of 30. `caseline check d --all`" in short and short.count("it has 5 of 25") == 2
    assert len(re.findall(r"b(\d+) +test +a\1 +train +0\.9 ", whole)) == 30 and "is cut" not in whole


@pytest.mark.integration
@pytest.mark.parametrize("severity", ["warn", "block"])
def test_dagster_counts_the_findings_and_the_card_says_when_its_list_is_cut(
    bench, cli, instance, monkeypatch, severity
):
    monkeypatch.setattr("caseline.curation.quality.card.EXAMPLES", 28)
    leaky(bench, checks={"near_duplicate_leakage": severity})
    cli("run", status=int(severity == "block"))
    [shown] = [e.metadata for e in evaluations(instance) if e.check_name == "near_duplicate_leakage"]
    assert (shown["count"].value, "examples" in shown) == (30, False)
    cli("check", "d", "--card", "cut.html", status=int(severity == "block"))
    cli("check", "d", "--card", "cards/whole.html", "--all", status=int(severity == "block"))
    for name in ("cut.html", "cards/whole.html"):
        card = (bench.root / name).read_text()
        assert (card.count("<mark>more"), "it has 28 of 30" in card) == ((28, True) if "cut" in name else (30, False))
    assert "it has 28 of 30" in (bench.root / "exports/d/card.html").read_text()


@pytest.mark.integration
def test_answers_and_classes_that_are_no_longer_declared_are_reported_by_run_and_check(bench, cli):
    labels = ["answer 0", "answer 1", "answer 2"]
    bench.upload(table(20), WITH_ID, labels=[*labels, "old"], exports=["inspect"])
    bench.load()
    bench.editor().edit([Edit("r1", expected="old"), Edit("r2", failure_class="tone")])
    assert not any("unknown_labels" in line for line in bench.build().warnings)
    bench.configure(labels=labels)
    bench.settings(failure_classes=["refusal"])
    assert "unknown_labels: 2 cases have an answer that is not under `labels`" in cli("run").err
    assert cli("check", "d", "--json").json["checks"]["unknown_labels"]["examples"] == [
        {"case": "r1", "field": "answer", "value": "old"},
        {"case": "r2", "field": "failure class", "value": "tone"},
    ]
