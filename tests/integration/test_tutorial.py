"""Follows the README, the tutorial and each guide: runs their commands, and looks for the output that they show."""

import csv
import re
import shutil

import pytest

from tests.evals.exports.test_formats import TOOLS
from tests.integration import eval_tools
from tests.integration.following import ROOT, follow
from tests.support import CASELINE

pytestmark = pytest.mark.integration

README = ROOT / "README.md"
TICKETS = ROOT / "examples/data/tickets.csv"
GUIDES = [page for page in sorted(ROOT.glob("docs/guides/*.md")) if "```console" in page.read_text("utf-8")]
OWN_WORDS = [
    "This one is for {}.",
    "**{}**\n",
    "I have read the message.\n\nANSWER: {}",
    "I would send it to the {} team.",
]
PROVIDER = """
def call_api(prompt, options, context):
    return {"output": REPLIES[context["vars"]["message"]]}
"""


def count_commands(page):
    return page.read_text("utf-8").count("\n$ ")


def right_replies():
    """What a model that is always right says to each ticket. It is never just the label."""
    rows = csv.DictReader(TICKETS.read_text("utf-8").splitlines())
    return {row["message"]: OWN_WORDS[n % len(OWN_WORDS)].format(row["label"].title()) for n, row in enumerate(rows)}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("guides") / "demo")
    eval_tools.run_offline([CASELINE, "run"], folder)
    return folder


def test_the_readme_goes_from_a_file_to_a_verdict(tmp_path):
    shutil.copy(TICKETS, tmp_path)
    models = {"OLD": right_replies(), "NEW": dict.fromkeys(right_replies(), "It is about delivery.")}
    for name, replies in models.items():
        (tmp_path / f"{name}.py").write_text(f"REPLIES = {replies!a}\n{PROVIDER}")
    providers = {name: f"file://{tmp_path}/{name}.py" for name in models}
    assert len(follow(README, tmp_path, providers)) == count_commands(README)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_model_that_is_right_in_its_own_words_passes_the_readmes_import(bench, cli, tmp_path, tool):
    [options] = re.findall(r"^\$ caseline import tickets.csv (.*)", README.read_text("utf-8"), re.MULTILINE)
    cli("import", TICKETS, *options.split())
    cli("export", "support", "--format", tool, "--out", tmp_path / "export/cases.jsonl")
    replies = [{"when": message, "text": text} for message, text in right_replies().items()]
    results, _ = eval_tools.run_with_stand_ins(tool, tmp_path / "export", replies, tmp_path / "results")
    assert "60 of 60 cases passed" in cli("eval", "import", "support", results).out


def test_the_tutorial_goes_as_written(tmp_path):
    tutorial = ROOT / "docs/tutorial.md"
    assert len(follow(tutorial, tmp_path)) == count_commands(tutorial)


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_each_guide_goes_as_written_in_the_demo(demo, tmp_path, guide):
    folder = shutil.copytree(demo, tmp_path / "demo")
    assert len(follow(guide, folder)) == count_commands(guide)
