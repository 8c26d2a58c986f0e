"""Imports, refusals, settings, edits, tags, reads and runs in random order."""

import json
import random
from collections import Counter

import pytest
from ruamel.yaml import YAML

import caseline
from caseline.core.base.errors import CaselineError
from caseline.operations import importing
from caseline.operations.caller import Caller
from caseline.operations.staging import FileRef

FRACTIONS = [{}, {"train": 0.5, "test": 0.5}, {"train": 0.2, "val": 0.4, "test": 0.4}, {"train": 1}]
LISTS = {"test": "test", "train": "train", "free": None}


class Work:
    """One dataset, fed by three lists of one file. Each input says which list it came from."""

    def __init__(self, bench, seed):
        self.bench, self.random, self.done = bench, random.Random(seed), Counter()
        self.lists = {name: self.rows(name, 8) for name in LISTS}
        self.tagged = {}
        self.save_file()
        self.import_list("free", {"holdout": 20, "exports": ["inspect"]})
        bench.build()

    def rows(self, name, count):
        return [{"q": f"{name} {self.random.random()}", "a": self.random.choice("xy")} for _ in range(count)]

    def save_file(self):
        (self.bench.root / "sets.json").write_text(json.dumps(self.lists))

    @property
    def dataset(self):
        return caseline.open(self.bench.root).dataset("d")

    def attempt(self, action):
        before = self.bench.contents()
        try:
            action()
        except CaselineError:
            assert self.bench.contents() == before, f"{action.__name__} was refused, and changed something"
            self.done["refused"] += 1
        else:
            assert action.__name__ != "read" or self.bench.contents() == before, "a read changed something"
            self.done[action.__name__] += 1

    def import_list(self, name=None, settings=None, **more):
        name = name or self.random.choice(list(LISTS))
        source = {"records": name, "split": LISTS[name], **more}
        request = importing.ImportRequest(key="d", source=source, settings=settings or {}, load_only=True)
        importing.import_file(Caller.local(self.bench.root), FileRef(location="sets.json"), request)

    def import_badly(self):
        settings = self.random.choice([{"holdout": 45}, {"labels": ["z"]}, None])
        self.import_list(settings=settings, **({} if settings else {"columns": {"nothing": "input"}}))

    def change_file(self):
        name = self.random.choice(list(LISTS))
        self.lists[name] = self.lists[name][self.random.choice([0, 1, 7]) :] + self.rows(name, 3)
        self.save_file()

    def change_settings(self):
        yaml, path = YAML(), self.bench.root / "datasets/d.yaml"
        data = yaml.load(path)
        if self.random.random() < 0.3:
            sources = self.random.sample(list(data["sources"]), len(data["sources"]))
            data["sources"] = sources[self.random.randrange(2) :] or sources
        else:
            seed = self.random.choice([{}, {"seed": 1}, {"seed": 2}, {"objective": "other"}])
            data["split"] = {"stable": self.random.random() < 0.8, **seed, **self.random.choice(FRACTIONS)}
        yaml.dump(data, path)

    def edit(self):
        dataset = self.dataset
        case_id = self.random.choice([*self.bench.cases(), "absent"])
        self.random.choice(
            [
                lambda: dataset.edit(case_id, expected=self.random.choice(["x", "y", None])),
                lambda: dataset.edit(case_id, failure_class="no such class"),
                lambda: dataset.remove(case_id),
                lambda: dataset.add(f"manual {self.random.random()}", "x"),
            ]
        )()

    def tag(self):
        name = f"t{self.random.randrange(4)}"
        self.dataset.tag(name, version=self.random.choice([None, None, self.bench.version() - 1]))
        self.tagged.setdefault(name, None)  # It is first read later, so that no read is what pins it.

    def read(self):
        version = self.random.choice([None, self.bench.version() - 2])
        train = self.dataset.cases(version=version, split="train")
        assert not [case for case in train if case.input["q"].startswith("test")]

    def read_tags(self):
        for name, first in self.tagged.items():
            answer = self.bench.cases(version=name), self.bench.sets(version=name)
            assert first in (None, answer), f"the tag {name} has another answer"
            self.tagged[name] = answer

    def export(self):
        self.dataset.export(self.bench.root / "out/train.jsonl", "inspect", split="train")

    def evaluate(self):
        with caseline.run("d", project=self.bench.root):
            pass

    def check_exports(self):
        for path in self.bench.root.rglob("train.jsonl"):
            assert '"input":"test' not in path.read_text(), "a case that is pinned to test was exported as train"


@pytest.mark.filterwarnings("ignore::caseline.CaselineWarning")
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in (2, 3, 4))])
def test_refusals_and_reads_change_nothing_tags_hold_and_test_cases_stay_out_of_train(bench, seed):
    work = Work(bench, seed)
    actions = [work.import_list, work.import_badly, work.change_file, work.change_settings, work.edit, work.tag]
    actions += [work.import_list, work.change_settings, work.read, work.read_tags, work.export, work.evaluate, None]
    for _ in range(4):
        for action in work.random.sample(actions, len(actions)):
            if action is None:
                bench.build()
            elif action == work.tag:
                expected = bench.sets()
                known = set(work.tagged)
                work.attempt(action)
                for name in set(work.tagged) - known:
                    if bench.snapshot(version=name).version == bench.version():
                        work.tagged[name] = bench.cases(), expected
            else:
                work.attempt(action)
            work.check_exports()
    work.read_tags()
    assert work.done["refused"] >= 4 and all(work.done[name] for name in ("tag", "read", "import_list", "export"))
