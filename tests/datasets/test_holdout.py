"""The share, sides and twins."""

import hashlib
import json

import polars as pl
import pytest

from caseline.core.base.errors import ConflictError, SettingsError
from caseline.curation.editor import Edit, NewCase
from tests.workbench import QA, WITH_ID, table


def drawn(case_id, share):
    return int(hashlib.sha256(case_id.encode()).hexdigest()[:8], 16) % 100 < share


def some_id(held, prefix="x"):
    return next(f"{prefix}{n}" for n in range(99) if drawn(f"{prefix}{n}", 50) == held)


@pytest.mark.parametrize("share", [51, -1, 2.5])
def test_the_share_is_a_whole_number_up_to_50(bench, share):
    bench.configure(holdout=share)
    with pytest.raises(SettingsError, match="holdout"):
        bench.dataset()


@pytest.mark.integration
def test_the_hash_of_the_id_decides_and_the_share_is_final(bench):
    bench.upload(table(100), WITH_ID, holdout=30)
    bench.build()
    assert bench.sides() == {f"r{n}": drawn(f"r{n}", 30) for n in range(100)}
    assert set(bench.sets()) == {id_ for id_, held in bench.sides().items() if not held}
    bench.upload(table(101), WITH_ID, holdout=10)
    assert "make a new dataset" in bench.load(confirm_holdout=True).errors[0]
    assert bench.version() == 100


def test_a_later_share_needs_confirmation_and_leaves_present_cases_in_dev(bench):
    bench.upload(table(20), WITH_ID)
    bench.load()
    bench.upload(table(40), WITH_ID, holdout=50)
    assert "20 cases stay in dev" in bench.load().errors[0] and bench.version() == 20
    with pytest.raises(ConflictError, match="--confirm-holdout"):
        bench.editor().add([NewCase("new")])
    assert "20 cases stay in dev" in bench.load(confirm_holdout=True).notices[0]
    assert bench.sides() == {f"r{n}": n >= 20 and drawn(f"r{n}", 50) for n in range(40)}


def test_a_terminal_is_asked_once(bench, cli, monkeypatch):
    questions = []
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda question, **_: questions.append(question) or len(questions) > 1)
    bench.upload(table(20), holdout=20)
    cli("run", status=1)
    assert bench.version() == 0
    cli("run")
    cli("run")
    assert len(questions) == 2 and bench.snapshot().state.share == 20


def test_a_pinned_source_stays_in_dev_and_in_its_set(bench):
    bench.write(table(20))
    bench.configure(holdout=50, sources=[{"upload": "a.csv", "columns": WITH_ID, "split": "test"}])
    bench.load()
    assert bench.sets() == {f"r{n}": "test" for n in range(20)}


@pytest.mark.parametrize("held", [True, False])
def test_a_new_twin_takes_the_side_of_a_present_or_past_case(bench, held):
    bench.configure(holdout=50)
    first, second = some_id(held), some_id(not held)
    bench.editor().add([NewCase("Straße  ﬁve", id=first)])
    bench.editor().remove([first])
    bench.editor().add([NewCase(" STRASSE\n five", id=second)])
    assert bench.sides() == {second: held}


@pytest.mark.parametrize("held", [True, False])
def test_twins_added_together_follow_their_smallest_id_and_empty_inputs_are_no_twins(bench, held):
    small, large = some_id(held, "a"), some_id(not held, "b")
    empty = {some_id(side, "e"): side for side in (True, False)}
    rows = [{"id": large, "q": "same", "a": "x"}, {"id": small, "q": "Same", "a": "x"}]
    bench.upload(rows + [{"id": id_, "q": "", "a": "x"} for id_ in empty], WITH_ID, holdout=50)
    bench.load()
    assert bench.sides() == {small: held, large: held, **empty}


def test_a_dev_case_edited_into_a_twin_of_the_holdout_is_withheld(bench, cli):
    bench.upload(table(20), WITH_ID, holdout=50)
    bench.load()
    held, dev = some_id(True, "r"), some_id(False, "r")
    bench.editor().edit([Edit(dev, input=bench.cases()[held]["input"])])
    assert dev not in bench.sets() and not bench.sides()[dev]
    exported = cli("export", "d", "--format", "risicare", "--cases", "all")
    assert "1 repeats a holdout case" in exported.err
    assert dev not in [case["id"] for case in exported.lines]


def test_a_new_case_follows_a_twin_that_the_same_load_makes(bench):
    dev, drawn_for_holdout = some_id(False), some_id(True)
    bench.upload([{"id": dev, "q": "old", "a": "x"}], WITH_ID, holdout=50)
    bench.load()
    bench.write([{"id": id_, "q": "new", "a": "x"} for id_ in (dev, drawn_for_holdout)])
    bench.load()
    assert bench.sides() == {dev: False, drawn_for_holdout: False}


def test_json_in_another_key_order_is_a_twin_in_any_format(bench):
    inputs = [{"a": n, "b": {"x": 1.50, "y": [{"k": 1, "j": 2}]}} for n in range(20)]
    turned = [{"b": {"y": [{"j": 2, "k": 1}], "x": 1.50}, "a": n} for n in range(20)]
    bench.write([{"q": value, "a": "x"} for value in inputs + turned], "a.jsonl")
    bench.write([{"q": json.dumps(value), "a": "x"} for value in turned], "b.csv")
    bench.configure(sources=[{"upload": name, "columns": QA} for name in ("a.jsonl", "b.csv")], holdout=40)
    bench.load()
    groups = bench.snapshot().index.group_by("twin").agg(pl.len(), pl.col("holdout").n_unique())
    assert groups.drop("twin").rows() == [(3, 1)] * 20
