"""A server that is down, slow or of another release, and requests that come twice."""

import socket
import threading

import httpx
import pytest

from caseline.interfaces.service.app import requests_log
from caseline.operations.remote import client, wire
from tests.fake_http import serving
from tests.interfaces.service import conftest as services
from tests.support import free_port
from tests.workbench import WITH_ID, table

ADD = ("case", "add", "d", "--input", "q=once", "--expected", "answer 1")


@pytest.fixture
def at(bench, cli, monkeypatch):
    """Runs a change against a URL, beside a local store that it must never fall back to."""
    bench.upload(table(3), WITH_ID)
    bench.load()
    monkeypatch.setattr("caseline.core.base.rest.sleep", lambda _: None)
    monkeypatch.setenv("CASELINE_KEY", "cl_any")

    def error(url):
        monkeypatch.setenv("CASELINE_URL", url)
        printed = cli(*ADD, status=1)
        assert bench.version() == 3
        return printed.err

    return error


def test_a_server_that_is_down(at):
    assert "cannot be reached" in at(f"http://127.0.0.1:{free_port()}")


def test_a_server_that_is_silent(at, monkeypatch):
    monkeypatch.setenv("CASELINE_TIMEOUT", "0.2")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        error = at(f"http://127.0.0.1:{listener.getsockname()[1]}")
    assert "did not answer in time" in error
    assert "may have been carried out" in error


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, {}, b'{"detail": "Not Found"}'), "earlier release"),
        ((200, {"Content-Type": "text/html"}, b"<p>Sign in</p>"), "did not answer as Caseline"),
        ((307, {"Location": "/elsewhere"}, b""), "Redirects are not followed"),
        ((502, {}, b"Bad gateway"), "502"),
    ],
)
def test_something_else_at_the_address(at, reply, cause):
    with serving(lambda _: reply) as url:
        assert cause in at(url)


def test_an_address_without_a_scheme_or_a_key(at, monkeypatch):
    assert "is no URL" in at("evals.example.com")
    monkeypatch.delenv("CASELINE_KEY")
    assert "needs a key" in at(f"http://127.0.0.1:{free_port()}")


def test_a_client_of_another_release_is_refused(team):
    reply = team.service.call(
        team.service.token("ci"), "POST", "/operations/datasets.keys", headers={wire.RELEASE: "9"}
    )
    assert "same release" in reply.json()["detail"]


@pytest.mark.integration
@pytest.mark.parametrize("command", ["backup x", "verify d --export x", "serve", "ui", "worker"])
def test_what_needs_the_store_says_so(ada, command):
    assert "needs the store itself" in ada(*command.split(), status=1).err


@pytest.mark.integration
def test_a_request_whose_reply_is_lost_counts_once(ada, team, monkeypatch):
    exchange, replies = client.Client._exchange, []

    def losing_the_first_reply(*arguments):
        replies.append(exchange(*arguments))
        if len(replies) == 1:
            raise httpx.ReadError("lost")
        return replies[-1]

    monkeypatch.setattr(client.Client, "_exchange", losing_the_first_reply)
    monkeypatch.setattr("caseline.core.base.rest.sleep", lambda _: None)
    assert "as version 21" in ada(*ADD).out
    assert (len(replies), team.server.version()) == (2, 21)


@pytest.mark.integration
def test_a_repeat_counts_once_on_a_documented_route_and_after_a_restart(ada, team):
    def add(service):
        return service.call(ada.token, "POST", "/datasets/d/cases", {"input": "once"}, headers={wire.REQUEST_ID: "1"})

    assert add(team.service).json() == add(team.service).json()
    with services.serving(team.server) as restarted:
        assert add(restarted).status_code == 409
    assert team.server.version() == 21


@pytest.mark.integration
def test_long_work_is_not_taken_for_silence(ada, monkeypatch):
    from caseline.operations import cases

    beats, editor, line = threading.Semaphore(0), cases._editor, client._Stream.line

    def counted(stream):
        read = line(stream)
        beats.release()
        return read

    def waiting_for_two_heartbeats(*arguments):
        assert beats.acquire(timeout=60)
        assert beats.acquire(timeout=60)
        return editor(*arguments)

    monkeypatch.setattr(wire, "HEARTBEAT", 0)
    monkeypatch.setattr(client._Stream, "line", counted)
    monkeypatch.setattr(cases, "_editor", waiting_for_two_heartbeats)
    assert "as version 21" in ada(*ADD).out


@pytest.mark.integration
def test_files_are_limited_and_their_transfer_is_reported(ada, team, monkeypatch):
    monkeypatch.setattr(client, "_LARGE", 100)
    ada.write(table(30))
    assert "sending a.csv" in ada("run").err
    assert "receiving x.jsonl" in ada("export", "d", "--format", "full", "--out", "x.jsonl").err
    team.server.settings(limits={"file_size": 2000})
    ada.write(table(200))
    assert "`limits.file_size`" in ada("run", status=1).err
    assert team.server.version() == 30


@pytest.mark.integration
def test_the_token_names_the_author_and_no_one_votes_for_another(ada):
    ada(*ADD, "--author", "bo")
    assert ada("versions", "d", "--json").lines[-1]["author"] == "ada"
    ada("queue", "add", "d", "r1")
    assert "token's holder" in ada("queue", "vote", "d", "r1", "--answer", "answer 1", "--author", "bo", status=1).err


def test_the_health_route_needs_no_token_and_tells_when_the_store_is_gone(team):
    assert team.service.call(None, "GET", "/health").json()["status"] == "ok"
    (team.server.root / "store").rename(team.server.root / "away")
    assert team.service.call(None, "GET", "/health").status_code == 503


@pytest.mark.integration
def test_the_log_names_who_did_what_and_holds_no_text(ada, team, caplog):
    with caplog.at_level("INFO", requests_log.name):
        ada("case", "add", "d", "--input", "q=PRIVATE", "--id", "PRIVATE")
        for path in (
            "/datasets/d/cases?text=PRIVATE",
            "/datasets/d/cases/PRIVATE",
            "/PRIVATE",
            "/app/PRIVATE",
            "/health",
        ):
            team.service.call(ada.token, "GET", path)
    lines = [record.getMessage() for record in caplog.records if record.name == requests_log.name]
    assert lines[0].startswith("ada POST cases.add 200 ")
    assert len(lines) >= 5
    assert "PRIVATE" not in str(lines)
