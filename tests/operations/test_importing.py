"""The one import operation, as a caller on another machine meets it."""

from dataclasses import replace

import msgspec
import pytest

import caseline
from caseline.core.base.access import Actor
from caseline.core.base.errors import NotAllowedError, NotFoundError, OpenQuestionError, SettingsError
from caseline.operations import importing, staging
from caseline.operations.caller import Caller
from caseline.operations.import_request import ImportRequest
from caseline.operations.staging import FileRef

ROWS = b"question,answer\nOne?,1\nTwo?,2\nThree?,3\n"


@pytest.fixture
def remote(bench, cli):
    cli("init")
    return lambda role="member", name="ann": Caller(bench.project, Actor(name, role))


def upload(caller, content=ROWS):
    return FileRef(staged=staging.stage(caller, "t.csv", len(content), [content[:5], content[5:]]))


def answers(bench):
    return sorted(case.answer for case in caseline.open(bench.root).dataset("d").cases())


@pytest.mark.integration
def test_uploading_a_file_again_replaces_it(remote, bench):
    request = ImportRequest.of("d", {"input": "question", "output": "answer"})
    request = msgspec.json.decode(msgspec.json.encode(request), type=ImportRequest)
    importing.import_file(remote(), upload(remote()), request)
    importing.import_file(remote(), upload(remote(), ROWS.replace(b",3", b",4")), request)
    assert answers(bench) == ["1", "2", "4"]
    assert len(list(bench.root.glob("uploads/d/*/t.csv"))) == 1
    assert not list(bench.root.glob(".caseline/staged/*"))


@pytest.mark.integration
def test_a_question_keeps_the_file_for_the_reply(remote, bench):
    file, request = upload(remote(), b"left,right\nOne?,1\nTwo?,2\n"), ImportRequest(key="d")
    with pytest.raises(OpenQuestionError, match=r"caseline import t\.csv --dataset d") as raised:
        importing.import_file(remote(), file, request)
    assert not list(bench.root.glob("uploads/*"))
    importing.import_file(
        remote(), file, replace(request, replies=request.replies.including(raised.value.question, "yes"))
    )
    assert answers(bench) == ["1", "2"]


def test_not_even_an_owner_makes_a_server_read_a_path(remote, bench):
    (bench.root / "t.csv").write_bytes(ROWS)
    with pytest.raises(NotAllowedError, match="Upload the file"):
        importing.import_file(remote("owner"), FileRef(location="t.csv"), ImportRequest(key="d"))


@pytest.mark.parametrize(
    "given",
    [
        {"source": {"upload": "t.csv"}},
        {"settings": {"sources": [{"upload": "t.csv"}]}},
        {"settings": {"allow_code": True}},
        {"settings": {"split": {"artifact": "t.csv"}}},
    ],
)
def test_a_request_cannot_name_a_path_or_allow_code(given):
    with pytest.raises(SettingsError, match="has no option"):
        ImportRequest(key="d", **given)


def test_a_staged_file_is_its_authors_alone(remote):
    with pytest.raises(NotFoundError):
        importing.import_file(remote("owner", "bob"), upload(remote()), ImportRequest(key="d"))


def test_a_member_sets_no_holdout_share(remote):
    importing.import_file(remote(), upload(remote()), ImportRequest(key="d", load_only=True))
    with pytest.raises(NotAllowedError, match="takes the role `admin`"):
        importing.import_file(remote(), upload(remote()), ImportRequest.of("d", {"holdout": 20}))
