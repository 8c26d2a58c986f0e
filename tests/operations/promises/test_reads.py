"""A read changes nothing, and a tag's answer never changes."""

from collections import Counter

import pytest

import caseline
from caseline.core.base.errors import CaselineWarning
from tests.interfaces.service.conftest import serving
from tests.workbench import WITH_ID, table

HALVES = {"train": 0.5, "val": 0, "test": 0.5}


@pytest.fixture
def loaded(bench):
    bench.upload(table(60), WITH_ID, split={"stable": True}, exports=["inspect"])
    bench.load()
    return caseline.open(bench.root).dataset("d")


@pytest.mark.integration
def test_looking_at_a_stable_split_stores_nothing(bench, loaded, cli):
    with serving(bench) as service:
        token = service.token("ci")
        before = bench.contents()
        for command in ("export d --format inspect --split test --dry-run", "split d", "check d", "show d", "list"):
            cli(*command.split())
        for path in ("cases?split=test", "runs/plan"):
            service.call(token, "GET", f"/datasets/d/{path}").raise_for_status()
        assert len(loaded.cases(split="test")) == 9
    assert bench.contents() == before
    bench.configure(split={"stable": True, **HALVES})
    bench.build()
    assert Counter(bench.sets().values()) == {"train": 30, "test": 30}


@pytest.mark.needs_store("It is about a second project's own store.")
def test_reading_a_checkout_creates_no_store(cli, tmp_path):
    (tmp_path / "clone/datasets").mkdir(parents=True)
    (tmp_path / "clone/datasets/d.yaml").write_text("{}")
    for command in ("cases d", "show d", "versions d", "run --dry-run", "keys list"):
        cli(*command.split(), "--project", tmp_path / "clone")
    assert {path.name for path in (tmp_path / "clone").iterdir()} == {"datasets"}


@pytest.mark.integration
@pytest.mark.parametrize("use", ["export", "run", "tag"])
def test_sets_that_were_handed_out_hold_as_the_dataset_grows_but_not_against_new_fractions(bench, loaded, use):
    first = bench.sets()
    if use == "export":
        loaded.export(bench.root / "out.jsonl", "inspect", split="test")
    elif use == "tag":
        loaded.tag("first")
    else:
        with caseline.run("d", project=bench.root):
            pass
    bench.write(table(100))
    bench.load()
    assert bench.sets().items() >= first.items()
    bench.configure(split={"stable": True, **HALVES})
    bench.build()
    assert Counter(bench.sets().values()) == {"train": 50, "test": 50}


@pytest.mark.integration
def test_a_tag_keeps_its_split_when_the_fractions_change_before_the_next_build(bench, loaded):
    bench.build()
    bench.configure(split={"stable": True, "seed": 2})
    caseline.open(bench.root).dataset("d").tag("new")
    bench.configure(split={"stable": True, "seed": 2, **HALVES})
    bench.build()
    assert Counter(bench.sets(version="new").values()) == {"train": 42, "val": 9, "test": 9}


@pytest.mark.integration
def test_a_tag_keeps_its_mode_and_the_order_of_its_inputs(bench, cli):
    bench.upload(table(5), {"q": "input", "a": "input"})
    bench.load()
    cli("tag", "d", "first")
    export = ("export", "d", "--format", "inspect", "--version", "first")
    before = cli(*export).out
    sources = [{"upload": "a.csv", "columns": {"a": "input", "q": "input"}}, {"traces": {"store": "otlp", "path": "x"}}]
    bench.configure(sources=sources)
    bench.load()
    assert bench.version() == 5 and bench.snapshot().shape.inputs == ("a", "q")
    assert cli(*export).out == before and before.count("\n") == 1


def test_python_warns_of_what_an_export_leaves_out(bench):
    bench.upload([*table(47), {"id": "p", "q": "open", "a": ""}, {"id": "m", "q": "[DEEPEVAL:IMAGE:x]", "a": "y"}])
    bench.load()
    with pytest.warns(CaselineWarning) as caught:
        caseline.open(bench.root).dataset("d").export(bench.root / "out.jsonl", "deepeval")
    first, second = (str(warning.message) for warning in caught)
    assert "1 has no expected answer" in first and second.startswith("1 case is left out")


def test_python_counts_a_look_when_it_hands_over_the_holdout(bench, cli):
    bench.upload(table(30), WITH_ID, holdout=30, looks=2)
    bench.load()
    dataset = caseline.open(bench.root).dataset("d")
    assert len(dataset.cases()) + len(dataset.cases(split="holdout")) == dataset.frame(split="all").height == 30
    assert len(cli("eval", "looks", "d", "--json").lines) == 2
    with pytest.raises(caseline.ConflictError, match="has had its 2 looks"):
        dataset.cases(split="holdout")
