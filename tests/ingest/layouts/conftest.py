import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from caseline.core.base import cells
from caseline.core.settings import files as settings_files
from caseline.core.settings.dataset import DatasetSettings
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.ingest.readers import read_table
from caseline.ingest.rows.layouts.choosing import Chooser
from caseline.ingest.rows.reading import Reading


@pytest.fixture
def files():
    return Path(__file__).with_name("files")


@pytest.fixture
def terminal(monkeypatch):
    """Types the given lines at the questions."""

    def answer(*lines):
        remaining = iter(lines)
        monkeypatch.setattr("sys.stdin.isatty", lambda: True)
        monkeypatch.setattr("typer.confirm", lambda *_, **__: next(remaining) == "y")
        monkeypatch.setattr("typer.prompt", lambda *_, **__: next(remaining))

    return answer


@dataclass
class Typed:
    layout: str | None
    source: dict
    dataset: dict
    roles: dict
    cases: list
    errors: str
    warnings: str
    notices: str
    questions: dict

    @property
    def case(self):
        assert not self.errors
        return self.cases[0]

    def all(self, field):
        assert not self.errors
        return [case[field] for case in self.cases]

    @property
    def answers(self):
        return [expected and next(iter(expected.values())) for expected in self.all("expected")]


def as_bytes(content, name):
    """Rows as the file that the name calls for. Text and bytes are the file itself."""
    if isinstance(content, bytes | str):
        return content if isinstance(content, bytes) else content.encode()
    if name.endswith(".jsonl"):
        return "".join(json.dumps(row) + "\n" for row in content).encode()
    if name.endswith(".json"):
        return json.dumps(content).encode()
    text = io.StringIO()
    writer = csv.DictWriter(text, list(content[0]))
    writer.writeheader()
    writer.writerows(content)
    return text.getvalue().encode()


@pytest.fixture
def typed(tmp_path):
    """Types a file as an import with --yes into a new dataset would, without a store."""

    def run(content, name="a.jsonl", dataset=None, **source):
        project, data = ProjectContext(tmp_path), as_bytes(content, name)
        given = {"sources": [{"upload": name, **source}], **(dataset or {})}
        settings = settings_files.validate(given, DatasetSettings, "The test")
        limits = project.settings.limits
        chooser = Chooser(settings.tables[0], limits, labelled=settings.purpose == "test", is_new=True)
        choice, table = chooser.choose(lambda options: read_table(data, name, options, limits))
        asked = {question.topic: question.text for question in choice.open_questions(settings)}
        settings = settings_files.validate(choice.dataset | given, DatasetSettings, "The test")
        reading = Reading(DatasetContext(project, "d", settings), settings.tables[0], None, choice)
        reading.add_table(table, name)
        frame, report = reading.finish(), reading.report
        cases = [
            {"id": row["id"], "stem": row["stem"]}
            | {field: cells.loads(row[field]) for field in ("input", "expected", "grading", "metadata")}
            for row in ([] if frame is None else frame.iter_rows(named=True))
        ]
        roles = {name: "+".join(column.roles) for name, column in choice.columns.items()}
        told = ("\n".join(lines) for lines in (report.errors, report.warnings, report.notices + choice.notes))
        return Typed(choice.layout, choice.source, choice.dataset, roles, cases, *told, asked)

    return run
