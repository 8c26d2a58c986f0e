"""The keys that all cases of a dataset share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """The keys of a dataset's `input` and `expected`."""

    inputs: tuple[str, ...] = ("input",)
    """The input keys, in the order in which the settings name them."""
    output: str = "expected"
    images: tuple[str, ...] = ()
    """The input keys that hold images."""
    choices: str | None = None
    """The input key that holds the list of options."""
    tools: str | None = None
    """The input key that holds the definitions of the tools on offer."""


@dataclass(frozen=True)
class Identity:
    """The settings of a source that decide its case ids."""

    inputs: tuple[tuple[str, str], ...]
    """Each input's column and kind."""
    id_column: str | None
    id_prefix: str
