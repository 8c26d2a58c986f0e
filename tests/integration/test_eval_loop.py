"""The whole loop with each real tool: export, run, import the results, and copy the failed cases."""

import json
import shutil

import pytest

from caseline.core.settings.reading import Limits
from caseline.evals import results
from tests.integration import eval_tools
from tests.workbench import WITH_ID

pytestmark = pytest.mark.integration

RUN = {"promptfoo": eval_tools.run_promptfoo, "inspect": eval_tools.run_inspect, "deepeval": eval_tools.run_deepeval}
# Each export disguises some of these ids, and Promptfoo hides the long one in parts of its results.
IDS = ("r{}", "00{}", "file://{}", "é {}", "0123456789abcdef" * 4 + "{}")
# The model repeats the question, and with it the instruction that follows.
ROWS = [
    {"id": IDS[n % len(IDS)].format(n), "q": f"question {n}", "a": f"question {n}" if n % 3 else "something else"}
    for n in range(30)
]


def run_train_set(tool, export, folder, ids):
    """The results file that holds these cases, from one start of the tool."""
    others = shutil.ignore_patterns("val.promptfooconfig.yaml", "test.promptfooconfig.yaml")
    written = RUN[tool](shutil.copytree(export, folder / "export", ignore=others), folder / "results")
    [file] = [file for file in written if {trial.case_id for trial in results.read(file, Limits()).trials} == ids]
    return file


@pytest.mark.parametrize("tool", RUN)
def test_failed_cases_reach_another_dataset_as_they_were_exported(bench, cli, tmp_path, tool):
    bench.upload(ROWS, WITH_ID, grade="contains", holdout=0, split={"seed": 1}, exports=[tool])
    cli("run")
    export = bench.root / "exports/d" / tool
    exported = json.loads((export / "manifest.json").read_text())["version"]
    train = {case_id for case_id, name in bench.sets().items() if name == "train"}
    failed = {row["id"] for row in ROWS if row["id"] in train and row["a"] != row["q"]}
    assert 1 < len(failed) < len(train)
    file = run_train_set(tool, export, tmp_path, train)

    edited = [row | {"a": "edited"} if row["id"] == min(failed) else row for row in ROWS]
    bench.write([*edited, {"id": "late", "q": "a late question", "a": "a late answer"}])
    bench.build()
    assert bench.version() > exported

    run = cli("eval", "import", "d", file, "--json").json
    assert {key: run[key] for key in ("version", "split", "cases", "passed", "failed", "no_result")} == {
        "version": exported,
        "split": "train",
        "cases": len(train),
        "passed": len(train) - len(failed),
        "failed": len(failed),
        "no_result": 0,
    }

    count = len(failed)
    first = cli("eval", "copy", run["id"], "--to", "other")
    assert first.out == f"{count} cases copied to other (version 0 → {count}).\n"
    copied = bench.cases("other")
    assert {case["input"]["q"] for case in copied.values()} == {row["q"] for row in ROWS if row["id"] in failed}
    assert [case["expected"] for case in copied.values()] == [{"a": "something else"}] * count

    second = cli("eval", "copy", run["id"], "--to", "other")
    assert second.out == f"0 cases copied to other. {count} already there.\n"
    assert (bench.cases("other"), bench.version("other")) == (copied, count)


@pytest.mark.parametrize("tool", RUN)
def test_the_results_of_a_slice_come_back_as_a_run_of_its_cases(bench, cli, tmp_path, tool):
    bench.upload(ROWS, WITH_ID, grade="contains", exports=[], slices={"smoke": {"sample": 7, "exports": [tool]}})
    cli("run")
    smoke = {case["id"] for case in cli("cases", "d", "--slice", "smoke", "--json").lines}
    file = run_train_set(tool, bench.root / "exports/d/slices/smoke" / tool, tmp_path, smoke)
    run = cli("eval", "import", "d", file, "--json").json
    assert (run["slice"], run["split"], run["cases"], run["no_result"]) == ("smoke", "dev", 7, 0)
    assert run["passed"] == sum(row["id"] in smoke and row["a"] == row["q"] for row in ROWS)
