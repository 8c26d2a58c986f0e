"""Follows a page of the manual as a reader would.

| On the page | What happens |
|---|---|
| A `console` block | Each `$` line is run, and must print the lines under it |
| A block after "as `FILE`:" | It is saved as that file |
| A `yaml` block after "`FILE`:" | Its keys are set in that file |
| A table that starts with `input:` | It is filled into `review.xlsx` |
"""

import re
import shlex
from pathlib import Path

import openpyxl
from ruamel.yaml import YAML

from tests.integration import eval_tools

ROOT = Path(__file__).parents[2]
_PARTS = re.compile(
    r"(?:(?P<saved>\bas\s)?`(?P<file>[\w/-]+\.\w+)`:\n\n)?^```(?P<language>\w+)\n(?P<block>.*?)^```"
    r"|^(?P<table>\| input:.*?)\n\n",
    re.DOTALL | re.MULTILINE,
)
_RUN_ID = re.compile(r"\br[0-9a-f]{12}\b")
_SOME_TESTS_FAILED = 100
"""Promptfoo's exit status."""


def follow(page, folder, variables=None):
    """Do all that the page says, starting in the folder. Returns the commands that were run."""
    commands = []
    for part in _PARTS.finditer(page.read_text(encoding="utf-8")):
        if part["table"]:
            _fill_in(folder / "review.xlsx", part["table"])
        elif part["saved"]:
            (folder / part["file"]).write_text(part["block"], encoding="utf-8")
        elif part["file"] and part["language"] == "yaml":
            _set_keys(folder / part["file"], part["block"])
        elif part["language"] == "console":
            for step in re.split(r"^\$ ", part["block"], flags=re.MULTILINE)[1:]:
                command, *shown = step.splitlines()
                expect(shown, _run(command, folder, variables or {}))
                folder /= "".join(re.findall(r"\bcd (\S+)", command))
                commands.append(command)
    return commands


def expect(shown, printed):
    lines = set(map(_plain, printed.splitlines()))
    assert [line for line in shown if _plain(line) not in lines] == [], printed


def _run(command, folder, variables):
    settings = " ".join(
        f"{name}={shlex.quote(str(value))}" for name, value in {"PYTHONPATH": ROOT, **variables}.items()
    )
    tools = shlex.quote(str(eval_tools.find_promptfoo().parent))
    codes = (0, _SOME_TESTS_FAILED) if command.startswith("promptfoo") else (0,)
    return eval_tools.run_offline(["sh", "-c", f"export PATH={tools}:$PATH {settings}; {command}"], folder, codes)


def _plain(line):
    return _RUN_ID.sub("RUN", " ".join(line.split()))


def _set_keys(path, text):
    yaml = YAML(typ="safe")
    yaml.dump(yaml.load(path) | yaml.load(text), path)


def _fill_in(path, table):
    header, _, *answers = (row.strip("| ").split(" | ") for row in table.splitlines())
    book = openpyxl.load_workbook(path)
    titles, *rows = book.active.rows
    given, expected = ([cell.value for cell in titles].index(name) for name in header)
    cells = {row[given].value: row[expected] for row in rows}
    for message, answer in answers:
        cells[message].value = answer
    book.save(path)
