"""Writes a small project that uses every part of the store, and what it answers: `python -m tests.store.released.make`.

Run it once for each new store format. A released archive is never written again.
"""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import caseline
from caseline.store.migrations import FORMAT
from tests.evals.exports.test_formats import PNG
from tests.ingest.traces.making import append, otlp, source, trace_id
from tests.support import CASELINE
from tests.workbench import WITH_ID, Workbench, table


def fill(bench, command):
    """Returns the ids of two eval runs, and a key's token."""
    rows = [row | {"team": "Zoë 007"} for row in table(20)]
    bench.write(rows)
    append(bench, *(otlp(number) for number in range(3)))
    uploaded = {"upload": "a.csv", "columns": WITH_ID}
    bench.configure(sources=[uploaded, source()], holdout=25, split={"stable": True}, exports=["inspect"])
    (bench.root / "dot.png").write_bytes(PNG)
    pictures = [{"q": f"What is {number}?", "photo": "dot.png", "a": "a dot"} for number in range(3)]
    bench.upload(
        pictures, {"q": "input", "photo": {"role": "input", "kind": "image"}, "a": "output"}, "b.csv", "photos"
    )
    command("run", "--yes")
    dataset = caseline.open(bench.root).dataset("d")
    dataset.tag("first")
    dataset.edit("r1", expected="by hand", failure_class="tone", note="A manual edit")
    dataset.remove("r2")
    dataset.add("Added by hand", {"nested": [1, False]}, id="manual")
    dataset.use_evidence(f"t{trace_id(0)}")
    dataset.clear_evidence(f"t{trace_id(1)}")
    bench.write([*rows[:3], rows[3] | {"a": "corrected"}, *rows[5:]])
    command("run")
    runs = []
    for split in ("train", "holdout"):
        with caseline.run("d", split, metrics=["exact"], project=bench.root) as run:
            for case in run.cases:
                run.record(case, "answer 0", passed=case.answer == "answer 0", score=0.5)
        runs.append(run.id)
    command("eval", "copy", runs[0], "--to", "copies")
    command("run")
    split_by_default(bench, command)
    return runs, command("keys", "create", "ci").strip()


def split_by_default(bench, command):
    """`grown` has grown, and has changes that are not built. In `copied`, each input has a near-duplicate."""
    texts = [" ".join(f"word{number}x{place}" for place in range(10)) for number in range(30)]
    copies = [{"id": f"{n}{end}", "q": f"{text} {end}", "a": "yes"} for n, text in enumerate(texts) for end in "ab"]
    bench.upload(copies, WITH_ID, "copied.csv", "copied", holdout=20, exports=["full"])
    rows = [row | {"q": f"another {row['q']}"} for row in table(60)]
    for count in (40, 60):
        bench.upload(rows[:count], WITH_ID, "grown.csv", "grown", exports=["full"])
        command("run", "--yes")
    command("tag", "grown", "first", "--version", "40")
    command("tag", "copied", "first")
    caseline.open(bench.root).dataset("grown").remove("r5", "r6", "r7")


def questions(runs):
    yield from (f"{verb} {key} --json" for verb in ("cases", "versions", "split") for key in ("d", "photos", "copies"))
    yield from (f"{verb} d --version {version} --json" for verb in ("cases", "split") for version in ("first", 12))
    yield from (f"eval {verb} {run} --json" for verb in ("show", "trials") for run in runs)
    yield from ("export d --format risicare", "export photos --format promptfoo")
    yield from (f"split grown {version} --json" for version in ("", "--version first", "--version 60"))
    yield from ("cases copied --json", "split copied --version first --json")
    yield from ("eval looks d --json", "keys list --json")


def main():
    os.environ["CASELINE_AUTHOR"] = "tester"
    with tempfile.TemporaryDirectory() as folder:
        bench = Workbench(Path(folder))

        def command(*arguments):
            return subprocess.check_output([CASELINE, *arguments], cwd=bench.root, encoding="utf-8")

        runs, token = fill(bench, command)
        answers = {line: list(map(json.loads, command(*line.split()).splitlines())) for line in questions(runs)}
        (bench.root / "expected.json").write_text(json.dumps({"token": token, "answers": answers}))
        for disposable in (".caseline", "exports"):
            shutil.rmtree(bench.root / disposable)
        shutil.make_archive(str(Path(__file__).with_name(f"format-{FORMAT}")), "gztar", bench.root)


if __name__ == "__main__":
    main()
