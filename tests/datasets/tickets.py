"""Rows whose inputs have nothing in common, and ways to read a dataset by each row's number `n`."""

import json
import random
from collections import Counter

_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def sentence(number, length=10):
    chance = random.Random(number)
    return " ".join("".join(chance.choices(_LETTERS, k=chance.randint(4, 7))) for _ in range(length))


def tickets(count, start=0, length=10):
    numbers = range(start, start + count)
    return [{"id": f"r{n}", "n": str(n), "q": sentence(n, length), "a": f"label {n % 3}"} for n in numbers]


def near_copy(row):
    """Another row, whose input has one more word."""
    return row | {"id": f"{row['id']}copy", "n": f"{row['n']}copy", "q": f"{row['q']} please"}


def with_typo(text):
    return text[:2] + ("x" if text[2] != "x" else "y") + text[3:]


def by_number(bench, key="d"):
    return {case["metadata"]["n"]: case for case in bench.cases(key).values()}


def places(bench, key="d"):
    """Each row's set, or `holdout`, or None if it is in neither."""
    sets = bench.sets(key)
    return {n: "holdout" if case["holdout"] else sets.get(case["id"]) for n, case in by_number(bench, key).items()}


def numbers_in(found, *names):
    return {n for n, place in found.items() if place in names}


def sizes(bench, key="d"):
    counts = Counter(bench.sets(key).values())
    return [counts[name] for name in ("train", "val", "test")]


def exported(bench, key="d"):
    """The set of each row in the pipeline's export in the format `full`."""
    found = {}
    for path in (bench.root / "exports" / key / "full").glob("*.jsonl"):
        found |= {json.loads(line)["metadata"]["n"]: path.stem for line in path.read_text().splitlines()}
    return found
