"""The service with good, bad and many requests."""

import base64
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import caseline
from tests.fake_http import serving

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
DATA_URI = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


def test_a_token_is_shown_once_stored_hashed_and_names_the_author(service, cli):
    token = cli("keys", "create", "ci").out.removesuffix("\n")
    added = service.call(token, "POST", "/datasets/d/cases", {"input": {"q": "question 0"}, "id": "a/b c"}).json()
    assert cli("versions", "d", "--json").lines[-1]["author"] == "ci" and added["id"] == "a/b c"
    assert not service.bench.files_with(token) and not list(service.bench.root.rglob(f"*{token[3:]}*"))
    assert [(key["name"], key["role"]) for key in cli("keys", "list", "--json").lines] == [("ci", "key")]
    assert "already" in cli("keys", "create", "ci", status=1).err
    ada = cli("keys", "create", "ada", "--role", "viewer").out.strip()
    assert service.call(ada, "GET", "/datasets/d/cases/a%2Fb%20c").json()["input"] == {"q": "question 0"}


def test_lists_are_paged(service):
    token, offset, ids = service.token("ci"), 0, []
    while offset is not None:
        page = service.call(token, "GET", "/datasets/d/cases", params={"limit": 7, "offset": offset}).json()
        ids += [case["id"] for case in page["items"]]
        offset = page["next_offset"]
    assert sorted(ids) == service.dev and page["total"] == len(service.dev)


def test_an_export_has_the_same_bytes_as_the_commands(service, cli):
    reply = service.call(service.token("ci"), "GET", "/datasets/d/export?format=promptfoo&split=val&version=30")
    assert reply.text == cli("export", "d", "--format", "promptfoo", "--split", "val", "--version", 30).out


def test_an_admin_sets_the_share_once_and_with_a_confirmation(service):
    admin = service.token("admin", "admin")
    service.call(admin, "POST", "/datasets", {"key": "new"})
    service.call(admin, "POST", "/datasets/new/cases", {"input": {"q": "first"}})
    statuses = [
        service.call(admin, "PUT", "/datasets/new/holdout", body).status_code
        for body in ({"share": 20}, {"share": 20, "confirm": True}, {"share": 30, "confirm": True})
    ]
    assert statuses == [409, 200, 409]
    assert service.bench.dataset("new").settings.holdout == service.bench.snapshot("new").state.share == 20


def test_malformed_and_oversized_requests_get_a_4xx(service):
    token = service.token("ci")
    run = service.call(token, "POST", "/datasets/d/runs", {"split": "dev"}).json()["id"]
    trial = f'{{"trials":[{{"case_id":"{service.dev[0]}","passed":true,%s}}]}}'
    bodies = {
        "/datasets/d/cases": [
            *(
                "",
                "{",
                "[]",
                "null",
                b"\xff\xfe\x00",
                '{"input":{}}',
                '{"input":{"z":"1"}}',
                '{"input":{"q":"\\ud800"}}',
            ),
            '{"input":{"q":"x"},"note":"\\ud800"}',
            '{"input":{"q":"x"},"id":"\\ud800"}',
            '{"input":{"\\ud800":"x"}}',
            '{"input":{"q":"x"},"metadata":{"\\ud800":1}}',
            '{"input":{"q":"x"},"\\ud800":1}',
            '{"input":{"q":%s}}' % ("[" * 100 + "]" * 100),
            "[" * 100_000,
            json.dumps({"input": {"q": "x" * 9_000_000}}),
            (b" " * 1_000_000 for _ in range(9)),
        ],
        "/datasets/d/runs": ['{"split":"x"}', '{"version":-1}', '{"version":1e99}', '{"id":"../../x"}', '{"split":3}'],
        f"/runs/{run}/trials": [
            trial % '"score":NaN',
            trial % '"answer":"\\ud800"',
            '{"trials":[{"case_id":"x","passed":true}]}',
        ],
        f"/runs/{run}/copy": ['{"to":"../x"}', '{"to":"x","limit":0}'],
        "/datasets": ['{"key":"../x"}', '{"key":"d"}'],
    }
    for path, contents in bodies.items():
        for content in contents:
            reply = service.call(token, "POST", path, content=content, headers={"Content-Type": "application/json"})
            assert 400 <= reply.status_code < 500 and len(reply.text) < 1000, (path, str(content)[:80])
    for path in (
        *("/datasets/d/cases?limit=0", "/datasets/d/cases?version=../../store", "/datasets/%2e%2e/cases"),
        *("/datasets/d/export", "/datasets/d/export?format=x", "/datasets/d/cases/%00", "/runs/%00%ff", "/nowhere"),
    ):
        assert 400 <= service.call(token, "GET", path).status_code < 500, path
    assert service.bench.version() == 30 + len(service.holdout) + len(service.dev)


@pytest.mark.integration
def test_a_key_makes_the_server_read_no_path_and_fetch_no_url(service):
    bench, token = service.bench, service.token("ci")
    (bench.root / "private.png").write_bytes(PNG + b"private")
    bench.upload(
        [{"p": DATA_URI, "a": "dot"}], {"p": {"role": "input", "kind": "image"}, "a": "output"}, "p.csv", "pics"
    )
    bench.load("pics")
    (stored,) = (case["input"]["p"] for case in bench.cases("pics").values())
    for path in ("private.png", str(bench.root / "private.png"), f"file://{bench.root}/private.png", stored):
        assert service.call(token, "POST", "/datasets/pics/cases", {"input": {"p": path}}).status_code == 422
    fetched = []
    with serving(lambda request: fetched.append(request) or (200, {}, PNG)) as url:
        service.call(token, "POST", "/datasets/pics/cases", {"input": {"p": f"{url}/x.png"}, "expected": "far"})
        for body in ({"trace_id": url}, {"trace_id": "abc", "source": url}, {"trace_id": "abc", "url": url}):
            assert 400 <= service.call(token, "POST", "/datasets/d/traces", body).status_code < 500
        with caseline.run("pics", "dev", project=service.url, key=token) as run:
            assert {case.input["p"] for case in run.cases} == {DATA_URI, f"{url}/x.png"}
        archive = service.call(token, "GET", "/datasets/pics/export?format=inspect").content
    assert zipfile.ZipFile(io.BytesIO(archive)).read(stored) == PNG and not fetched


@pytest.mark.integration
def test_twenty_clients_lose_no_trial_and_a_resent_one_counts_once(service):
    token = service.token("ci")
    run = service.call(token, "POST", "/datasets/d/runs", {"split": "dev"}).json()["id"]

    def client(number):
        for turn in (0, 1, 1):
            trial = {"case_id": service.dev[turn], "answer": [number, turn], "passed": True, "id": f"{number}-{turn}"}
            service.call(token, "POST", f"/runs/{run}/trials", {"trials": [trial]}).raise_for_status()

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(client, range(20)))
    trials = service.call(token, "GET", f"/runs/{run}/trials").json()["items"]
    assert sorted(trial["answer"] for trial in trials) == [[number, turn] for number in range(20) for turn in (0, 1)]


def test_the_helper_works_the_same_on_a_url(service):
    runs = []
    for project in (service.bench.root, service.url):
        with caseline.run("d", "holdout", project=project, key=service.token(f"ci{len(runs)}")) as run:
            for case in run.cases:
                run.record(case, "x", passed=case.id != service.holdout[0])
        runs.append((run.cases, run.version, run.scores["passed"], run.scores["interval"]))
        with pytest.raises(caseline.NotFoundError, match="no dataset `x`"):
            caseline.run("x", project=project, key=service.token(f"x{len(runs)}")).__enter__()
    assert runs[0] == runs[1]
    with pytest.raises(caseline.NotAllowedError, match="unknown or revoked"):
        caseline.run("d", project=service.url, key="wrong").__enter__()
