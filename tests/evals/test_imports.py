"""Results files with several providers, or with errors."""

import json

import pytest

from caseline.store.ledger import Ledger


@pytest.fixture
def promptfoo_file(bench):
    """Writes a result on each line. A column is a provider and a prompt, and a verdict of None a provider's error."""

    def write(columns):
        rows = [
            {
                "testIdx": 0,
                "promptIdx": number,
                "provider": {"id": provider, "label": ""},
                "prompt": {"label": prompt},
                "metadata": {"case_id": case_id},
                "success": bool(passed),
                "score": float(bool(passed)),
                "failureReason": 2 if passed is None else 0,
                "gradingResult": None if passed is None else {"componentResults": [{"assertion": {"type": "equals"}}]},
            }
            for number, (provider, prompt, verdicts) in enumerate(columns)
            for case_id, passed in verdicts
        ]
        return bench.write(rows, "results.jsonl")

    return write


@pytest.mark.integration
def test_each_provider_and_prompt_is_a_run(held, promptfoo_file, cli):
    def verdicts(passes):
        return [(case_id, n < passes) for n, case_id in enumerate(held["dev"])]

    down = [(case_id, None) for case_id in held["dev"]]
    columns = [
        ("a", "{{q}}", verdicts(30)),
        ("a", "terse", verdicts(20)),
        ("a", "terse", verdicts(9)),
        ("b", "terse", down),
    ]
    path = promptfoo_file(columns)
    runs = cli("eval", "import", "d", path, "--name", "pr", "--json").lines
    assert [(run["name"], run["passed"], run["errors"]) for run in runs] == [
        ("pr/a/prompt-1", 30, 0),
        ("pr/a/terse", 20, 0),
        ("pr/a-2/terse", 9, 0),
        ("pr/b/terse", 0, len(down)),
    ]
    again = cli("eval", "import", "d", path, "--name", "other", "--json")
    assert again.lines == runs and "keep their name" in again.err
    assert cli("eval", "trials", "pr/a/terse", "--json").lines[0]["prompt"] == "terse"
    cli("eval", "gate", "pr/a/terse", "pr/a-2/terse", status=3)
    cli("eval", "gate", "pr/a/terse", "pr/b/terse", status=4)


def test_the_runs_of_one_file_get_all_their_looks_or_none(bench, held, promptfoo_file, cli):
    path = promptfoo_file([(provider, "p", [(held["holdout"][0], True)]) for provider in "abc"])
    bench.configure(looks=2)
    before = bench.contents()
    assert "2 looks left, for 3 runs" in cli("eval", "import", "d", path, status=1).err
    assert bench.contents() == before
    bench.configure(looks=3)
    cli("eval", "import", "d", path), cli("eval", "import", "d", path)
    assert Ledger(bench.project.store).looks("d").height == 3


def test_errors_are_in_the_headline(bench, held, promptfoo_file, cli):
    path = promptfoo_file([("a", "p", [(case_id, n < 9 or None) for n, case_id in enumerate(held["dev"])])])
    cases = len(held["dev"])
    assert f"9 of {cases} cases passed, and {cases - 9} have no result." in cli("eval", "import", "d", path).out
    assert json.loads(cli("eval", "list", "d", "--json").out)["pass_rate"] == 1


def test_a_candidate_cannot_pass_by_crashing_on_repeats(held, promptfoo_file, cli):
    steady = [(case_id, passed) for case_id in held["dev"] for passed in (True, True, False, False)]
    crashing = [(case_id, passed or None) for case_id, passed in steady]
    cli("eval", "import", "d", promptfoo_file([("a", "p", steady), ("b", "p", crashing)]), "--name", "r")
    printed = cli("eval", "gate", "r/a", "r/b", "--json", status=4)
    assert printed.json["coverage"] == 0.5 and "no verdict on" in printed.err
