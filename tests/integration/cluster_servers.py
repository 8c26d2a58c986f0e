"""Real Postgres, Redis and SeaweedFS on loopback. `.ci/install-cluster` installs them."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.integration.servers import answers, running
from tests.support import free_port, unavailable

_PROGRAMS = Path(__file__).parents[2] / ".tools/servers/bin"
BUCKET = "team"


def _program(name):
    if not (_PROGRAMS / name).exists():
        unavailable(f"{name} is not installed; run .ci/install-cluster")
    return _PROGRAMS / name


def _succeeds(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, check=False).returncode == 0


@contextmanager
def postgres():
    # Postgres refuses to run as root, so root appears as an ordinary user in a namespace of its own.
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    port, folder = free_port(), tempfile.mkdtemp()
    subprocess.run([*as_user, _program("initdb"), "-D", folder, "-U", "test", "-A", "trust", "-N"], check=True)
    command = [*as_user, _program("postgres"), "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
    try:
        with running(command, lambda: _succeeds(_program("pg_isready"), "-h", "127.0.0.1", "-p", port)):
            yield f"postgresql+psycopg2://test@127.0.0.1:{port}/postgres"
    finally:
        shutil.rmtree(folder)


@contextmanager
def redis():
    port = free_port()
    command = [_program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with running(command, lambda: _succeeds(_program("redis-cli"), "-p", port, "ping")):
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def s3(folder):
    """Yields the endpoint of a server that has one empty bucket."""
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    options = {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.ip.bind": "127.0.0.1", **ports}
    options |= {"master.telemetry": "false", "s3.port.iceberg": 0, "volume.preStopSeconds": 0, "s3": "true"}
    options |= {"master.volumeSizeLimitMB": 64, "volume.max": 32, "volume.minFreeSpace": 0}
    options |= {"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock", "master.raftHashicorp": "true"}
    url = f"http://127.0.0.1:{ports['s3.port']}"
    command = [_program("weed"), "server", *(f"-{name}={value}" for name, value in options.items())]
    with running(command, lambda: answers(url), cwd=folder, env=environment(url), patience=0):
        from s3fs import S3FileSystem

        S3FileSystem(endpoint_url=url, key="dummy", secret="dummy", skip_instance_cache=True).mkdir(BUCKET)
        yield url


def environment(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
