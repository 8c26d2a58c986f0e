"""The real web server and daemon."""

import pytest

from tests.ingest.traces.making import append, otlp, source, trace_id
from tests.integration.servers import ui
from tests.support import eventually
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration


def test_a_schedule_takes_a_trace_to_a_case_and_its_answer_to_the_exports(bench, cli):
    bench.write(table(4))
    bench.configure(sources=[{"upload": "a.csv", "columns": WITH_ID}, source("* * * * *")], exports=["inspect"])
    cli("run")
    append(bench, otlp(0, "From production"))
    case_id = f"t{trace_id(0)}"
    with ui(bench.root):
        eventually(lambda: case_id in bench.cases())
        assert bench.cases()[case_id]["expected"] is None
        cli("case", "edit", "d", case_id, "--expected", "An answer")
        manifest = bench.root / "exports/d/inspect/manifest.json"
        eventually(lambda: manifest.exists() and b'"version": 6' in manifest.read_bytes())
    assert b"From production" in b"".join(bench.exported().values())
