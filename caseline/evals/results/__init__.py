"""Read an eval tool's results file into trials, or refuse it with the cause and the remedy."""

import codecs
from pathlib import Path

from caseline.core.base.attachment import Attachment
from caseline.core.settings.reading import Limits, ReadOptions
from caseline.evals.results import deepeval, inspect, promptfoo, table
from caseline.evals.results.base import Results
from caseline.evals.results.file import ResultsFile
from caseline.ingest.readers import check_size

__all__ = ["TOOLS", "Results", "is_table", "read"]

# Each reader returns None for a file that its tool did not write.
TOOLS = {
    table.TOOL: table.read,
    "promptfoo": promptfoo.read,
    "inspect": inspect.read,
    "deepeval": deepeval.read,
}


def read(given: Attachment | Path, limits: Limits) -> Results:
    """Read the results of whichever tool the content shows. Raises `UnreadableFileError`."""
    file = _opened(Attachment.of(given, limits.file_size) if isinstance(given, Path) else given, limits)
    if not file.data or file.data.isspace():
        raise file.refusal("the file is empty. Run the eval again.")
    for tool, reader in TOOLS.items():
        if found := reader(file):
            return found.results(tool, file)
    raise file.refusal(
        "this is not a results file of Promptfoo, Inspect or DeepEval. Give the file from "
        "`promptfoo eval -o results.json`, an Inspect log, or `.deepeval/.latest_run_full.json`. Results of "
        "anything else are a CSV, JSONL or Parquet table with the columns `case_id`, and `passed` or `output`."
    )


def is_table(given: Attachment, limits: Limits) -> bool:
    """Whether the results are a plain table, which names no version of its own."""
    return table.is_table(_opened(given, limits))


def _opened(attached: Attachment, limits: Limits) -> ResultsFile:
    check_size(attached.size, attached.name, limits)
    return ResultsFile(attached.data.removeprefix(codecs.BOM_UTF8), attached.name, ReadOptions(), limits)
