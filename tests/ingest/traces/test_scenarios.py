"""The table of scenarios through OTLP files. The other four connectors run it in the integration tests."""

import json
from datetime import UTC, datetime

from tests.ingest.traces import scenarios
from tests.ingest.traces.making import append, source


def test_otlp_files(bench, cli):
    spans = [scenarios.as_otlp(span) for span in scenarios.placed(datetime.now(UTC))]
    append(bench, *(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}) for span in spans))
    scenarios.check_scenarios(bench, cli, source()["traces"])
