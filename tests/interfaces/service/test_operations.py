"""Keys against every operation of the table, called as the client calls them."""

import inspect
import itertools
from typing import get_type_hints

import polars as pl
import pytest

from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import CaselineError
from caseline.core.settings.options import Options, Pull
from caseline.curation.review.plan import WorkbookChanges
from caseline.datasets.query import Query
from caseline.evals.gate.result import Criteria
from caseline.operations import table
from caseline.operations.caller import Caller
from caseline.operations.cases import Edit, NewCase
from caseline.operations.exports import Cases
from caseline.operations.import_request import ImportRequest
from caseline.operations.locks import Locked
from caseline.operations.queue import Ballot
from caseline.operations.remote import wire
from caseline.operations.staging import FileRef
from tests.interfaces.service.test_guard import scene  # noqa: F401

pytestmark = pytest.mark.integration


def candidates(service, values):
    """Values to try for each parameter, by its name or else by its type. They aim at the holdout where they can."""
    ids, runs, versions = values["case_id"], values["baseline"], ["30", "pinned"]
    by_name = {
        **dict.fromkeys(("first", "second", "version"), versions),
        **dict.fromkeys(("run_id", "before", "after", "baseline", "candidate"), runs),
        **dict.fromkeys(("case_ids", "ids"), ([ids[0]], [ids[2]], [ids[3]])),
        "key": ["d"],
        "keys": [["d"]],
        "to": ["copies"],
        "case_id": ids,
        "format": ["full", "inspect"],
        "which": ["all"],
        "by": ["note"],
        "typed": ["SECRE"],
        "edits": [[Edit(ids[0], failure_class="tone")]],
        "about": [{"name": "Made"}],
        "hashes": [{"a.csv": ""}],
        "trials": [[]],
        "held": [{}],
        "role": ["viewer"],
        "limit": [1000],
        "parts": [True],
        "tags": [["one"]],
        "fractions": [{}],
        "pinned": [{}],
    }
    by_type = {
        Query: [Query(split=split, version=version) for split in ("holdout", "all", "dev") for version in (None, "30")],
        bool: [True, False],
        int: [1],
        Cases: ["all"],
        NewCase: [NewCase("typed")],
        Ballot: [Ballot(service.holdout[2], "answer 0")],
        Criteria: [Criteria(), Criteria(by="note")],
        Options: [Options()],
        Pull: [Pull()],
        WorkbookChanges: [WorkbookChanges()],
        FileRef: [FileRef(location="a.csv")],
        ImportRequest: [ImportRequest(key="d")],
        Attachment: [Attachment("results.json", b"{}")],
        Locked: [Locked(1, "", "pinned", [], {}, "", {})],
    }
    return by_name, by_type


def calls(operation, by_name, by_type):
    """Each combination of the required parameters, alone and with each value of each other one."""
    hints, (_, *parameters) = (
        get_type_hints(operation.function),
        inspect.signature(operation.function).parameters.values(),
    )
    known = {one.name: by_name.get(one.name) or by_type.get(hints[one.name]) for one in parameters}
    needed = {one.name: known[one.name] or ["x"] for one in parameters if one.default is one.empty}
    extras = [{name: value} for name, given in known.items() if name not in needed for value in given or ()]
    for chosen, extra in itertools.product(itertools.product(*needed.values()), [{}, *extras]):
        yield dict(zip(needed, chosen, strict=True)) | extra


def text_of(result):
    line, files = wire.pack(result)
    contents = [str(pl.read_ipc(one.data).rows()) if one.name == "table" else str(one.data) for one in files]
    return " ".join([bytes(line.value).decode(), *contents])


def walk(service, token, values, tmp_path):
    """Call everything. Gives each operation's name with the text of a result, or with an error."""
    caller = Caller.connect(service.url, token=token)
    for operation in sorted(table.every(), key=lambda operation: operation.writes):
        for arguments in calls(operation, *candidates(service, values)):
            try:
                yield operation.name, text_of(operation.function(caller, **arguments))
            except CaselineError as error:
                yield operation.name, error


@pytest.mark.parametrize("role", [None, "ci"])
def test_no_operation_gives_a_key_a_holdout_case(service, scene, role, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    service.bench.build()
    mine, values = scene
    bench, token = service.bench, service.token("robot", role) if role else mine
    settings, before, baseline = (bench.root / "datasets/d.yaml").read_bytes(), bench.cases(), values["baseline"][1]
    answered, reached = set(), set()
    for name, outcome in walk(service, token, values, tmp_path):
        assert "SECRET" not in str(outcome), name
        assert "Unexpected error" not in str(outcome), name
        if isinstance(outcome, str):
            answered.add(name)
        if not str(outcome).startswith("A value is wrong"):
            reached.add(name)
    offered = {
        one.name
        for one in table.every()
        if not (one.people_only or one.needs_store) and one.role in ("viewer", "member")
    }
    assert offered <= reached, "Give `candidates` a value of the right type for their parameters."
    assert {"cases.browse", "exports.render", "runs.start", "changes.between", "checks.built_card"} <= answered
    assert all(bench.cases()[id_] == case for id_, case in before.items() if case["holdout"])
    if role == "ci":
        writers = {name for name in answered if table.find(name).writes}
        handing_out = {"cases.take", "exports.download", "exports.render"}
        assert writers - handing_out <= {"runs.start", "runs.record", "runs.close"}
        assert (bench.cases(), (bench.root / "datasets/d.yaml").read_bytes()) == (before, settings)
        assert service.call(mine, "GET", "/datasets/d/baseline").json()["id"] == baseline


def test_the_walk_would_find_a_leak(service, scene, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    outcomes = walk(service, service.token("person", "viewer"), scene[1], tmp_path)
    assert any("SECRET" in str(outcome) for _, outcome in outcomes)
