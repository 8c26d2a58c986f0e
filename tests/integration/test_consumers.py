"""The real tools read what the formats write."""

import json
import re

import pytest

from caseline.core.model.shape import Shape
from tests.evals.exports.test_formats import CHAT, PNG, PNG_PATH, PNG_URI, TOOL_CHAT, case, frame
from tests.integration import eval_tools
from tests.workbench import WITH_ID

pytestmark = pytest.mark.integration

ENV = "{{ env." + eval_tools.CANARY + " }}"
AWKWARD = [
    *("{{ 7*7 }}", ENV, "{{user_message}}", "{{ a b }}", "a{# c #}b", "#}", "{{", "{% raw %}", "{#}"),
    *("file://note.txt", "file://missing.txt", "file://" + ENV + "\n", "package:x:fn", "attachment://a"),
    *("end\n", "two\n\n", "a\u2028b\u2029c\u0085d", "a\r\nb\0c", " padded ", "\\n", "$& $1", "<a>&'\""),
    *('["a","b"]', '{"$ref":"note.txt"}', "007", "7", "²", "e\u0301 🙂", "id~a", "0123456789abcdef" * 4),
]
SPACED = Shape(("user message",), "the answer")
TEXTS = [
    case(text, expected=text, id=text, metadata={"note": text, "$ref": "note.txt"}, shape=SPACED) for text in AWKWARD
] + [
    case("Hi", expected=None, id="pending", shape=SPACED),
    case("Hi", expected="Bye", id="wrong", shape=SPACED, failure_class="tone"),
    case("", id="empty", shape=SPACED),
]

NAMES = ("a b", "a-b", ENV, "{% x %}{# '\"\\ #}", "line\nbreak", "env", "file://note.txt", "a\u2028\x85🙂")
WIDE = Shape(NAMES)
VALUES = ("file://note.txt", "{{a_b}}", "{{a_b_2}}", ENV, "x\n", "", "package:x:fn", "plain")
JOINED = "\n\n".join(f"{name}: {value}" for name, value in zip(NAMES, VALUES, strict=True))
COLUMNS = [case(*VALUES, shape=WIDE)]

PICTURED = Shape((*NAMES, "my photo"), images=("my photo",))
PICTURES = [case(*VALUES, image, id=id, shape=PICTURED) for id, image in [("with", PNG_PATH), ("without", "")]]

FILE_CHAT = [{"role": "user", "content": "file://note.txt"}, {"role": "assistant", "content": ENV}]
CHATS = [case(chat, id=id) for id, chat in [("chat", CHAT), ("file", FILE_CHAT), ("tools", TOOL_CHAT)]]

DATASETS = {
    "texts": (TEXTS, SPACED),
    "columns": (COLUMNS, WIDE),
    "pictures": (PICTURES, PICTURED),
    "chats": (CHATS, Shape()),
    "mixed": ([*CHATS, case(ENV + "\n", id="text")], Shape()),
}


def export(name, datasets, folder):
    """A moved export of these datasets. Python runners do not depend on the shape, so one serves them all."""
    first = folder / "first"
    (first / "images").mkdir(parents=True)
    (first / PNG_PATH).write_bytes(PNG)
    files = {f"{key}.jsonl": (frame(DATASETS[key][0]), DATASETS[key][1]) for key in datasets}
    eval_tools.write_export(name, files, first)
    return first.rename(folder / "moved é")


def promptfoo_results(folder):
    [file] = eval_tools.run_promptfoo(folder, folder.parent / "results")
    rows = json.loads(file.read_bytes())["results"]["results"]
    # The copies under `testCase` and `prompt` hide any text that looks like a key, such as a long hash.
    marks = [row["metadata"] for row in rows]
    ids = [mark.get("case_id") or json.loads(mark["case_id_json"]) for mark in marks]
    return dict(zip(ids, rows, strict=True))


def sent(row):
    return json.loads(row["response"]["raw"])


def user(content):
    return [{"role": "user", "content": content}]


@pytest.mark.parametrize("list_loader", [False, True])
def test_promptfoo_takes_awkward_text_unchanged(tmp_path, list_loader):
    folder = export("promptfoo", ["texts"], tmp_path)
    if list_loader:
        config = folder / "texts.promptfooconfig.yaml"
        config.write_text(config.read_text().replace("tests: ", "tests:\n  - "))
    rows = promptfoo_results(folder)
    assert [sent(rows[text]) for text in AWKWARD] == [user(text) for text in AWKWARD]
    # The provider repeats the input, so `equals` passes only where the answer is unchanged too.
    assert {id for id, row in rows.items() if not row["success"]} == {"wrong", "empty"}
    assert rows["pending"]["metadata"]["pending"] is True


@pytest.mark.parametrize("grade", [[], ["none"]])
def test_promptfoo_passes_no_case_that_nothing_grades(bench, cli, tmp_path, grade):
    bench.upload([{"id": "set", "q": "One?", "a": "1"}, {"id": "open", "q": "Two?", "a": ""}], WITH_ID, grade=grade)
    bench.load()
    cli("export", "d", "--format", "promptfoo", "--cases", "all", "--out", tmp_path / "out/dev.jsonl")
    row = promptfoo_results(tmp_path / "out")["open"]
    assert not row["success"]
    assert "has no grader" in row["gradingResult"]["reason"]

    config = eval_tools.runner_in("promptfoo", tmp_path / "out")
    own = "defaultTest: {assert: [{type: contains, value: Two}]}"
    config.write_text(re.sub("(?m)^defaultTest: .*", own, config.read_text()))
    assert promptfoo_results(tmp_path / "out")["open"]["success"]


def test_promptfoo_prints_column_names_as_text(tmp_path):
    assert sent(promptfoo_results(export("promptfoo", ["columns"], tmp_path))["c1"]) == user(JOINED)


def test_promptfoo_sends_images(tmp_path):
    rows = promptfoo_results(export("promptfoo", ["pictures"], tmp_path))
    parts = [{"type": "text", "text": JOINED}, {"type": "image_url", "image_url": {"url": PNG_URI}}]
    assert (sent(rows["with"]), sent(rows["without"])) == (user(parts), user(JOINED))


def test_promptfoo_sends_chats_as_chats(tmp_path):
    rows = promptfoo_results(export("promptfoo", ["mixed"], tmp_path))
    opening, question, call, result = TOOL_CHAT
    usual_form = [opening | {"role": "system"}, question, call | {"content": ""}, result]
    wanted = {"chat": CHAT, "file": FILE_CHAT, "tools": usual_form, "text": user(ENV + "\n")}
    assert {id: sent(row) for id, row in rows.items()} == wanted


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    files = eval_tools.run_inspect(export("inspect", DATASETS, folder), folder / "results")
    from inspect_ai.log import read_eval_log

    logs = [read_eval_log(file, resolve_attachments=True) for file in files]
    return {log.eval.task: {sample.metadata["case_id"]: sample for sample in log.samples} for log in logs}


def test_inspect_takes_awkward_text_unchanged(samples):
    found = [samples["texts"][text] for text in AWKWARD]
    assert [(s.messages[0].content, s.target, s.metadata["note"]) for s in found] == [(t,) * 3 for t in AWKWARD]
    assert {sample.scores["graders"].value for sample in found} == {"C"}
    assert samples["texts"]["wrong"].scores["graders"].value == "I"
    assert samples["texts"]["pending"].metadata["pending"] is True
    assert samples["columns"]["c1"].messages[0].content == JOINED


def test_inspect_sends_images(samples):
    text, image = samples["pictures"]["with"].messages[0].content
    assert (text.text, image.image) == (JOINED, PNG_URI)


def test_inspect_sends_chats_as_chats(samples):
    messages = samples["mixed"]["chat"].messages[:-1]
    assert [{"role": message.role, "content": message.content} for message in messages] == CHAT
    _, _, called, result, _ = samples["mixed"]["tools"].messages
    assert (called.tool_calls[0].arguments, result.role, result.text) == ({"city": "Oslo"}, "tool", "rain")


@pytest.fixture(scope="module")
def goldens(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deepeval")
    files = eval_tools.load_deepeval(export("deepeval", DATASETS, folder), folder / "results")
    return {file.removesuffix(".jsonl"): {g["name"]: g for g in found} for file, found in files.items()}


def test_deepeval_takes_awkward_text_unchanged(goldens):
    found = [goldens["texts"][text] for text in AWKWARD]
    triples = [(g["input"], g["expected_output"], g["additional_metadata"]["note"]) for g in found]
    assert triples == [(text,) * 3 for text in AWKWARD]
    assert goldens["columns"]["c1"]["input"] == JOINED


def test_deepeval_finds_images(goldens):
    found = [(golden["multimodal"], golden["images"]) for golden in goldens["pictures"].values()]
    assert found == [(True, [PNG_URI]), (False, [])]


def test_deepeval_loads_chats_alone_and_among_text(goldens):
    turns = goldens["chats"]["file"]["turns"]
    assert [{"role": turn["role"], "content": turn["content"]} for turn in turns] == FILE_CHAT
    assert goldens["chats"]["tools"]["context"] == ["system: Use tools.", "tool: rain"]
    assert goldens["mixed"]["file"]["input"] == f"user: file://note.txt\n\nassistant: {ENV}"


def test_deepeval_results_name_their_cases(tmp_path):
    [file] = eval_tools.run_deepeval(export("deepeval", ["texts"], tmp_path), tmp_path / "results")
    passed = {row["name"]: row["success"] for row in json.loads(file.read_bytes())["testCases"]}
    assert passed == dict.fromkeys(AWKWARD, True) | dict.fromkeys(["pending", "wrong", "empty"], False)
