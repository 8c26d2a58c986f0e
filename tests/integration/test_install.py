"""Caseline as it is installed, in a clean environment outside the checkout."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.integration.servers import UI_OUTPUT, answers, running, ui
from tests.interfaces.web.browsing import Person
from tests.support import eventually, free_port, unavailable

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
SHIPPED = ("caseline", "assets", "resources", "pipelines", "examples")
THEIRS = "import dagster as dg\nfrom resources import NAME\ndefs = dg.Definitions([dg.AssetSpec(NAME)])\n"


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def install(kind, source, environment, *options):
    """Returns the environment's `caseline` command."""
    if not (uv := shutil.which("uv", path=Path(sys.executable).parent)):
        unavailable("uv is not installed: run `make integration`")
    for name in SHIPPED:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if kind == "wheel":
        run(uv, "build", "--out-dir", environment.parent / "dist", cwd=source)
        [package] = environment.parent.glob("dist/*.whl")
    else:
        for command in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit --no-gpg-sign -m All"):
            run("git", *command.split(), cwd=source)
        package = f"git+{source.as_uri()}"
    run(uv, "venv", "--python", sys.executable, environment, cwd=source)
    run(uv, "pip", "install", "--python", environment, "-c", ROOT / "constraints.txt", *options, package, cwd=source)
    shutil.rmtree(source)
    return environment / "bin/caseline"


def assets(url):
    query = "{assetNodes {assetKey {path} repository {location {name}}}}"
    nodes = httpx.post(f"{url}/graphql", json={"query": query}, trust_env=False, timeout=120).json()["data"]
    return {(node["repository"]["location"]["name"], *node["assetKey"]["path"]) for node in nodes["assetNodes"]}


def add_their_packages(folder):
    for name, text in (("assets", THEIRS), ("resources", "NAME = 'orders'\n")):
        (folder / name).mkdir()
        (folder / name / "__init__.py").write_text(text)


def test_an_install_from_git_has_the_files_of_a_wheel(tmp_path):
    install("git", tmp_path / "source", tmp_path / ".venv", "--no-deps")
    [installed] = tmp_path.glob(".venv/lib/*/site-packages")
    for name in SHIPPED:
        sources = {path.relative_to(ROOT / name) for path in (ROOT / name).rglob("*.*") if path.suffix != ".pyc"}
        sources = {path for path in sources if path.parts[0] != "warehouse"}  # That example is for reading.
        folder = installed / ("caseline_example" if name == "examples" else name)
        assert {path for path in sources if not (folder / path).exists()} == set()


def test_a_wheel_works_among_packages_of_the_same_names(tmp_path):
    caseline = install("wheel", tmp_path / "source", tmp_path / "evals/.venv")
    project = tmp_path / "evals/datasets"
    printed = run(caseline, "demo", project, cwd=tmp_path)
    add_their_packages(project)
    (project / "mine.csv").write_text("question,answer\n" + "".join(f"q {n},a\n" for n in range(10)))
    printed += run(caseline, "import", "mine.csv", "--dataset", "mine", cwd=project)
    assert not re.search(r"\wWarning|site-packages", printed)
    assert len((project / "exports/mine/inspect/train.jsonl").read_text().splitlines()) == 7

    with ui(project, caseline, {"PYTHONPATH": str(project)}) as url:
        assert {("caseline", "mine", "splits"), ("caseline", "support", "cases")} <= eventually(lambda: assets(url))
        check_the_pages(project, url)
    check_the_documented_workspace(tmp_path, project)


def check_the_pages(project, dagster_url):
    """The printed link signs the owner in, the daemon builds what they import, and each side links to the other."""
    [link] = re.findall(r"http\S+/sign-in/\S+", (project / UI_OUTPUT).read_text())
    owner = Person(link.partition("/app")[0])
    page = owner.get(link)
    assert "support" in page.text and "owner" in page.soup.header.get_text()
    assert all(owner.http.get(tag["href"]).is_success for tag in page.soup.select("link"))
    page = owner.upload("late.csv", (project / "mine.csv").read_bytes()).press("Continue").press("Import")
    assert page.when_imported().soup.find(href=f"{dagster_url}/locations/caseline/asset-groups/late")
    eventually(lambda: owner.get("/app/datasets/late/freshness").reply.json() == {"state": "current"})
    assert (project / "exports/late/inspect/manifest.json").exists()

    entries = "{... on AssetNode {metadataEntries {... on UrlMetadataEntry {url}}}}"
    query = '{assetNodeOrError(assetKey: {path: ["late", "splits"]}) ' + entries + "}"
    node = httpx.post(f"{dagster_url}/graphql", json={"query": query}, trust_env=False, timeout=120).json()["data"]
    urls = [entry["url"] for entry in node["assetNodeOrError"]["metadataEntries"] if entry]
    assert len(urls) == 2 and eventually(lambda: all(owner.http.get(url).is_success for url in urls))


def check_the_documented_workspace(folder, project):
    """The user's own Dagster, with a location of their own and the one that docs/reference/deployment.md gives."""
    page = (ROOT / "docs/reference/deployment.md").read_text("utf-8")
    [ours] = re.findall(r"```yaml\n(load_from.*?)```", page, re.DOTALL)
    (folder / "workspace.yaml").write_text(f"{ours}  - python_module: {{module_name: assets, working_directory: .}}\n")
    (folder / "dagster.yaml").write_text("telemetry: {enabled: false}")
    add_their_packages(folder)
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [Path(sys.executable).with_name("dagster-webserver"), "-h", "127.0.0.1", "-p", port]
    env = {"DAGSTER_HOME": str(folder), "CASELINE_PROJECT": str(project)}
    with running(command, lambda: answers(f"{url}/server_info"), cwd=folder, env=env):
        assert {("assets", "orders"), ("caseline", "mine", "splits")} <= eventually(lambda: assets(url))
