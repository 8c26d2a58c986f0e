"""The pytest plugin, in a real pytest process."""

import os
import subprocess
import sys

import pytest

from caseline.store.ledger import Ledger

pytestmark = pytest.mark.integration

TESTS = """
import pytest

@pytest.mark.caseline("d", split={split!r}, metrics=["exact"])
def test_answers(trial):
    print(trial.case.input)
    trial.answer = "wrong" if trial.case.id == {failing!r} else trial.case.answer
    assert trial.answer == trial.case.answer
"""


def run_pytest(folder, source, *arguments, **environment):
    (folder / "test_eval.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-p", "caseline", "-p", "xdist", *arguments, "test_eval.py"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | environment
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout


def test_one_test_for_each_case_of_a_local_project(service, cli):
    printed = run_pytest(service.bench.root, TESTS.format(split="dev", failing=service.dev[0]))
    assert f"FAILED test_eval.py::test_answers[{service.dev[0]}]" in printed
    (run,) = cli("eval", "list", "d", "--json").lines
    assert (run["state"], run["failed"], run["no_result"], run["metrics"]) == ("closed", 1, 0, ["exact"])
    assert f"Run {run['id']}, d dev: {len(service.dev) - 1} of {len(service.dev)} cases passed" in printed
    assert cli("eval", "trials", run["id"], "--json").lines[0]["answer"] == "wrong"


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_holdout_run_on_a_url_shows_no_case_and_is_one_look(service, cli, tmp_path, workers):
    environment = {"CASELINE_URL": service.url, "CASELINE_KEY": service.token("ci")}
    source, ledger = TESTS.format(split="holdout", failing=service.holdout[0]), Ledger(service.bench.project.store)
    listed = run_pytest(tmp_path, source, "--collect-only", "-q", **environment)
    assert listed.count("[holdout-") == len(service.holdout) and not ledger.looks("d").height
    printed = run_pytest(tmp_path, source, "-n", workers, "-rA", "--showlocals", "--junitxml=j.xml", **environment)
    assert f"1 failed, {len(service.holdout) - 1} passed" in printed
    shown = listed + printed + (tmp_path / "j.xml").read_text()
    assert "SECRET" not in shown and f"[{service.holdout[0]}]" not in shown
    (run,) = cli("eval", "list", "d", "--json").lines
    assert (run["state"], run["failed"], run["no_result"], ledger.looks("d").height) == ("closed", 1, 0, 1)


OUTAGES = """
import pytest

ENDS = [TimeoutError("no reply"), pytest.fail.Exception("Timeout (>1.0s)")]
ENDS += [AssertionError(), pytest.fail.Exception("no")]

@pytest.mark.caseline("d", split="dev", judge="large")
def test_answers(trial):
    if ENDS:
        raise ENDS.pop()
"""


def test_only_a_failed_assertion_is_a_failed_case(service, cli, tmp_path):
    printed = run_pytest(tmp_path, OUTAGES, CASELINE_URL=service.url, CASELINE_KEY=service.token("ci"))
    assert "4 failed" in printed
    (run,) = cli("eval", "list", "d", "--json").lines
    assert (run["failed"], run["no_result"], run["errors"], run["judges"]) == (2, 2, 2, ["large"])


TALKATIVE = """
import logging, warnings, pytest

@pytest.mark.caseline("d", split="holdout")
@pytest.mark.parametrize("end", [str, pytest.skip, pytest.xfail])
def test_talks(trial, end):
    warnings.warn(str(trial.case.input))
    logging.warning(trial.case.input)
    end(str(trial.case.input))

def test_other():
    warnings.warn("ordinary warning")
    logging.warning("ordinary log")
"""


def test_warnings_logs_and_reasons_show_no_holdout_case(service):
    options = ("-rA", "-v", "-o", "log_cli=true", "--log-file=log.txt", "--junitxml=j.xml")
    printed, count = run_pytest(service.bench.root, TALKATIVE, *options), len(service.holdout)
    assert f"{count + 1} passed, {count} skipped, {count} xfailed" in printed
    log, report = ((service.bench.root / name).read_text() for name in ("log.txt", "j.xml"))
    assert "SECRET" not in printed + log + report
    assert "ordinary warning" in printed and "ordinary log" in log


def test_the_plugin_is_light_until_it_is_used(tmp_path):
    source = "import sys\ndef test_light():\n    assert not {'polars', 'pydantic', 'httpx'} & set(sys.modules)\n"
    assert "1 passed" in run_pytest(tmp_path, source + "    assert 'caseline.harness.plugin' in sys.modules\n")


def test_a_missing_project_is_one_plain_error(tmp_path):
    printed = run_pytest(tmp_path, TESTS.format(split="dev", failing=""))
    assert "is not a Caseline project" in printed and "context.py" not in printed


BARS = """
import pytest

@pytest.mark.caseline("d", split="dev", {bar})
def test_answers(trial):
    if trial.case.id in {down!r}:
        raise TimeoutError
    assert trial.case.id not in {failing!r}

"""


def judged(folder, bar, *arguments, failing=(), down=()):
    """The exit status of pytest, and what it printed."""
    (folder / "test_eval.py").write_text(BARS.format(bar=bar, failing=list(failing), down=list(down)))
    command = [sys.executable, "-m", "pytest", "-p", "caseline", "-p", "xdist", *arguments, "test_eval.py"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return done.returncode, done.stdout


def test_a_pass_rate_decides_in_place_of_each_case(service, cli):
    folder, dev = service.bench.root, service.dev
    cli("lock")
    cli("case", "add", "d", "--input", "q=later", "--expected", "answer 1")
    status, printed = judged(folder, "min_pass_rate=0.8", "-x", failing=dev[:2])
    assert status == 0
    assert f"{len(dev) - 2} passed, 2 xfailed" in printed
    assert "as locked in caseline.lock" in printed
    status, printed = judged(folder, "min_pass_rate=0.8", "-n", "2", failing=dev[:2], down=dev[2:8])
    assert status == 1
    assert "is below `min_pass_rate`" in printed
    assert "as locked in caseline.lock" in printed


def test_the_gate_decides_in_place_of_each_case(service, cli):
    folder, dev = service.bench.root, service.dev
    status, printed = judged(folder, "gate=True, name='first'", failing=dev[:2])
    assert (status, "baseline" in printed) == (1, True)
    cli("eval", "baseline", "d", "first")
    assert judged(folder, "gate=True", failing=dev[1:3])[0] == 0
    status, printed = judged(folder, "gate='first'", failing=dev[:12])
    assert (status, "Worse" in printed) == (1, True)
