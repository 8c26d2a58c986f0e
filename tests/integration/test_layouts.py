"""Files that the eval tools themselves write or run, imported with no option."""

import importlib.util
import json
import sys

import pytest

from tests.integration import eval_tools
from tests.support import unavailable

pytestmark = pytest.mark.integration

TABLE = '''\
body,__expected1,__expected2,__threshold,__metadata:lang
Paris,Paris,,,fr
paris!,Paris,,,
Note: 5,Note: 5,,,
"a, b","contains-any: x, ""a, b""",,,
a b,"contains-any: x, ""a, b""",,,
Hello World,icontains: WORLD,not-contains: hello,,
Hello world,icontains: WORLD,not-contains: Hello,,
half,contains: half,contains: whole,0.5,
neither,contains: half,contains: whole,0.5,
"{""a"": 1}",is-json,starts-with: {,,
not json,is-json,,,
kitten,levenshtein(2): mitten,regex: ^k,,
echo,equals: {{body}},,,
unchecked,,,,
'''
CONFIG = """\
prompts: ['{{body}}']
providers: [echo]
shared: {short: {type: not-regex, value: '.{9}'}}
defaultTest:
  assert: [{type: not-icontains, value: sorry}]
tests:
  - vars: {body: [Yes, Sorry, '007']}
  - vars: {body: Sorry again}
    options: {disableDefaultAsserts: true}
    assert: [{type: contains-all, value: [Sorry, '{{body}}']}]
  - vars: {body: [brief, far too long]}
    assert: [{$ref: '#/shared/short'}]
  - vars: {body: [red, blue]}
    threshold: 0.7
    assert: [{type: equals, value: red, weight: 3}, {type: equals, value: blue}]
"""
SAVE_GOLDENS = """
from deepeval.dataset import ConversationalGolden, EvaluationDataset, Golden
from deepeval.test_case import ToolCall, Turn

single = [
    Golden(
        input=f"q{n}", expected_output="a", context=["c, 1", "c2"], retrieval_context=["r1", "r2"],
        expected_tools=[ToolCall(name="f", input_parameters={"x": n})],
    )
    for n in range(2)
]
talks = [
    ConversationalGolden(
        scenario=f"s{n}", expected_outcome="o", context=["c"], turns=[Turn(role="user", content=f"u{n}")]
    )
    for n in range(2)
]
for name, goldens in (("single", single), ("talks", talks)):
    for kind in ("json", "jsonl", "csv"):
        EvaluationDataset(goldens=goldens).save_as(kind, ".", name)
"""


def verdicts(results):
    rows = json.loads(results.read_text())["results"]["results"]
    return {"".join(row["vars"]["body"]): row["success"] for row in rows}


@pytest.mark.parametrize(
    ("name", "text"), [("tests.csv", TABLE), ("promptfooconfig.yaml", CONFIG)], ids=["csv", "yaml"]
)
def test_promptfoos_own_file_and_its_export_get_the_same_verdicts(bench, cli, tmp_path, name, text):
    (bench.root / name).write_text(text)
    config = bench.root / "promptfooconfig.yaml"
    if not config.exists():
        config.write_text("prompts: ['{{body}}']\nproviders: [echo]\ntests: file://tests.csv\n")
    command = [eval_tools.find_promptfoo(), "eval", "--config", config, "--output", tmp_path / "own.json", "--no-cache"]
    eval_tools.run_offline(command, tmp_path, codes=(100,))
    cli("import", name, "--dataset", "d", "--format", "full")
    cli("export", "d", "--format", "promptfoo", "--out", "out/dev.jsonl")
    [exported] = eval_tools.run_promptfoo(bench.root / "out", tmp_path / "results")
    own = verdicts(tmp_path / "own.json")
    # Promptfoo passes a test without assertions, and the export gives it no verdict.
    assert verdicts(exported) == {body: passed and body != "unchecked" for body, passed in own.items()}
    assert set(verdicts(exported).values()) == {True, False}


def test_deepeval_loads_its_own_goldens_back_as_it_saved_them(bench, cli, tmp_path):
    if not importlib.util.find_spec("deepeval"):
        unavailable("DeepEval is not installed")
    eval_tools.run_offline([sys.executable, "-c", SAVE_GOLDENS], bench.root)
    for name in ("single", "talks"):
        for kind in ("json", "jsonl", "csv"):
            cli("import", f"{name}.{kind}", "--dataset", f"{name}-{kind}", "--format", "deepeval")
        contents = [
            {
                id_: (case["input"], case["expected"], case["grading"])
                for id_, case in bench.cases(f"{name}-{kind}").items()
            }
            for kind in ("json", "jsonl", "csv")
        ]
        assert contents[0] == contents[1] == contents[2]

    def loaded(name, key):
        files = eval_tools.load_deepeval(bench.root / "exports" / f"{name}-csv" / "deepeval", tmp_path / name)
        return min((golden for goldens in files.values() for golden in goldens), key=lambda golden: golden[key])

    golden, talk = loaded("single", "input"), loaded("talks", "scenario")
    assert (golden["input"], golden["context"], golden["retrieval_context"]) == ("q0", ["c, 1", "c2"], ["r1", "r2"])
    assert [(call["name"], call["input_parameters"]) for call in golden["expected_tools"]] == [("f", {"x": 0})]
    assert (talk["scenario"], talk["expected_outcome"], talk["context"]) == ("s0", "o", ["c"])
    assert [turn["content"] for turn in talk["turns"]] == ["u0"]
