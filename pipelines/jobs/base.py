"""Makes a job for the launchpad out of one function."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

import dagster as dg
from pydantic import Field

from assets import reporting, run_tags
from caseline.core.base.access import Actor
from caseline.core.base.errors import SettingsError
from caseline.operations.caller import Caller

Settings = TypeVar("Settings", bound=dg.Config)
Work = Callable[[dg.OpExecutionContext, Caller, Settings], str]


class ForDataset(dg.Config):
    """The config that most jobs start with."""

    dataset: str = Field(description="The dataset's key.")
    author: str = Field("dagster-ui", description="Your name, for the history.")


def job(settings: type[Settings], resources: Collection[str] = ()) -> Callable[[Work[Settings]], dg.JobDefinition]:
    """The job takes the function's name and docstring, and shows the sentence that it returns."""

    def define(work: Work[Settings]) -> dg.JobDefinition:
        @dg.op(
            name=work.__name__,
            description=work.__doc__,
            config_schema=settings.to_config_schema().as_field(),
            required_resource_keys={"caseline", *resources},
        )
        def only_op(context: dg.OpExecutionContext) -> dg.Output[str]:
            config = settings(**context.op_config)
            with reporting.plain_failures():
                actor = Actor(getattr(config, "author", "dagster-ui"))  # Whoever can use the UI is an owner.
                project = context.resources.caseline.project()
                with run_tags.marking(context, project):
                    sentence = reporting.for_the_ui(work(context, Caller(project, actor), config))
            context.log.info(sentence)
            return dg.Output(sentence, metadata={"result": sentence})

        @dg.job(name=f"{work.__name__}_job", description=work.__doc__, executor_def=dg.in_process_executor)
        def only_job() -> None:
            only_op()

        return only_job

    return define


def version_or_tag(given: Any) -> str | None:
    """A config has no type for "a number or a text", so such a field is `Any`."""
    if isinstance(given, bool) or not isinstance(given, int | str | None):
        raise SettingsError("`version` is a whole number, or a tag. Put a tag such as 1.10 in quotes.")
    return None if given is None else str(given)
