import re
import subprocess

import dagster as dg
import polars as pl
import pytest

from caseline.core.base.errors import UnreadableFileError
from caseline.ingest.sources import uploads
from caseline.ingest.sources.source_file import MissingSourceError
from caseline.store import files
from pipelines import sensors
from tests.fake_http import serving
from tests.ingest.sources.test_images import PICTURED, PNG
from tests.ingest.traces.making import otlp
from tests.integration.cluster_servers import BUCKET
from tests.integration.test_outages import Gateway
from tests.pipeline.conftest import Sensor
from tests.support import CASELINE
from tests.workbench import QA, WITH_ID, table

pytestmark = pytest.mark.integration


def test_a_glob_follows_the_bucket(bench, bucket):
    bucket.mkdir("drop")
    for name in ("a.csv", "in/b.csv", "in/.c.csv", "in/d.txt", "in/deep/e.csv"):
        bucket.pipe(f"drop/{name}", f"q,a\n{name},1\n".encode())
    for pattern, names in {"*.csv": ["a"], "*/?.csv": ["in/b"], "in/**/*.csv": ["in/b", "in/deep/e"]}.items():
        found = uploads.list_files(bench.project, f"s3://dummy:dummy@drop/{pattern}")
        assert [source_file.name for source_file in found] == [f"s3://drop/{name}.csv" for name in names]
    bench.configure(sources=[{"upload": "s3://drop/**/*.csv", "columns": QA}])
    bench.load()
    assert len(bench.cases()) == 3
    bucket.pipe("drop/a.csv", b"q,a\na.csv,1\nnew,2\n")
    bench.load()
    assert len(bench.cases()) == 4
    for name in ("none.csv", "none/*.csv"):
        with pytest.raises(MissingSourceError):
            uploads.list_files(bench.project, f"s3://drop/{name}")


@pytest.mark.parametrize("name", ["a.csv", "*.csv"])
def test_a_bucket_that_refuses_or_is_down_is_not_missing(bench, point_at, name):
    def failure():
        with pytest.raises(UnreadableFileError) as caught:
            uploads.list_files(bench.project, f"s3://me:hush@drop/{name}")
        assert not isinstance(caught.value, MissingSourceError) and "hush" not in str(caught.value)
        return str(caught.value)

    signed = []
    with serving(lambda request: signed.append(request.headers["Authorization"]) or (403, {}, b"")) as url:
        point_at(url)
        assert "access was refused" in failure()
    assert "Credential=me/" in signed[0]
    assert "cannot be reached" in failure()


@pytest.mark.parametrize("source", ["profile", "url", "environment"])
def test_every_client_signs_as_one_identity(bench, storage, s3_endpoint, tmp_path, monkeypatch, source):
    """The server knows one key, `dummy`. The other keys here belong to sources that must not be chosen."""
    gateway, signed = Gateway(s3_endpoint, fatal="never"), set()

    def answer(request):
        key, region = re.search(r"Credential=(\w+)/\d+/([\w-]+)", request.headers["Authorization"]).groups()
        signed.add((key, region, request.headers["X-Amz-Security-Token"] or None))
        return gateway(request)

    bench.upload(table(10), exports=["inspect"], near_duplicates=False)
    (tmp_path / "credentials").write_text(
        "[default]\naws_access_key_id=other\naws_secret_access_key=other\n"
        "[team]\naws_access_key_id=dummy\naws_secret_access_key=dummy\n"
    )
    (tmp_path / "config").write_text("[default]\nregion=eu-west-1\n[profile team]\nregion=eu-west-1\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_REGION")
    if source == "profile":
        monkeypatch.setenv("AWS_PROFILE", "team")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    elif source == "url":
        bench.settings(storage=f"s3://dummy:dummy@{storage}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
            monkeypatch.setenv(name, "other")
    with serving(answer) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        done = subprocess.run([CASELINE, "run"], cwd=bench.root, capture_output=True, text=True)
    assert done.returncode == 0 and "7 train" in done.stdout, done.stdout + done.stderr
    assert signed == {("dummy", "eu-west-1", None)}


def test_images_and_traces_in_a_bucket_are_asked_by_steps_alone(
    bench, bucket, s3_endpoint, point_at, cli, instance, monkeypatch
):
    bucket.mkdir("asked")
    bucket.pipe({"asked/a.csv": b"id,q,photo,a\n1,x,dot.png,1\n2,y,dot.png,2\n", "asked/dot.png": PNG})
    bucket.pipe("asked/1.jsonl", otlp(0).encode() + b"\n")
    bench.configure(sources=[{"upload": "s3://asked/a.csv", "columns": PICTURED}])
    bench.configure("t", sources=[{"traces": {"store": "otlp", "path": "s3://asked/*.jsonl"}}])
    assert not bench.build().errors and not bench.build("t").errors
    assert cli("run", "--json").json == {"materialized": []}

    sensor, requests = Sensor(bench, instance), []
    sensor.settle()
    monkeypatch.setattr(sensors, "_ASK_EVERY", 0)

    bucket.pipe({"asked/dot.png": PNG + b"changed", "asked/2.jsonl": otlp(1).encode() + b"\n"})
    with serving(lambda request: requests.append(request) or (403, {}, b"")) as url:
        point_at(url)
        assert "not asked" in cli("run", "--dry-run").err
        assert len(sensor.requests()) == 1 and not requests
    point_at(s3_endpoint)
    assert {"d/typed_cases", "d/cases", "t/trace_cases"} <= set(cli("run", "--json").json["materialized"])

    bucket.rm("asked/dot.png")
    assert sensor.tick() == 1 and sensor.tick() == 1  # One run asks, and the next shows the checks.
    check = dg.AssetCheckKey(dg.AssetKey(["d", "typed_cases"]), "no_errors")
    assert instance.event_log_storage.get_latest_asset_check_execution_by_key([check])[check].evaluation.passed is False


def test_a_delta_table_in_a_bucket_is_a_source(bench, bucket, tmp_path):
    url = f"s3://{BUCKET}/{tmp_path.name}/lake"
    bench.configure(sources=[{"delta": url, "columns": WITH_ID}])
    for count in (4, 5):
        options = files.engine_options(files.locate(bench.root, url))
        pl.DataFrame(table(count)).write_delta(url, mode="overwrite", storage_options=options)
        assert bench.load().errors == []
        assert bench.version() == count
