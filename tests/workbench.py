"""A project on disk, and short ways to drive it."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from caseline.core.base.access import Actor
from caseline.core.base.report import Report
from caseline.core.settings.options import Options, Pull
from caseline.curation.editor import Editor, adding
from caseline.datasets import listing, scaffold
from caseline.datasets.context import ProjectContext
from caseline.datasets.fields import shape_of
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.split import split
from caseline.operations.steps import planner, runner
from caseline.store import evidence
from tests import prebuilt

QA = {"q": "input", "a": "output"}
WITH_ID = {"id": "id", **QA}


def table(count, start=0):
    return [{"id": f"r{n}", "q": f"question {n}", "a": f"answer {n % 3}"} for n in range(start, start + count)]


@dataclass
class Workbench:
    root: Path

    def __post_init__(self):
        self.root.mkdir(exist_ok=True)
        self.settings(settle=0, failure_classes=["tone", "refusal"])
        scaffold.init(self.project)

    @property
    def project(self):
        return ProjectContext(self.root)

    def dataset(self, key="d"):
        return self.project.dataset(key)

    def settings(self, **settings):
        _update(self.root / "caseline.yaml", settings)

    def configure(self, key="d", **settings):
        _update(self.root / "datasets" / f"{key}.yaml", settings)

    def write(self, rows, name="a.csv", **dialect):
        path = self.root / name
        path.parent.mkdir(exist_ok=True, parents=True)
        if name.endswith(".jsonl"):
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
            return path
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), **dialect)
            writer.writeheader()
            writer.writerows(rows)
        return path

    def upload(self, rows, columns=QA, name="a.csv", key="d", **settings):
        """Write a file and make it the dataset's only source."""
        self.write(rows, name)
        self.configure(key, sources=[{"upload": name, "columns": columns}], **settings)

    def build(self, key="d", *, until=None, **options):
        """Bring the steps up to date without Dagster, and return all that they have to report."""

        def run():
            done = runner.run([self.dataset(key)], Options(pull=Pull(), **options), runner.InProcess(), until=until)
            for error in done.failed.values():
                raise error

        prebuilt.first_build(self.root, (key, until, options), run)
        report = Report()
        for name, step in planner.graph(self.dataset(key)).items():
            if step.outcome:
                report.include(step.outcome.report)
            if name == until:
                break
        return report

    def load(self, key="d", **options):
        return self.build(key, until="cases", **options)

    def snapshot(self, key="d", version=None):
        return Snapshot(self.dataset(key), version)

    def version(self, key="d"):
        return self.snapshot(key).version

    def cases(self, key="d", version=None):
        snapshot = self.snapshot(key, version)
        lines = listing.json_lines(listing.read(snapshot, snapshot.index))
        return {case["id"]: case for case in map(json.loads, lines)}

    def sides(self, key="d"):
        return {id_: case["holdout"] for id_, case in self.cases(key).items()}

    def sets(self, key="d", version=None):
        return dict(split(self.snapshot(key, version)).sets.rows())

    def editor(self, key="d", note=None):
        return Editor(self.dataset(key), Actor("tester"), note)

    def add_evidence(self, text, case_id="traced", key="d"):
        """A pending case with evidence, as a trace would give."""
        dataset = self.dataset(key)
        reference = evidence.put(dataset.project.store, pl.Series([text]))

        def decide(history):
            shape = shape_of(dataset, history)
            row = {"id": case_id, "input": json.dumps({shape.inputs[0]: case_id}, separators=",:"), "metadata": "{}"}
            return adding(dataset, history, pl.DataFrame([row]).with_columns(evidence=reference), shape)

        self.editor(key).commit(decide)

    def files_with(self, text):
        """The project's files that hold a text, also inside Parquet's compression."""

        def content(path):
            return str(pl.read_parquet(path).rows()).encode() if path.suffix == ".parquet" else path.read_bytes()

        return [path for path in self.root.rglob("*") if path.is_file() and text.encode() in content(path)]

    def contents(self):
        """Every file of the project but the disposable ones."""
        paths = (path for path in self.root.rglob("*") if path.is_file() and ".caseline" not in path.parts)
        return {str(path.relative_to(self.root)): path.read_bytes() for path in paths}

    def exported(self, key="d"):
        folder = self.root / "exports" / key
        return {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob("*/**/*") if path.is_file()}


def _update(path, settings):
    old = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps({key: value for key, value in (old | settings).items() if value is not None}))
