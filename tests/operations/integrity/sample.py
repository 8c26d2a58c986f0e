"""A small project that has every kind of file, all that can be asked of it, and ways to harm a file."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import caseline
from caseline import operations
from caseline.core.base.access import Actor
from caseline.core.base.failures import storage_errors
from caseline.datasets import listing, selections
from caseline.datasets.query import Query
from caseline.evals.exports import request
from caseline.operations.caller import Caller
from caseline.store.memory import MEMORY
from tests.evals.exports.test_formats import PNG
from tests.ingest.traces.making import append, otlp, source, trace_id
from tests.workbench import WITH_ID, Workbench, table

CLEARED, KEPT = "An answer that is cleared", "An answer that is kept"
HARMS = {
    "deleted": lambda content: None,
    "emptied": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "flipped": lambda content: flipped(content, len(content) // 2),
}


def flipped(content, place):
    """The lowest bit, which leaves a digit a digit and JSON readable."""
    return content[:place] + bytes(byte ^ 1 for byte in content[place : place + 1]) + content[place + 1 :]


def replace(path, content):
    path.unlink(missing_ok=True)
    if content is not None:
        path.write_bytes(content)


def forget_what_was_read():
    """The next read is like that of a new process."""
    MEMORY.forget_all()


@dataclass
class Sample(Workbench):
    runs: tuple = ()
    live_token: str = ""
    revoked_token: str = ""

    def __post_init__(self):
        if not (self.root / "caseline.yaml").exists():
            super().__post_init__()

    @property
    def store(self):
        return self.root / "store"

    @property
    def caller(self):
        return Caller.local(self.root, "tester")

    @property
    def data(self):
        return caseline.open(self.root, author="tester").dataset("d")

    def verify(self, *arguments, **keywords):
        return operations.verifying.verify(self.caller, *arguments, **keywords)

    def one(self, pattern):
        [path] = self.store.glob(pattern)
        return path

    def copy_to(self, root):
        shutil.copytree(self.root, root, dirs_exist_ok=True)
        return Sample(root, self.runs, self.live_token, self.revoked_token)

    def fill(self):
        """One dataset has it all, since each table and commit adds files to harm."""
        (self.root / "dot.png").write_bytes(PNG)
        rows = [row | {"photo": "dot.png", "team": "ab"[n % 2]} for n, row in enumerate(table(16))]
        self.write(rows)
        append(self, otlp(0, answer=CLEARED), otlp(1, answer=KEPT))
        self.configure(
            sources=[{"upload": "a.csv", "columns": WITH_ID | {"photo": {"role": "input", "kind": "image"}}}, source()],
            holdout=25,
            looks=1,
            split={"stable": True},
            near_duplicates=False,
            exports=["inspect"],
            slices={"team": {"where": {"team": "a"}}},
        )
        self.load()
        self.data.tag("first")
        self.data.edit("r1", expected="by hand")
        self.data.queue.add("r2", holdout=True)
        self.data.queue.skip("r2", comment="Unclear")
        self.data.clear_evidence(f"t{trace_id(0)}")
        self.write([*rows[:3], rows[3] | {"a": "corrected"}, *rows[4:]])
        self.build()
        self.data.export(self.root / "team.jsonl", "inspect", split="dev", slice="team")
        with caseline.run("d", "holdout", project=self.root) as run:
            for case in run.cases:
                run.record(case, "answer 0", passed=case.answer == "answer 0")
        self.runs = (run.id,)
        self.data.audit(run.id).draw(2, holdout=True)
        self.live_token, self.revoked_token = (operations.keys.create(self.caller, name) for name in ("ci", "old"))
        operations.keys.revoke(self.caller, "old")
        operations.datasets.upkeep(self.caller)
        return self

    def upgrade_from_format_1(self):
        """The released store, with a dataset whose twin keys change, after writes that upgrade it."""
        from tests.store.released.test_migrations import chats, load_as_format_1

        shutil.unpack_archive(Path(__file__).parents[2] / "store/released/format-1.tar.gz", self.root)
        load_as_format_1(self, "chats", chats(12))
        self.live_token = json.loads((self.root / "expected.json").read_text())["token"]
        self.data.add("One more", "yes", id="more")
        self.build()
        self.runs = tuple(run.id for run in operations.runs.every(self.caller, "d"))
        return self

    def questions(self):
        """`run` is last, since it may write."""
        caller = self.caller

        def cases(key, version=None):
            return listing.json_lines(operations.cases.browse(caller, key, Query(version=version, split="all")).rows)

        def export(version):
            query = Query(version=version, split="train")
            made = request.prepare(caller.snapshot("d", version), "promptfoo", query, caller.actor, unready=False)
            return [(file.name, file.data) for file in made.files()]

        def exported():
            made = selections.Exported(self.dataset().folder)
            return [(made.load(s).rows(), made.settings(s), made.scope(s), made.recipes(s)) for s in made.saved()]

        def holder(token):
            found = operations.keys.sign_in(self.root, token)
            return found and found.actor

        def run():
            self.build()
            return self.version(), self.exported()

        yield from ((f"cases of {key}", lambda key=key: cases(key)) for key in sorted(self.project.files()))
        yield "old version", lambda: cases("d", 18)
        yield "versions", lambda: operations.history.versions(caller, "d").rows()
        yield "tags", lambda: operations.history.list_tags(caller, "d")
        yield "export", lambda: export(None)
        yield "export of the tag", lambda: export("first")
        yield "exported", exported
        for run_id in self.runs:
            yield f"run {run_id}", lambda run_id=run_id: operations.runs.show(caller, run_id, "label")
        yield "votes", lambda: self.data.queue.votes()
        yield "looks", lambda: operations.runs.looks(caller, "d")
        yield "keys", lambda: operations.keys.every(Caller(self.project, Actor("tester")))
        yield "tokens", lambda: (holder(self.live_token), holder(self.revoked_token))
        yield "run", run

    def answers(self):
        """Each question's answer, or the error that it raised."""
        forget_what_was_read()
        found = {}
        for name, ask in self.questions():
            try:
                with storage_errors():
                    found[name] = ask()
            except caseline.CaselineError as error:
                found[name] = error
        return found
