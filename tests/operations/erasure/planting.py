"""Brings a marker in through every door, and uses every feature on it."""

import base64
import gzip
import json
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl
import pytest

import caseline
from caseline import operations
from caseline.evals.exports.formats import FORMATS
from caseline.operations import table as operations_table
from caseline.operations.caller import Caller
from tests import fake_http, toy_model
from tests.curation.test_review import fill
from tests.evals.exports.test_formats import PNG
from tests.ingest.traces.making import append, otlp, source, trace_id
from tests.interfaces.service.conftest import serving
from tests.interfaces.web.browsing import Person
from tests.workbench import WITH_ID, Workbench, table

MARKER = "Zq7xMarkerKw9"
OWN_FILES = {"a.csv", "more.jsonl.gz", "more.parquet", "traces.jsonl", "face.png", "log.json", "r.xlsx", "bad.csv"}
"""What the user wrote or was handed. It is beyond an erasure's reach."""


def every_operation():
    return {operation.name for operation in operations_table.every()}


@contextmanager
def watching_operations():
    """Gives the names of the operations that are called."""
    called, permit = set(), operations_table.Operation.permit

    def noting(operation, actor):
        called.add(operation.name)
        return permit(operation, actor)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(operations_table.Operation, "permit", noting)
        yield called


def marked(where):
    return f"{MARKER} in {where}"


@dataclass
class Planting:
    """`d` has files, traces and cases added by hand. `reader` loads `d`, and `failures` gets copies."""

    bench: Workbench
    cli: object
    url: str

    @classmethod
    @contextmanager
    def beside_a_server(cls, bench, cli):
        body = f"id,q,a\nweb0,{marked('a download')},answer 0\nweb1,a plain download,answer 1\n".encode()
        with fake_http.serving(lambda _: (200, {"ETag": '"one"'}, body)) as url, pytest.MonkeyPatch.context() as patch:
            toy_model.install(bench, patch)
            yield cls(bench, cli, url)

    @property
    def data(self):
        return caseline.open(self.bench.root, author="tester").dataset("d")

    def everything(self):
        self.files_and_traces()
        self.changes_by_hand()
        self.votes()
        self.cli("run")
        self.other_datasets()
        self.exports()
        self.runs()
        self.reading()
        self.pages()
        self.from_a_checkout()

    def files_and_traces(self):
        bench, cli = self.bench, self.cli
        rows = [row | {"team": "plain"} for row in table(24)]
        rows[0] |= {"q": marked("an input"), "team": MARKER}
        rows[1]["a"] = marked("an answer")
        rows[2]["q"] = marked("a file that was replaced")
        rows[3]["q"] = marked("a row that was dropped")
        bench.write(rows)
        packed = [{"id": "gz0", "q": marked("gzip"), "a": "answer 0"}, {"id": "gz1", "q": "packed", "a": "answer 1"}]
        (bench.root / "more.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, packed)).encode()))
        pl.DataFrame({"id": ["pq0", "pq1"], "q": [marked("Parquet"), "columns"], "a": "answer 2"}).write_parquet(
            bench.root / "more.parquet"
        )
        calls = {"ai.response.toolCalls": json.dumps([{"name": "find", "arguments": {"who": marked("a call")}}])}
        append(bench, otlp(0, marked("a trace")), otlp(1, answer=marked("evidence")), otlp(2, **calls))
        append(bench, otlp(3, **{"session.id": "ann@example.com"}))
        uploads = ["a.csv", "more.jsonl.gz", "more.parquet", f"{self.url}/web.csv"]
        bench.configure(
            sources=[*({"upload": name, "columns": WITH_ID} for name in uploads), source(take=["calls"], redact=True)],
            holdout=20,
            split={"stable": True},
            embeddings="model",
            exports=[name for name in FORMATS if name != "risicare"],
            slices={"some": {"sample": 20}},
        )
        cli("preview", "a.csv")
        cli("run", "--dry-run")
        cli("trace", "pull", "d", "--dry-run")
        cli("run")
        cli("tag", "d", "first")
        rows[2]["q"] = "put right"
        bench.write([*rows[:3], *rows[4:]])
        append(bench, otlp(4, marked("a pulled trace")))
        cli("trace", "pull", "d")
        append(bench, otlp(5, marked("an added trace")))
        cli("trace", "add", "d", trace_id(5))

    def changes_by_hand(self):
        bench, cli = self.bench, self.cli
        cli("case", "add", "d", "--id", "typed", "--input", f"q={marked('a command')}", "--expected", "answer 0")
        cli("case", "edit", "d", "r0", "--input", "q=edited, so that the merge base has the marker")
        cli("case", "edit", "d", "r4", "--grading", f"rubric={marked('a rubric')}")
        cli("case", "edit", "d", "r5", "--expected", "answer 1", "--note", marked("a note"))
        cli("case", "use-evidence", "d", f"t{trace_id(1)}", "--yes")
        cli("case", "clear-evidence", "d", f"t{trace_id(3)}")
        before = self.data.version
        self.data.add(marked("Python"), "answer 0", id="python")
        cli("restore", "d", before)
        self.data.add(marked("a removed case"), "answer 0", id="removed")
        self.data.remove("removed")
        cli("review", "d", "--out", "r.xlsx", "--include-holdout")
        fill(bench, {("r6", "expected answer"): marked("a workbook")})
        cli("review", "d", "--apply", "r.xlsx", "--yes")
        with serving(bench) as service:
            token = service.token("ann", "admin")
            case = {"id": "http", "input": {"q": marked("HTTP")}, "expected": "answer 0"}
            assert service.call(token, "POST", "/datasets/d/cases", case).is_success
            assert service.call(token, "POST", "/datasets", {"key": "empty"}).is_success
            assert service.call(token, "PUT", "/datasets/empty/holdout", {"share": 10}).is_success
            assert MARKER in service.call(token, "GET", "/datasets/d/export?format=full&split=all").text
            assert service.call(token, "POST", "/keys", {"name": "ci"}).is_success
            assert service.call(token, "GET", "/keys").is_success
            assert service.call(token, "DELETE", "/keys/ann").is_success

    def votes(self):
        cli = self.cli
        cli("queue", "add", "d", "r9", "r10", "r11", "r12", "r13", "--include-holdout")
        cli("queue", "next", "d")
        cli("queue", "vote", "d", "r9", "--answer", marked("a vote that was undone"))
        cli("queue", "undo", "d")
        cli("queue", "vote", "d", "r10", "--answer", "answer 0", "--comment", marked("a comment"))
        cli("queue", "skip", "d", "r11", "--comment", marked("a skip"))
        cli("queue", "disputes", "d")
        cli("queue", "decide", "d", "r12", "--keep", "--note", marked("a decision"))
        cli("queue", "remove", "d", "r11")
        cli("queue", "votes", "d")
        cli("suspects", "d")

    def other_datasets(self):
        bench, cli = self.bench, self.cli
        bench.configure("reader", sources=[{"dataset": "d"}], exports=["inspect"])
        cli("run", "reader")
        (bench.root / "face.png").write_bytes(PNG + MARKER.encode())
        plain = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
        photos = [{"id": f"p{n}", "photo": plain if n else "face.png", "q": f"Who {n}?", "a": "x"} for n in range(5)]
        bench.write(photos, "photos.csv")
        roles = ("--id", "id", "--image", "photo", "--input", "q", "--output", "a")
        cli("import", "photos.csv", "--dataset", "photos", *roles, "--format", "promptfoo", "--format", "inspect")
        (bench.root / "bad.csv").write_text(f"q,a\n{marked('a file that was refused')},x,y,z\n")
        cli("import", "bad.csv", "--dataset", "d", "--input", "q", "--output", "a", status=1)

    def exports(self):
        cli = self.cli
        (self.bench.root / "out").mkdir()
        for name, form in FORMATS.items():
            split = "holdout" if name == "openai" else "all"  # It takes one set at a time.
            cli("export", "d", "--format", name, "--split", split, "--out", f"out/{name}{form.suffix}")
        cli("export", "d", "--format", "inspect", "--version", "first", "--out", "out/first.jsonl")
        cli("export", "d", "--format", "full", "--split", "all", "--where", f"team={MARKER}", "--out", "out/team.jsonl")
        cli("export", "photos", "--format", "inspect", "--out", "out/photos.jsonl")
        cli("check", "d", "--card", "out/card.html")

    def runs(self):
        bench, cli = self.bench, self.cli
        for name, where in (("before", None), ("after", None), ("of a team", {"team": MARKER})):
            with caseline.run("d", "all" if where else "dev", project=bench.root, name=name, where=where) as run:
                for case in run.cases:
                    is_marked = MARKER in json.dumps([case.input, case.expected]) or case.id == "r7"
                    run.record(case, marked("a trial") if is_marked else "no", passed=name == "before")
        samples = [{"id": "typed", "metadata": {"case_id": "typed"}, "scores": {"match": {"value": "I"}}}]
        samples[0]["output"] = {"completion": marked("a tool's results")}
        log = {"version": 2, "plan": {}, "eval": {"created": "2099-01-01T00:00:00Z"}, "samples": samples}
        (bench.root / "log.json").write_text(json.dumps(log))
        cli("eval", "import", "d", "log.json", "--version", self.data.version)
        cli("eval", "copy", "after", "--to", "failures")
        cli("eval", "audit", "after", "--sample", 1)
        cli("eval", "audit", "after", "--withdraw")
        cli("eval", "audit", "after")
        queue = caseline.open(bench.root, author="auditor").dataset("d").queue  # The others hold a case to label.
        audited = queue.next().id
        queue.vote(audited, "pass", comment=marked("an audit"))
        bench.write([{"case_id": id_, "passed": True} for id_ in {audited, *bench.sets()}], "verdicts.csv")
        cli("eval", "audit", "after", "--from", "verdicts.csv")
        cli("eval", "copy", "after", "--to", "judge", "--cases", "disagreements")
        cli("eval", "baseline", "d", "before")
        cli("eval", "baseline", "d")
        cli("eval", "gate", "after", status=3)
        cli("eval", "baseline", "d", "--clear")
        cli("eval", "diff", "before", "after")
        cli("eval", "show", "after")
        cli("eval", "trials", "after")
        cli("eval", "list", "d")
        cli("eval", "looks", "d")
        cli("eval", "cases", "d")
        cli("run", "failures")

    def reading(self):
        cli = self.cli
        for command in ("show", "cases", "split", "versions", "tag"):
            cli(command, "d")
        cli("diff", "d", "first")
        cli("list")
        cli("rename", "d", "Dee")
        cli("upkeep")
        cli("verify")
        assert MARKER in cli("sql", "SELECT * FROM cases", "--json").out
        self.data.cases()
        self.data.check_contract(lambda _: "answer 0")

    def from_a_checkout(self):
        """The dataset `sent` has its file elsewhere, and reads the server's copy."""
        cli, checkout = self.cli, Workbench(self.bench.root.with_name("checkout"))
        checkout.upload(table(5, 900), WITH_ID, "sent.csv", "sent", exports=[])
        with serving(self.bench) as service, pytest.MonkeyPatch.context() as patch:
            patch.setenv("CASELINE_URL", service.url)
            patch.setenv("CASELINE_KEY", service.token("remote", "admin"))
            patch.chdir(checkout.root)
            for command in ("lock", "run --dry-run", "export sent --format full --dry-run", "diff d first --markdown"):
                cli(*command.split())
            caseline.open().datasets()

    def repairs(self, owner, edited):
        """Restore a case, try an output on it, and go through the suspects."""
        home = "/app/datasets/d"
        edited.follow("restore…").press("Restore").press("Try it", output=marked("a tried output"))
        owner.get(f"{home}/erase", id="r8")
        for number, answer in enumerate(("answer 0", "answer 0", "answer 1")):
            self.data.add(marked("a suspect"), answer, id=f"twin{number}")
        owner.get(f"{home}/suspects").press("Dismiss").press("Undo").press("Accept")

    def pages(self):
        bench, home = self.bench, "/app/datasets/d"
        bench.settings(pages={"fetch_from": [self.url.removeprefix("http://")]})
        owner_link = operations.sessions.owner_link(Caller.local(bench.root))
        operations.datasets.keep_in_memory(Caller.local(bench.root), 0)
        with serving(bench) as service:
            owner = Person(service.url)
            owner.get(f"/app/sign-in/{owner_link}").follow("New dataset").press("Create", name="Typed")
            owner.get(f"{home}/add").press("Add the case", **{"input.q": marked("a page")}, expected="answer 0")
            page = owner.get(f"{home}/case", id="r8")
            page = page.press("Save", expected=marked("an edit"), note=marked("a note"), new_label="yes")
            assert "Saved" in page.text, page.errors
            operations.details.settle(Caller.local(bench.root), "d", "r8", [], self.data.case("r8").version)
            page.press("Build now")
            marked_dev = [id_ for id_ in bench.sets() if MARKER in str(self.data.case(id_).input)]
            owner.get(home).press("Copy", id=marked_dev, to="failures")
            self.repairs(owner, page)
            waiting = owner.upload("waiting.csv", f"q,a\n{marked('an upload that waits')},x\n".encode(), dataset="d")
            waiting.press("Continue")
            owner.get("/app/import").press("Fetch", url=f"{self.url}/web.csv")
            owner.get("/app/import").press("Use it", library="d").press("Cancel")
            owner.upload("plain.csv", b"q,a\n1,2\n3,4\n").press("Continue").press("Import").when_imported()
            owner.get(f"{home}/settings").press("Save", description="Described")
            owner.get(f"{home}/checks").press("Give each set")
            owner.get(f"{home}/queue").press("Save", guidelines="Be exact.")
            renaming = owner.get(f"{home}/settings/labels").press("the new name", old="answer 2", new="two")
            renaming.press("Save the change")
            owner.get(f"{home}/settings/grading").press("Try it", output=marked("an output to try"))
            owner.get(f"{home}/settings/classes").press("Add the class", class_name="other").follow("Split")
            owner.get("/app/datasets/plain/settings/sources").press("Change the columns").press("Cancel")
            owner.get("/app/review").press("Start labelling").person.get("/app/review/d/images/none.png")
            owner.get(f"{home}/runs").press("Compare")
            for path in ("/versions", "/freshness", "/card", "/run?id=after"):
                owner.get(home + path)
            photo = owner.get("/app/datasets/photos/case", id="p0").soup.main.img["src"]
            assert MARKER.encode() in owner.http.get(photo).content
            owner.get("/app/people").press("Make a link", name="bo").press("Change", person="bo").press(
                "New link", person="bo"
            )
