import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Bench

USUAL = [
    "pipeline",
    "graded",
    "daemon",
    "overhead",
    "large",
    "curation",
    "integrity",
    "pages",
    "team",
    "traces",
    "near_duplicates",
    "suspects",
    "case_records",
]

parser = argparse.ArgumentParser(description="Measure Caseline beside its baselines.")
parser.add_argument(
    "names",
    nargs="*",
    metavar="NAME",
    help=f"default: {' '.join(USUAL)}; on request: picking coverage push servers gate audits embeddings",
)
parser.add_argument("--repeats", type=int, default=3)
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as folder:
    for name in arguments.names or USUAL:
        import_module(f"benchmarks.{name}").measure(Bench(Path(folder), arguments.repeats))
