"""What the gate needs to know of an eval, as the real tools save it."""

import json
import sys

import pytest

from tests.integration import eval_tools
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration


@pytest.fixture
def export(bench, cli, tmp_path):
    """Writes four cases that need a judge, in one tool's format."""

    def write(tool):
        bench.upload(table(4), WITH_ID, grade="factuality", exports=[])
        bench.load()
        (tmp_path / "export").mkdir()
        cli("export", "d", "--format", tool, "--split", "dev", "--out", tmp_path / "export/dev.jsonl")
        return tmp_path / "export"

    return write


def judged(tool, export, results):
    return eval_tools.run_with_stand_ins(tool, export, [{"when": "", "text": "It is well-founded."}], results)[0]


def imported(cli, *files):
    """The one run that some files make together."""
    runs = [cli("eval", "import", "d", file, "--json").json for file in files]
    assert len({run["id"] for run in runs}) == 1
    return runs[0]


def test_promptfoo_names_its_judge(cli, export, tmp_path):
    run = imported(cli, judged("promptfoo", export("promptfoo"), tmp_path / "results"))
    assert (run["passed"], run["judges"]) == (4, ["openai:chat:judge"])


def test_inspect_names_its_judge_and_its_two_formats_are_one_run(cli, export, tmp_path):
    results = tmp_path / "results"
    log = judged("inspect", export("inspect"), results).rename(results / "log.eval")
    eval_tools.run_offline(["inspect", "log", "convert", log, "--to", "json", "--output-dir", "as_json"], results)
    run = imported(cli, log, results / "as_json/log.json")
    assert (run["passed"], run["judges"]) == (4, ["mockllm/judge"])


def test_deepeval_names_its_judge_and_a_runner_that_fails_leaves_no_results(cli, export, tmp_path):
    results, folder = tmp_path / "results", export("deepeval")
    saved = judged("deepeval", folder, results)
    latest = results / ".deepeval/.latest_run_full.json"
    run = imported(cli, saved, latest)
    assert (run["passed"], run["judges"]) == (4, ["stand-in"])
    [runner] = folder.glob("*_goldens.py")
    eval_tools.run_offline([sys.executable, runner, "no_such_module:reply"], results, codes=(2,))
    assert not latest.exists()


def test_a_promptfoo_judge_that_is_down_gives_no_result_in_either_format(bench, cli, tmp_path):
    bench.upload(table(3), WITH_ID, exports=[])
    bench.load()
    down = "module.exports = class { id() { return 'down'; } async callApi() { return {error: 'API error: 503'}; } };"
    (tmp_path / "down.cjs").write_text(down)
    assertions = [{"type": "context-faithfulness"}, {"type": "llm-rubric", "value": "Kind"}, {"type": "is-json"}]
    tests = [
        {"vars": {"query": f"question {n}", "context": "A passage."}, "assert": [one], "metadata": {"case_id": f"r{n}"}}
        for n, one in enumerate(assertions)
    ]
    config = {"prompts": ["{{query}}"], "providers": ["echo"], "tests": tests}
    (tmp_path / "config.json").write_text(json.dumps(config))
    command = [eval_tools.find_promptfoo(), "eval", "-c", "config.json", "--grader", "file://down.cjs", "--no-cache"]
    eval_tools.run_offline([*command, "-o", "out.json", "out.jsonl"], tmp_path, codes=(100,))
    run = imported(cli, tmp_path / "out.json", tmp_path / "out.jsonl")
    assert (run["failed"], run["no_result"]) == (1, 2)
