import logging
from types import SimpleNamespace

import pytest

from caseline.core.base.errors import UnreadableFileError
from caseline.ingest.sources import uploads
from caseline.ingest.sources.source_file import MissingSourceError
from caseline.store import files
from tests.fake_http import serving
from tests.workbench import QA

ONE, TWO = b"q,a\nx,1\ny,2\n", b"q,a\nx,1\ny,2\nz,3\n"


@pytest.fixture
def site():
    site = SimpleNamespace(status=200, headers={}, body=ONE, requests=[])

    def answer(request):
        site.requests.append(request)
        if request.headers.get("If-None-Match", "none") == site.headers.get("ETag"):
            return 304, {}, b""
        return site.status, site.headers, site.body

    with serving(answer) as url:
        site.url = url.replace("://", "://me:hush@") + "/a.csv?sig=hush*.json"
        yield site


def read(bench, url):
    return uploads.list_files(bench.project, url)[0].read()


@pytest.mark.parametrize(
    "reply",
    [
        (200, {"Content-Type": "text/csv; charset=utf-8", "ETag": "1"}, ONE),
        (200, {"Content-Type": "application/octet-stream", "Content-Disposition": 'attachment; filename="a.csv"'}, ONE),
        (302, {"Location": "/files/a.csv"}, b""),
    ],
)
def test_a_url_without_a_suffix_has_the_format_that_its_reply_gives(bench, reply):
    with serving(lambda request: (200, {}, ONE) if request.path.endswith(".csv") else reply) as url:
        bench.configure(sources=[{"upload": f"{url}/export?id=7", "columns": QA}])
        for _ in range(2):
            assert not bench.load().errors
    assert [case["input"]["q"] for case in bench.cases().values()] == ["x", "y"]


@pytest.mark.parametrize("header", ["ETag", "Last-Modified"])
def test_a_file_is_downloaded_only_when_its_header_changes(bench, site, header):
    site.headers = {header: "1"}
    assert read(bench, site.url) == ONE
    site.body = TWO
    assert read(bench, site.url) == ONE
    site.headers = {header: "2"}
    assert read(bench, site.url) == TWO
    site.body = ONE
    assert read(bench, site.url + "&sheet=2") == ONE


def test_without_a_header_the_content_decides(bench, site):
    assert read(bench, site.url) == ONE
    site.body = TWO
    assert read(bench, site.url) == TWO


@pytest.mark.parametrize(("status", "left"), [(403, 2), (503, 2), (404, 0)])
def test_only_a_404_lets_cases_be_removed(bench, site, status, left):
    bench.configure(sources=[{"upload": site.url, "columns": QA}])
    bench.load()
    site.status = status
    report = bench.load(allow_removal=True)
    assert len(bench.cases()) == left
    assert not left or str(status) in report.errors[0]


def test_a_server_that_is_down_is_not_a_missing_file(bench):
    with serving(None) as url:
        pass
    with pytest.raises(UnreadableFileError, match="cannot be reached") as caught:
        read(bench, f"{url}/a.csv")
    assert not isinstance(caught.value, MissingSourceError)


@pytest.mark.parametrize("headers", [{}, {"Content-Length": "1000"}])
def test_the_size_limit(bench, site, headers):
    bench.settings(limits={"file_size": 5})
    site.headers = headers
    with pytest.raises(UnreadableFileError, match="file_size"):
        read(bench, site.url)


@pytest.mark.integration
@pytest.mark.needs_store("A server fetches only from the hosts that it allows.")
def test_credentials_are_sent_and_kept_nowhere_but_in_the_settings(bench, site, cli, caplog):
    caplog.set_level(logging.INFO, "httpx")
    printed = [cli("preview", site.url), cli("import", site.url, "--dataset", "d")]
    assert len(bench.cases()) == 2
    assert site.requests[0].path.endswith("sig=hush*.json") and site.requests[0].headers["Authorization"]
    site.status = 500
    printed.append(cli("run", status=1))
    assert "hush" not in f"{printed}{caplog.text}"
    assert [p.name for p in bench.root.rglob("*") if p.is_file() and b"hush" in p.read_bytes()] == ["d.yaml"]


@pytest.mark.parametrize(("scheme", "extra"), [("s3", "s3"), ("gs", "gcs")])
def test_a_missing_library_names_the_extra(bench, monkeypatch, scheme, extra):
    monkeypatch.setattr(files, "find_spec", lambda _: None)
    monkeypatch.setattr(uploads, "_source_file", None)
    with pytest.raises(UnreadableFileError, match=f"its `{extra}` extra"):
        read(bench, f"{scheme}://bucket/a.csv")
