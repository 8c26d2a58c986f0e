"""What the real tools write of several providers, errors and broken graders gives the right runs."""

import json

import pytest

from tests.integration import eval_tools
from tests.workbench import WITH_ID

pytestmark = pytest.mark.integration

IDS = [f"r{n:02}" for n in range(30)]

PROVIDER = """
module.exports = class {
  constructor(options) { this.config = options.config; }
  id() { return "stand-in"; }
  async callApi(prompt) {
    if (Number(prompt.slice(1)) < this.config.right) return {output: prompt, cost: 0.5};
    return this.config.crash ? {error: "down"} : {output: "wrong", cost: 0.5};
  }
};
"""

DEEPEVAL = """
import json
from deepeval import evaluate
from deepeval.dataset.expectations import Expectations
from deepeval.evaluate import AsyncConfig, DisplayConfig
from deepeval.metrics import ExactMatchMetric
from deepeval.models import DeepEvalBaseLLM
from deepeval.test_case import LLMTestCase
from deepeval.test_run import global_test_run_manager

class Judge(DeepEvalBaseLLM):
    def load_model(self):
        return self

    def get_model_name(self):
        return "stand-in"

    def generate(self, prompt, schema=None):
        verdict = {"id": "must[0]", "status": "fail" if "r01" in prompt else "pass", "reason": "", "evidence": ""}
        return json.dumps({"verdicts": [verdict], "reason": "Stand-in."})

    async def a_generate(self, prompt, schema=None):
        return self.generate(prompt)

cases = [
    LLMTestCase(
        name=name, input=name, actual_output=name, expected_output=name, completion_time=1.5, token_cost=0.25,
        expectations=Expectations(must=["Be kind."], model=Judge()),
    )
    for name in ("r00", "r01")
]
display = DisplayConfig(show_indicator=False, print_results=False, inspect_after_run=False)
evaluate(
    cases, [ExactMatchMetric()], hyperparameters={"model": "mine"},
    async_config=AsyncConfig(run_async=False), display_config=display,
)
# What DeepEval does after an upload, for a user who is logged in.
global_test_run_manager.save_final_test_run_link("https://example.com/run")
"""


@pytest.fixture(autouse=True)
def dataset(bench):
    rows = [{"id": id_, "q": id_, "a": id_} for id_ in IDS]
    bench.upload(rows, WITH_ID, grade="contains", split={"test": 1}, exports=["inspect"])
    bench.build()


def test_promptfoo_with_several_providers_errors_and_a_broken_grader(cli, tmp_path):
    def provider(label, **config):
        return {"id": "file://provider.js", "label": label, "config": config}

    tests = [
        {
            "vars": {"q": id_},
            "metadata": {"case_id": id_},
            "assert": [{"type": "equals", "value": id_, "metric": "exact"}],
        }
        for id_ in IDS
    ]
    tests[0]["assert"].append({"type": "llm-rubric", "value": "Is kind.", "provider": provider("judge", crash=True)})
    providers = [provider("good", right=30), provider("bad", right=9), provider("crashing", right=9, crash=True)]
    (tmp_path / "provider.js").write_text(PROVIDER)
    (tmp_path / "config.json").write_text(json.dumps({"prompts": ["{{q}}"], "providers": providers, "tests": tests}))
    command = [eval_tools.find_promptfoo(), "eval", "-c", "config.json", "-o", "results.json", "--no-cache"]
    eval_tools.run_offline(command, tmp_path, codes=(100,))

    runs = cli("eval", "import", "d", tmp_path / "results.json", "--name", "ci", "--json").lines
    assert [(run["name"], run["passed"], run["failed"], run["errors"]) for run in runs] == [
        ("ci/good", 29, 0, 1),
        ("ci/bad", 8, 21, 1),
        ("ci/crashing", 8, 0, 22),
    ]
    assert "8 of 30 cases passed, and 22 have no result." in cli("eval", "show", "ci/crashing").out
    trial = cli("eval", "trials", "ci/good", "--json").lines[0]
    assert (trial["scores"], trial["provider"], trial["prompt"], trial["cost"]) == ({"exact": 1}, "good", "{{q}}", 0.5)
    assert trial["latency_ms"] >= 0
    cli("eval", "gate", "ci/good", "ci/bad", status=3)
    cli("eval", "gate", "ci/good", "ci/crashing", status=4)


def test_deepeval_with_expectations_and_a_link(cli, tmp_path):
    eval_tools._python("deepeval", DEEPEVAL, [], tmp_path)
    refusal = cli("eval", "import", "d", tmp_path / ".deepeval/.latest_test_run.json", status=1).err
    assert ".latest_run_full.json" in refusal
    run = cli("eval", "import", "d", tmp_path / ".deepeval/.latest_run_full.json", "--json").json
    failed, passed = cli("eval", "trials", run["id"], "--json").lines
    assert (failed["case_id"], failed["passed"], passed["passed"]) == ("r01", False, True)
    assert failed["scores"] == {"Exact Match": 1, "Expectations": 0}
    assert (failed["provider"], failed["latency_ms"], failed["cost"]) == ("mine", 1500, 0.25)


def test_inspect_names_its_model_and_scorer(bench, cli, tmp_path):
    [log] = eval_tools.run_inspect(bench.root / "exports/d/inspect", tmp_path / "results")
    cli("eval", "import", "d", log, "--name", "mock")
    found = cli("eval", "show", "mock", "--json").json
    assert (found["provider"], list(found["by_metric"].values())) == ("mockllm/model", [1])
    assert found["median_latency_ms"] > 0
