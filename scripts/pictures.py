"""Takes the manual's screenshots, from the demo project in a real browser.

It needs Chromium, which `.ci/install-chromium` installs.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

PICTURES = Path(__file__).parents[1] / "docs/pictures"
CASELINE = str(Path(sys.executable).with_name("caseline"))
MARGIN = 30


def main() -> None:
    chromium = shutil.which("chromium")
    if not chromium:
        sys.exit("Chromium is not installed. Run .ci/install-chromium.")
    os.environ["CASELINE_AUTHOR"] = "demo"
    for name in ("DAGSTER_HOME", "CASELINE_PROJECT", "CASELINE_URL"):  # They would lead to a real project.
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        project = Path(folder) / "demo"
        subprocess.run([CASELINE, "demo", project], check=True, stdout=subprocess.DEVNULL)
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        with serving(project) as (sign_in_link, dagster_url):
            graph = f"{dagster_url}/locations/caseline/asset-groups/support/lineage"
            photograph_graph(new_page(browser, width=2600, height=1100), graph, "graph.png")
            page = new_page(browser, width=1280, height=640)
            page.goto(sign_in_link)
            photograph_overview(page)
            photograph_import(page, project / "data/tickets.csv")
            subprocess.run([CASELINE, "queue", "add", "support", "--text", "parcel"], check=True, cwd=project)
            photograph_labelling(page)
        photograph_warehouse(browser, Path(folder))


def photograph_warehouse(browser: Browser, folder: Path) -> None:
    """The example dg project, once its daemon has built everything."""
    project, home, port = folder / "warehouse", folder / "home", free_port()
    shutil.copytree(PICTURES.parents[1] / "examples/warehouse", project)
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\nnux: {enabled: false}")
    (home / "dg.toml").write_text("[cli.telemetry]\nenabled = false\n")
    environment = os.environ | {"DAGSTER_HOME": str(home), "DG_CLI_CONFIG": str(home / "dg.toml")}
    command = [str(Path(sys.executable).with_name("dg")), "dev", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, cwd=project, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            while not (home / "storage/scores").exists():
                if process.poll() is not None:
                    sys.exit("`dg dev` stopped.")
                time.sleep(1)
            graph = f"http://127.0.0.1:{port}/locations/warehouse/asset-groups/support/lineage"
            photograph_graph(new_page(browser, width=2600, height=1100), graph, "warehouse.png")
        finally:
            process.terminate()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def serving(project: Path) -> Iterator[tuple[str, str]]:
    """Run `caseline ui`, and give its sign-in link and Dagster's address."""
    port = free_port()
    command = [CASELINE, "ui", "--port", str(port)]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            for line in process.stdout or ():
                printed += line
                if "The Dagster UI is at" in line:
                    break
            else:
                sys.exit(f"`caseline ui` stopped after printing:\n{printed}")
            [sign_in_link] = re.findall(r"http\S+/sign-in/\S+", printed)
            yield sign_in_link, f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def new_page(browser: Browser, width: int, height: int) -> Page:
    """A page that reaches only this machine."""
    page = browser.new_page(viewport={"width": width, "height": height}, color_scheme="light")
    page.set_default_timeout(120_000)
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    return page


def photograph_overview(page: Page) -> None:
    page.get_by_role("link", name="Support intents").first.click()
    page.get_by_text("Exports are up to date").wait_for()
    page.screenshot(path=PICTURES / "pages.png")


def photograph_import(page: Page, file: Path) -> None:
    first_rows = b"".join(file.read_bytes().splitlines(keepends=True)[:41])
    page.get_by_role("link", name="Import").first.click()
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "June tickets.csv", "mimeType": "text/csv", "buffer": first_rows}
    )
    page.get_by_text("as a case").wait_for()
    page.set_viewport_size({"width": 1280, "height": 960})
    page.screenshot(path=PICTURES / "import.png")


def photograph_labelling(page: Page) -> None:
    page.get_by_role("link", name="Review").first.click()
    page.get_by_text("Start labelling").first.click()
    page.get_by_text("returns").first.wait_for()
    page.set_viewport_size({"width": 1280, "height": 560})
    page.screenshot(path=PICTURES / "labelling.png")


def photograph_graph(page: Page, url: str, name: str) -> None:
    """The assets of one dataset, without the rest of Dagster's window."""
    page.goto(url)
    page.get_by_text("3 partitions").first.wait_for()
    page.wait_for_timeout(5000)  # Each asset's status loads by itself, and the graph glides into place.
    boxes = [box for node in page.locator("foreignObject").all() if (box := node.bounding_box())]
    left = min(box["x"] for box in boxes) - MARGIN
    top = min(box["y"] for box in boxes) - MARGIN
    right = max(box["x"] + box["width"] for box in boxes) + MARGIN
    bottom = max(box["y"] + box["height"] for box in boxes) + MARGIN
    page.screenshot(path=PICTURES / name, clip={"x": left, "y": top, "width": right - left, "height": bottom - top})


if __name__ == "__main__":
    main()
