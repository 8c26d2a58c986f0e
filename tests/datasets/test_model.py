"""Random work on one dataset, checked against a plain model."""

import random

import pytest

from caseline.curation.editor import Edit, NewCase
from caseline.curation.restore import restore
from tests.workbench import WITH_ID


class Model:
    """What each case should be, and what the file last said of it."""

    def __init__(self, bench, seed):
        self.bench, self.random = bench, random.Random(seed)
        self.cases, self.said, self.file, self.removed, self.listed = {}, {}, {}, {}, set()
        self.past = {0: {}}

    def text(self):
        return self.random.choice(["one", "One", "two", "three ", "four", "five", "six", "seven"])

    def add(self):
        case = {"q": self.text(), "a": self.text()}
        self.cases[self.bench.editor().add([NewCase(case["q"], case["a"])]).ids[0]] = case

    def edit(self):
        id_, field, value = self.random.choice(sorted(self.cases)), self.random.choice("qa"), self.text()
        self.bench.editor().edit([Edit(id_, **{"input" if field == "q" else "expected": value})])
        self.cases[id_] = self.cases[id_] | {field: value}

    def remove(self):
        id_ = self.random.choice(sorted(self.cases))
        self.bench.editor().remove([id_])
        self.removed[id_] = self.cases.pop(id_)

    def restore(self):
        version = self.random.choice(sorted(self.past))
        restore(self.bench.editor(), version)
        self.removed |= self.cases
        self.cases = dict(self.past[version])

    def compact(self):
        self.bench.dataset().log.tidy(retention_hours=0)

    def upload(self):
        kept = [f"r{n}" for n in range(8) if n == 0 or self.random.random() < 0.8]
        rows = {id_: self.said.get(id_, {"q": self.text(), "a": "x"}) for id_ in kept}
        rows |= {id_: rows[id_] | {self.random.choice("qa"): self.text()} for id_ in kept[:: self.random.randint(1, 4)]}
        self.bench.write([{"id": id_, **row} for id_, row in rows.items()])
        assert not self.bench.load(allow_removal=True).errors
        if rows == self.file:
            return
        self.file = rows
        for id_ in (self.listed & self.cases.keys()) - rows.keys():
            self.removed[id_] = self.cases.pop(id_)
            self.listed.discard(id_)
        for id_, row in rows.items():
            said, mine = self.said.get(id_, row), self.cases.get(id_) or self.removed.get(id_, row)
            merged = {field: row[field] if mine[field] == said[field] else mine[field] for field in row}
            (self.removed if id_ in self.listed and id_ not in self.cases else self.cases)[id_] = merged
            self.said[id_] = row
            self.listed.add(id_)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 6))])
def test_every_version_reads_as_it_did_and_no_case_changes_side(bench, seed):
    bench.configure(holdout=40, sources=[{"upload": "a.csv", "columns": WITH_ID}])
    model, read, sides = Model(bench, seed), {}, {}
    for _ in range(30):
        actions = ["add", "upload", "upload", "restore", "compact"] + ["edit", "edit", "remove"] * bool(model.cases)
        before, earlier = bench.version(), dict(model.cases)
        getattr(model, model.random.choice(actions))()
        version, cases = bench.version(), bench.cases()
        assert {id_: case["input"] | case["expected"] for id_, case in cases.items()} == model.cases
        assert version - before == sum(earlier.get(id_) != model.cases.get(id_) for id_ in earlier | model.cases)
        assert all(sides.setdefault(id_, case["holdout"]) == case["holdout"] for id_, case in cases.items())
        assert read.setdefault(version, cases) == cases
        model.past[version] = dict(model.cases)
    assert all(bench.cases(version=version) == cases for version, cases in read.items())
