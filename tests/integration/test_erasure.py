"""The marker, in a bucket."""

import pytest

from caseline.operations.steps.runner import InProcess
from tests.operations.erasure.planting import MARKER, OWN_FILES, Planting, marked
from tests.operations.erasure.searching import found_in, found_in_bucket

pytestmark = pytest.mark.integration


def test_no_object_of_a_bucket_keeps_the_marker(bench, bucket, storage, cli, monkeypatch):
    monkeypatch.setattr("pipelines.executor.Dagster.execute", InProcess.execute)
    with Planting.beside_a_server(bench, cli) as planting:
        planting.files_and_traces()
        planting.data.edit("r5", expected=marked("an edit"))
        planted = found_in_bucket(bucket, storage, MARKER)
        told = cli("erase", "d", "--text", MARKER, "--yes").err
    for place in ("datasets/d/cases/", "datasets/d/inbox/", "datasets/d/uploads/", "evidence/", "exports/d/"):
        assert any(name.startswith(place) for name in planted), place
    assert found_in_bucket(bucket, storage, MARKER) == [] and set(found_in(bench.root, MARKER)) <= OWN_FILES
    assert "object versions" in told
    cli("verify")
