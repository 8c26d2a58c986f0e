"""A disk that fills up, and a bucket that goes away, in the middle of a run."""

import hashlib
import http.client
import json
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest

from caseline.core.base.errors import StorageError
from caseline.core.base.failures import storage_errors
from caseline.core.settings.options import Options
from caseline.operations.steps import planner
from tests.fake_http import serving
from tests.support import CASELINE, unavailable
from tests.workbench import WITH_ID, Workbench, table

pytestmark = pytest.mark.integration

# Runs a copy of the project on a disk that has so many kB left, then copies it back.
_ON_A_SMALL_DISK = """
mount -t tmpfs -o size=64m small "$1" && cp -a "$2/." "$1" || exit 99
mount -o remount,size=$(( $(du -sk "$1" | cut -f1) + $3 ))k "$1"
"$4" run --project "$1"; status=$?
find "$2" -mindepth 1 -delete; cp -a "$1/." "$2"; exit $status
"""


def noisy(count):
    """Rows that do not compress."""
    return [row | {"q": hashlib.shake_128(row["id"].encode()).hexdigest(2000)} for row in table(count)]


def whole_version(read):
    """The version of an export, whose files must be the ones that its manifest lists."""
    manifest = json.loads(read("manifest.json"))
    assert all(hashlib.sha256(read(name)).hexdigest() == file["sha256"] for name, file in manifest["files"].items())
    return manifest["version"]


@pytest.mark.parametrize(("room", "version"), [(0, 10), (8_500, 10), (12_500, 1000)], ids=["at once", "log", "export"])
def test_a_full_disk_is_named_and_spoils_nothing(bench, cli, tmp_path, room, version):
    if not shutil.which("unshare"):
        unavailable("a small disk needs `unshare`")
    bench.upload(noisy(10), WITH_ID, exports=["inspect"], split={"seed": 1}, near_duplicates=False)
    bench.build()
    bench.write(noisy(1000))
    (disk := tmp_path / "disk").mkdir()
    command = ["unshare", "-rm", "sh", "-c", _ON_A_SMALL_DISK, "-", disk, bench.root, str(room), CASELINE]
    result = subprocess.run(command, capture_output=True, text=True, check=False, cwd=tmp_path)
    assert result.returncode == 1 and "Free some space" in result.stderr, result.stderr
    assert "Traceback" not in result.stderr and "Unexpected" not in result.stderr, result.stderr
    assert bench.version() == len(bench.cases()) == version
    export = bench.root / "exports/d/inspect"
    assert whole_version(lambda name: (export / name).read_bytes()) == 10
    Workbench(bench.root).build()
    assert whole_version(lambda name: (export / name).read_bytes()) == 1000


class Gateway:
    """Passes requests on to the S3 server, and answers 503 to all from the first upload to a given path on."""

    def __init__(self, endpoint, fatal):
        self.address, self.fatal, self.down = urlsplit(endpoint).netloc, fatal, False

    def __call__(self, request):
        self.down |= request.command == "PUT" and self.fatal in request.path
        if self.down:
            return 503, {"Content-Length": "0"}, b""
        connection = http.client.HTTPConnection(self.address)
        connection.request(request.command, request.path, request.body, dict(request.headers))
        reply = connection.getresponse()
        return reply.status, {k: v for k, v in reply.getheaders() if k != "Transfer-Encoding"}, reply.read()


def test_a_bucket_that_goes_away_spoils_nothing(bench, bucket, storage, s3_endpoint, point_at):
    bench.upload(table(10), WITH_ID, exports=["inspect"], split={"seed": 1}, near_duplicates=False)
    bench.build()
    bench.write(table(15))
    moments = [("_delta_log/", 10, "inspect"), (".draft/val", 15, "inspect"), ("/inspect/val", 15, ".inspect.old")]
    for fatal, version, folder in moments:
        with serving(Gateway(s3_endpoint, fatal)) as url:
            point_at(url)
            with pytest.raises(StorageError, match="The storage failed") as caught, storage_errors():
                bench.build()
        point_at(s3_endpoint)
        assert bench.version() == version and (".inspect.old" in str(caught.value)) == (folder == ".inspect.old")
        assert whole_version(lambda name, at=folder: bucket.cat(f"{storage}/exports/d/{at}/{name}")) == 10
    assert not bench.build().errors and not planner.plan(bench.dataset(), Options())
    assert whole_version(lambda name: bucket.cat(f"{storage}/exports/d/inspect/{name}")) == bench.version() == 15
