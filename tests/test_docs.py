"""The docs and the help, against the code."""

import ast
import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from caseline.core.settings import files
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.project import ProjectSettings
from pipelines.cli import COMMANDS
from scripts import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_reference_is_up_to_date():
    for name, text in reference.pages().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `make docs`"


def test_each_link_leads_somewhere_and_each_page_is_linked():
    linked = set()
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
            linked.add(target := (page.parent / (file or page.name)).resolve())
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
    assert set(PAGES[1:]) <= linked


def test_the_settings_in_the_docs_and_the_example_are_valid_by_the_code_and_by_the_schema(cli):
    schemas = {DatasetSettings: cli("schema").json, ProjectSettings: cli("schema", "project").json}
    validators = {model: jsonschema.validators.validator_for(schema)(schema) for model, schema in schemas.items()}
    for validator in validators.values():
        validator.check_schema(validator.schema)
    texts = [text for page in PAGES for text in re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.DOTALL)]
    texts += [path.read_text() for path in ROOT.glob("examples/datasets/*.yaml")]
    texts += ["{tags: one, labels: [0, 1], description: 2024, split: {group_by: user}}", "# caseline.yaml\nsettle: 5"]
    for text in (text for text in texts if not text.startswith(("load_from", "# defs/", "# .github/"))):
        model = ProjectSettings if text.startswith("# caseline.yaml") else DatasetSettings
        files.parse(text.encode(), model, text)
        validators[model].validate(YAML(typ="safe").load(text))


@pytest.mark.parametrize(
    "wrong", [{"holdot": 5}, {"holdout": 51}, {"sources": [{"upload": "a", "columns": {"q": "x"}}]}]
)
def test_the_shipped_schema_refuses_mistakes(wrong):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(wrong, json.loads((ROOT / "docs/reference/dataset.schema.json").read_text()))


def flags_by_command():
    """The commands of the reference, which is written from the code."""
    sections = re.split(r"^## `", (ROOT / "docs/reference/commands.md").read_text("utf-8"), flags=re.MULTILINE)[1:]
    return {
        re.match(r"[a-z -]*", section)[0].strip(): {"--project", "--help", *re.findall(r"--[a-z-]+", section)}
        for section in sections
    }


def test_each_command_and_flag_in_the_docs_exists():
    known = flags_by_command()
    texts = "\n".join(page.read_text("utf-8") for page in PAGES)
    lines = re.findall(r"(?:^|\$ |`|&& )caseline ([a-z][^`\n;&#]*)", texts, re.MULTILINE)
    wrong = []
    for line in lines:
        names = [name for name in known if f"{line} ".startswith(f"{name} ") or name.startswith(f"{line} ")]
        if not any(set(re.findall(r"--[a-z-]+", line)) <= known[name] for name in names):
            wrong.append(line)
    assert len(lines) > 100
    assert wrong == []


def test_the_help_cuts_no_summary_short(cli):
    for group in ([], *([name] for name, command in COMMANDS.items() if hasattr(command, "registered_commands"))):
        assert "..." not in cli(*group, "--help").out.partition("Commands:")[2]
    assert re.fullmatch(r"caseline \d\S+\n", cli("--version").out)


def test_each_message_on_the_troubleshooting_page_is_in_the_code():
    modules = [ast.parse(path.read_text("utf-8")) for path in ROOT.glob("caseline/**/*.py")]
    constants = [node.value for module in modules for node in ast.walk(module) if isinstance(node, ast.Constant)]
    texts = "\n".join(value for value in constants if isinstance(value, str))
    messages = re.findall(r'^\| "(.*?)" \|', (ROOT / "docs/guides/troubleshooting.md").read_text("utf-8"), re.MULTILINE)
    parts = [part.strip() for message in messages for part in message.split("…")]
    assert messages
    assert [part for part in parts if part not in texts] == []


def test_each_file_that_the_docs_name_exists():
    texts = "\n".join(page.read_text("utf-8") for page in PAGES)
    paths = re.findall(r"`((?:caseline|pipelines|assets|resources|scripts|tests|docs)/[\w/.-]+)`", texts)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
