"""A file past a default limit is refused by the real command, in little memory."""

import subprocess
import sys
import zipfile

import openpyxl
import pytest

from tests.support import CASELINE

pytestmark = pytest.mark.integration

# A small parent, since a child's peak counts the memory of the process that it was forked from.
PEAK = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
)


def huge(path):
    with path.open("wb") as file:
        file.truncate(2_000_000_000)


def bomb(path):
    openpyxl.Workbook().save(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as book, book.open("xl/x.xml", "w") as part:
        for _ in range(80):
            part.write(bytes(10_000_000))


@pytest.mark.parametrize(
    ("name", "make", "limit"),
    [
        ("a.csv", huge, "file_size"),
        ("a.xlsx", bomb, "workbook_size"),
        ("a.csv", lambda path: path.write_text("q,a\n" + "x" * 100_000_000 + ",y\n"), "cell_size"),
        ("a.jsonl", lambda path: path.write_text('{"q":' + "[" * 10**6 + "]" * 10**6 + "}"), "json_depth"),
    ],
)
def test_refused_under_one_gigabyte(bench, cli, name, make, limit):
    make(bench.root / name)
    command = [CASELINE, "import", name, "--dataset", "d", "--input", "q", "--output", "a"]
    done = subprocess.run([sys.executable, "-c", PEAK, *command], capture_output=True, text=True, check=False)
    assert done.returncode == 1 and f"`{limit}`" in done.stderr and "Traceback" not in done.stderr
    assert int(done.stdout.split()[-1]) * 1024 < 1e9
