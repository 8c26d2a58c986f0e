import os

import pytest

from tests.integration import cluster_servers
from tests.support import unavailable


@pytest.fixture
def point_at(monkeypatch):
    """Points this process and its children at an S3 endpoint, and returns a client for it."""
    try:
        from s3fs import S3FileSystem
    except ImportError:
        unavailable("s3fs is not installed")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(S3FileSystem, "retries", 1)

    def point(url):
        for name, value in cluster_servers.environment(url).items():
            monkeypatch.setenv(name, value)
        S3FileSystem.clear_instance_cache()
        return S3FileSystem(endpoint_url=url, use_listings_cache=False)

    yield point
    S3FileSystem.clear_instance_cache()


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    with cluster_servers.s3(tmp_path_factory.mktemp("s3")) as url:
        yield url


@pytest.fixture
def bucket(point_at, s3_endpoint):
    return point_at(s3_endpoint)


@pytest.fixture
def storage(bench, bucket, tmp_path):
    """Moves the bench's empty store into the bucket, and returns its path there."""
    path = f"{cluster_servers.BUCKET}/{tmp_path.name}"
    bucket.put_file(bench.root / "store/store.json", f"{path}/store.json")
    bench.settings(storage=f"s3://{path}")
    return path
