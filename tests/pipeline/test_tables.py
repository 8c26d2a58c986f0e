"""Rows in from assets, DuckDB and Delta, and out to the assets below."""

import dagster as dg
import duckdb
import polars as pl
import pytest
from dagster_duckdb import DuckDBResource

import caseline
from pipelines import component
from resources.warehouse import Warehouse
from tests.workbench import WITH_ID, table

TICKETS, SPLITS = dg.AssetKey(["warehouse", "tickets"]), dg.AssetKey(["d", "splits"])
SETS = dg.StaticPartitionsDefinition(["train", "val", "test"])
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
SMALL = {"exports": [], "near_duplicates": False, "split": {"seed": 1}}


@pytest.fixture
def upstream(bench, sensor, instance):
    """Materializes `warehouse/tickets` with a value."""
    values = {}

    @dg.asset(key=TICKETS, io_manager_key="own")
    def tickets():
        return values["latest"]

    storage = {"own": dg.FilesystemIOManager(base_dir=str(bench.root.parent / "values"))}
    sensor.beside = dg.Definitions([tickets], resources=storage)
    bench.configure(sources=[{"asset": ["warehouse", "tickets"], "columns": WITH_ID}], **SMALL)

    def materialize(value):
        values["latest"] = value
        dg.materialize([tickets], instance=instance, resources=storage, run_config=QUIET)

    return materialize


def fill(bench, rows):
    with duckdb.connect(bench.root / "w.duckdb") as connection:
        connection.register("given", pl.DataFrame(rows, dict.fromkeys(["id", "q", "a"], pl.String)))
        connection.execute("CREATE OR REPLACE TABLE t AS FROM given")


def query(bench, sql="SELECT * FROM t"):
    bench.configure(sources=[{"sql": sql, "database": "w.duckdb", "columns": WITH_ID}], **SMALL)


@pytest.mark.integration
def test_a_new_materialization_brings_the_dataset_up_to_date(bench, sensor, upstream):
    assert "Waiting for asset:warehouse/tickets" in bench.build().notices[0]
    upstream(pl.DataFrame(table(10)))
    sensor.settle()
    assert bench.version() == 10
    assert TICKETS in sensor.definitions.resolve_asset_graph().get(dg.AssetKey(["d", "raw_upload"])).parent_keys

    upstream(pl.DataFrame(table(11)).reverse().to_arrow())
    sensor.settle()
    assert bench.version() == 11

    upstream(pl.DataFrame(table(11)).clear())
    sensor.settle()
    assert bench.build().errors == ["asset:warehouse/tickets has no rows, so its cases stay as they are."]
    assert len(bench.cases()) == 11


@pytest.mark.integration
def test_outside_dagster_an_asset_keeps_its_cases_also_after_an_erasure(bench, sensor, upstream):
    upstream(pl.DataFrame(table(10)))
    sensor.settle()
    caseline.open(bench.root).dataset("d").erase("r3")
    assert bench.build().errors == []
    assert len(bench.sets()) == 9
    upstream(pl.DataFrame(table(11)))
    sensor.settle()
    assert sorted(bench.cases()) == sorted(f"r{n}" for n in range(11) if n != 3)
    assert bench.files_with("question 3") == []


@pytest.mark.integration
def test_an_asset_may_be_a_pandas_frame_and_no_other_object(bench, sensor, upstream):
    upstream(pl.DataFrame(table(10)).to_pandas().set_index("id"))
    sensor.settle()
    assert bench.cases()["r4"]["input"] == {"q": "question 4"}
    upstream(table(12))
    sensor.settle()
    assert "is of type `list`" in bench.build().errors[0]


@pytest.mark.integration
def test_all_partitions_of_an_asset_are_read(bench, sensor, instance):
    @dg.asset(key=TICKETS, partitions_def=dg.StaticPartitionsDefinition(["0", "5", "9"]))
    def tickets(context):
        return pl.DataFrame(table(3, start=int(context.partition_key)))

    sensor.beside = dg.Definitions([tickets])
    bench.configure(sources=[{"asset": "warehouse/tickets", "columns": WITH_ID}], **SMALL)
    for name in ("0", "5"):
        dg.materialize([tickets], instance=instance, partition_key=name, run_config=QUIET)
    sensor.settle()
    assert sorted(bench.cases()) == ["r0", "r1", "r2", "r5", "r6", "r7"]


@pytest.mark.integration
def test_a_query_goes_through_its_resource_and_the_same_rows_start_no_run(bench, sensor, monkeypatch):
    opened, connect = [], Warehouse.get_connection
    monkeypatch.setattr(Warehouse, "get_connection", lambda self: opened.append(self.database) or connect(self))
    fill(bench, table(10))
    query(bench)
    sensor.settle()
    assert isinstance(sensor.definitions.resources["caseline_duckdb_w"], DuckDBResource)
    assert set(opened) == {str(bench.root / "w.duckdb")}
    fill(bench, table(10))
    assert sensor.requests() == []
    with duckdb.connect(bench.root / "w.duckdb") as writer:
        writer.execute("UPDATE t SET a = 'changed' WHERE id = 'r1'")
        assert sensor.requests() == []
    assert len(sensor.requests()) == 1


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT * FROM t WHERE false", "has no rows"),
        ("SELECT * FROM gone", "Table with name gone does not exist"),
        ("DELETE FROM t RETURNING *", "must be one SELECT"),
        ("SELECT 1; DROP TABLE t", "must be one SELECT"),
        ("FROM read_csv('a.csv')", "outside the database"),
        ("SELECT id, q::INT AS q, a FROM t", "failed with a ConversionException"),
    ],
)
def test_a_query_that_fails_removes_nothing_and_quotes_nothing(bench, sql, cause):
    fill(bench, table(6))
    query(bench)
    bench.load()
    before = (bench.root / "w.duckdb").read_bytes()
    query(bench, sql)
    [error] = bench.load(allow_removal=True).errors
    assert cause in error
    assert "question" not in error
    assert bench.version() == 6
    assert (bench.root / "w.duckdb").read_bytes() == before


def test_an_erasure_finds_a_text_in_a_column_of_the_query_that_is_skipped(bench):
    fill(bench, table(6))
    sql = "SELECT *, 'customer-' || id AS who FROM t"
    bench.configure(sources=[{"sql": sql, "database": "w.duckdb", "columns": WITH_ID | {"who": "skip"}}], **SMALL)
    bench.load()
    assert caseline.open(bench.root).dataset("d").erase(text="customer-r4").ids == ("r4",)
    assert bench.load().errors == []
    assert [path.name for path in bench.files_with("question 4")] in ([], ["w.duckdb"])


def test_a_delta_table_makes_a_version_only_for_the_rows_that_changed(bench):
    def load(rows, **source):
        pl.DataFrame(rows, dict.fromkeys(["id", "q", "a"], pl.String)).write_delta(bench.root / "t", mode="overwrite")
        bench.configure(sources=[{"delta": "t", "columns": WITH_ID, **source}])
        bench.load()
        return bench.version()

    assert [load(table(6)), load(table(6)[::-1]), load([]), load(table(7))] == [6, 6, 6, 7]
    assert load(table(9), version=3) == 7
    bench.configure("e", sources=[{"delta": "store/datasets/d/cases"}])
    assert "in Caseline's own store" in bench.load("e").errors[0]


@pytest.mark.integration
def test_an_asset_below_gets_the_rows_of_its_partition_and_never_the_holdout(bench, built, instance):
    got = {}

    @dg.asset(ins={"rows": dg.AssetIn(SPLITS)}, partitions_def=SETS)
    def one_set(context, rows: pl.DataFrame) -> None:
        got[context.partition_key] = rows

    @dg.asset(ins={"rows": dg.AssetIn(SPLITS)})
    def every_set(rows: pl.DataFrame) -> None:
        got["all"] = rows

    def materialize(*selection, **partition):
        own = component.definitions(bench.root)
        options = {"instance": instance, "resources": own.resources, "run_config": QUIET}
        dg.materialize([*own.assets, one_set, every_set], selection=list(selection), **options, **partition)

    materialize("d/splits", "one_set", partition_key="test")
    materialize("every_set")
    assert dict(got["all"].select("id", "split").rows()) == bench.sets()
    assert got["test"].equals(got["all"].filter(split="test"))
    first = got["test"].row(0, named=True)
    assert first["input"] == bench.cases()[first["id"]]["input"]

    bench.configure(checks={"test_size": "block"})
    bench.build()
    with pytest.raises(dg.Failure, match="has not passed its blocking checks"):
        materialize("every_set")


def test_in_a_backfill_a_dataset_that_waits_is_empty(bench, instance):
    bench.configure(exports=["inspect"])
    caseline.open(bench.root).dataset("d").add({"q": "One"}, "is too few")
    job = component.definitions(bench.root).resolve_job_def("split")
    result = job.execute_in_process(QUIET, instance=instance, partition_key="val", tags={"dagster/backfill": "b"})
    made = {event.asset_key.to_user_string() for event in result.get_asset_materialization_events()}
    assert made >= {"d/splits", "d/exports/inspect"}
