"""Each kind of eval goes from its file to the real tools through the runner alone, and its results come back."""

import json
import re
import sys
from datetime import UTC, datetime

import pytest

import caseline
from caseline.curation.editor import Edit
from caseline.operations.steps.runner import InProcess
from pipelines.executor import Dagster
from tests.evals.exports.test_formats import TOOLS
from tests.ingest.traces import scenarios
from tests.ingest.traces.making import append, source
from tests.integration import eval_tools
from tests.integration.stand_ins import GOOD

pytestmark = pytest.mark.integration


@pytest.fixture
def imported(bench, cli, monkeypatch):
    """Imports a file as `d`, and returns its cases."""
    monkeypatch.setattr(Dagster, "execute", InProcess.execute)

    def load(path, *options):
        cli("import", path, "--dataset", "d", *options)
        return caseline.open(bench.root).dataset("d").cases()

    return load


@pytest.fixture
def export(cli, tmp_path):
    def write(tool):
        cli("export", "d", "--format", tool, "--split", "all", "--out", tmp_path / tool / "export/cases.jsonl")
        return tmp_path / tool / "export"

    return write


@pytest.fixture
def evaluate(cli, export):
    """Runs `d` in a tool and imports the results. Returns each case's verdict, and what the stand-ins were sent."""

    def run(tool, replies):
        folder = export(tool)
        file, seen = eval_tools.run_with_stand_ins(tool, folder, replies, folder.parent / "results")
        found = cli("eval", "import", "d", file, "--json").json
        trials = cli("eval", "trials", found["id"], "--json").lines
        assert found["no_result"] == 0
        return {trial["case_id"]: trial["passed"] for trial in trials}, seen

    return run


def prompts(seen):
    return "\n".join(request["prompt"] for request in seen["model"])


def test_a_rag_set_is_judged_by_its_passages_and_its_answer(shared, imported, evaluate):
    cases = imported(shared / "layouts/rag.jsonl", "--yes", "--grade", "faithfulness", "--grade", "factuality")
    wanted = {case.id: number % 2 == 0 for number, case in enumerate(cases)}
    replies = [
        {"when": case.input["question"], "text": f"A {GOOD} reply." if wanted[case.id] else "No."} for case in cases
    ]
    for tool in TOOLS:
        verdicts, seen = evaluate(tool, replies)
        assert verdicts == wanted, tool
        for case in cases:
            passage = case.graders[0]["passages"][1]
            assert any(passage in prompt for prompt in seen["judge"]), tool
            assert any(
                f"Reference answer:\n{case.answer}" in prompt.replace("\\n", "\n") for prompt in seen["judge"]
            ), tool
            assert passage in prompts(seen), tool


def test_an_agent_set_offers_its_tools_and_grades_calls_and_answer(shared, imported, evaluate):
    cases = imported(shared / "layouts/agent.jsonl")
    replies = [
        {"when": f"where is order {n}?", "text": f"Order {n} shipped", "calls": [("get_order", {"id": n})]}
        for n in range(7)
    ]
    replies[1]["text"] = "Order 1 is lost"
    replies[2]["calls"] = [("get_order", {"id": 3})]
    replies[3]["calls"] = []
    for tool in TOOLS:
        verdicts, seen = evaluate(tool, replies)
        assert verdicts == {f"a{n}": n not in (1, 2, 3) for n in range(len(cases))}, tool
        for request in seen["model"]:
            [function] = [offered["function"] for offered in request["tools"]]
            assert (function["name"], function["parameters"]["properties"]) == (
                "get_order",
                {"id": {"type": "integer"}},
            )
            assert request["prompt"].startswith("You are support\nhi\nHello\nwhere is order"), tool
            assert "look up" not in request["prompt"], tool


def test_traced_conversations_run_with_their_history(bench, evaluate):
    spans = map(scenarios.as_otlp, scenarios.placed(datetime.now(UTC)))
    append(bench, json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}))
    bench.configure(sources=[source(take=["tools", "calls"])], ordered_calls=True, extra_calls=True)
    bench.load()
    names = ("a session's second turn", "an agent that repeats a call", "an image")
    session, agent, image = (f"t{scenarios.trace_id(name)}" for name in names)
    edits = [
        Edit(session, use_evidence=True),
        Edit(image, use_evidence=True),
        Edit(agent, use_evidence=["tools", "calls"]),
    ]
    bench.editor().edit(edits)
    calls = [("tides", {"port": port}) for port in ("Hull", "Oban", "Leith", "Hull")]
    replies = [{"when": "Noon. Book?", "text": "Booked."}, {"when": scenarios.Q, "text": "Never.", "calls": calls}]
    replies.append({"when": "", "text": "I see a boat."})
    for tool in TOOLS:
        verdicts, seen = evaluate(tool, replies)
        assert verdicts == {session: True, agent: True, image: False}, tool
        assert re.search(r"(?s)Be brief.*high water.*12:00.*Noon. Book\?.*Yes", prompts(seen)), tool


def test_a_multiple_choice_set_asks_the_same_question_in_each_tool(shared, imported, evaluate):
    cases = imported(shared / "layouts/mmlu.csv")
    replies = [{"when": case.input["question"], "text": "I add them.\nANSWER: B"} for case in cases]
    asked = []
    for tool in TOOLS:
        verdicts, seen = evaluate(tool, replies)
        assert verdicts == {case.id: case.input["question"] in ("What is 1+1?", "What is 5+5?") for case in cases}, tool
        asked.append(sorted(request["prompt"] for request in seen["model"]))
    assert asked[0] == asked[1] == asked[2]
    assert asked[0][1].startswith("What is 1+1?\n\nA) 3\nB) 2\nC) 4\nD) 5\n\n")


def test_a_rubric_set_has_no_answers_and_is_judged_in_full(shared, imported, evaluate):
    cases = imported(shared / "layouts/rubric.jsonl")
    wanted = {case.id: number % 3 > 0 for number, case in enumerate(cases)}
    replies = [
        {"when": case.input["prompt"], "text": f"A {GOOD} poem." if wanted[case.id] else "No."} for case in cases
    ]
    for tool in TOOLS:
        verdicts, seen = evaluate(tool, replies)
        assert verdicts == wanted and len(wanted) == 7, tool
        assert all(case.grading["rubric"] in "".join(seen["judge"]) for case in cases), tool
        assert "Mentions" not in prompts(seen), tool


PROMPTFOO_CSV = """\
input,__expected1,__expected2,__metadata:lang
one,icontains:ANCHOR,not-contains: sea,de
two,"contains-any:x, y",starts-with:It,en
three,plain text,,de
four,regex:^\\d+$,levenshtein(1):42,en
five,is-json,contains:{{input}},en
six,llm-rubric: is polite,,en
"""
PROMPTFOO_OUTPUTS = [
    {"one": "An anchor", "two": "It is x", "three": "plain text", "four": "43", "five": '"five"', "six": GOOD},
    {
        "one": "A sea anchor",
        "two": "It is z",
        "three": "plain text\n",
        "four": "4000",
        "five": '"{{input}}"',
        "six": "No",
    },
]


def test_promptfoos_own_file_passes_and_fails_as_the_original(imported, export, tmp_path):
    """Each test runs twice, with an output that passes and one that fails."""
    header, *rows = PROMPTFOO_CSV.splitlines()
    source = tmp_path / "source"
    source.mkdir()
    (source / "tests.csv").write_text(
        "\n".join([f"turn,{header}", *(f"turn {n},{row}" for n in (0, 1) for row in rows)])
    )
    (source / "config.yaml").write_text(
        json.dumps(
            {"prompts": ["turn: {{turn}}\n\ninput: {{input}}"], "tests": "file://tests.csv", "providers": ["echo"]}
        )
    )
    replies = [
        {"when": f"turn: turn {n}\n\ninput: {name}", "text": text}
        for n, outputs in enumerate(PROMPTFOO_OUTPUTS)
        for name, text in outputs.items()
    ]

    def verdicts(folder):
        file, _ = eval_tools.run_with_stand_ins("promptfoo", folder, replies, folder / "results")
        rows = json.loads(file.read_bytes())["results"]["results"]
        return {(row["vars"]["turn"], row["vars"]["input"]): row["success"] for row in rows}

    imported(source / "tests.csv")
    folder = export("promptfoo")
    wanted = {(f"turn {n}", name): n == 0 for n in (0, 1) for name in PROMPTFOO_OUTPUTS[0]}
    assert verdicts(source) == verdicts(folder) == wanted

    options = ["--filter-metadata", "lang=de", "--output", "de.json", "--grader", "echo", "--no-write"]
    command = [eval_tools.find_promptfoo(), "eval", "--config", next(folder.glob("*.yaml")), *options]
    eval_tools.run_offline(command, tmp_path, codes=(100,))
    filtered = json.loads((tmp_path / "de.json").read_bytes())["results"]["results"]
    assert sorted(row["vars"]["input"] for row in filtered) == ["one", "one", "three", "three"]


_INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import choice
from inspect_ai.solver import multiple_choice

@task
def own():
    return Task(dataset=json_dataset({file!r}), solver=multiple_choice(), scorer=choice())
"""


def test_inspects_own_file_scores_as_the_original(shared, imported, export, tmp_path):
    from inspect_ai.log import read_eval_log

    path = shared / "layouts/inspect_choices.jsonl"
    questions = [json.loads(line)["input"] for line in path.read_text().splitlines()]
    texts = ["ANSWER: B", "Hm.\nAnswer: b.", "ANSWER: **B**", "ANSWER: A", "ANSWER: B, C", "No idea"]
    replies = [{"when": question, "text": text} for question, text in zip(questions, texts, strict=True)]

    def scores(name, folder=None, data=None):
        if data:
            folder = tmp_path / name
            folder.mkdir()
            (folder / "own_task.py").write_text(_INSPECT_TASK.format(file=str(data)))
        file, _ = eval_tools.run_with_stand_ins("inspect", folder, replies, tmp_path / f"{name} results")
        samples = read_eval_log(file, format="eval").samples
        return {sample.input: next(iter(sample.scores.values())).value for sample in samples}

    imported(path)
    folder = export("inspect")
    wanted = dict(zip(questions, "CCCIII", strict=True))
    assert scores("original", data=path) == scores("lines", data=folder / "cases.jsonl") == wanted
    assert scores("runner", folder) == wanted


_LOAD_BOTH = """
import json, runpy, sys
from deepeval.dataset import EvaluationDataset

def described(dataset, fields):
    return sorted(golden.model_dump_json(include=set(fields.split())) for golden in dataset.goldens)

original = EvaluationDataset()
original.add_goldens_from_json_file(sys.argv[1])
exported = runpy.run_path(sys.argv[2])["load"]("cases.jsonl")
assert original.goldens and described(original, sys.argv[3]) == described(exported, sys.argv[3]), exported.goldens
"""
_SCENARIOS = [
    {
        "scenario": f"A refund of {n} euros",
        "expected_outcome": "It is paid",
        "user_description": "Cross",
        "context": ["Rules"],
    }
    for n in range(3)
]


@pytest.mark.parametrize("goldens", [None, _SCENARIOS], ids=["goldens", "conversations"])
def test_deepevals_own_file_loads_as_the_original(shared, imported, export, tmp_path, goldens):
    path = shared / "layouts/goldens.json"
    if goldens:
        path = tmp_path / "conversations.json"
        path.write_text(json.dumps(goldens))
    imported(path)
    fields = " ".join(json.loads(path.read_text())[0])
    runner = next(export("deepeval").glob("*_goldens.py"))
    eval_tools.run_offline([sys.executable, "-c", _LOAD_BOTH, path, runner, fields], tmp_path)


_BOT = """
def answer(messages):
    number = int(messages[0]["content"].splitlines()[0][-2])
    return f"City {number} Town" if 9 // number > 2 else "No idea"
"""


def test_the_deepeval_runner_is_a_command_and_outlives_a_failing_model(shared, imported, export, cli, tmp_path):
    imported(shared / "layouts/accepted.jsonl")
    (tmp_path / "bot.py").write_text(_BOT)
    runner = next(export("deepeval").glob("*_goldens.py"))
    eval_tools.run_offline([sys.executable, runner, "bot:answer"], tmp_path, codes=(1,))
    run = cli("eval", "import", "d", tmp_path / ".deepeval/.latest_test_run.json", "--json").json
    assert [run[key] for key in ("passed", "failed", "no_result")] == [3, 2, 1]


def test_gsm8k_passes_on_its_own_solutions_and_fails_with_another_last_number(shared, imported, bench):
    assert len(imported(shared / "data/gsm8k/test.jsonl", "--grade", "number")) == 1319

    def passed(solve):
        with caseline.run("d", "all", project=bench.root) as run:
            for case in run.cases:
                run.record(case, solve(case.answer))
        return run.scores["passed"], run.scores["failed"]

    assert passed(str) == (1319, 0)
    assert passed(lambda solution: re.sub(r"\d$", lambda digit: str((int(digit[0]) + 1) % 10), solution)) == (0, 1319)
