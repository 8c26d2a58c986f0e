"""An export of 100,000 cases through a server on this machine, beside the same export without one."""

import socket
import subprocess

from benchmarks import projects
from benchmarks.measure import CASELINE, Bench, ratio, run, show


def measure(bench: Bench) -> None:
    project = projects.fresh(bench, "p", {"d": projects.by_default(projects.rows(bench, 100_000))})
    run(projects.command(project, "run"))

    def command(*arguments: object) -> list[str]:
        return [str(part) for part in projects.command(project, *arguments)]

    token = subprocess.check_output(command("keys", "create", "ci", "--role", "ci"), text=True).strip()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    out = bench.folder / "out"
    remote = ["env", f"CASELINE_URL=http://127.0.0.1:{port}", f"CASELINE_KEY={token}", CASELINE, "--project", out]
    with subprocess.Popen(
        command("serve", "--port", port), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            assert server.stdout
            server.stdout.readline()
            for tool in ("promptfoo", "deepeval", "inspect"):
                export = ["export", "d", "--format", tool, "--out", str(out / "cases.jsonl")]
                alone, served = bench.side_by_side(
                    (command(*export), lambda: projects.emptied(out)),
                    ([*remote, *export], lambda: projects.emptied(out)),
                )
                show(f"{tool}: 100,000 cases", alone)
                show(f"{tool}: the same through a server", served, ratio(served, alone, "without one", 1.5))
        finally:
            server.terminate()
