"""The Galileo source against a fake that parses requests and builds replies with the SDK's models."""

import json
import sys
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.sources import GalileoSource
from caseline.ingest.sources import galileo
from caseline.ingest.sources.source_file import MissingSourceError, UnsettledError
from tests.fake_http import serving
from tests.support import unavailable

pytestmark = pytest.mark.integration
DAY = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def sdk():
    """The models alone: the packages above them import the SDK's dependencies."""
    folder = Path(__file__).parents[2] / ".tools/galileo/galileo/resources"
    if not folder.is_dir():
        unavailable("Galileo's SDK is not installed. Run .ci/install-galileo")
    sys.modules["galileo_resources"] = package = ModuleType("galileo_resources")
    package.__path__ = [str(folder)]
    return import_module("galileo_resources.models")


@pytest.fixture
def fake(sdk, monkeypatch):
    fake = SimpleNamespace(version=1, rows=[{"input": f"00{n}", "output": {"n": n}} for n in range(5)])

    def reply(request):
        url = urlsplit(request.path)
        route, sent = f"{request.command} {url.path}", json.loads(request.body or "{}")
        if route == "POST /login/api_key":
            return sdk.ApiKeyLoginRequest.from_dict(sent).api_key == "hush" and sdk.Token(access_token="jwt")
        assert request.headers["Authorization"] == "Bearer jwt"
        if route == "POST /datasets/query":
            name = sdk.ListDatasetParams.from_dict(sent).filters[0].value
            named = sdk.DatasetNameFilter(sdk.DatasetNameFilterOperator.EQ, name)
            assert sent == sdk.ListDatasetParams([named], sdk.DatasetUpdatedAtSort(ascending=False)).to_dict()
            dataset = sdk.DatasetDB("id1", "qa", DAY, DAY, 0, len(fake.rows), None, None, fake.version, False)
            return sdk.ListDatasetResponse(datasets=[dataset] if name == "qa" else [])
        assert route == "GET /datasets/id1/content"
        start, limit = (int(dict(parse_qsl(url.query))[key]) for key in ("starting_token", "limit"))
        rows = [
            {"row_id": str(n), "index": n, "values": list(row.values()), "values_dict": row, "metadata": None}
            for n, row in list(enumerate(fake.rows))[start : start + limit]
        ]
        following = start + limit if start + limit < len(fake.rows) else None
        return sdk.DatasetContent(
            start, limit, bool(following), following, ["input", "output"], rows=[*map(sdk.DatasetRow.from_dict, rows)]
        )

    def answer(request):
        model = reply(request)
        return (200, {}, json.dumps(model.to_dict()).encode()) if model else (401, {}, request.body)

    monkeypatch.setenv("GALILEO_API_KEY", "hush")
    monkeypatch.setattr(galileo, "PAGE", 2)
    with serving(answer) as fake.url:
        yield fake


def source_file(bench, fake, name="qa"):
    return galileo.list_files(bench.project, GalileoSource(galileo=name, url=fake.url))[0]


def test_pages_become_one_file_whose_token_follows_the_version(bench, fake):
    first = source_file(bench, fake)
    assert [json.loads(line) for line in first.read().splitlines()] == fake.rows
    assert source_file(bench, fake).token == first.token
    fake.version = 2
    assert source_file(bench, fake).token != first.token
    with pytest.raises(UnsettledError):
        first.read()


def test_an_unknown_name_is_missing(bench, fake):
    with pytest.raises(MissingSourceError):
        source_file(bench, fake, "other")


@pytest.mark.parametrize("key", ["", "wrong-key"])
def test_a_bad_key_is_not_a_missing_dataset(bench, fake, monkeypatch, key):
    monkeypatch.setenv("GALILEO_API_KEY", key)
    with pytest.raises(UnreadableFileError, match="GALILEO_API_KEY") as caught:
        source_file(bench, fake)
    assert not isinstance(caught.value, MissingSourceError) and "wrong-key" not in str(caught.value)
