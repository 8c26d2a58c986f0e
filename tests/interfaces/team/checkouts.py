"""People with a folder, a token and the command line."""

import json
from dataclasses import dataclass
from pathlib import Path

from tests.workbench import Workbench


@dataclass
class Team:
    service: object
    cli: object
    monkeypatch: object
    folder: Path

    @property
    def server(self):
        return self.service.bench

    def checkout(self, name, role):
        (self.folder / name).mkdir(exist_ok=True)
        return Checkout(self, self.folder / name, self.service.token(name, role))


@dataclass
class Checkout:
    team: Team
    root: Path
    token: str

    write = Workbench.write

    def enter(self):
        self.team.monkeypatch.chdir(self.root)
        self.team.monkeypatch.setenv("CASELINE_URL", self.team.service.url)
        self.team.monkeypatch.setenv("CASELINE_KEY", self.token)

    def __call__(self, *arguments, status=0):
        self.enter()
        return self.team.cli(*arguments, status=status)

    def append(self, text, name="datasets/d.yaml"):
        with (self.root / name).open("a") as file:
            file.write(text)

    def exported(self, *options):
        """The answers of the cases that an export gives here, by id."""
        lines = self("export", "d", "--format", "full", *options).lines
        return {line["id"]: line["expected"]["a"] for line in lines}

    def lock(self, key="d"):
        return json.loads((self.root / "caseline.lock").read_text())[f"datasets/{key}"]["locked"]


def answers(rows):
    return {row["id"]: row["a"] for row in rows}
