"""The command line, Python and HTTP give the same results, warnings and errors."""

import json
import shutil
import warnings
from dataclasses import asdict, is_dataclass
from datetime import datetime

import pytest

import caseline
from caseline.core.base import errors
from tests.interfaces.service.conftest import serving
from tests.workbench import WITH_ID, Workbench, table

STATUS = {errors.NotFoundError: 404, errors.ConflictError: 409, errors.SettingsError: 422}
EXPORT = "export d --format {} --split {}"

# Each scenario is a command, a call and a request. They run in order, so later ones see the changes of earlier ones.
SCENARIOS = [
    ("cases d --json", lambda d: d.cases(split="all"), "GET cases"),
    ("cases d --split test --json", lambda d: d.cases(split="test"), "GET cases?split=test"),
    ("cases d --split dev --pending --json", lambda d: d.cases(pending=True), "GET cases?split=dev&pending=true"),
    ("cases d --split dev --text 2 --json", lambda d: d.cases(text="2"), "GET cases?split=dev&text=2"),
    ("cases d --split dev --version 5 --json", lambda d: d.cases(version=5), "GET cases?split=dev&version=5"),
    ("cases d --version 99 --json", lambda d: d.cases(version=99), "GET cases?version=99"),
    ("cases d --split tests --json", lambda d: d.cases(split="tests"), "GET cases?split=tests"),
    ("case show d r1 --json", lambda d: d.case("r1"), "GET cases/r1"),
    ("case show d nothing --json", lambda d: d.case("nothing"), "GET cases/nothing"),
    (
        "case add d --input q=new --expected x --id n --json",
        lambda d: d.add("new", "x", id="n"),
        'POST cases {"input":{"q":"new"},"expected":"x","id":"n"}',
    ),
    (
        "case add d --input q=again --id n --json",
        lambda d: d.add("again", id="n"),
        'POST cases {"input":{"q":"again"},"id":"n"}',
    ),
    ("case add d --input z=1 --json", lambda d: d.add({"z": "1"}), 'POST cases {"input":{"z":"1"}}'),
    ("case edit d r1 --expected y --json", lambda d: d.edit("r1", expected="y"), 'PATCH cases/r1 {"expected":"y"}'),
    ("case edit d r1 --expected y --json", lambda d: d.edit("r1", expected="y"), 'PATCH cases/r1 {"expected":"y"}'),
    (
        "case edit d r1 --failure-class odd --json",
        lambda d: d.edit("r1", failure_class="odd"),
        'PATCH cases/r1 {"failure_class":"odd"}',
    ),
    ("case remove d r2 --json", lambda d: d.remove("r2"), "DELETE cases/r2"),
    ("case remove d r2 --json", lambda d: d.remove("r2"), "DELETE cases/r2"),
    ("versions d --case r1 --json", lambda d: d.versions("r1"), "GET versions?case_id=r1"),
    ("diff d 30 --json", lambda d: d.diff(30), "GET diff?before=30"),
    ("cases d --split dev --json", lambda d: d.cases(), "GET cases?split=dev"),
    *(
        (
            EXPORT.format(form, split),
            lambda d, form=form, split=split: d.export("out.jsonl", form, split=split),
            f"GET export?format={form}&split={split}",
        )
        for form, split in (("deepeval", "dev"), ("inspect", "holdout"), ("nothing", "dev"))
    ),
]


def comparable(rows):
    """Without the times, which differ from copy to copy, and the `id` that repeats a change's `ids`."""
    rows = [asdict(row) if is_dataclass(row) else row for row in (rows if isinstance(rows, list) else [rows])]
    rows = json.loads(json.dumps(rows, default=datetime.isoformat))
    return [
        {
            name: value
            for name, value in row.items()
            if name not in ("added", "time") and (name != "id" or "ids" not in row)
        }
        for row in rows
    ]


def by_command(cli, command, status):
    printed = cli(*command.split(), "--project", "../command", status=status)
    lines = [line.removeprefix("Warning: ") for line in printed.err.splitlines() if "is read-only" not in line]
    return (
        printed.err.splitlines()[-1].removeprefix("Error: ") if status else (comparable(printed.lines), " ".join(lines))
    )


def by_python(bench, call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = call(caseline.open(bench.root).dataset("d"))
    if isinstance(result, list) and result and hasattr(result[0], "read_text"):
        result = [json.loads(line) for line in result[0].read_text().splitlines()]
    return comparable(result), " ".join(str(w.message) for w in caught if w.category is caseline.CaselineWarning)


def by_http(service, token, request):
    method, path, *body = request.split()
    reply = service.call(token, method, f"/datasets/d/{path}", *map(json.loads, body))
    if reply.is_error:
        return reply.status_code, reply.json()["detail"]
    if "export" in path:
        return comparable([json.loads(line) for line in reply.text.splitlines()]), reply.headers["Caseline-Summary"]
    return comparable(reply.json().get("items", reply.json())), ""


@pytest.mark.integration
def test_the_same_scenarios_give_the_same_results_warnings_and_errors(bench, cli, monkeypatch):
    monkeypatch.setenv("CASELINE_AUTHOR", "dana")
    rows = [*table(30), *({"id": f"p{n}", "q": f"[DEEPEVAL:PDF:{n}]", "a": "x" * (n % 2)} for n in range(6))]
    bench.upload(rows, WITH_ID, holdout=20)
    bench.load()
    held = next(case for case in bench.cases().values() if case["holdout"])
    caseline.open(bench.root).dataset("d").edit(min(bench.sets()), input=held["input"])
    _, served = (shutil.copytree(bench.root, bench.root.with_name(name)) for name in ("command", "served"))
    refused = warned = 0
    with serving(Workbench(served)) as service:
        token = service.token("dana", "owner")
        for command, call, request in SCENARIOS:
            try:
                result, told = by_python(bench, call)
            except caseline.CaselineError as error:
                status = next(code for kind, code in STATUS.items() if isinstance(error, kind))
                assert (by_command(cli, command, 1), by_http(service, token, request)) == (
                    str(error),
                    (status, str(error)),
                )
                refused += 1
                continue
            shown, printed = by_command(cli, command, 0)
            assert (shown, printed.replace("…", "...")) == by_http(service, token, request), command
            # Python is silent about an export that leaves nothing out.
            assert result == shown and (told == printed or "left out" not in printed), command
            warned += bool(told)
    assert (refused, warned >= 1) == (8, True)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: d.cases(text=5),
        lambda d: d.cases(split=["dev"]),
        lambda d: d.cases(text="\ud800"),
        lambda d: d.cases(version=1.5),
        lambda d: d.case(None),
        lambda d: d.add(5),
        lambda d: d.add("q", note="\ud800"),
        lambda d: d.add("q", note=object()),
        lambda d: d.edit("r1", metadata=[1]),
        lambda d: d.tag(None),
        lambda d: d.restore([1]),
        lambda d: d.export(None, "inspect"),
        lambda d: d.export("out\0.jsonl", "inspect"),
        lambda d: d.export("out.jsonl", ["inspect"]),
        lambda d: caseline.open(5),
    ],
)
def test_a_wrong_argument_raises_only_caselines_own_error(bench, call):
    bench.upload(table(5), WITH_ID)
    bench.load()
    with pytest.raises(caseline.CaselineError):
        call(caseline.open(bench.root).dataset("d"))
    assert bench.version() == 5


@pytest.mark.parametrize(
    "pattern", ["cases/*.parquet", "cases/_delta_log/*1.json", "tags/*", "tagged_sets/*", "seeds/*"]
)
def test_a_damaged_file_raises_only_caselines_own_error(bench, pattern):
    bench.upload(table(5), WITH_ID)
    bench.load()
    dataset = caseline.open(bench.root).dataset("d")
    dataset.tag("first")
    for path in (bench.root / "store/datasets/d").glob(pattern):
        path.write_bytes(b"damaged")
    with pytest.raises(caseline.CaselineError):
        dataset.cases(version=None if "seeds" in pattern else "first", split="train")
