"""The record of 10,000 cases over 200 runs."""

import random

from benchmarks.measure import CASELINE, Bench, run, show, verdict

CASES, RUNS, RUNS_IN_A_FILE = 10_000, 200, 20


def measure(bench: Bench) -> None:
    project, chance = bench.folder / "case_records", random.Random(30)
    project.mkdir()
    command = [CASELINE, "--project", project]
    cases = project / "cases.csv"
    cases.write_text("id,question,answer\n" + "".join(f"case-{n},What is {n} + 1?,{n + 1}\n" for n in range(CASES)))
    run([*command, "import", cases, "--dataset", "d"])
    ease = [chance.betavariate(0.3, 0.2) for _ in range(CASES)]
    for number in range(RUNS // RUNS_IN_A_FILE):
        rows = (
            f"case-{n},model-{provider},{chance.random() < ease[n]},An answer to question {n}\n"
            for provider in range(RUNS_IN_A_FILE)
            for n in range(CASES)
        )
        results = project / f"results-{number}.csv"
        results.write_text("case_id,provider,passed,output\n" + "".join(rows))
        run([*command, "eval", "import", "d", results])
    cost = bench.median([*command, "eval", "cases", "d", "--json"])
    show(f"The record of {CASES:,} cases over {RUNS} runs", cost, f"under 3 s: {verdict(cost.seconds < 3)}")
