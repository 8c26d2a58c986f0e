"""The record of 10,000 cases over 200 runs."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from benchmarks.measure import CASELINE, Bench, run, show, verdict
from caseline.datasets.query import Query
from caseline.evals.runs import RunCases
from caseline.evals.trials import TrialLog
from caseline.operations.caller import Caller
from caseline.store.ledger import Ledger

CASES, RUNS, PROVIDERS = 10_000, 200, 20


def measure(bench: Bench) -> None:
    project = bench.folder / "case_records"
    fill(project)
    cost = bench.median([CASELINE, "--project", project, "eval", "cases", "d", "--json"])
    show(f"The record of {CASES:,} cases over {RUNS} runs", cost, f"under 3 s: {verdict(cost.seconds < 3)}")


def fill(project: Path) -> None:
    """Each run's trials are one commit, as after an import. They are written directly, which is much quicker."""
    project.mkdir()
    cases = project / "cases.csv"
    cases.write_text("id,question,answer\n" + "".join(f"case-{n},What is {n} + 1?,{n + 1}\n" for n in range(CASES)))
    run([CASELINE, "--project", project, "import", cases, "--dataset", "d"])
    caller, random = Caller.local(project), np.random.default_rng(30)
    plan = RunCases.of(caller.snapshot("d"), Query(split="dev"), caller.actor)
    ease, records = random.beta(0.3, 0.2, CASES), []
    for number in range(RUNS):
        record, provider = plan.record(caller.actor, f"run-{number:08}", None, ()), f"model-{number % PROVIDERS}"
        records.append(msgspec.structs.replace(record, closed=record.opened, provider=provider))
        trials = plan.index.select(
            run=pl.lit(record.id),
            id=pl.int_range(CASES).cast(pl.String),
            case_id="id",
            answer='"An answer to ' + pl.col("id") + '"',
            passed=pl.Series(random.random(CASES) < ease),
            provider=pl.lit(provider),
            time=datetime.now(UTC),
        )
        TrialLog(plan.snapshot.dataset.folder).append(trials)
    Ledger(caller.project.store).open(records, None, plan.store)
