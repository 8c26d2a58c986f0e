"""Kills racing writers at random moments, and then looks for every write that was acknowledged.

`make soak` runs it at full length, and tests/operations/integrity/test_soak.py for a few kills.
"""

import argparse
import itertools
import json
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import caseline
from caseline import operations
from caseline.core.settings.options import Options
from caseline.operations.caller import Caller
from tests import processes
from tests.operations.erasure.searching import found_in
from tests.workbench import WITH_ID, Workbench, table

WRITERS = 8
ODDS = {"add": 40, "edit": 40, "tag": 6, "trial": 6, "upkeep": 3, "build": 3, "erase": 2}


def write(root, receipts, name):
    """One writer's life. It notes each write once that has returned, and an erasure also before it begins."""
    descriptor = os.open(receipts / name, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    chance, own = random.Random(name), []

    def note(kind, **facts):
        os.write(descriptor, json.dumps({"kind": kind, **facts}).encode() + b"\n")

    for number in itertools.count():
        label = f"{name}-{number}"
        [kind] = chance.choices(list(ODDS), list(ODDS.values()))
        try:
            _do(kind if own or kind != "erase" else "add", root, label, own, chance, note)
        except caseline.CaselineError as error:
            note("refusal", of=kind, message=str(error))


def _do(kind, root, label, own, chance, note):
    data = caseline.open(root, author=label).dataset("d")
    if kind == "add":
        version = data.add(f"<text of {label}>", label, id=label).version
        own.append(label)
        note(kind, id=label, version=version, answer=label)
    elif kind == "edit":
        case_id = f"r{chance.randrange(20)}"
        note(kind, id=case_id, version=data.edit(case_id, expected=label).version, answer=label)
    elif kind == "tag":
        note(kind, name=label, version=data.tag(label))
    elif kind == "trial":
        with caseline.run("d", "dev", project=root) as run:
            run.record(next(case for case in run.cases if case.id == "r0"), label, passed=True)
        note(kind, run=run.id, answer=label)
    elif kind == "erase":
        case_id = own.pop()
        note("erasure begun", id=case_id)
        data.erase(case_id)
        note(kind, id=case_id)
    elif kind == "upkeep":
        operations.datasets.upkeep(Caller.local(root))
        note(kind)
    else:
        operations.builds.run(Caller.local(root), ["d"], Options())
        note(kind)


def soak(folder, kills, pause):
    """Returns how many receipts there are of each kind, and a sentence for each fault. `pause` is between two kills."""
    bench, receipts = Workbench(folder / "project"), folder / "receipts"
    receipts.mkdir()
    bench.upload(table(20), WITH_ID, exports=["inspect"], near_duplicates=False)
    bench.build()
    chance, names, faults = random.Random(0), (f"w{number}" for number in itertools.count()), []
    writers = [processes.start(write, bench.root, receipts, next(names)) for _ in range(WRITERS)]

    def kill(writer):
        writer.kill()
        if processes.status_of(writer) != -signal.SIGKILL:
            faults.append(f"A writer ended by itself, with status {writer.exitcode}.")

    while not any(path.stat().st_size for path in receipts.iterdir()) and writers[0].is_alive():
        time.sleep(0.05)
    for _ in range(kills):
        time.sleep(chance.expovariate(1 / pause))
        place = chance.randrange(WRITERS)
        kill(writers[place])
        writers[place] = processes.start(write, bench.root, receipts, next(names))
    for writer in writers:
        kill(writer)
    noted = [json.loads(line) for path in receipts.iterdir() for line in path.read_text().splitlines()]
    return Counter(receipt["kind"] for receipt in noted), [*faults, *faults_of(bench, noted)]


def faults_of(bench, receipts):
    project, caller = caseline.open(bench.root), Caller.local(bench.root)
    data = project.dataset("d")
    data.add("The next write", "finishes every erasure")
    bench.build()
    yield from map(str, project.verify("d", export=bench.root / "exports/d").harms)

    history = bench.dataset().log.read()
    tags = {tag.name: tag.version for tag in operations.history.list_tags(caller, "d")}
    made = history.rows.select("change", "version", "id", "expected").collect().rows()
    versions = {version: (id_, expected) for change, version, id_, expected in made if change in ("add", "edit")}
    erased = set(history.erasures["id"])
    for case_id in erased - {receipt["id"] for receipt in receipts if receipt["kind"] == "erasure begun"}:
        yield f"Nobody erased {case_id}."
    for case_id in erased:
        yield from (f"{name} still has {case_id}." for name in found_in(bench.root, f"<text of {case_id}>"))
    for receipt in receipts:
        kind = receipt["kind"]
        if kind in ("add", "edit"):
            id_, expected = versions.get(receipt["version"], (None, None))
            is_kept = id_ == receipt["id"] and (id_ in erased or json.loads(expected) == {"a": receipt["answer"]})
        elif kind == "tag":
            is_kept = tags.get(receipt["name"]) == receipt["version"]
        elif kind == "trial":
            is_kept = operations.runs.trials(caller, receipt["run"])["answer"].to_list() == [f'"{receipt["answer"]}"']
        elif kind == "refusal":
            is_kept = "again" in receipt["message"] and "damaged" not in receipt["message"]
        else:
            is_kept = kind != "erase" or receipt["id"] in erased
        if not is_kept:
            yield f"Lost or wrong: {receipt}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--pause", type=float, default=0.3, help="the mean time between two kills, in seconds")
    arguments, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as name:
        counts, found = soak(Path(name), arguments.kills, arguments.pause)
    print(f"{arguments.kills:,} kills among {WRITERS} writers in {time.monotonic() - began:.0f} s")
    print(*(f"{number:7,} {kind}" for kind, number in counts.most_common()), *found, f"{len(found)} faults", sep="\n")
    sys.exit(bool(found))
