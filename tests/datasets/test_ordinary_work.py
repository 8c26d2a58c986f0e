"""Random ordinary work with default settings, after each step of which nothing has leaked and nothing is lost."""

import random
from dataclasses import dataclass, field

import pytest

import caseline
from caseline.core.settings.options import Options
from caseline.operations.steps import runner
from tests.datasets.tickets import by_number, exported, places, sentence, with_typo
from tests.operations.erasure.searching import found_in
from tests.workbench import QA, WITH_ID, Workbench

SOURCES = {"a.csv", "b.csv"}


def text_of(family):
    return sentence(family, 15)


def family_of(number):
    """A row and its copies are one family. The row `7` has copies such as `7.31`."""
    return int(number.partition(".")[0])


def mark_of(family):
    """Two words that only this family has, and that no correction touches."""
    return " ".join(text_of(family).split()[1:3])


@dataclass
class Work:
    """One project, what a person does to it, and what they may expect of it."""

    bench: Workbench
    chance: random.Random
    columns: dict
    rows: list = field(default_factory=list)
    earlier_files: list = field(default_factory=list)
    pinned: list = field(default_factory=list)
    versions: list = field(default_factory=list)
    made: int = 0
    ids: dict = field(default_factory=dict)
    places: dict = field(default_factory=dict)
    edits: dict = field(default_factory=dict)
    removed: set = field(default_factory=set)
    erased: set = field(default_factory=set)
    listed: set = field(default_factory=set)

    def __post_init__(self):
        self.bench.configure(sources=[{"upload": "a.csv", "columns": self.columns}], holdout=25, exports=["full"])
        self.save([self.new_row() for _ in range(30)])

    def new_row(self, family=None, text=None):
        self.made += 1
        number = str(self.made) if family is None else f"{family}.{self.made}"
        return {"id": f"r{number}", "n": number, "a": "from the file", "q": text or text_of(self.made)}

    def save(self, rows, as_written=None):
        self.rows = rows
        self.earlier_files.append(rows)
        self.bench.write(as_written or rows)
        self.listed = {row["n"] for row in as_written or rows}

    @property
    def data(self):
        return caseline.open(self.bench.root, author="tester").dataset("d")

    def some_case(self):
        return self.chance.choice(sorted(by_number(self.bench).items()))

    def some_originals(self, count):
        rows = [row for row in self.rows if "." not in row["n"] and row["n"] in self.listed]
        return [row for row in self.chance.sample(rows, count) if family_of(row["n"]) not in self.erased]

    def load(self):
        self.save([*self.rows, *(self.new_row() for _ in range(self.chance.randint(1, 6)))])

    def copy(self):
        """The copies have their words in another order, so they are near-duplicates and no corrections."""
        copies = []
        for row in self.some_originals(3):
            words = row["q"].split()
            turn = self.chance.randrange(6, 10)
            copies.append(self.new_row(family_of(row["n"]), " ".join([*words[turn:], *words[:turn], f"x{self.made}"])))
        self.save([*self.rows, *copies])

    def correct(self):
        def corrected(row):
            if "." in row["n"] or self.chance.random() < 0.5:
                return row
            words = text_of(int(row["n"])).split()
            place = self.chance.randrange(8, len(words))
            slip = " ".join([*words[:place], with_typo(words[place]), *words[place + 1 :]])
            return row | {"q": self.chance.choice([slip, f"{' '.join(words)}.", " ".join(words).capitalize()])}

        self.save([corrected(row) for row in self.rows])

    def truncate(self):
        """The file is read while it is being saved."""
        ends = [place for place, row in enumerate(self.rows) if "." not in row["n"] and row["n"] in self.listed]
        last = self.chance.choice(ends[-6:])
        self.save(self.rows, [*self.rows[:last], self.rows[last] | {"q": self.rows[last]["q"][:40]}])

    def reorder(self):
        self.save(self.chance.sample(self.rows, len(self.rows)))

    def drop_rows(self):
        self.save([row for row in self.rows if self.chance.random() < 0.85])

    def switch_files(self):
        self.save(self.chance.choice(self.earlier_files))

    def edit(self):
        number, case = self.some_case()
        self.made += 1
        self.edits[number] = f"by hand {self.made}"
        self.data.edit(case["id"], expected=self.edits[number])

    def remove(self):
        number, case = self.some_case()
        self.data.remove(case["id"])
        self.removed.add(number)

    def restore(self):
        before = by_number(self.bench).keys()
        self.data.restore(self.chance.choice(self.versions))
        cases = by_number(self.bench)
        self.removed = (self.removed | before) - cases.keys()
        self.edits = {n: case["expected"]["a"] for n, case in cases.items() if "hand" in case["expected"]["a"]}

    def pin(self):
        """A second file has twins of some rows, for the test set."""
        self.pinned += [self.new_row(family_of(row["n"]), row["q"]) for row in self.some_originals(2)]
        if self.pinned:
            self.bench.write(self.pinned, "b.csv")
            pinned = {"upload": "b.csv", "columns": self.columns, "split": "test"}
            self.bench.configure(sources=[{"upload": "a.csv", "columns": self.columns}, pinned])

    def add_dataset(self):
        source = self.chance.choice([{"upload": "a.csv", "columns": QA}, {"dataset": "d"}])
        key = "reader" if "dataset" in source else "second"
        self.bench.configure(key, sources=[source], exports=["full"])

    def erase(self):
        family = family_of(self.some_case()[0])
        project = caseline.open(self.bench.root, author="tester")
        for key in self.bench.project.datasets:
            ids = self.bench.dataset(key).log.read().rows.select("id", "input").drop_nulls().collect().rows()
            if going := {case_id for case_id, given in ids if mark_of(family) in given.lower()}:
                project.dataset(key).erase(*sorted(going))
        self.erased.add(family)

    def build_and_check(self):
        datasets = list(self.bench.project.datasets.values())
        run = runner.run(datasets, Options(allow_removal=True), runner.InProcess())
        assert run.account().report.errors == []
        self.versions.append(self.bench.version())
        cases, now = by_number(self.bench), places(self.bench)
        self.check_places(now)
        self.check_cases(cases)
        self.check_other_datasets()
        for family in self.erased:
            assert set(found_in(self.bench.root, mark_of(family))) <= SOURCES

    def families_in(self, *names):
        return {family_of(number) for number, place in self.places.items() if place in names}

    def check_places(self, now):
        for number, place in now.items():
            if place:
                assert self.places.setdefault(number, place) == place, f"{number} has moved"
        files = exported(self.bench)
        assert files == {number: place for number, place in now.items() if place not in (None, "holdout")}
        trained = {family_of(number) for number, name in files.items() if name == "train"}
        assert not trained & self.families_in("test", "holdout")
        withheld = {family_of(number) for number, place in now.items() if place is None}
        assert withheld <= {family_of(row["n"]) for row in self.pinned}

    def check_cases(self, cases):
        assert len(cases) == len(self.bench.cases()), "a row is two cases"
        for number, case in cases.items():
            assert self.ids.setdefault(number, case["id"]) == case["id"], f"{number} is another case"
            if number in self.edits:
                assert case["expected"] == {"a": self.edits[number]}
        assert not self.removed & cases.keys()
        assert not self.erased & set(map(family_of, cases))
        assert {number for number in self.listed - self.removed if family_of(number) not in self.erased} <= cases.keys()

    def check_other_datasets(self):
        for key in self.bench.project.datasets:
            files = exported(self.bench, key)
            assert not set(map(family_of, files)) & self.families_in("holdout")
        trained = {number for number, name in exported(self.bench, "reader").items() if name == "train"}
        assert not {number for number in trained if self.places.get(number) == "test"}


STEPS = [
    *(Work.load, Work.copy, Work.correct, Work.truncate, Work.reorder, Work.drop_rows, Work.switch_files),
    *(Work.edit, Work.remove, Work.restore, Work.pin, Work.add_dataset, Work.erase),
]
SLOW = [pytest.param(seed, 2, marks=pytest.mark.integration) for seed in (1, 2)]


@pytest.mark.integration
@pytest.mark.parametrize("columns", [WITH_ID, QA], ids=["with ids", "without"])
@pytest.mark.parametrize(("seed", "rounds"), [(0, 1), *SLOW])
def test_nothing_leaks_and_nothing_is_lost(bench, columns, seed, rounds):
    chance = random.Random(seed)
    work = Work(bench, chance, columns)
    work.build_and_check()
    for step in chance.sample(STEPS * rounds, len(STEPS) * rounds):
        print(step.__name__)
        step(work)
        work.build_and_check()
