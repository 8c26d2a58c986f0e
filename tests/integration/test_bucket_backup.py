"""Backups from a bucket and to one."""

import pytest

import caseline
from tests.integration.cluster_servers import BUCKET
from tests.operations.integrity.sample import Sample, forget_what_was_read
from tests.operations.integrity.test_backup import assert_is_a_moment_of, back_up_in_a_race, opened
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration


def test_a_backup_in_a_bucket_is_a_store_with_the_same_answers(bucket, tmp_path):
    sample, place = Sample(tmp_path / "sample").fill(), f"{BUCKET}/{tmp_path.name}/copy"
    answers = sample.answers()
    bucket.pipe_file(f"{place}-other/theirs.txt", b"theirs")
    with pytest.raises(caseline.ConflictError, match="is not empty"):
        caseline.open(sample.root).backup(f"s3://{place}-other")
    assert bucket.find(f"{place}-other") == [f"{place}-other/theirs.txt"]

    assert caseline.open(sample.root).backup(f"s3://{place}") == {"d": 21}
    sample.settings(storage=f"s3://{place}")
    assert sample.verify().ok
    del answers["run"]  # A bucket has its exports elsewhere.
    assert answers.items() <= sample.answers().items()

    [seed] = bucket.find(f"{place}/datasets/d/seeds")
    bucket.pipe_file(seed, b"7")
    assert [harm.file for harm in sample.verify().harms] == [f"s3://{seed}"]


def test_a_bucket_is_backed_up_among_racing_writers_and_restored(bench, storage, bucket, tmp_path):
    bench.upload(table(6), WITH_ID, near_duplicates=False, exports=["inspect"])
    bench.load()
    place = f"s3://{storage}-copy"
    on_disk, in_bucket = back_up_in_a_race(bench, [tmp_path / "copy", place])
    assert_is_a_moment_of(bench, opened(tmp_path / "copy", tmp_path / "new"), on_disk)

    bench.settings(storage=place)
    forget_what_was_read()
    with pytest.raises(caseline.DamagedStoreError, match="put back on purpose"):
        bench.cases()
    assert Sample(bench.root).verify(accept=True).ok
    assert bench.version() == in_bucket
    bench.build()
    found = Sample(bench.root).verify("d", f"{place}/exports/d")
    assert found.ok and len(found.exports) == 1
