"""Known leaks and conflicts in public data sets."""

import re
from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array

pytestmark = pytest.mark.integration


def test_banking77(bench, cli, shared):
    columns = {"text": "input", "category": "output"}
    files = {
        name: {"upload": str(shared / f"data/banking77/{name}.csv"), "columns": columns} for name in ("train", "test")
    }

    def leaks():
        bench.load()
        found = cli("check", "d", "--json").json["checks"]
        return found["twin_leakage"]["count"], found["near_duplicate_leakage"]["count"]

    bench.configure(sources=[source | {"split": name} for name, source in files.items()])
    assert leaks() == (7, 490)
    bench.configure(sources=list(files.values()), split={"group_by": "near_duplicates", "stratify": "label"})
    assert leaks() == (0, 0)
    cases, sets = bench.cases(), bench.sets()
    assert len({(cases[id_]["expected"]["category"], name) for id_, name in sets.items()}) == 3 * 77
    assert Counter(sets.values()) == {"train": 9158, "val": 1963, "test": 1962}


def test_banking77_with_no_options_has_no_copy_across_sets_or_sides(bench, cli, shared):
    """Every two inputs are compared here, without Caseline's search."""
    cli("import", shared / "data/banking77/*.csv", "--dataset", "d", "--holdout", 20, "--yes")
    cases, sets = bench.cases(), bench.sets()
    places = np.array([sets.get(id_, "holdout" if case["holdout"] else "withheld") for id_, case in cases.items()])
    assert (len(cases), set(places)) == (13_083, {"train", "val", "test", "holdout"})
    numbers = {}
    entries = [
        (row, numbers.setdefault(word, len(numbers)))
        for row, case in enumerate(cases.values())
        for word in set(re.findall(r"\w+", case["input"]["text"].casefold()))
    ]
    has = csr_array((np.ones(len(entries), np.int16), tuple(zip(*entries, strict=True))))
    sizes = has.sum(axis=1)
    for start in range(0, len(cases), 1000):
        part = slice(start, start + 1000)
        common = (has[part] @ has.T).toarray()
        first, second = np.nonzero(5 * common >= 4 * (sizes[part, None] + sizes - common))
        assert (places[part][first] == places[second]).all()


def test_causal_judgement_has_two_conflicts(cli, shared):
    cli("import", shared / "data/bbh/causal_judgement.json", "--dataset", "d")
    assert cli("check", "d", "--json").json["checks"]["conflicting_labels"]["count"] == 2


def test_boolean_expressions_gets_a_usable_split_and_a_notice(bench, cli, shared):
    source = {"upload": str(shared / "data/bbh/boolean_expressions.json")}
    bench.configure(sources=[source])
    assert "too large for any set" in cli("run").err
    assert Counter(bench.sets().values()) == {"train": 175, "val": 38, "test": 37}
    cli("import", source["upload"], "--dataset", "held", "--holdout", 20, "--yes")
    assert 35 <= sum(bench.sides("held").values()) <= 65
