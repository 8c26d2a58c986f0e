"""What uses a dataset, so that people know what is safe to delete."""

import re
from collections.abc import Sequence

from caseline.core.base import words
from caseline.core.base.errors import SettingsError
from caseline.datasets.context import ProjectContext
from caseline.store.ledger import RunRecord


def used_in(project: ProjectContext, key: str, runs: Sequence[RunRecord]) -> list[str]:
    """One short phrase for each use. The dataset's own file need not exist."""
    uses = []
    for other in sorted({*project.datasets, *project.broken} - {key}):
        try:
            settings = project.dataset(other).settings
        except SettingsError:
            # A typing error in a file must not make its sources look safe to delete.
            if re.search(rf"(?<![\w-]){re.escape(key)}(?![\w-])", project.files()[other].read_text("utf-8", "replace")):
                uses.append(f"{other} (named in its broken file)")
            continue
        if key in settings.upstream:
            uses.append(f"{other} (source)")
        if key in settings.test_sets:
            uses.append(f"{other} (test set)")
    if own := [run for run in runs if run.dataset == key]:
        metrics = sorted({metric for run in own for metric in run.metrics})
        uses += [words.count(len(own), "run"), *(f"{metric} (metric)" for metric in metrics)]
    return uses
