"""10,000 cases to a Phoenix server, beside Phoenix's own client. `.ci/install-trace-servers` installs both."""

import json
import os
import uuid
from contextlib import redirect_stdout

from benchmarks.measure import CASELINE, SCRIPTS, Bench, ratio, show
from tests.integration import trace_servers
from tests.workbench import WITH_ID, Workbench, table

CASES = 10_000


def measure(bench: Bench) -> None:
    project, home, examples = Workbench(bench.folder / "push"), bench.folder / "server", bench.folder / "examples.jsonl"
    home.mkdir()
    project.upload(table(CASES), WITH_ID, exports=[], near_duplicates=False)
    project.build()
    sets, owner = project.sets(), f"{project.project.store.id}/d"
    with examples.open("w") as file:
        for id_, case in project.cases().items():
            metadata = {"case_id": id_, "split": sets[id_], "caseline": owner}
            row = {"id": id_, "input": case["input"], "output": case["expected"], "metadata": metadata}
            print(json.dumps(row | {"splits": sets[id_]}), file=file)

    def name_a_new_dataset() -> None:
        project.configure(destinations=[{"store": "phoenix", "dataset": uuid.uuid4().hex}])

    push = [CASELINE, "push", "d", "--project", project.root]
    with redirect_stdout(None), trace_servers.phoenix(home) as server:  # It would print the server's log.
        os.environ |= server.environment
        client = [server.python, SCRIPTS / "push_to_phoenix.py", examples]
        theirs, ours = bench.side_by_side((client, lambda: None), (push, name_a_new_dataset))
        again = bench.median(push)
    show(f"{CASES:,} cases: Phoenix's client", theirs)
    show(f"{CASES:,} cases: `push`", ours, ratio(ours, theirs, "Phoenix's client", 1))
    show("`push` with nothing to send", again)
