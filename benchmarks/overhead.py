"""What Caseline costs when there is nothing to do, beside `import dagster`."""

import json
import statistics
import subprocess

from benchmarks import projects
from benchmarks.measure import CASELINE, Bench, Cost, python, ratio, run, script, show

_DATASETS = 200


def measure(bench: Bench) -> None:
    one = projects.fresh(bench, "one", {"d": projects.dataset(projects.rows(bench, 200_000))})
    many = projects.fresh(bench, "many", {})
    for number in range(_DATASETS):
        upload = many / f"{number}.csv"
        upload.write_text("text,label\n" + "".join(f"question {number}.{row},{row % 2}\n" for row in range(20)))
        (many / f"datasets/d{number}.yaml").write_text(json.dumps(projects.dataset(upload)))
    run(projects.command(one, "run"))
    run(projects.command(many, "run", "--dagster"))
    commands = python("import dagster"), projects.command(one, "run"), [CASELINE, "--help"], script("location", many)
    base, idle, help_, load = bench.side_by_side(*((command, lambda: None) for command in commands))
    ticks = json.loads(subprocess.check_output([str(part) for part in script("location", many, bench.repeats)]))
    tick = Cost(statistics.median(ticks), load.peak_bytes)
    show("import dagster", base)
    show("caseline run, 200,000 rows, nothing to do", idle, ratio(idle, base, "import", 1.5))
    show("caseline --help", help_, ratio(help_, base, "import", 0.25))
    show(f"{_DATASETS} datasets: load the code location", load, ratio(load, base, "import", 3))
    show(f"{_DATASETS} datasets: an idle sensor tick", tick, ratio(tick, base, "import", 3))
