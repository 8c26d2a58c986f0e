"""A restored backup brings back no erased case, revoked key or former role."""

import shutil

import pytest

from caseline import operations
from caseline.operations.caller import Caller
from caseline.store import keys
from tests.operations.erasure.searching import found_in
from tests.operations.integrity.test_backup import restore
from tests.workbench import QA, table

EARLY, LATE = "Ann Early", "Bo Late"


def rows(*names):
    return [{"q": row["q"], "a": row["a"]} for row in table(6)] + [{"q": f"I am {name}", "a": "x"} for name in names]


@pytest.fixture
def tokens(bench, cli, tmp_path):
    """Between a backup and its restore come a new case, a new dataset, erasures, a revocation and a demotion."""
    bench.upload(rows(EARLY), QA, exports=["inspect"], near_duplicates=False)
    bench.build()
    made = {name: cli("keys", "create", name, "--role", "admin").out.strip() for name in ("gone", "demoted")}
    cli("backup", tmp_path / "copy")
    bench.write(rows(EARLY, LATE))
    bench.configure("newer", sources=[{"upload": "a.csv", "columns": QA}], exports=[], near_duplicates=False)
    cli("run")
    for name in (EARLY, LATE):
        cli("erase", "d", "--text", name, "--yes")
    cli("keys", "revoke", "gone")
    operations.keys.set_role(Caller.local(bench.root), "demoted", "viewer")
    restore(bench, tmp_path / "copy")
    shutil.rmtree(bench.root / "store.damaged")
    return made


@pytest.mark.integration
def test_what_the_checkout_knows_is_applied_again(bench, cli, tokens):
    printed = cli("verify", "--accept")
    assert "Erased again 1 case of `d`" in printed.err
    assert "cannot know" in printed.err
    assert "No harm" not in printed.out
    assert found_in(bench.root, EARLY) == ["a.csv"]
    assert keys.holder(bench.project.store, tokens["gone"]) is None
    assert keys.holder(bench.project.store, tokens["demoted"]).role == "viewer"
    cli("run")
    assert found_in(bench.root, EARLY) == found_in(bench.root, LATE) == ["a.csv"]
    assert len(bench.cases()) == len(bench.cases("newer")) == 6
    assert "Erased again" not in cli("verify", "--accept").err


@pytest.mark.integration
def test_erasures_that_the_checkout_only_knows_of_are_counted(bench, cli, tokens):
    shutil.rmtree(bench.root / ".caseline/remembered")
    assert "The store lacks 2 erasures" in cli("verify", "--accept").err
