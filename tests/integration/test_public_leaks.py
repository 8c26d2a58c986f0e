"""Known leaks and conflicts in public data sets."""

from collections import Counter

import pytest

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


def test_causal_judgement_has_two_conflicts(cli, shared):
    cli("import", shared / "data/bbh/causal_judgement.json", "--dataset", "d")
    assert cli("check", "d", "--json").json["checks"]["conflicting_labels"]["count"] == 2


def test_boolean_expressions_gets_a_usable_split_and_a_notice(bench, cli, shared):
    source = {"upload": str(shared / "data/bbh/boolean_expressions.json")}
    bench.configure(sources=[source], split={"group_by": "near_duplicates"})
    assert "too large for any set" in cli("run").err
    assert Counter(bench.sets().values()) == {"train": 175, "val": 38, "test": 37}
