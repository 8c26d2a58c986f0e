"""Files of the Hugging Face Hub, on a stand-in for its two routes."""

import json
from urllib.parse import unquote

import pytest

from tests.fake_http import serving
from tests.workbench import WITH_ID, table

FIRST, SECOND = "a" * 40, "b" * 40


@pytest.fixture
def hub(monkeypatch):
    """`main` is at FIRST. The files lie on a second host, which notes the credentials that it is sent."""
    commits = {
        FIRST: {"data/one.jsonl": table(3), "data/two.jsonl": table(2, start=3), "README.md": []},
        SECOND: {"data/one.jsonl": table(3), "data/two.jsonl": table(3, start=3)},
    }
    state = {"main": FIRST, "credentials": []}

    def content(request):
        state["credentials"].append(request.headers["Authorization"])
        _, commit, path = request.path.split("/", 2)
        return 200, {}, "".join(json.dumps(row) + "\n" for row in commits[commit][path]).encode()

    def answer(request):
        if request.headers["Authorization"] != "Bearer dummy":
            return 401, {}, b"{}"
        if request.path.startswith("/datasets/org/set/resolve/"):
            return 302, {"Location": f"{files}/{request.path.split('/', 5)[5]}"}, b""
        revision = unquote(request.path.removeprefix("/api/datasets/org/set/revision/"))
        if (commit := state.get(revision, revision)) not in commits:
            return 404, {}, b"{}"
        return 200, {}, json.dumps({"sha": commit, "siblings": [{"rfilename": n} for n in commits[commit]]}).encode()

    with serving(content) as files, serving(answer) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("HF_TOKEN", "dummy")
        yield state


def load(bench, location, **options):
    bench.configure(sources=[{"upload": f"hf://datasets/org/{location}", "columns": WITH_ID}])
    return bench.load(**options).errors


def test_a_glob_is_read_at_its_revision_and_the_token_stays_with_the_hub(bench, hub):
    hub["main"] = SECOND
    assert load(bench, f"set@{FIRST}/data/*.jsonl") == []
    assert bench.version() == 5
    assert load(bench, f"set@{SECOND}/data/*.jsonl") == []
    assert bench.version() == 6
    assert set(hub["credentials"]) == {None}


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("set/data/one.jsonl", f"To pin the newest, write hf://datasets/org/set@{FIRST}/data/one.jsonl"),
        ("set@gone/data/one.jsonl", "knows no such dataset and revision"),
        ("set", "Write it as hf://datasets/OWNER/NAME@REVISION/PATH"),
    ],
)
def test_a_wrong_location_names_the_cause_and_removes_nothing(bench, hub, location, cause):
    load(bench, "set@main/data/one.jsonl")
    assert cause in load(bench, location, allow_removal=True)[0]
    assert bench.version() == 3


@pytest.mark.integration
@pytest.mark.needs_store("no token can make a server read the Hub")
def test_an_import_pins_the_newest_commit_and_a_second_one_moves_the_pin(bench, hub, cli):
    command = ("import", "hf://datasets/org/set/data/two.jsonl", "--dataset", "d", "--id", "id", "--input", "q")
    cli(*command, "--output", "a")
    hub["main"] = SECOND
    cli("run")
    assert bench.version() == 2
    cli(*command, "--output", "a")
    assert bench.version() == 3
    assert [source.upload for source in bench.dataset().settings.sources] == [
        f"hf://datasets/org/set@{SECOND}/data/two.jsonl"
    ]
