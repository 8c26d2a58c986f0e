"""`import` and `run` on a server: what is sent, what comes back, and what no token can make the server do."""

import pytest

import caseline
from tests.fake_http import serving
from tests.interfaces.service.test_requests import PNG
from tests.interfaces.team.checkouts import answers
from tests.workbench import Workbench, table

IMPORT = ("--dataset", "d", "--id", "id", "--input", "q", "--output", "a", "--seed", 1)


def without_time(lines):
    return [{name: value for name, value in line.items() if name != "added"} for line in lines]


def test_an_import_prints_and_writes_what_it_does_without_a_server(team, cli, tmp_path, monkeypatch):
    alone, checkout = Workbench(tmp_path / "alone"), team.checkout("ada", "member")
    for place in (alone, checkout):
        place.write(table(20), "data/a.csv")
    monkeypatch.chdir(alone.root)
    commands = [("import", "data/a.csv", *IMPORT), ("run",), ("export", "d", "--format", "inspect", "--out", "x.jsonl")]
    expected = [cli(*command) for command in commands]
    cases = cli("cases", "d", "--json").lines

    assert [checkout(*command) for command in commands] == expected
    assert without_time(checkout("cases", "d", "--json").lines) == without_time(cases)
    for name in ("datasets/d.yaml", "x.jsonl", "x.stamp.json"):
        assert (checkout.root / name).read_bytes() == (alone.root / name).read_bytes()
    assert not (checkout.root / "store").exists()
    assert Workbench.exported(checkout) == team.server.exported()
    assert Workbench.exported(checkout).keys() == alone.exported().keys()


@pytest.mark.integration
def test_the_checkouts_exports_follow_the_servers_and_keep_an_edited_runner(ada, team):
    [runner] = (ada.root / "exports/d/promptfoo").glob("test.promptfooconfig*")
    runner.write_text(runner.read_text() + "# mine\n")
    ada.write(table(30))
    ada.append("exports: [promptfoo]\n")
    assert "has your edits" in ada("run").err
    assert runner.read_text().endswith("# mine\n")
    assert not (ada.root / "exports/d/inspect").exists()
    assert Workbench.exported(ada)["promptfoo/train.jsonl"] == team.server.exported()["promptfoo/train.jsonl"]
    assert (ada.root / "exports/d/card.html").exists()


@pytest.mark.integration
def test_a_run_sends_only_what_has_changed(ada, team):
    [copy] = team.server.root.glob("uploads/d/*/a.csv")
    written = copy.stat().st_mtime_ns
    assert ada("run", "--json").json == {"materialized": []}
    assert copy.stat().st_mtime_ns == written

    ada.write(table(25))
    ada.append("description: more\n")
    assert "lacks this checkout's" in ada("run", "--dry-run").out
    assert team.server.version() == 20
    ada("run")
    assert team.server.version() == 25
    assert team.server.dataset().settings.description == "more"


def test_globs_images_and_files_outside_the_checkout_are_sent(team, tmp_path):
    checkout = team.checkout("ada", "member")
    checkout.write([{"p": "dot.png", "a": "dot"}], "../outside/one.csv")
    checkout.write([{"p": "far.png", "a": "far"}], "../outside/two.csv")
    for name in ("dot.png", "far.png", "private.png"):
        (tmp_path / "outside" / name).write_bytes(PNG + name.encode())
    checkout("import", "../outside/*.csv", "--dataset", "d", "--image", "p", "--output", "a")
    assert len(team.server.cases()) == 2
    assert not list(team.server.root.rglob("private.png"))

    (checkout.root / "new.png").write_bytes(PNG + b"new")
    checkout("case", "add", "d", "--input", "p=new.png", "--expected", "new")
    (tmp_path / "outside/two.csv").unlink()
    checkout("run")
    assert sorted(case["expected"]["a"] for case in team.server.cases().values()) == ["dot", "new"]


def test_a_file_with_a_new_name_is_the_same_source(ada, team):
    (ada.root / "a.csv").rename(ada.root / "b.csv")
    assert "new name of a.csv" in ada("import", "b.csv", "--dataset", "d").err
    assert team.server.version() == 20
    assert "a.csv" not in (ada.root / "datasets/d.yaml").read_text()


def test_a_refused_import_leaves_nothing_on_either_side(team):
    checkout, before = team.checkout("ada", "member"), team.server.contents()
    checkout.write([{"id": "same", "q": "x", "a": "1"}, {"id": "same", "q": "y", "a": "2"}])
    assert "a.csv" in checkout("import", "a.csv", *IMPORT, status=1).err
    assert team.server.contents() == before
    assert [path.name for path in checkout.root.iterdir()] == ["a.csv"]


@pytest.mark.integration
def test_an_older_file_does_not_replace_a_newer_one(ada, team):
    ada.write(table(25))
    ada("run")
    ada.write(table(20))
    assert "--allow-revert" in ada("run", status=1).err
    assert len(team.server.cases()) == 25


@pytest.mark.integration
def test_a_change_of_settings_on_the_server_reaches_the_checkout_and_is_not_undone(branches, team):
    ada, bo = branches
    ada("rename", "d", "Tickets")
    assert "name: Tickets" in (ada.root / "datasets/d.yaml").read_text()
    bo.append("description: mine\n")
    assert "`name` of `d` was changed on the server" in bo("run").err
    assert (team.server.dataset().name, team.server.dataset().settings.description) == ("Tickets", "mine")
    assert "name: Tickets" in (bo.root / "datasets/d.yaml").read_text()


@pytest.mark.integration
def test_a_setting_that_both_sides_changed_stops_the_run(branches, team):
    ada, bo = branches
    ada("rename", "d", "Tickets")
    bo.append("name: Other\n")
    assert "changed both" in bo("run", status=1).err
    assert team.server.dataset().name == "Tickets"


def test_failure_classes_are_added_to_the_servers(ada, team):
    ada.append("failure_classes: [rude]\n", "caseline.yaml")
    ada("run")
    assert team.server.project.settings.failure_classes == ("tone", "refusal", "rude")


@pytest.mark.parametrize("place", ["private.csv", "../project/private.csv", "{root}/private.csv", "*.csv", "~/x.csv"])
def test_no_source_makes_the_server_read_its_own_file(team, place):
    team.server.write([{"input": "PRIVATE", "output": "x"}], "private.csv")
    checkout = team.checkout("ada", "owner")
    place, sent = place.format(root=team.server.root), caseline.operations.source_files
    team.monkeypatch.setattr(sent, "of_source", lambda *_, **__: {})  # As on another machine, which lacks the file.
    checkout("import", place, "--dataset", "e", status=1)
    checkout("init")
    checkout.append(f"sources: [upload: '{place}']\n", "datasets/e.yaml")
    checkout("run", status=1)
    assert [path.name for path in team.server.files_with("PRIVATE")] == ["private.csv"]


@pytest.mark.parametrize(
    "setting",
    [
        "sources: [upload: '{url}/a.csv']",
        "sources: [upload: 'file://{root}/caseline.yaml']",
        "sources: [{{galileo: x, url: '{url}'}}]",
        "sources: [traces: {{store: otlp, path: '{root}'}}]",
        "embeddings: '{root}'",
        "allow_code: true",
        "split: {{artifact: .gitignore}}",
    ],
)
def test_no_setting_makes_the_server_fetch_load_or_run_anything(team, setting):
    checkout, asked = team.checkout("ada", "owner"), []
    (checkout.root / "datasets").mkdir()
    with serving(lambda request: asked.append(request) or (200, {}, b"input,output\nx,y\n")) as url:
        checkout.append(setting.format(url=url, root=team.server.root), "datasets/e.yaml")
        refusal = checkout("run", status=1).err
    assert any(cause in refusal for cause in ("No token", "may not fetch", "Give a URL", "does not have"))
    assert not asked
    assert not team.server.project.files()


@pytest.mark.integration
def test_an_allowed_host_is_fetched_but_leads_to_no_other(team):
    checkout, asked = team.checkout("ada", "member"), []
    with serving(lambda request: asked.append(request) or (200, {}, b"input,output\nx,y\nz,w\n")) as other:
        with serving(lambda _: (302, {"Location": f"{other}/a.csv"}, b"")) as allowed:
            team.server.settings(pages={"fetch_from": [allowed.removeprefix("http://")]})
            assert "redirects to" in checkout("import", f"{allowed}/a.csv", "--dataset", "d", status=1).err
        assert not asked
        team.server.settings(pages={"fetch_from": [other.removeprefix("http://")]})
        checkout("import", f"{other}/a.csv", "--dataset", "d")
    assert len(team.server.cases()) == 2


@pytest.mark.integration
def test_only_an_admin_sets_the_share_and_only_a_person_loads_a_holdout(branches, team):
    ada, bo = branches
    for checkout in branches:
        checkout.append("holdout: 20\n")
    assert "`admin`" in bo("run", "--yes", status=1).err
    ada("run", "--yes")
    bo.token = team.service.token("robot")
    assert "person's token" in bo("run", status=1).err


@pytest.mark.integration
def test_an_erased_case_is_nowhere_on_the_server_and_does_not_come_back(team):
    checkout, rows = team.checkout("ada", "admin"), [*table(20), {"id": "gone", "q": "PRIVATE", "a": "answer 1"}]
    checkout.write(rows)
    checkout("import", "a.csv", *IMPORT)
    checkout("export", "d", "--format", "inspect", "--out", "out/x.jsonl")
    assert "Export it again" in checkout("erase", "d", "gone", "--yes").err
    assert not team.server.files_with("PRIVATE")
    assert [path.name for path in Workbench.files_with(checkout, "PRIVATE")] == ["a.csv"]
    assert not team.server.build().errors

    checkout.write([*rows, *table(2, 20)])
    checkout("run")
    assert not team.server.files_with("PRIVATE")
    assert not team.server.build().errors
    assert checkout.exported() == answers(table(22))


@pytest.mark.integration
def test_python_imports_builds_and_deletes_on_the_server(team):
    checkout = team.checkout("ada", "admin")
    checkout.write(table(10))
    checkout.enter()
    project = caseline.open()
    dataset = project.import_file("a.csv", "d", input=["q"], output="a", id="id")
    checkout.write(table(12))
    assert "d/cases" in project.build()
    assert (project.datasets(), dataset.version, dataset.runs()) == (["d"], 12, [])
    assert dataset.check()
    project.delete("d")
    assert not (checkout.root / "datasets/d.yaml").exists()
    assert not (checkout.root / "exports/d").exists()
    assert not (team.server.root / "uploads/d").exists()
