import json

import pytest

import caseline
from tests.workbench import WITH_ID, table


@pytest.fixture
def held(bench):
    """A dataset `d` of 60 cases with a holdout. Returns the ids of each side."""
    bench.upload(table(60), WITH_ID, holdout=30, split={"seed": 1}, exports=["promptfoo"], near_duplicates=False)
    bench.load()
    sides = bench.sides()
    return {name: sorted(id_ for id_ in sides if sides[id_] == (name == "holdout")) for name in ("dev", "holdout")}


@pytest.fixture
def evaluate(bench):
    """Makes a closed run in which the named cases fail."""

    def run(failing=(), split="dev", key="d", **options):
        with caseline.run(key, split, project=bench.root, **options) as opened:
            for case in opened.cases:
                opened.record(
                    case, f"said {case.id}" if case.id in failing else case.answer, passed=case.id not in failing
                )
        return opened

    return run


@pytest.fixture
def make_run(bench):
    """Makes a closed run. `trials` gives the verdicts of the case with a number, or what to record of each trial."""

    def run(name, trials=lambda n: [True], key="d", **options):
        with caseline.run(key, "dev", name=name, project=bench.root, **options) as opened:
            for number, case in enumerate(opened.cases):
                for trial in trials(number):
                    opened.record(case, "answer", **(trial if isinstance(trial, dict) else {"passed": trial}))
        return opened

    return run


@pytest.fixture
def results_file(bench):
    """Writes the least that Inspect's JSON log has of some verdicts."""

    def write(verdicts, stamp=None, created="2100-01-01T00:00:00+00:00"):
        samples = [
            {"id": id_, "metadata": {"case_id": id_}, "scores": {"match": {"value": "C" if passed else "I"}}}
            for id_, passed in verdicts.items()
        ]
        about = {"created": created, "task": "t", "metadata": {"caseline_export": stamp} if stamp else {}}
        path = bench.root / "log.json"
        path.write_text(json.dumps({"version": 2, "plan": {}, "eval": about, "samples": samples}))
        return path

    return write
