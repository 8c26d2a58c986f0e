"""Which fields the cases of a dataset have, and which failure classes they may carry."""

from collections.abc import Mapping, Sequence
from typing import Any

from caseline.core.base import words
from caseline.core.base.errors import SettingsError
from caseline.core.model.shape import Shape
from caseline.datasets.context import DatasetContext
from caseline.store.history import History


def shape_of(dataset: DatasetContext, history: History, inputs: Mapping[str, Any] | None = None) -> Shape:
    """The dataset's keys. Until it has a case, those that its settings name, else those of the first case."""
    if history.version and history.state.shape:
        return history.state.shape
    for source in dataset.settings.tables:
        keys = {(column.key or name): column for name, column in source.columns.items()}
        if named := tuple(key for key, column in keys.items() if column.role == "input"):
            output = next((key for key in reversed(keys) if keys[key].role == "output"), Shape.output)
            return Shape(named, output, tuple(sorted(key for key in named if keys[key].kind == "image")))
    shape = Shape(tuple(inputs)) if inputs else Shape()
    takes_tools = any("tools" in source.traces.take for source in dataset.settings.trace_sources.values())
    if takes_tools and not dataset.settings.tables:
        # From the first case on, since a key that came later would change every case and its twins.
        return Shape(tuple(dict.fromkeys([*shape.inputs, "tools"])), tools="tools")
    return shape


def check_failure_class(dataset: DatasetContext, given: str | None) -> None:
    known = dataset.project.settings.failure_classes
    if given and given not in known:
        choices = f"Choose one of {words.listing(known)}, or add" if known else "Add"
        raise SettingsError(f"`{given}` is no failure class. {choices} it to `failure_classes` in caseline.yaml.")


def no_place_for_tools(key: str, inputs: Sequence[str]) -> str:
    return (
        f"The inputs of `{key}` ({words.listing(inputs)}) have no place for the tools on offer. "
        "Give a column of its upload the role `tools`, or put the trace source into a new dataset. "
        "The other parts of the evidence can still be confirmed."
    )
