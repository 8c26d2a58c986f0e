"""Drop folders, and datasets that feed others."""

import dagster as dg
import pytest

from caseline.core.base.words import without_credentials
from caseline.curation.editor import Edit
from pipelines import location
from tests.workbench import QA, WITH_ID, table


def test_a_glob_takes_new_files_and_passes_over_hidden_and_lock_files(bench):
    bench.write(table(3), "drop/one.csv")
    for name in (".hidden.csv", "~$one.csv", ".git/x.csv"):
        bench.write([{"not": "rows"}], f"drop/{name}")
    bench.configure(sources=[{"upload": "drop/**/*", "columns": QA}])
    assert not bench.load().errors
    bench.write(table(3, 3), "drop/later/two.jsonl")
    bench.load()
    assert [case["source"]["file"] for case in bench.cases().values()] == ["drop/one.csv"] * 3 + [
        "drop/later/two.jsonl"
    ] * 3


def test_a_name_with_brackets_is_a_file(bench):
    bench.upload(table(3), name="report [final].csv")
    assert not bench.load().errors and bench.version() == 3


@pytest.mark.integration
def test_a_dataset_feeds_another_without_its_holdout(bench, cli):
    bench.upload(table(30), WITH_ID, holdout=30, exports=[])
    bench.configure("same", sources=[{"dataset": "d"}], exports=[])
    bench.configure(
        "turned",
        sources=[{"dataset": "d", "version": 10, "columns": {"a": "input", "q": "output"}}],
        exports=[],
        split={"train": 1},
    )
    cli("run", "same", "turned")
    dev = {id_: case for id_, case in bench.cases().items() if not case["holdout"]}
    copied = bench.cases("same")
    assert {id_: (c["input"], c["expected"]) for id_, c in copied.items()} == {
        i: (c["input"], c["expected"]) for i, c in dev.items()
    }
    first = min(dev)
    assert copied[first]["source"] == {"case_id": first, "dataset": "d"}
    turned = bench.cases("turned")
    assert set(turned) == {id_ for id_, case in dev.items() if case["version"] <= 10}
    assert (turned[first]["input"], turned[first]["expected"]) == (dev[first]["expected"], dev[first]["input"])

    bench.editor().edit([Edit(first, expected="corrected")])
    assert {label.split("/")[0] for label in cli("run", "--json").json["materialized"]} == {"d", "same"}
    assert bench.cases("same")[first]["expected"] == {"a": "corrected"}
    graph = location.build(bench.project).resolve_asset_graph()
    assert graph.get(dg.AssetKey(["same", "raw_upload"])).parent_keys == {dg.AssetKey(["d", "holdout"])}


@pytest.mark.integration
def test_a_circle_or_an_unknown_dataset_takes_no_other_down(bench, cli):
    bench.upload(table(5), exports=["inspect"])
    bench.configure("loop", sources=[{"dataset": "loop"}])
    bench.configure("orphan", sources=[{"dataset": "nowhere"}])
    errors = cli("run", status=1).err
    assert "feeds itself" in errors and "no dataset `nowhere`" in errors and bench.exported()
    dg.Definitions.validate_loadable(location.build(bench.project))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://KEY:SEC/RET@bucket/a?.csv", "s3://bucket/a?.csv"),
        ("HTTP://user:p@ss@host:80/a.csv?sig=SECRET", "HTTP://host:80/a.csv"),
        ("gs://bucket/a.csv?token=SECRET", "gs://bucket/a.csv"),
        ("http://host:80/a@b.csv", "http://host:80/a@b.csv"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert without_credentials(url) == shown
