"""A marker comes in through every door and is erased. Then no file has it."""

import pytest

from caseline.store import layout
from tests.operations.erasure.planting import MARKER, OWN_FILES, Planting, every_operation, watching_operations
from tests.operations.erasure.searching import found_in

NOT_PLANTED = {
    "datasets.init": "It writes no case.",
    "pushes.push": "It is a build, whose cases go to a platform. See the tests of platforms.",
    "datasets.delete": "See the test of deleting.",
    "uploads.progress": "It reads the name of a stage, and only while an import is running.",
    "coverage.measure": "It stores nothing, which tests/curation/test_coverage.py checks.",
    "failures.summarize": "It only reads cases and votes.",
    "failures.assign": "It stores a class name, by the same edit as `cases.edit`.",
    "builds.bad_values": "It only reads a source, and no report keeps its values.",
    "runs.plan": "It only counts cases, and stores nothing.",
    "verifying.backup": "A backup is beyond reach.",
}
"""A new operation joins `Planting`, or is named here with the reason why it cannot store a case."""
NOT_IN_A_NEW_STORE = {"new_twins", "erased_evidence", "unfinished_backup", "project"}


def places(folder):
    declared = {name for kind in type(folder).__mro__ for name, v in vars(kind).items() if type(v) is layout._Child}
    return {name: getattr(folder, name) for name in declared - NOT_IN_A_NEW_STORE}


def erase(cli):
    told = cli("erase", "d", "--text", MARKER.lower(), "--yes")
    cli("erase", "photos", "p0", "--yes")
    return told


@pytest.mark.integration
@pytest.mark.needs_store("It brings its own server, and sources that no token may set.")
def test_no_file_keeps_the_marker(bench, cli):
    with Planting.beside_a_server(bench, cli) as planting, watching_operations() as called:
        planting.everything()
        planted = found_in(bench.root, MARKER)
        told = erase(cli)
        store = bench.project.store
        unused = [name for folder in (store, store.folder("d")) for name, p in places(folder).items() if not p.exists()]
        assert set(found_in(bench.root, MARKER)) == OWN_FILES

        cli("run")
        cli("sql", "SELECT count(*) FROM cases")
        cli("verify")
        assert set(found_in(bench.root, MARKER)) == OWN_FILES
    assert every_operation() - called <= set(NOT_PLANTED)
    assert sorted(unused) == ["superseded", "uploads"], "the erasure deletes those two, and the others were used"
    for place in ("cases", "inbox", "trials", "votes", "audits", "uploads", "typed", "exported"):
        assert any(name.startswith(f"store/datasets/d/{place}/") for name in planted), place
    for place in ("store/evidence", "store/images", "store/runs", "exports/d", "out/", ".caseline/downloads"):
        assert any(name.startswith(place) for name in planted), place
    assert all(name in told.err for name in ("a.csv", "more.jsonl.gz", "web.csv", "otlp", "r.xlsx", "Backups"))


@pytest.mark.integration
def test_deleting_is_as_thorough(bench, cli):
    with Planting.beside_a_server(bench, cli) as planting:
        planting.everything()
    told = cli("delete", "d", "--force", "--yes").err
    assert "`reader` keeps" in told and "`failures` keeps" in told and "out/csv.manifest.json" in told
    for key in ("reader", "failures", "judge", "photos"):
        cli("delete", key, "--yes")
    placed = {name for name in found_in(bench.root, MARKER) if name.startswith("out/")}
    assert set(found_in(bench.root, MARKER)) - placed == OWN_FILES and "out/card.html" not in placed
    cli("verify")
