"""An operation's arguments as flat, named fields. The HTTP routes and the Dagster jobs' configs are made of these."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from typing import Any, get_type_hints

import msgspec

from caseline.operations.caller import Caller

REQUIRED: Any = msgspec.NODEFAULT
MEANINGS = {
    "accept": "Give each question about the file its proposed reply.",
    "again": "Also cases that were reviewed before.",
    "audit": "For a case that is in the queue more than once: the run whose audit is meant, or `none`.",
    "baseline": "The run to compare with. Default: the dataset's baseline.",
    "by": "Break down by a metadata key, `label`, `failure_class`, `source` or `slice`.",
    "candidate": "The id or name of the new eval run.",
    "errors": "The attempts that got no verdict, as in an outage: an id of your choice for each, with its case's id.",
    "expected": "The expected answer. If it is empty, the case is pending.",
    "failure_class": "One of the project's failure classes.",
    "grading": "A `rubric`, or another field that graders read.",
    "ids": "The cases' ids.",
    "if_version": "The case's `version` as you read it. If someone has changed the case since, the reply is 409.",
    "input": "The value of each input key.",
    "judge": "The model that grades the answers, if one does. The gate compares no runs that name different judges.",
    "metric": "What to compare: `passed`, `score` or one metric's name.",
    "min_coverage": "The share of the baseline's cases that need a verdict.",
    "new_label": "Take the answer even though it is nearly one of the labels in use.",
    "note": "Why, for the history.",
    "replies": "The replies to the questions of earlier tries, by topic.",
    "roles": "The columns of each role, such as `input` and `output`. Roles that are left open are chosen.",
    "run": "The eval run's id or name.",
    "sample": "How many cases the audit is to have.",
    "seed": "The seed of the draw. Default: the run's own.",
    "skipped": "Take up the cases that you skipped again.",
    "slice": "Only cases of this slice of the dataset's file.",
    "span_id": "Take only this span and those below it.",
    "split": "train, val, test, dev, holdout or all. Holdout cases in an export or a run count as one look.",
    "suspects": "Only so many of the likeliest suspects.",
    "text": "Only cases that hold this text.",
    "tolerance": "The drop to accept, in points of 100.",
    "trace_id": "The trace's id, as text.",
    "use_evidence": "The parts of the evidence to confirm: `answer`, `tools`, `calls`, `passages` or `context`.",
    "version": "A version or a tag.",
    "where": "Only cases that meet these conditions, such as `language=de`.",
}
"""What a field means, wherever it stands."""


@dataclass(frozen=True)
class Field:
    """One value that a request gives."""

    kind: Any
    default: Any
    parameter: str
    member: str | None = None
    """Its name within the parameter, if that is a record such as a `Query`."""


class Form:
    """Some of a function's parameters, and of the members of those that are records.

    `takes` names them, with spaces between. `all=every` offers the parameter `every` under the name `all`.
    """

    def __init__(self, function: Callable[..., Any], takes: str = "", **defaults: Any) -> None:
        self.function, self._takes, self._defaults = function, takes.split(), defaults

    @cached_property
    def fields(self) -> dict[str, Field]:
        known = {
            member: Field(inner.kind, inner.default, name, member)
            for name, record in self._records.items()
            for member, inner in members_of(record).items()
        } | members_of(self.function)
        chosen = {}
        for name, _, target in (taken.partition("=") for taken in self._takes):
            field = known[target or name]
            chosen[name] = Field(field.kind, self._defaults.get(name, field.default), field.parameter, field.member)
        return chosen

    @cached_property
    def result(self) -> Any:
        return get_type_hints(self.function)["return"]

    def call(self, caller: Caller, values: Mapping[str, Any]) -> Any:
        """Call the function with the values that were given. The other fields have their defaults."""
        arguments: dict[str, Any] = {name: {} for name in self._records}
        for name, value in {**self._defaults, **values}.items():
            field = self.fields[name]
            if field.member:
                arguments[field.parameter][field.member] = value
            else:
                arguments[field.parameter] = value
        records = {name: record(**arguments[name]) for name, record in self._records.items()}
        return self.function(caller, **arguments | records)

    @cached_property
    def _records(self) -> dict[str, Any]:
        parameters = members_of(self.function).items()
        return {name: one.kind for name, one in parameters if is_record(one.kind) and one.default is REQUIRED}


def is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, msgspec.Struct))


def members_of(maker: Any) -> dict[str, Field]:
    """The parameters of a function but its caller, or the fields of a record. A default that is made anew is unset."""
    hints, members = get_type_hints(maker, include_extras=True), {}
    for name, parameter in inspect.signature(maker).parameters.items():
        default = REQUIRED if parameter.default is parameter.empty else parameter.default
        if hints[name] is not Caller:
            members[name] = Field(hints[name], msgspec.UNSET if repr(default) == "<factory>" else default, name)
    return members
