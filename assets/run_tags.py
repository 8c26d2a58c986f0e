"""The tags by which an erasure knows Caseline's own runs, and which of them may hold a case's text."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg

from caseline.core.base.errors import CaselineError
from caseline.datasets.context import ProjectContext
from caseline.operations.erasure import dagster_records

STORE = "caseline/store"
"""The id of the store that a run worked on. A run of an earlier release has none, and may show previews of cases."""
MAY_QUOTE = "caseline/may_quote"
"""Marks a run that logged another library's error, whose message may quote a value."""
_TYPED_IN = ("input", "expected", "grading", "note", "where", "text")


def has_typed_text(config: Mapping[str, Any]) -> bool:
    """Whether a person has typed something into a job's config that may be a case's text."""
    return any(config.get(name) for name in _TYPED_IN)


@contextmanager
def marking(context: dg.AssetExecutionContext | dg.OpExecutionContext, project: ProjectContext) -> Iterator[None]:
    """Let an erasure find the instance, and tell what the run holds."""
    instance, run_id = context.instance, context.run.run_id
    if not instance.is_ephemeral:
        dagster_records.remember(project, Path(os.environ.get("DAGSTER_HOME") or instance.root_directory))
    instance.add_run_tags(run_id, {STORE: project.store.id})
    try:
        yield
    except Exception as error:
        is_own_message = isinstance(error, CaselineError | dg.Failure) and error.__cause__ is None
        if not is_own_message:
            instance.add_run_tags(run_id, {MAY_QUOTE: "true"})
        raise
