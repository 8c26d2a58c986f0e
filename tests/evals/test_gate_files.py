"""The gate on two files of results, with no store."""

import json

import pytest

STAMP = "v40-0123456789abcdef"


@pytest.fixture
def gate(cli, tmp_path, monkeypatch):
    """Writes two files of Promptfoo's results in a folder that is no project, and gates them."""
    (tmp_path / "bare").mkdir()
    monkeypatch.chdir(tmp_path / "bare")

    def run(before, after, *options, status, stamp=STAMP, providers=1):
        for name, verdicts, own in (("base.jsonl", before, STAMP), ("new.jsonl", after, stamp)):
            rows = [
                {
                    "testIdx": number,
                    "promptIdx": 0,
                    "provider": {"id": f"model-{number % providers}"},
                    "metadata": {"case_id": f"c{number}", "caseline_export": own},
                    "success": bool(passed),
                    "score": float(bool(passed)),
                    "failureReason": 2 if passed is None else 0,
                    "gradingResult": None
                    if passed is None
                    else {"componentResults": [{"assertion": {"type": "equals"}}]},
                }
                for number, passed in enumerate(verdicts)
            ]
            (tmp_path / "bare" / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        printed = cli("eval", "gate", "base.jsonl", "new.jsonl", *options, status=status)
        assert sorted(path.name for path in (tmp_path / "bare").iterdir()) == ["base.jsonl", "new.jsonl"]
        return printed

    return run


def test_a_regression_fails_and_noise_passes(gate):
    worse = gate([True] * 40, [False] * 12 + [True] * 28, "--json", status=3).json
    assert (worse["cases"], worse["regressed"], worse["candidate"]["version"]) == (40, 12, 40)
    assert worse["p"] == pytest.approx(0.5**12)
    assert "base.jsonl" in gate([True] * 39 + [False], [False] + [True] * 39, "--markdown", status=0).out


@pytest.mark.parametrize("candidate", [[True] * 20, [True] * 20 + [None] * 20])
def test_missing_results_do_not_pass(gate, candidate):
    assert gate([True] * 40, candidate, "--json", status=4).json["cause"] == "coverage"


@pytest.mark.parametrize(
    ("stamp", "cause"), [("v41-0123456789abcdef", "cases or graders differ"), (None, "names no export")]
)
def test_results_of_another_export_are_refused(gate, stamp, cause):
    assert cause in gate([True] * 40, [True] * 40, stamp=stamp, status=1).err


def test_several_providers_in_a_file_are_refused(gate):
    assert "2 providers" in gate([True] * 40, [True] * 39, providers=2, status=1).err


def test_a_file_that_is_missing_is_named(gate, cli):
    gate([True] * 40, [True] * 39, status=0)
    assert "no file nwe.jsonl" in cli("eval", "gate", "base.jsonl", "nwe.jsonl", status=1).err
