"""Caseline on the lowest version of each direct dependency that pyproject.toml allows."""

import json
import shutil
import sys
import tomllib
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from tests.fake_http import serving
from tests.ingest.traces.replaying import DAY, sample
from tests.ingest.traces.test_phoenix import server
from tests.integration.test_install import ROOT, run
from tests.support import unavailable
from tests.workbench import table

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def caseline(tmp_path_factory):
    if not (uv := shutil.which("uv", path=Path(sys.executable).parent)):
        unavailable("uv is not installed: run `make integration`")
    environment = tmp_path_factory.mktemp("lowest")
    run(uv, "venv", "--python", sys.executable, environment, cwd=ROOT)
    run(uv, "pip", "install", "--python", environment, "--resolution", "lowest-direct", "-e", ".[s3]", cwd=ROOT)
    [msgspec] = environment.glob("lib/*/site-packages/msgspec-*.dist-info")
    bounds = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert f"msgspec>={msgspec.stem.removeprefix('msgspec-').removesuffix('.0')}" in bounds
    assert all(">=" in bound for bound in bounds)
    return environment / "bin/caseline"


def test_the_demo_runs_and_reads_its_trace_files(caseline, tmp_path):
    run(caseline, "demo", "demo", cwd=tmp_path)
    project = tmp_path / "demo"
    assert (project / "exports/support/card.html").exists()
    assert run(caseline, "cases", "regressions", "--json", cwd=project).count('"input"') > 1
    assert "regressions" in run(caseline, "sql", "SELECT key, updated FROM datasets", cwd=project)


def test_traces_are_pulled_from_a_server(caseline, bench):
    reply = server(sample("phoenix/spans_openinference_openai.json")["data"])

    def answer(request):
        url = urlsplit(request.path)
        return 200, {}, json.dumps(reply(unquote(url.path), parse_qs(url.query))).encode()

    with serving(answer) as url:
        bench.configure(sources=[{"traces": {"store": "phoenix", "url": url, "project": "default"}}])
        run(
            caseline, "trace", "pull", "d", "--since", DAY[0].isoformat(), "--until", DAY[1].isoformat(), cwd=bench.root
        )
    expected = sample("expected.json")["phoenix/spans_openinference_openai.json"].values()
    inputs = [value for case in bench.cases().values() for value in case["input"].values()]
    chats = [value if isinstance(value, list) else [{"content": value}] for value in inputs]
    pulled = [str(message.get("content")) for chat in chats for message in chat]
    asked = {entry["first_user_message"] for entry in expected if entry["input_kind"] == "user_message"}
    assert len(inputs) == len(expected)
    lines = [line for text in asked for line in text.splitlines()]  # A message with an image keeps its parts.
    assert [line for line in lines if not any(line in content for content in pulled)] == []


def test_the_s3_extra_is_enough_for_a_bucket(caseline, bench, bucket, storage):
    bench.upload(table(10), exports=["inspect"])
    run(caseline, "run", cwd=bench.root)
    assert len(bucket.cat(f"{storage}/exports/d/inspect/train.jsonl").splitlines()) == 7
