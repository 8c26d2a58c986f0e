"""A team with git, a server process and two clones, whose CI runs the workflow and the scripts of the guide."""

import csv
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from ruamel.yaml import YAML

from tests.integration import eval_tools
from tests.integration.following import ROOT
from tests.support import CASELINE, eventually, free_port

pytestmark = pytest.mark.integration

GUIDE = (ROOT / "docs/guides/ci.md").read_text("utf-8")
NEW = [
    {"ticket": f"N-{n}", "message": f"Is {word} in stock?", "label": "billing"}
    for n, word in enumerate(["tea", "rope", "an anvil", "paint", "chalk", "string", "glue", "a kite"])
]


def saved_as(name):
    return re.search(rf"as `{re.escape(name)}`:\n\n```\w+\n(.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)[1]


def shell(folder, command, variables=None, status=0):
    names = dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "t")
    mails = dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "t@example.com")
    environment = os.environ | names | mails | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    environment |= variables or {}
    done = subprocess.run(["bash", "-ec", command], cwd=folder, env=environment, capture_output=True, text=True)
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done


@pytest.fixture
def server(tmp_path):
    """Its address, and a token for each role. Afterwards it must stop cleanly, with a log that holds no text."""
    folder, port, log = tmp_path / "server", free_port(), tmp_path / "server.log"
    shell(tmp_path, "caseline init --project server")
    tokens = {
        role: shell(folder, f"caseline keys create {role} --role {role}").stdout.strip() for role in ("admin", "ci")
    }
    with (
        log.open("w") as output,
        subprocess.Popen([CASELINE, "serve", "--port", str(port)], cwd=folder, stderr=output) as process,
    ):
        try:
            eventually(lambda: "The pages are" in log.read_text())
            assert httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False, timeout=60).status_code == 200
            yield {
                role: {"CASELINE_URL": f"http://127.0.0.1:{port}", "CASELINE_KEY": token}
                for role, token in tokens.items()
            }
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert "ci POST runs.import_results 200" in log.read_text()
    assert "stock" not in log.read_text()


@pytest.fixture
def tools(tmp_path):
    """The variables with which `promptfoo` is the real one, with no network."""
    (tmp_path / "bin").mkdir()
    program = "import sys; from pathlib import Path; from tests.integration import eval_tools as t\n"
    program += "t.run_offline([t.find_promptfoo(), *sys.argv[1:]], Path.cwd(), (0, 100))"
    script = f'#!/bin/sh\nPYTHONPATH={ROOT} exec python -c {shlex.quote(program)} "$@"\n'
    (tmp_path / "bin/promptfoo").write_text(script)
    (tmp_path / "bin/promptfoo").chmod(0o755)
    eval_tools.find_promptfoo()
    return {"PATH": f"{tmp_path / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"}


def workflow(tmp_path, branch, variables):
    """Run the guide's job on a fresh clone of a branch. Returns any failed step with its status, and the summary."""
    folder, summary = tmp_path / "runner", tmp_path / "summary.md"
    shutil.rmtree(folder, ignore_errors=True)
    summary.write_text("")
    shell(tmp_path, f"git clone -q -b {branch} origin.git runner")
    github = {"GITHUB_BASE_REF": "main", "GITHUB_STEP_SUMMARY": str(summary)}
    github["GITHUB_SHA"] = shell(folder, "git rev-parse HEAD").stdout.strip()
    job = YAML(typ="safe").load(re.search(r"```yaml\n(# \.github.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)[1])["jobs"][
        "evals"
    ]
    assert set(job["env"]) == {"CASELINE_URL", "CASELINE_KEY"}
    for step in (step for step in job["steps"] if "run" in step and step["name"] != "Install"):
        if status := shell(folder, step["run"], variables | github, None).returncode:
            return (step["name"], status), summary.read_text()
    return None, summary.read_text()


def test_a_team_and_its_ci(tmp_path, server, tools):
    person, ci = server["admin"] | tools, server["ci"] | tools
    first, second = tmp_path / "first", tmp_path / "second"
    shell(tmp_path, "git init -q --bare -b main origin.git; git clone -q origin.git first")
    shutil.copy(ROOT / "examples/data/tickets.csv", first)
    for name in ("bot.py", "score.sh"):
        (first / name).write_text(saved_as(name))
    options = "--dataset support --id ticket --input message --output label --holdout 20 --yes"
    shell(first, f"caseline import tickets.csv {options}; caseline lock; git checkout -q -b main", person)
    shell(first, "git add -A; git commit -qm start; git push -q origin main", person)
    shell(first, "sh score.sh main; caseline eval baseline support main; git clean -fdq", person)
    shell(tmp_path, "git clone -q origin.git second")
    on_main = shell(second, "caseline export support --format full", ci).stdout

    with (first / "tickets.csv").open("a", newline="") as file:
        csv.DictWriter(file, (first / "tickets.csv").read_text().splitlines()[0].split(",")).writerows(NEW)
    shell(first, "git checkout -q -b more; git commit -qam more; git push -q origin more")
    assert workflow(tmp_path, "more", ci)[0] == ("Check the lock", 1)

    shell(first, "caseline lock; git commit -qam lock; git push -q origin more", person)
    assert shell(second, "caseline lock --check >&2; caseline export support --format full", ci).stdout == on_main
    failed, summary = workflow(tmp_path, "more", ci)
    held = shell(first, "caseline cases support --side holdout --text stock --json", person).stdout.splitlines()
    assert failed is None
    assert f"Dev cases: {len(NEW) - len(held)} added" in summary
    assert summary.count("in stock?") == len(NEW) - len(held)
    assert f"fails {len(NEW) - len(held)} of the {len(NEW) - len(held)} cases" in summary

    shell(second, """git checkout -q -b worse; sed -i 's/"delivery"/"shipping"/' bot.py""")
    shell(second, "git commit -qam worse; git push -q origin worse")
    failed, summary = workflow(tmp_path, "worse", ci)
    assert failed == ("Gate", 3)
    assert "No dev case changed" in summary
    assert "**Worse" in summary
    assert "role `ci`" in shell(second, "caseline eval baseline support --clear", ci, 1).stderr
