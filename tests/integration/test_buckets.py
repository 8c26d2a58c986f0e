import pytest

from caseline.errors import UnreadableFileError
from caseline.sources import uploads
from caseline.sources.offers import MissingSourceError
from tests.fake_http import serving
from tests.workbench import QA

pytestmark = pytest.mark.integration


def test_a_glob_follows_the_bucket(bench, bucket):
    bucket.mkdir("drop")
    for name in ("a.csv", "in/b.csv", "in/.c.csv", "in/d.txt", "in/deep/e.csv"):
        bucket.pipe(f"drop/{name}", f"q,a\n{name},1\n".encode())
    for pattern, names in {"*.csv": ["a"], "*/?.csv": ["in/b"], "in/**/*.csv": ["in/b", "in/deep/e"]}.items():
        found = uploads.offers(bench.project, f"s3://dummy:dummy@drop/{pattern}")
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
