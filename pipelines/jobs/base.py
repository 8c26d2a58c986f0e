"""Makes a job for the launchpad out of one function."""

from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

import dagster as dg
from pydantic import Field

from assets import results
from caseline.base.access import Actor
from caseline.operations.caller import Caller
from resources.store import DeltaStore

Settings = TypeVar("Settings", bound=dg.Config)
Work = Callable[[dg.OpExecutionContext, Caller, Settings], str]


class ForDataset(dg.Config):
    """The config that most jobs start with."""

    dataset: str = Field(description="The dataset's key.")
    author: str = Field("dagster-ui", description="Your name, for the history.")


def job(work: Work[Settings]) -> dg.JobDefinition:
    """The job takes the function's name, docstring and `config` type, and shows the sentence that it returns."""

    def compute(context: dg.OpExecutionContext, config: Any, store: DeltaStore) -> dg.Output[str]:
        with results.plain_failures():
            actor = Actor(getattr(config, "author", "dagster-ui"))  # Whoever can use the UI is an owner.
            project = store.project()
            results.note_instance(context, project)
            sentence = work(context, Caller(project, actor), config)
        context.log.info(sentence)
        return dg.Output(sentence, metadata={"result": sentence})

    compute.__annotations__["config"] = get_type_hints(work)["config"]
    only_op = dg.op(name=work.__name__, description=work.__doc__)(compute)
    graph = dg.GraphDefinition(name=f"{work.__name__}_graph", node_defs=[only_op])
    return graph.to_job(name=f"{work.__name__}_job", description=work.__doc__)
