"""How steps and their checks appear in Dagster's catalog."""

import os
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import dagster as dg

from caseline.core.settings.project import PAGES_URL
from caseline.core.settings.sources import DeltaSource, SqlSource
from caseline.curation.quality.checks import CHECKS
from caseline.datasets.context import DatasetContext, slug
from caseline.operations.steps.base import Step
from caseline.operations.steps.checks import BlockingChecks, Checks, card_path
from caseline.operations.steps.destinations import Push
from caseline.operations.steps.slices import SliceExport
from resources import rows


class _About(NamedTuple):
    description: str
    kind: str


_ABOUT = {
    "trace_cases": _About("The inbox of cases from traces, with each source's watermark.", "deltalake"),
    "raw_upload": _About("The uploaded bytes, stored under their SHA-256.", "file"),
    "typed_cases": _About("Validated cases, with roles and kinds applied.", "polars"),
    "cases": _About("Every change to every case: one row for each version.", "deltalake"),
    "holdout": _About("The cases of the newest version, by side. A case never changes side.", "polars"),
    "embeddings": _About("A vector for each input. Each is embedded once.", "deltalake"),
    "splits": _About("The ready dev cases, by set.", "polars"),
    "exports": _About("One file for each set, in this format, with a manifest.", "json"),
    "destinations": _About("A dataset on another platform, which is kept equal to a set.", "python"),
    "slices": _About("The ready dev cases that are in this slice.", "polars"),
}
_SLICE_EXPORT = _About("The slice's cases in this format, with a manifest.", "json")

OWN_CHECKS = {
    "typed_cases": {
        "no_errors": "An upload in error keeps its last good load.",
        "no_warnings": "An upload with warnings is loaded.",
    },
    "cases": {"no_errors": "No source's load was refused."},
}
"""The checks that tell of a step's own report, with their descriptions."""

_DEV_ONLY = dg.SpecificPartitionsPartitionMapping(["dev"])


def key(step: Step) -> dg.AssetKey:
    """The step's asset or, for a step of checks, the asset that they are on."""
    return dg.AssetKey((step.splits if isinstance(step, Checks) else step).label.split("/"))


def keys(steps: Iterable[Step]) -> list[dg.AssetKey]:
    return list(dict.fromkeys(map(key, steps)))


def check_keys(*steps: Step) -> list[dg.AssetCheckKey]:
    return [dg.AssetCheckKey(key(step), name) for step in steps for name in _checks(step)]


def check_specs(step: Step) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=key(step), description=about, blocking=isinstance(step, BlockingChecks))
        for name, about in _checks(step).items()
    ]


def op_name(step: Step) -> str:
    """The reading of traces has an op of its own. All other steps of a dataset share one."""
    return slug(f"{step.dataset.key}__{'trace_cases' if step.name == 'trace_cases' else 'cases'}")


@cache
def partitions(names: tuple[str, ...]) -> dg.StaticPartitionsDefinition | None:
    return dg.StaticPartitionsDefinition(list(names)) if names else None


def asset_specs(dataset: DatasetContext, steps: Iterable[Step]) -> list[dg.AssetSpec]:
    tags = _tags(dataset)
    shared: dict[str, Any] = {"dataset": dataset.name, "key": dataset.key, **links(dataset)}
    if len(tags) < len(set(dataset.settings.tags)):
        shared["tag_collisions"] = f"Dagster cannot tell some of these apart: {', '.join(dataset.settings.tags)}"
    specs = []
    for step in steps:
        about = _SLICE_EXPORT if isinstance(step, SliceExport) else _ABOUT[step.name.partition("/")[0]]
        card = {"card": dg.MetadataValue.path(str(card_path(dataset)))} if step.name == "splits" else {}
        spec = dg.AssetSpec(
            key(step),
            deps=dependencies(step),
            description="\n\n".join(filter(None, [about.description, _as_markdown(dataset.settings.description)])),
            group_name=slug(dataset.key),
            code_version=step.code,
            partitions_def=partitions(step.partitions),
            tags=tags,
            kinds={about.kind},
            metadata=shared | card,
            skippable=True,
        )
        specs.append(spec.with_io_manager_key(rows.KEY) if step.name == "splits" else spec)
    return specs


def dependencies(step: Step) -> list[dg.AssetDep]:
    """Nothing reads the holdout's own partition."""
    settings = step.dataset.settings
    if step.name == "raw_upload":
        tables = [source for source in settings.tables if isinstance(source, SqlSource | DeltaSource)]
        assets = {*(source.asset for source in settings.assets), *(dep for source in tables for dep in source.deps)}
        return [
            *(
                dg.AssetDep([other, "holdout"], partition_mapping=_DEV_ONLY)
                for other in dict.fromkeys(settings.upstream)
            ),
            *(dg.AssetDep(list(asset)) for asset in sorted(assets)),
        ]
    if isinstance(step, Push):
        sets = dg.SpecificPartitionsPartitionMapping(step.destination.sets)
        return [dg.AssetDep(key(step.splits), partition_mapping=sets)]
    upstream = [
        dg.AssetDep(key(parent), partition_mapping=_DEV_ONLY if parent.name == "holdout" else None)
        for parent in step.parents
        if parent.is_asset
    ]
    if step.name == "cases" and settings.trace_sources:
        upstream.append(dg.AssetDep([step.dataset.key, "trace_cases"]))
    return upstream


def _checks(step: Step) -> dict[str, str]:
    if isinstance(step, Checks):
        return {name: CHECKS[name].description for name in step.names}
    return OWN_CHECKS.get(step.name, {})


def _tags(dataset: DatasetContext) -> dict[str, str]:
    """The dataset's tags in the letters that Dagster allows."""
    slugs = (re.sub(r"[^A-Za-z0-9_.-]+", "-", tag).strip("-")[:63] for tag in dataset.settings.tags)
    return {name: "" for name in slugs if name}


def links(dataset: DatasetContext, tab: str = "") -> dict[str, dg.UrlMetadataValue]:
    """The pages that show the cases, which Dagster is never given."""
    url = dataset.project.settings.pages.url or os.environ.get(PAGES_URL)
    if not url:
        return {}
    home = f"{url.rstrip('/')}/app/datasets/{dataset.key}"
    return {"page": dg.MetadataValue.url(home + tab), "card_page": dg.MetadataValue.url(f"{home}/card")}


def _as_markdown(text: str) -> str:
    """Text that reads the same once the UI has rendered it."""
    return re.sub(r"([\\`*_\[\]<>#|~&])", r"\\\1", text)
