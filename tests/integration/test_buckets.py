import os

import pytest

from caseline.errors import UnreadableFileError
from caseline.sources import uploads
from caseline.sources.offers import MissingSourceError
from tests.fake_http import serving
from tests.support import unavailable
from tests.workbench import QA

pytestmark = pytest.mark.integration


@pytest.fixture
def point_at(monkeypatch):
    try:
        from s3fs import S3FileSystem
    except ImportError:
        unavailable("s3fs is not installed")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "dummy")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(S3FileSystem, "retries", 1)

    def point(url):
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        S3FileSystem.clear_instance_cache()
        return S3FileSystem(endpoint_url=url)

    yield point
    S3FileSystem.clear_instance_cache()


@pytest.fixture
def bucket(point_at):
    try:
        from moto.server import ThreadedMotoServer
    except ImportError:
        unavailable("moto is not installed")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    bucket = point_at(f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    bucket.mkdir("drop")
    yield bucket
    server.stop()


def test_a_glob_follows_the_bucket(bench, bucket):
    for name in ("a.csv", "in/b.csv", "in/.c.csv", "in/d.txt", "in/deep/e.csv"):
        bucket.pipe(f"drop/{name}", f"q,a\n{name},1\n".encode())
    for pattern, names in {"*.csv": ["a"], "*/?.csv": ["in/b"], "in/**/*.csv": ["in/b", "in/deep/e"]}.items():
        found = uploads.offers(bench.project, f"s3://me:hush@drop/{pattern}")
        assert [offer.name for offer in found] == [f"s3://drop/{name}.csv" for name in names]
    bench.configure(sources=[{"upload": "s3://drop/**/*.csv", "columns": QA}])
    bench.load()
    assert len(bench.cases()) == 3
    bucket.pipe("drop/a.csv", b"q,a\na.csv,1\nnew,2\n")
    bench.load()
    assert len(bench.cases()) == 4
    for name in ("none.csv", "none/*.csv"):
        with pytest.raises(MissingSourceError):
            uploads.offers(bench.project, f"s3://drop/{name}")


@pytest.mark.parametrize("name", ["a.csv", "*.csv"])
def test_a_bucket_that_refuses_or_is_down_is_not_missing(bench, point_at, name):
    def failure():
        with pytest.raises(UnreadableFileError) as caught:
            uploads.offers(bench.project, f"s3://me:hush@drop/{name}")
        assert not isinstance(caught.value, MissingSourceError) and "hush" not in str(caught.value)
        return str(caught.value)

    signed = []
    with serving(lambda request: signed.append(request.headers["Authorization"]) or (403, {}, b"")) as url:
        point_at(url)
        assert "access was refused" in failure()
    assert "Credential=me/" in signed[0]
    assert "cannot be reached" in failure()
