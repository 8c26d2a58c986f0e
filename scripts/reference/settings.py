"""The page on settings files and environment variables."""

from collections.abc import Iterator
from datetime import timedelta

from pydantic import BaseModel, ByteSize
from pydantic.fields import FieldInfo

from caseline.core.settings import dataset, platforms, project, reading, review, schema, slices, sources, split, traces
from scripts.reference.markdown import choices, names, table

_INTRODUCTION = """\
# Settings

Every key is optional unless it is marked. An unknown key is an error that names the nearest valid one. A duration is
written like `30s`, `5m`, `2h` or `7d`, and a size like `2GB`. For completion in an editor, run
`caseline schema > dataset.schema.json`, which writes [this JSON Schema](dataset.schema.json), and start each dataset
file with `# yaml-language-server: $schema=../dataset.schema.json`."""
_SECTIONS: dict[str, type[BaseModel]] = {
    "## `caseline.yaml`": project.ProjectSettings,
    "### `limits`": reading.Limits,
    "### `pages`": project.PagesSettings,
    "## `datasets/KEY.yaml`": dataset.DatasetSettings,
    "### `split`": split.SplitSettings,
    "### `review`": review.ReviewSettings,
    "### `coverage`": traces.CoverageSettings,
    "### A slice": slices.SliceSettings,
    "### Any source of rows": sources.TableSource,
    "### A file": sources.UploadSource,
    "### Another dataset": sources.LibrarySource,
    "### A Galileo dataset": sources.GalileoSource,
    "### A Dagster asset": sources.AssetSource,
    "### A query": sources.SqlSource,
    "### A Delta table": sources.DeltaSource,
    "### A platform's dataset": platforms.PlatformSource,
    "### `platform`": platforms.PlatformDataset,
    "### A destination": platforms.Destination,
    "### A column": sources.Column,
    "### A source of traces": traces.TraceSource,
    "### `traces`": traces.Traces,
    "### `traces.where`": traces.Where,
    "### `traces.where.score`": traces.ScoreRule,
    "### `traces.redact`": traces.Redaction,
}
_VARIABLES = {
    "CASELINE_PROJECT": "The project's folder. Default: the current one.",
    "CASELINE_AUTHOR": "The author of changes. Default: your login.",
    "CASELINE_URL": "The service that `caseline.run` and the pytest plugin use instead of a folder.",
    "CASELINE_KEY": "The token for that service.",
    "DAGSTER_HOME": "The Dagster instance, in which commands then build. Default: the project's own, in `.caseline/`.",
}


def blocks() -> Iterator[str]:
    yield _INTRODUCTION
    for heading, model in _SECTIONS.items():
        inherited = sources.TableSource.model_fields if model.__base__ is sources.TableSource else {}
        yield heading
        about = schema.descriptions(model)
        rows = (_row(name, field, about[name]) for name, field in model.model_fields.items() if name not in inherited)
        yield table(["Key", "Default", "Meaning"], rows)
    yield "## Environment"
    yield table(["Variable", "Meaning"], ((f"`{name}`", about) for name, about in _VARIABLES.items()))
    yield (
        "The pages on [traces](traces.md), [remote sources](sources.md#remote-sources) and "
        "[deployment](deployment.md) name the variables of other systems."
    )


def _row(name: str, field: FieldInfo, about: str) -> list[str]:
    values = choices(field.annotation)
    listed = "" if all(f"`{value}`" in about for value in values) else f" Values: {names(values)}."
    return [f"`{field.alias or name}`", _default(field), about + listed]


def _default(field: FieldInfo) -> str:
    value = field.default
    if field.is_required():
        return "required"
    if field.default_factory or value in (None, "", ()):
        return ""
    if isinstance(value, timedelta):
        seconds = int(value.total_seconds())
        units = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
        return next(f"`{seconds // size}{unit}`" for unit, size in units.items() if seconds % size == 0)
    if isinstance(value, ByteSize):
        return f"`{value // 10**6}MB`"
    return f"`[{', '.join(value)}]`" if isinstance(value, tuple) else f"`{str(value).lower()}`"
