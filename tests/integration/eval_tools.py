"""Runs the real eval tools on an export folder, through the runners that were generated beside its data.

Each `run_*` function takes the export folder and a folder for results, and returns the results files that the
tool wrote. The model repeats the last message, so a plain case passes when its answer equals its input.
The tools run in the results folder, without a network, and leave the export as it is.
"""

import functools
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from caseline.evals.exports.formats import FORMATS
from tests.support import unavailable

_TOOLS = Path(__file__).parents[2] / ".tools"
_QUIET = {
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}
CANARY = "CASELINE_CANARY"
"""A variable that is set for every tool, so that a template which reads the environment would show."""

_LAST_MESSAGE = "(last => typeof last === 'string' ? last : last[0].text || '')(JSON.parse(output).pop().content)"

_INSPECT = """
import os, sys
import inspect_ai
from inspect_ai.model import ModelOutput, ModelUsage, get_model

def repeat(messages, *options):
    output = ModelOutput.from_content("mockllm", messages[-1].text)
    output.usage = ModelUsage()  # or the mock downloads a vocabulary to count tokens
    return output

model = get_model("mockllm/model", custom_outputs=repeat)
logs = inspect_ai.eval(
    os.path.relpath(sys.argv[1]), model=model, log_dir="inspect", log_format=sys.argv[2], display="none"
)
failed = [log.error for log in logs if log.status != "success"]
sys.exit(str(failed) if failed else 0)
"""

_DEEPEVAL_RUN = """
import runpy, sys
from deepeval.evaluate import DisplayConfig

runner = runpy.run_path(sys.argv[1])
for number, file in enumerate(runner["FILES"]):
    display = DisplayConfig(
        results_folder=f"deepeval/{number}",
        show_indicator=False,
        print_results=False,
        inspect_after_run=False,
    )
    runner["run"](lambda messages: messages[-1]["content"], file, display_config=display)
"""

_DEEPEVAL_LOAD = """
import json, runpy, sys
from pathlib import Path
from deepeval.test_case import MLLMImage

def described(golden):
    parts = MLLMImage.parse_multimodal_string(getattr(golden, "input", ""))
    images = [part.as_data_uri() or part.url for part in parts if isinstance(part, MLLMImage)]
    return golden.model_dump(mode="json", exclude={"images_mapping"}) | {
        "multimodal": golden.multimodal, "images": images
    }

loader = runpy.run_path(sys.argv[1])
goldens = {file: [described(golden) for golden in loader["load"](file).goldens] for file in loader["FILES"]}
Path("goldens.json").write_text(json.dumps(goldens))
"""


def find_promptfoo():
    if not (promptfoo := _TOOLS / "promptfoo/node_modules/.bin/promptfoo").exists():
        unavailable("Promptfoo is not installed: run .ci/install-promptfoo")
    return promptfoo


def find_node():
    find_promptfoo()
    return _TOOLS / "node/bin/node"


def write_export(tool, datasets, folder):
    """An export with a data file for each dataset's cases and shape. The runner is that of the last."""
    folder.mkdir(parents=True, exist_ok=True)
    form = FORMATS[tool]
    for file, (cases, shape) in datasets.items():
        lines = form.lines(cases, shape, lambda name: (folder / name).read_bytes())
        (folder / file).write_bytes("".join(f"{line}\n" for line in lines).encode())
    for file, text in form.runners(list(datasets), cases, shape).items():
        (folder / file).write_bytes(text.encode())
    (folder / "stamp.json").write_text('{"metadata": {}}')
    (folder / "note.txt").write_text("leaked")
    return folder


def runner_in(tool, export):
    [runner] = export.glob({"promptfoo": "*.yaml", "inspect": "*_task.py", "deepeval": "*_goldens.py"}[tool])
    return runner


def contents(results_file):
    """All that a results file says. Inspect's is an archive."""
    if not zipfile.is_zipfile(results_file):
        return results_file.read_text()
    from inspect_ai.log import read_eval_log

    return read_eval_log(results_file, format="eval").model_dump_json()


def run_with_stand_ins(tool, export, replies, results):
    """The results file of an export with one data file, and what the model and the judge were sent."""
    results.mkdir(parents=True)
    (results / "replies.json").write_text(json.dumps(replies))
    runner = runner_in(tool, export)
    command = [sys.executable, Path(__file__).with_name("stand_ins.py"), tool, runner, results / "replies.json"]
    if tool == "promptfoo":
        command.append(find_promptfoo())
    else:
        _require(tool.replace("inspect", "inspect_ai"))
    run_offline(command, results)
    return results / "results.json", json.loads((results / "seen.json").read_text())


def run_promptfoo(export, results):
    """One JSON results file for each config."""
    promptfoo = find_promptfoo()
    results.mkdir(parents=True, exist_ok=True)
    provider = results / "echo.yaml"
    provider.write_text(json.dumps({"id": "echo", "transform": _LAST_MESSAGE}))
    written = []
    for config in sorted(export.glob("*.promptfooconfig.yaml")):
        output = results / config.name.replace("promptfooconfig.yaml", "promptfoo.json")
        options = ["--providers", f"file://{provider}", "--no-cache", "--no-table", "--no-progress-bar"]
        # Promptfoo exits with 100 when it has run and some test has failed.
        run_offline([promptfoo, "eval", "--config", config, "--output", output, *options], results, codes=(0, 100))
        written.append(output)
    return written


def run_inspect(export, results, log_format="eval"):
    """One log for each task, in Inspect's `eval` or `json` format."""
    _python("inspect_ai", _INSPECT, [export / "caseline_task.py", log_format], results)
    return sorted((results / "inspect").glob(f"*.{log_format}"))


def run_deepeval(export, results):
    """One test run for each data file."""
    _python("deepeval", _DEEPEVAL_RUN, [export / "caseline_goldens.py"], results)
    return sorted((results / "deepeval").glob("*/test_run_*.json"))


def load_deepeval(export, results):
    """Each data file's goldens as dicts. `images` holds what DeepEval's parser finds in the input."""
    _python("deepeval", _DEEPEVAL_LOAD, [export / "caseline_goldens.py"], results)
    return json.loads((results / "goldens.json").read_text())


def _require(package):
    if importlib.util.find_spec(package) is None:
        unavailable(f"{package} is not installed: install the integration extra")


def _python(package, script, arguments, results):
    _require(package)
    run_offline([sys.executable, "-c", script, *arguments], results)


def run_offline(command, results, codes=(0,)):
    """Run a command in a folder, and return all that it printed."""
    home = results / "home"
    home.mkdir(parents=True, exist_ok=True)
    # A fresh environment keeps the developer's keys and settings away from the tools.
    path = os.pathsep.join([str(_TOOLS / "node/bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", CANARY: "leaked", **_QUIET}
    done = subprocess.run(
        [*_offline(), *command],
        cwd=results,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode in codes, f"exit code {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout + done.stderr


@functools.cache
def _offline():
    """The prefix that takes a command's network away. Promptfoo posts an event even with telemetry off."""
    prefix = ("unshare", "--net") if os.geteuid() == 0 else ("unshare", "--net", "--map-root-user")
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        unavailable("the eval tools run only without a network, and `unshare --net` does not work here")
    return prefix
