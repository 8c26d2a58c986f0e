"""What an import saves and asks, and what later loads make of it."""

import shutil

import pytest

from caseline.core.base import hashing
from caseline.core.settings.sources import Column
from caseline.ingest.rows.layouts.choice import Choice
from caseline.ingest.rows.layouts.choosing import Chooser

IMPORT = ("import", "a.csv", "--dataset", "d")
NUMBERED = [{"question": f"q{n}", "choices": ["x", "y", "z"], "answer": 1 + n % 2} for n in range(6)]


@pytest.fixture(autouse=True)
def no_exports(bench):
    for key in ("d", "e"):
        (bench.root / "datasets" / f"{key}.yaml").write_text("exports: []\n")


def saved(bench, key="d"):
    return (bench.root / "datasets" / f"{key}.yaml").read_text()


def content(bench, key):
    fields = ("input", "expected", "grading", "metadata")
    return {id_: [case[field] for field in fields] for id_, case in bench.cases(key).items()}


@pytest.mark.integration
def test_the_choice_is_saved_as_ordinary_settings_and_a_second_import_changes_nothing(bench, cli, files):
    shutil.copy(files / "squad.json", bench.root)
    cli("import", "squad.json", "--dataset", "d")
    text = """\
exports: []
answers: any
sources:
  - upload: squad.json
    records: data.paragraphs.qas
    columns:
      context: [input, context]
      question: input
      answers.text: {role: output, as: answers}
      id: id
"""
    assert saved(bench) == text
    cli("import", "squad.json", "--dataset", "d")
    assert (saved(bench), bench.version()) == (text, 4)


@pytest.mark.integration
def test_where_an_index_starts_is_asked_and_then_kept(bench, cli, terminal):
    bench.write(NUMBERED, "a.jsonl")
    assert "--answer-form from-1" in cli("import", "a.jsonl", "--dataset", "d", status=1).err
    terminal("1", "from-1")
    cli("import", "a.jsonl", "--dataset", "d")
    assert {case["expected"]["answer"] for case in bench.cases().values()} == {"A", "B"}
    bench.write([*NUMBERED, {"question": "new", "choices": ["x", "y", "z"], "answer": 0}], "a.jsonl")
    assert "row 7: the answer, taken as the option's number, counted from 1" in cli("run", "d", status=1).err


@pytest.mark.integration
def test_every_role_has_a_flag(bench, cli):
    row = {"p": "passage", "o": ["x", "y"], "t": [{"name": "f"}], "a": "y", "r": "found", "e": "f", "j": "Kind"}
    bench.write([row | {"q": f"q{n}", "s": "icontains: y"} for n in range(3)], "a.jsonl")
    flags = "--input p --input q --context p --choices o --tools t --output a --retrieval-context r --expected-tools e"
    flags += " --rubric j --assertions s --grade choice --grade rubric"
    shown = cli("preview", "a.jsonl", *flags.split()).out
    assert "`p` is input and context" in shown and "grade: choice, rubric" in shown
    cli("import", "a.jsonl", "--dataset", "d", *flags.split())
    case, snapshot = next(iter(bench.cases().values())), bench.snapshot()
    assert (snapshot.shape.inputs, snapshot.policy.grade) == (("p", "q", "o", "t"), ("choice", "rubric"))
    assert (case["expected"], case["metadata"], len(case["grading"])) == ({"a": "B"}, {}, 5)


def test_code_needs_the_datasets_own_file(bench, cli):
    bench.write([{"body": f"q{n}", "__expected": "javascript: true"} for n in range(3)])
    assert "`allow_code: true`" in cli(*IMPORT, status=1).err
    (bench.root / "datasets" / "d.yaml").write_text("exports: []\nallow_code: true\n")
    cli(*IMPORT)
    (bench.root / "datasets" / "d.yaml").write_text(saved(bench).replace("allow_code: true\n", ""))
    assert "`allow_code: true`" in bench.load().errors[0]


@pytest.mark.integration
def test_single_mode_names_the_way_out(bench, cli):
    bench.write([{"prompt": f"q{n}", "source": "web"} for n in range(6)])
    assert cli(*IMPORT).err.count("--grade none") == 1
    assert bench.snapshot().mode == "single"
    cli(*IMPORT, "--grade", "none")
    assert len(bench.sets()) == 6


def test_a_further_file_does_not_change_how_the_others_are_graded(bench, cli):
    bench.write([{"question": f"q{n}", "answer": [n, 1]} for n in range(3)], "a.jsonl")
    cli("import", "a.jsonl", "--dataset", "d")
    bench.write([{"question": "r", "answer": ["a", "b"]}], "b.jsonl")
    assert "meant for `answers: any`" in cli("import", "b.jsonl", "--dataset", "d", status=1).err
    assert bench.snapshot().policy.answers == "one"


@pytest.mark.integration
def test_a_further_file_may_bring_the_first_lists_of_accepted_answers(bench, cli):
    bench.write([{"question": f"q{n}", "answer": "a"} for n in range(3)])
    cli(*IMPORT)
    bench.write([{"question": "r", "answer": ["a", "b"]}], "b.jsonl")
    cli("import", "b.jsonl", "--dataset", "d")
    assert bench.snapshot().policy.answers == "any"


@pytest.mark.parametrize("name", ["squad.json", "langfuse.jsonl", "promptfoo_several.csv", "mmlu_hf.jsonl"])
def test_a_source_without_roles_is_loaded_as_an_import_would_and_keeps_that_choice(bench, cli, files, name):
    shutil.copy(files / name, bench.root)
    cli("import", name, "--dataset", "e")
    bench.root.joinpath("datasets/d.yaml").unlink()
    bench.configure(sources=[{"upload": name}], exports=[])
    if name == "squad.json":
        assert "meant for `answers: any`" in bench.load().errors[0]
        bench.configure(answers="any")
    assert not bench.load().warnings
    with (bench.root / name).open("a") as file:
        file.write("\n")
    assert not bench.load().errors
    assert content(bench, "d") == content(bench, "e")


def test_roles_that_an_earlier_release_chose_outlast_the_layouts(bench, cli, monkeypatch):
    bench.root.joinpath("datasets/d.yaml").unlink()
    bench.upload([{"body": f"q{n}", "__expected": "icontains: x"} for n in range(3)], {}, exports=[])
    earlier = Choice({"body": Column(role="input"), "__expected": Column(role="output")})
    with monkeypatch.context() as patch:
        patch.setattr(Chooser, "choose", lambda self, read: (earlier, read(self.source)))
        bench.load()
    bench.write([{"body": f"q{n}", "__expected": "icontains: x"} for n in range(4)])
    bench.load()
    cli(*IMPORT)
    bench.write([{"body": "other", "__expected": "icontains: x"}], "b.csv")
    cli("import", "b.csv", "--dataset", "d")
    assert [case["expected"] for case in bench.cases().values()] == [{"__expected": "icontains: x"}] * 5
    assert bench.version() == 5


def test_the_hash_of_roles_is_that_of_the_first_release():
    stored = b'[{"q":{"role":"input","kind":"text","key":null}}]'
    assert hashing.of_values({"q": Column(role="input")}) == hashing.of_bytes(stored)


@pytest.mark.integration
@pytest.mark.parametrize("name", ["mmlu.csv", "agent.jsonl", "squad.json", "promptfoo_several.csv"])
def test_full_records_and_a_dataset_source_lose_nothing(bench, cli, files, name):
    shutil.copy(files / name, bench.root)
    cli("import", name, "--dataset", "d")
    cli("export", "d", "--format", "risicare", "--out", "out/full.jsonl")
    cli("import", "out/full.jsonl", "--dataset", "e")
    original = bench.snapshot()
    bench.configure("f", sources=[{"dataset": "d"}])
    if original.policy.answers == "any":
        assert "meant for `answers: any`" in bench.load("f").errors[0]
        bench.configure("f", answers="any")
    bench.load("f")
    for key in ("e", "f"):
        assert content(bench, key) == content(bench, "d")
        assert bench.snapshot(key).shape == original.shape
    assert bench.snapshot("e").policy == original.policy
