"""Follows docs/tutorial.md: runs its commands, saves its files, fills in its table, and looks for its output."""

import re
import shlex
from pathlib import Path

import openpyxl
import pytest

from tests.integration import eval_tools

pytestmark = pytest.mark.integration

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
PARTS = re.compile(r"^```(\w+)\n(.*?)^```|^(\| input.*?)\n\n", re.DOTALL | re.MULTILINE)
RUN_ID = re.compile(r"\br[0-9a-f]{12}\b")


def test_the_tutorial_goes_as_written(tmp_path):
    promptfoo, folder, run_id, commands = eval_tools.find_promptfoo(), tmp_path, "", 0
    setup = f"export PATH={shlex.quote(str(promptfoo.parent))}:$PATH PYTHONPATH={shlex.quote(str(TUTORIAL.parents[1]))}"
    text = TUTORIAL.read_text(encoding="utf-8")
    for language, block, table in PARTS.findall(text):
        if table:
            fill_in(folder / "review.xlsx", table)
        elif language != "console":
            (folder / block.partition("\n")[0].removeprefix("# ")).write_text(block, encoding="utf-8")
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            line = f"{setup}; {RUN_ID.sub(run_id, command)}"
            codes = (100,) if command.startswith("promptfoo") else (0,)  # Promptfoo's code for failed tests.
            printed = eval_tools.run_offline(["sh", "-c", line], folder, codes)
            assert set(map(plain, shown)) <= set(map(plain, printed.splitlines())), printed
            run_id = next(iter(RUN_ID.findall(printed)), run_id)
            folder /= "".join(re.findall(r"\bcd (\S+)", command))
            commands += 1
    assert commands == text.count("\n$ ")


def plain(line):
    return RUN_ID.sub("RUN", " ".join(line.split()))


def fill_in(path, table):
    header, _, *answers = (row.strip("| ").split(" | ") for row in table.splitlines())
    book = openpyxl.load_workbook(path)
    titles, *rows = book.active.rows
    given, expected = ([cell.value for cell in titles].index(name) for name in header)
    cells = {row[given].value: row[expected] for row in rows}
    for message, answer in answers:
        cells[message].value = answer
    book.save(path)
