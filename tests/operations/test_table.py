"""The table of operations: each can travel to a server, and each has its adapters or a reason."""

import ast
import inspect
import textwrap
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import msgspec
import polars as pl
import pydantic
import pytest

from caseline import operations
from caseline.core.base.attachment import Attachment
from caseline.operations import table

ROOT = Path(__file__).parents[2]
ADAPTERS = {
    "cli": ["caseline/interfaces/cli", "pipelines/*.py", "caseline/interfaces/service/server.py"],
    "python": ["caseline/interfaces/api", "caseline/harness"],
    "http": ["caseline/interfaces/service/routes.py", "caseline/interfaces/service/shaping.py"],
    "pages": ["caseline/interfaces/web"],
    "jobs": ["pipelines/jobs"],
    "client": ["caseline/operations/remote/sending.py"],
}
EXPECTED = {"cli", "python", "http"}
"""The pages and the jobs offer what people do there, and the client's own calls offer nothing."""
REASONS = {
    "It is a step of a page, which gives a person what others get from a settings file or a larger operation.": (
        "cli python http",
        "overview.* revising.* uploads.* staging.discard staging.fetch staging.size importing.effect "
        "details.* sessions.invite* "
        "keys.set_role builds.catch_up builds.freshness checks.built_card cases.copy history.batches "
        "datasets.create_named datasets.improve_split datasets.set_about datasets.summary_of queue.configure "
        "browsing.* queue.desk queue.image queue.labels queue.meant_label runs.matching runs.moves runs.outcomes",
    ),
    "It is a step of a command, for a person who looks before they decide.": (
        "python http",
        "builds.bad_values builds.plan builds.preview_traces builds.standing cases.evidence exports.count "
        "exports.preview_split history.list_tags keys.own_name reviews.* runs.inputs case_records.inputs",
    ),
    "It is for whoever sets a project or its server up, and looks after it.": (
        "python http",
        "datasets.keep_in_memory datasets.rename datasets.sql datasets.upkeep sessions.owner_link "
        "verifying.backup keys.create keys.every keys.revoke",
    ),
    "Schedules read trace stores, and so does a build. People add single traces.": (
        "python http",
        "builds.pull_traces cases.add_trace",
    ),
    "Python has objects in place of listings, and the others have listings.": (
        "cli python http",
        "cases.browse cases.take cases.require_dataset datasets.keys datasets.entries datasets.describe "
        "history.resolve exports.download exports.render",
    ),
    "A program has the scores of its own run, and the list of all. The rest is for reading by people.": (
        "python",
        "runs.baseline runs.copy runs.diff runs.looks runs.trials",
    ),
    "A run is opened by the program that answers its cases.": ("cli", "runs.plan runs.record runs.serve runs.start"),
    "It works with a git checkout, in which people and CI run commands.": (
        "python http",
        "locks.* changes.between",
    ),
    "The client calls it by itself, to keep a checkout in step with its server.": (
        "cli python http",
        "checkouts.*",
    ),
    "It tries the caller's own Python code.": ("http", "runs.contract_samples"),
    "It is rare and rewrites much, so no documented route commits to its shape.": (
        "http",
        "cases.clear_evidence cases.restore history.tag",
    ),
    "With a checkout, a file or a setting does this.": (
        "cli python",
        "datasets.create datasets.set_share staging.stage",
    ),
    "Only a reviewer who may see nothing else needs to ask where the work is.": ("cli python", "queue.waiting"),
}
"""Why some operations lack some of the expected adapters."""


def named_in(source):
    """Each `module.function` in some code, and each bare name."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            names.add(f"{getattr(node.value, 'attr', getattr(node.value, 'id', ''))}.{node.attr}")
        elif isinstance(node, ast.Name):
            names.add(node.id)
    return names


@cache
def reached_by(adapter):
    """The operations that an adapter calls, itself or through work in the checkout or an upload."""
    paths = [path for place in ADAPTERS[adapter] for path in (*ROOT.glob(place), *ROOT.glob(f"{place}/*.py"))]
    names = [name for path in paths if path.is_file() for name in named_in(path.read_text())]
    for name in names:  # The list grows.
        module, _, function = name.partition(".")
        work = getattr(getattr(operations, module), function, None) if module in operations.__all__ else None
        if inspect.isfunction(work) and (name not in table.TABLE or module == "uploads"):
            inner = named_in(textwrap.dedent(inspect.getsource(work)))
            names += {one if "." in one else f"{module}.{one}" for one in inner} - set(names)
    return set(names)


def lacking(name):
    return {adapter for adapter in EXPECTED if name not in reached_by(adapter)}


def excused(name):
    rules = [(adapters, patterns) for adapters, patterns in REASONS.values()]
    return {a for adapters, patterns in rules for p in patterns.split() if fnmatch(name, p) for a in adapters.split()}


def test_each_operation_has_each_adapter_or_a_reason():
    missing = {operation.name: lacking(operation.name) - excused(operation.name) for operation in table.every()}
    assert {name: adapters for name, adapters in missing.items() if adapters} == {}


def test_each_operation_is_reached_by_some_adapter():
    assert [one.name for one in table.every() if not any(one.name in reached_by(name) for name in ADAPTERS)] == []


def test_no_reason_outlives_its_gap():
    names = [operation.name for operation in table.every()]
    for adapters, patterns in REASONS.values():
        for pattern in patterns.split():
            assert any(fnmatch(name, pattern) and lacking(name) & set(adapters.split()) for name in names), pattern


def custom_types(info, seen):
    if id(info) in seen:
        return
    seen.add(id(info))
    if isinstance(info, msgspec.inspect.CustomType):
        yield info.cls
    elif isinstance(info, msgspec.Struct | tuple):
        for member in info if isinstance(info, tuple) else msgspec.structs.astuple(info):
            yield from custom_types(member, seen)


@pytest.mark.parametrize("side", ["arguments", "result"])
def test_what_a_server_offers_takes_and_gives_only_data(side):
    live = {}
    for operation in (one for one in table.every() if not one.needs_store):
        kind = getattr(operation, side)
        kinds = getattr(kind, "__args__", [kind]) if isinstance(kind, type(int | str)) else [kind]
        found = set(custom_types(msgspec.inspect.multi_type_info(kinds), set())) - {Attachment, pl.DataFrame}
        found = {kind for kind in found if not issubclass(kind, pydantic.BaseModel)}
        live |= {operation.name: found} if found else {}
    assert live == {}
