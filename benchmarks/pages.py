"""The pages on 100,000 cases and on Banking77, over HTTP to a real `caseline serve`."""

import html
import itertools
import os
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks import projects
from benchmarks.measure import Bench, run, verdict

HOME = "/app/datasets/d"
_TIMES = 25
_PEOPLE = 8


class Person:
    """Someone who is signed in."""

    def __init__(self, url: str, token: str) -> None:
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=600)
        self.http.post("/app/sign-in", data={"token": token})
        self.form_token = _value(self.get("/app/new"), "form_token")

    def get(self, path: str, **query: str) -> str:
        return self.http.get(path, params=query).raise_for_status().text

    def saving(self, case_id: str) -> Callable[[], None]:
        """Open a case, and return what presses Save."""
        version = _value(self.get(f"{HOME}/case", id=case_id), "version")
        form = {"form_token": self.form_token, "version": version, "expected": f"after version {version}"}

        def save() -> None:
            assert self.http.post(f"{HOME}/case", params={"id": case_id}, data=form).status_code == 303

        return save


def measure(bench: Bench) -> None:
    _on_many_cases(bench)
    on_banking77(bench)


def on_banking77(bench: Bench) -> None:
    """Its 13,083 cases, with every setting as it comes."""
    folder = Path(os.environ.get("BANKING77", projects.BANKING77))
    if not (folder / "train.csv").exists():
        print(f"Labelling: not measured, as there is no {folder}. Name Banking77's folder in BANKING77.")
        return
    columns = {"text": "input", "category": "output"}
    sources = [{"upload": str(folder / name), "columns": columns} for name in ("train.csv", "test.csv")]
    project = projects.fresh(bench, "p", {"d": {"sources": sources}})
    run(projects.command(project, "run", "--yes"))
    with _serving(project) as (url, token):
        person = Person(url, token)
        print(f"{'Banking77: the first list of suspects':<52}{_ms(lambda: person.get(f'{HOME}/suspects')):7.0f} ms")
        _show("Banking77: accepting a suspect, and the next", _suspects(person, "accept"), 300)
        _show("Banking77: dismissing a suspect, and the next", _suspects(person, "dismiss"), 300)
        person.http.post(f"{HOME}/queue", data={"form_token": person.form_token, "cases": "all"})
        _show("Banking77: a vote that makes a version, and the next", _votes(person, pick="age_limit"), 300)


def _on_many_cases(bench: Bench) -> None:
    project = projects.fresh(bench, "p", {"d": projects.dataset(projects.rows(bench, 100_000), holdout=20)})
    run(projects.command(project, "run", "--yes"))
    with _serving(project) as (url, token):
        people = [Person(url, token) for _ in range(_PEOPLE)]
        one, pages = people[0], itertools.count(2)
        ids = re.findall(r'name="id" value="(.*?)"', one.get(HOME))
        word = re.findall(r"<bdi>(\w{4,} \w{4,})", one.get(HOME, page="99"))[0]
        _show("A page of cases", [_ms(lambda: one.get(HOME, page=str(next(pages)))) for _ in range(_TIMES)], 100)
        _show("One case", [_ms(lambda id_=id_: one.get(f"{HOME}/case", id=id_)) for id_ in ids[:_TIMES]], 100)
        _show("A text search", [_ms(lambda: one.get(HOME, text=word)) for _ in range(_TIMES)], 300)
        saves, after = zip(*((_ms(one.saving(id_)), _ms(lambda: one.get(HOME))) for id_ in ids[:_TIMES]), strict=True)
        _show("A save", list(saves), 100)
        _show("The first page of cases after a save", list(after), 100)
        one.http.post(f"{HOME}/queue", data={"form_token": one.form_token, "cases": "all"})
        _show("A vote that makes a version, and the next case", _votes(one, answer="voted"), 500)
        with ThreadPoolExecutor(_PEOPLE) as pool:
            rounds = (pool.map(_ms, list(map(Person.saving, people, ids))) for _ in range(5))
            _show("Eight people saving at once, each", [ms for times in rounds for ms in times], 300)
            importing, meanwhile = pool.submit(_import, people[1], projects.rows(bench, 200_000)), []
            while not importing.done():
                meanwhile.append(_ms(lambda: one.get(f"{HOME}/case", id=ids[0])))
                time.sleep(0.3)
            importing.result()
            _show("One case, while someone imports 100 MB", meanwhile, 100)


def _suspects(person: Person, action: str) -> list[float]:
    page, times = person.get(f"{HOME}/suspects"), []
    for _ in range(_TIMES):
        suspect = _first_suspect(page)
        form = suspect | {"form_token": person.form_token}
        start = time.perf_counter()
        page = person.http.post(f"{HOME}/suspects/{action}", data=form, follow_redirects=True).raise_for_status().text
        times.append(1000 * (time.perf_counter() - start))
        assert "data-undo" in page
        assert _first_suspect(page) != suspect
    return times


def _first_suspect(page: str) -> dict[str, str]:
    form = page.partition('id="suspect-1"')[2]
    return {name: html.unescape(_value(form, name)) for name in ("subject", "seen", "suggested")}


def _votes(person: Person, **vote: str) -> list[float]:
    desk, form = "/app/review/d", {"form_token": person.form_token}
    page, times = person.http.post(f"{desk}/next", data=form, follow_redirects=True).text, []
    for _ in range(_TIMES):
        ballot = form | {"id": _value(page, "id"), "version": _value(page, "version")} | vote
        start = time.perf_counter()
        page = person.http.post(f"{desk}/vote", data=ballot, follow_redirects=True).raise_for_status().text
        times.append(1000 * (time.perf_counter() - start))
        assert _value(page, "id") != ballot["id"]
    return times


def _import(person: Person, file: Path) -> None:
    query, headers = {"name": file.name, "size": file.stat().st_size}, {"X-Form-Token": person.form_token}
    with file.open("rb") as content:
        address = person.http.post("/app/import/file", params=query, headers=headers, content=content).json()["next"]
    person.get(address)
    person.http.post(f"{address}/review", data={"form_token": person.form_token, "name": "large"})
    while '"done"' not in person.get(f"{address}/stage"):
        time.sleep(0.5)
    assert person.http.get(f"{address}/progress").headers["location"] == "/app/datasets/large/overview"


@contextmanager
def _serving(project: Path) -> Iterator[tuple[str, str]]:
    def command(*arguments: object) -> list[str]:
        return [str(part) for part in projects.command(project, *arguments)]

    token = subprocess.check_output(command("keys", "create", "ann", "--role", "member"), text=True).strip()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(command("serve", "--port", port), stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and server.stdout.readline()
            yield f"http://127.0.0.1:{port}", token
        finally:
            server.terminate()


def _value(page: str, name: str) -> str:
    return str(re.findall(rf'name="{name}" value="(.*?)"', page)[0])


def _ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def _show(work: str, times: list[float], most: int) -> None:
    median = statistics.median(times)
    print(
        f"{work:<52}{median:7.0f} ms, at most {max(times):5.0f}  (target {most}: {verdict(median < most)})", flush=True
    )
