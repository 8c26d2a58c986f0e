"""How a step appears in Dagster's catalog."""

import os
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import dagster as dg

from caseline.dataset.context import DatasetContext, slug
from caseline.settings.project import PAGES_URL
from caseline.steps.base import Step
from caseline.steps.checks import Checks

OWN_CHECKS = {
    "typed_cases": {
        "no_errors": "An upload in error keeps its last good load.",
        "no_warnings": "An upload with warnings is loaded.",
    },
    "cases": {"no_errors": "No source's load was refused."},
}
"""The checks that tell of a step's own report, with their descriptions."""


def key(label: str) -> dg.AssetKey:
    return dg.AssetKey(label.split("/"))


def keys(steps: Iterable[Step]) -> list[dg.AssetKey]:
    return [key(step.label) for step in steps if step.is_asset]


def check_keys(*steps: Step) -> list[dg.AssetCheckKey]:
    found = []
    for step in steps:
        checked = step.splits if isinstance(step, Checks) else step
        names = step.names if isinstance(step, Checks) else OWN_CHECKS.get(step.name, ())
        found += [dg.AssetCheckKey(key(checked.label), name) for name in names]
    return found


def op_name(step: Step) -> str:
    return slug(step.label.replace("/", "__"))


@cache
def partitions(names: tuple[str, ...]) -> dg.StaticPartitionsDefinition | None:
    return dg.StaticPartitionsDefinition(list(names)) if names else None


def tags(dataset: DatasetContext) -> dict[str, str]:
    """The dataset's tags in the letters that Dagster allows."""
    slugs = (re.sub(r"[^A-Za-z0-9_.-]+", "-", tag).strip("-")[:63] for tag in dataset.settings.tags)
    return {name: "" for name in slugs if name}


def _links(dataset: DatasetContext) -> dict[str, dg.UrlMetadataValue]:
    url = dataset.project.settings.pages.url or os.environ.get(PAGES_URL)
    if not url:
        return {}
    home = f"{url.rstrip('/')}/app/datasets/{dataset.key}"
    return {"page": dg.MetadataValue.url(home), "card_page": dg.MetadataValue.url(f"{home}/card")}


def spec(step: Step, about: str, kinds: set[str], deps: Iterable[dg.AssetDep] | None = None) -> dg.AssetSpec:
    dataset = step.dataset
    shown = tags(dataset)
    metadata: dict[str, Any] = {"dataset": dataset.name, "key": dataset.key, **_links(dataset)}
    if len(shown) < len(set(dataset.settings.tags)):
        metadata["tag_collisions"] = f"Dagster cannot tell some of these apart: {', '.join(dataset.settings.tags)}"
    return dg.AssetSpec(
        key(step.label),
        deps=[key(parent.label) for parent in step.parents] if deps is None else deps,
        description="\n\n".join(filter(None, [about, _as_markdown(dataset.settings.description)])),
        group_name=slug(dataset.key),
        code_version=step.code,
        partitions_def=partitions(step.partitions),
        tags=shown,
        kinds=kinds,
        metadata=metadata,
        skippable=True,
    )


def _as_markdown(text: str) -> str:
    """Text that reads the same once the UI has rendered it."""
    return re.sub(r"([\\`*_\[\]<>#|~&])", r"\\\1", text)
