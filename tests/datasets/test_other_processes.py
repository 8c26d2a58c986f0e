"""Exports from a copy that may not be written, and from processes that race."""

import json
import os
import shutil
import subprocess

import pytest

import caseline
from tests import processes
from tests.datasets.tickets import numbers_in, places, sentence, tickets
from tests.support import CASELINE
from tests.workbench import WITH_ID

pytestmark = pytest.mark.integration


def test_a_read_only_copy_exports_all_but_its_holdout(bench, tmp_path):
    bench.upload(tickets(30), WITH_ID, holdout=30, exports=[])
    bench.build()
    dataset = caseline.open(bench.root).dataset("d")
    dataset.erase("r1")
    dataset.add("A case that has no set yet", "x", metadata={"n": "new"})
    wanted = numbers_in(places(bench), "train")
    shutil.rmtree(bench.root / ".caseline")
    subprocess.run(["chmod", "-R", "a-w", bench.root], check=True)
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []

    def export(*options):
        command = [*as_user, CASELINE, "export", "d", "--format", "full", *options]
        return subprocess.run(command, cwd=bench.root, capture_output=True, text=True, check=False)

    assert export("--split", "train", "--out", tmp_path / "train.jsonl").returncode == 0
    assert {json.loads(line)["metadata"]["n"] for line in (tmp_path / "train.jsonl").read_text().splitlines()} == wanted
    assert "a read-only store cannot record" in export("--split", "holdout").stderr


def add_and_hand_out(root, writer):
    dataset = caseline.open(root).dataset("d")
    for turn in range(4):
        name = f"w{writer}t{turn}"
        dataset.add(sentence(name), "x", id=name)
        dataset.export(root.with_name(f"{name}.jsonl"), "full", split="train")
        dataset.tag(name)
        with caseline.run("d", "test", project=root) as run:
            root.with_name(f"{name}.tested").write_text(" ".join(case.id for case in run.cases))


def test_racing_writers_all_succeed_and_agree_on_the_sets(bench, tmp_path):
    bench.upload(tickets(8), WITH_ID)
    bench.load()
    writers = [processes.start(add_and_hand_out, bench.root, writer) for writer in range(3)]
    assert [processes.status_of(writer) for writer in writers] == [0, 0, 0]
    sets = bench.sets()
    trained = {json.loads(line)["id"] for path in tmp_path.glob("w*.jsonl") for line in path.read_text().splitlines()}
    tested = {case_id for path in tmp_path.glob("*.tested") for case_id in path.read_text().split()}
    assert {sets[case_id] for case_id in trained} == {"train"}
    assert {sets[case_id] for case_id in tested} == {"test"}
