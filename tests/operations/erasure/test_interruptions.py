"""An erasure that is cut short is finished by the next write, and writers beside it bring nothing back."""

import os
import shutil
from contextlib import contextmanager
from itertools import count

import pytest

import caseline
from caseline import operations
from caseline.datasets import outputs
from caseline.datasets.query import Query
from caseline.evals.exports import request
from caseline.operations.caller import Caller
from caseline.operations.steps.typed_cases import TypedCases
from caseline.store import journal
from caseline.store.delta.table import TableWriter
from caseline.store.log import Log
from tests.ingest.traces.making import append, otlp, source
from tests.operations.erasure.conftest import SECRET, people
from tests.operations.erasure.searching import found_in
from tests.operations.integrity.sample import forget_what_was_read
from tests.workbench import WITH_ID, Workbench

OWN_FILES = ["a.csv", "traces.jsonl"]


class Killed(BaseException):
    pass


@contextmanager
def dying_at(moment):
    """From one change to a folder on, every change fails, so that no clean-up runs. Gives the changes' counter."""
    moments = count()

    def fatal(change):
        def changing(*arguments, **keywords):
            if next(moments) >= moment:
                raise Killed
            return change(*arguments, **keywords)

        return changing

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "rename", "link", "unlink", "remove", "rmdir"):
            patch.setattr(os, name, fatal(getattr(os, name)))
        yield moments


def fill(bench):
    bench.write(people(12))
    append(bench, otlp(0, answer=f"Hello, {SECRET}"), otlp(1))
    sources = [{"upload": "a.csv", "columns": WITH_ID}, source()]
    bench.configure(sources=sources, exports=["inspect"], near_duplicates=False)
    bench.build()
    with caseline.run("d", "dev", project=bench.root) as run:
        for case in run.cases:
            run.record(case, case.input["q"], passed=False)

    operations.runs.copy(Caller.local(bench.root), run.id, "copies", "failed", Query(), None)


@pytest.mark.parametrize(
    "every", [53, pytest.param(17, marks=pytest.mark.integration), pytest.param(3, marks=pytest.mark.soak)]
)
def test_the_next_write_finishes_it(bench, tmp_path, every):
    fill(bench)
    cases, outcomes = bench.cases(), set()
    for moment in count(0, every):
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        copy = Workbench(shutil.copytree(bench.root, tmp_path / "copy"))
        forget_what_was_read()
        project = caseline.open(copy.root)
        try:
            with dying_at(moment):
                project.dataset("d").erase(text=SECRET)
        except Killed:
            pass
        else:
            break
        assert project.verify().ok, moment
        is_begun = bool(journal.names(copy.project.store))
        project.dataset("copies").add("The next write", "yes")
        outcomes.add(is_begun)
        if is_begun:
            assert found_in(copy.root, SECRET) == OWN_FILES, moment
            assert copy.cases() == {id_: case for id_, case in cases.items() if SECRET not in str(case)}
        else:
            assert copy.cases() == cases
        assert project.verify().ok, moment
    assert outcomes == {False, True}


def erase_once_before(monkeypatch, owner, method, erase):
    """The erasure happens when the writer has read all that it needs, and is about to store it."""
    original = getattr(owner, method)

    def overtaken(*arguments, **keywords):
        monkeypatch.setattr(owner, method, original)
        erase()
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, method, overtaken)


@pytest.mark.integration
def test_an_edit_that_it_overtakes_is_refused(bench, data, monkeypatch):

    erase_once_before(monkeypatch, TableWriter, "commit", lambda: data.erase("r3"))
    with pytest.raises(caseline.CaselineError, match="r3"):
        data.edit("r3", expected="late")
    assert found_in(bench.root, SECRET) == ["a.csv"]


@pytest.mark.integration
def test_trials_and_copies_that_it_overtakes_are_erased_too(bench, data, monkeypatch, cli):
    with caseline.run("d", "dev", project=bench.root, name="run") as run:
        for case in run.cases:
            run.record(case, case.input["q"], passed=False)
        erase_once_before(monkeypatch, Log, "change", lambda: data.erase("r3"))
    assert found_in(bench.root, SECRET) == ["a.csv"]
    erase_once_before(monkeypatch, Log, "change", lambda: data.erase("r17"))
    cli("eval", "copy", "run", "--to", "copies")
    assert len(bench.cases("copies")) == 28 and found_in(bench.root, "question 17") == ["a.csv"]


@pytest.mark.integration
def test_an_export_that_it_overtakes_loses_the_case(bench, data, monkeypatch):

    erase_once_before(monkeypatch, outputs, "remember", lambda: data.erase("r3"))
    data.export(bench.root / "late.jsonl", "inspect")
    assert found_in(bench.root, SECRET) == ["a.csv"]


def test_an_erasure_between_the_counting_and_the_writing_of_an_export(bench, data, monkeypatch):
    caller = Caller.local(bench.root)
    export = request.prepare(caller.snapshot("d"), "inspect", Query(split="dev"), caller.actor, unready=False)
    monkeypatch.setattr(operations.exports, "_prepared", lambda *_: export)
    assert export.cases.height == 30
    data.erase("r3")
    with pytest.raises(caseline.CaselineError, match=r"erased|Try again"):
        operations.exports.save(caller, "d", "inspect", Query(split="dev"), bench.root / "late.jsonl")
    assert found_in(bench.root, SECRET) == ["a.csv"]


@pytest.mark.integration
def test_a_step_on_another_machine_that_it_overtakes(bench, data, monkeypatch, cli):
    monkeypatch.setattr("caseline.operations.erasure.built.wait_for_steps", lambda *_: None)
    bench.write(people(31))
    erase_once_before(monkeypatch, TypedCases, "write", lambda: data.erase("r3"))
    cli("run")
    assert found_in(bench.root, SECRET) == ["a.csv"]
    assert set(bench.cases()) == {f"r{n}" for n in range(31)} - {"r3"}
