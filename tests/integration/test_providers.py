"""Replies are read as each tool's own providers hand them over, and every judge gets the same facts."""

import json
import sys
from pathlib import Path

import pytest

from caseline.core.base import cells
from caseline.core.model.checks import prompts
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy
from caseline.core.settings.reading import Limits
from caseline.evals import results
from caseline.evals.exports.formats import FORMATS
from tests.conformance import ENV
from tests.evals.exports.test_formats import TOOLS, case, frame
from tests.integration import eval_tools
from tests.integration.stand_ins import GOOD

pytestmark = pytest.mark.integration

SHAPE = Shape(("messages", "tools"), tools="tools")
FIND = {
    "functionDeclarations": [
        {"name": "find", "parameters": {"type": "OBJECT", "properties": {"q": {"type": "INTEGER"}}}}
    ]
}
CALLS = [("find", {"q": 1}), ("find", {"q": 2})]
HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Look."},
    {"role": "model", "parts": [{"functionCall": {"name": "find", "args": {"q": 0}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": {"found": "nothing"}}}]},
    {"role": "assistant", "content": "There is nothing."},
]
THOUGHT = "Is it Paris?\n\nOr Lyon?"
# What a case is graded by, what the model replies, and the verdict.
SCENES = {
    "exact": ({"assertions": [{"type": "equals", "value": "Paris"}]}, {"text": "Paris"}, True),
    "only-thought": ({"assertions": [{"type": "icontains", "value": "Paris"}]}, {"text": "Nice"}, False),
    "paragraphs": ({"assertions": [{"type": "contains-all", "value": ["A", "Z"]}]}, {"text": "A\n\nZ"}, True),
    "two-calls": ({"expected_tools": [{"name": n, "arguments": q} for n, q in CALLS]}, {"calls": CALLS}, True),
    "unwanted-call": ({"expected_tools": []}, {"calls": CALLS[:1]}, False),
    "no-call": ({"expected_tools": []}, {}, True),
    "history": ({"assertions": [{"type": "answer", "value": "Paris"}]}, {"text": "It is Paris."}, True),
    "outage": ({"assertions": [{"type": "not-icontains", "value": "Paris"}]}, {"down": True}, None),
}
RESULT_OF_A_CALL = {
    "chat": '"role": "tool"',
    "responses": '"type": "function_call_output"',
    "anthropic": '"type": "tool_result"',
    "gemini": '"functionResponse": {',
    "bedrock": '"toolResult": {',
}


def export(tool, rows, shape, folder, **policy):
    cases = FORMATS[tool].prepare(frame(rows), shape, Policy(**{"default": "answer"} | policy))
    return eval_tools.write_export(tool, {"test.jsonl": (cases, shape)}, folder / "export")


def verdicts(file):
    return {trial.case_id: trial.passed for trial in results.read(file, Limits()).trials}


@pytest.mark.parametrize("tool", TOOLS)
def test_each_providers_reply_gets_the_right_verdict(tool, tmp_path):
    rows, script = [], []
    for name, (grading, reply, _) in SCENES.items():
        chat = [*HISTORY * (name == "history"), {"role": "user", "content": f"Scene {name}."}]
        rows.append(case(chat, [FIND], id=name, shape=SHAPE, expected=None, grading=cells.dumps(grading)))
        script.append({"when": f"Scene {name}.", "thought": THOUGHT, "text": "One moment.", **reply})
    runner = eval_tools.runner_in(tool, export(tool, rows, SHAPE, tmp_path))
    (tmp_path / "script.json").write_text(json.dumps(script))
    command = [sys.executable, Path(__file__).with_name("provider_mocks.py"), tool, runner, tmp_path / "script.json"]
    eval_tools.run_offline([*command, *([eval_tools.find_promptfoo()] if tool == "promptfoo" else [])], tmp_path)

    found = {}
    for file in tmp_path.glob("results*.json"):
        for trial in results.read(file, Limits()).trials:
            api = trial.provider if tool == "promptfoo" else file.stem.removeprefix("results-")
            found.setdefault(api, {})[trial.case_id] = trial.passed
    wanted = {name: verdict for name, (_, _, verdict) in SCENES.items() if verdict is not None}
    apis = list(RESULT_OF_A_CALL) if tool == "promptfoo" else ["chat", "responses"]
    assert found == dict.fromkeys(apis, wanted)
    seen = json.loads((tmp_path / "seen.json").read_text())
    for api in apis if tool != "deepeval" else ["chat"]:
        [request] = [text for text in map(json.dumps, seen[api]) if "Scene history" in text]
        assert RESULT_OF_A_CALL[api] in request, api
        assert '"integer"' in request.lower(), api


@pytest.mark.parametrize("tool", TOOLS)
def test_each_judge_gets_the_whole_conversation_the_criterion_and_what_was_retrieved(tool, tmp_path):
    shape = Shape(("messages",))
    held = cells.dumps({"rubric": "Is polite.", "context": ["A stored passage."]})
    chats = {name: [*HISTORY[:2], HISTORY[-1], {"role": "user", "content": f"Scene {name}."}] for name in "ab"}
    rows = [case(chat, id=name, shape=shape, expected="The reference.", grading=held) for name, chat in chats.items()]
    folder = export(tool, rows, shape, tmp_path, grade=("rubric", "factuality", "faithfulness"))
    retrieved = {"output": f"It is {GOOD}.", "retrieval_context": ["A fresh passage."]}
    replies = [
        {"when": "Scene a.", "output": retrieved, "text": json.dumps(retrieved)},
        {"when": "Scene b.", "output": "Half right.", "text": "Half right."},
    ]
    file, seen = eval_tools.run_with_stand_ins(tool, folder, replies, tmp_path / "results")
    assert verdicts(file) == {"a": True, "b": False}
    for name, passage in (("a", "A fresh passage."), ("b", "A stored passage.")):
        asked = [text for text in seen["judge"] if f"Scene {name}." in text]
        assert len(asked) == 3
        assert all("system: Be brief.\n\nuser: Look.\n\nassistant: There is nothing." in text for text in asked)
        for criterion in ("Is polite.", f"{prompts.FACTUAL}The reference.", prompts.FAITHFUL):
            [text] = [text for text in asked if criterion in text]
            assert [one for one in ("A fresh passage.", "A stored passage.") if one in text] == (
                [passage] if criterion == prompts.FAITHFUL else []
            )


@pytest.mark.parametrize("tool", ["promptfoo", "inspect"])
def test_a_model_does_not_judge_itself_by_default(tool, tmp_path):
    rows = [case("Scene a.", id="a", expected=None, grading=cells.dumps({"rubric": "Is polite."}))]
    replies = [{"when": "", "text": f'{GOOD} {{"pass": true}} GRADE: C', "is_own_judge": True}]
    file, _ = eval_tools.run_with_stand_ins(tool, export(tool, rows, Shape(), tmp_path), replies, tmp_path / "results")
    assert verdicts(file) == {}
    assert "judge itself" in str(eval_tools.contents(file))


def test_every_runner_names_the_labels_in_the_same_words(tmp_path):
    labels = ("billing", ENV, "file://note.txt")
    long = "Send a photo within seven days and we will refund it."
    inputs = ["Scene a.", [{"role": "user", "content": "Scene b."}], "Scene c."]
    rows = [case(given, id=f"c{n}", expected=long if n == 2 else "billing") for n, given in enumerate(inputs)]
    replies = [{"when": "Scene c.", "text": GOOD}, {"when": "Scene", "text": "I would file this under **Billing**."}]
    ending = prompts.instruction([{"type": "answer", "labels": labels}])
    assert all(f"\n- {label}" in ending for label in labels)
    for tool in TOOLS:
        folder = export(tool, rows, Shape(), tmp_path / tool, labels=labels)
        file, seen = eval_tools.run_with_stand_ins(tool, folder, replies, tmp_path / tool / "results")
        assert verdicts(file) == {"c0": True, "c1": True, "c2": True}, tool
        asked = sorted(request["prompt"] for request in seen["model"])
        assert asked == [f"Scene a.\n\n{ending}", f"Scene b.\n\n{ending}", "Scene c."], tool


def test_a_promptfoo_file_runs_alone_and_in_part(tmp_path):
    rows = [
        case(text, id=f"c{n}", expected="Paris", metadata={"n": n}) for n, text in enumerate(["Paris!", "paris", "no"])
    ]
    folder = export("promptfoo", rows, Shape(), tmp_path)
    (tmp_path / "own.yaml").write_text("{prompts: ['{{input}}'], providers: [echo], tests: 'file://export/test.jsonl'}")
    (folder / "edited.yaml").write_text(
        (folder / "test.promptfooconfig.yaml").read_text().replace("raw: |", "raw: '{{input}}'\n    display: |")
    )

    def run(config, *options):
        command = [eval_tools.find_promptfoo(), "eval", "--config", config, "--output", "out.json", "--no-write"]
        eval_tools.run_offline([*command, *options], tmp_path, codes=(0, 100))
        return verdicts(tmp_path / "out.json")

    assert run("own.yaml") == {"c0": True, "c1": True, "c2": False}
    assert run(folder / "edited.yaml", "--filter-metadata", "n=1") == {"c1": True}
    assert run("own.yaml", "--filter-metadata", "n=1") == {}
