"""Makes a job for the launchpad out of an operation's form, and of a function that tells its result."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import dagster as dg
import msgspec
from msgspec import inspect as types

from assets import reporting, run_tags
from caseline.core.base.access import Actor
from caseline.core.base.errors import SettingsError
from caseline.interfaces.forms import MEANINGS, REQUIRED, Field, Form
from caseline.operations.caller import Caller
from resources import traces

Tell = Callable[[dg.OpExecutionContext, Any], str]
_AUTHOR = dg.Field(str, default_value="dagster-ui", description="Your name, for the history.")
_SCALARS: dict[type, Any] = {types.StrType: str, types.IntType: int, types.FloatType: float, types.BoolType: bool}


def job(form: Form, resources: Collection[str] = (), **meanings: str) -> Callable[[Tell], dg.JobDefinition]:
    """The job takes the function's name and docstring, and shows the sentence that it makes of the result.

    `meanings` describes the fields that `MEANINGS` lacks, or that mean something else here.
    """
    meanings = {"dataset": "The dataset's key."} | MEANINGS | meanings
    config = {name: _config_field(name, field, meanings[name]) for name, field in form.fields.items()}

    def define(tell: Tell) -> dg.JobDefinition:
        @dg.op(
            name=tell.__name__,
            description=inspect.getdoc(tell),
            config_schema=config | ({"author": _AUTHOR} if config else {}),
            required_resource_keys={"caseline", *resources},
        )
        def only_op(context: dg.OpExecutionContext) -> dg.Output[str]:
            given = dict(context.op_config or {})
            with reporting.plain_failures():
                project = context.resources.caseline.project()
                # Whoever can use the UI is an owner.
                caller = Caller(project, Actor(given.pop("author", "dagster-ui")))
                if resources:
                    stores = (getattr(context.resources, name) for name in resources)
                    caller = replace(caller, environment=traces.environment(stores))
                with run_tags.marking(context, project):
                    sentence = reporting.for_the_ui(tell(context, form.call(caller, _values(given))))
            context.log.info(sentence)
            return dg.Output(sentence, metadata={"result": sentence})

        @dg.job(name=f"{tell.__name__}_job", description=inspect.getdoc(tell), executor_def=dg.in_process_executor)
        def only_job() -> None:
            only_op()

        return only_job

    return define


def _config_field(name: str, field: Field, meaning: str) -> dg.Field:
    """A config has no type for "a number or a text", so a version may be anything."""
    kind = Any if name == "version" else _config_type(types.type_info(field.kind))
    if field.default is REQUIRED:
        return dg.Field(kind, description=meaning)
    if field.default in (None, msgspec.UNSET, ()):
        return dg.Field(kind if kind is Any else dg.Noneable(kind), is_required=False, description=meaning)
    return dg.Field(kind, default_value=field.default, description=meaning)


def _config_type(info: types.Type) -> Any:
    """A value that may be anything is typed in as text, so that YAML makes no number of `007`."""
    match info:
        case types.Metadata(type=inner):
            return _config_type(inner)
        case types.UnionType(types=(first, *_)):
            return _config_type(first)
        case types.LiteralType(values=values):
            return dg.Enum(f"caseline_{'_'.join(map(str, values))}", [dg.EnumValue(str(value)) for value in values])
        case types.CollectionType(item_type=item):
            return [_config_type(item)]
        case types.DictType():
            return {str: str}
    return _SCALARS.get(type(info), str)


def _values(config: Mapping[str, Any]) -> dict[str, Any]:
    values = {name: value for name, value in config.items() if value is not None}
    if "version" in values:
        if isinstance(values["version"], bool) or not isinstance(values["version"], int | str):
            raise SettingsError("`version` is a whole number, or a tag. Put a tag such as 1.10 in quotes.")
        values["version"] = str(values["version"])
    return values | ({"where": tuple(values["where"])} if "where" in values else {})
