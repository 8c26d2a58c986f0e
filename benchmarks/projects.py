"""The data and the projects that benchmarks work on."""

import json
import shutil
from pathlib import Path
from typing import Any

from benchmarks.measure import CASELINE, Bench, Rival, run, script

COLUMNS = {"text": "input", "label": "output"}
MODEL = "Xenova/all-MiniLM-L6-v2"
BANKING77 = Path(__file__).parents[2] / "shared/data/banking77"


def rows(bench: Bench, number: int) -> Path:
    path = bench.folder / f"rows-{number}.csv"
    if not path.exists():
        run(script("make_rows", path, number))
    return path


def command(project: Path, *arguments: object) -> list[object]:
    return [CASELINE, "--project", project, *arguments]


def fresh(bench: Bench, name: str, datasets: dict[str, dict[str, Any]]) -> Path:
    """An initialised project, with its Dagster instance, in which these datasets have not run yet."""
    template, project = bench.folder / "template", bench.folder / name
    if not template.exists():
        run(command(template, "init"))
        (template / "caseline.yaml").write_text("settle: 0\n")
        (template / "datasets/warm.yaml").write_text(json.dumps(dataset(rows(bench, 10))))
        run(command(template, "run", "--dagster"))
        (template / "datasets/warm.yaml").unlink()
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(template, project)
    for key, settings in datasets.items():
        (project / f"datasets/{key}.yaml").write_text(json.dumps(settings))
    return project


def first_run(bench: Bench, number: int) -> Rival:
    """`caseline run` on a new dataset of so many rows."""
    return command(bench.folder / "p", "run"), lambda: fresh(bench, "p", {"d": dataset(rows(bench, number))})


def dataset(upload: Path, **settings: Any) -> dict[str, Any]:
    source = {"upload": str(upload), "columns": COLUMNS}
    return {"sources": [source], "split": {"seed": 7}, "exports": ["inspect"], "near_duplicates": False} | settings


def by_default(upload: Path) -> dict[str, Any]:
    """A dataset with every setting as it comes: three formats, and the near-duplicate search."""
    return {"sources": [{"upload": str(upload), "columns": COLUMNS}]}


def emptied(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def size(path: Path) -> int:
    """The bytes of a file, or of all files in a folder."""
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
