"""Read an eval tool's results file into trials, or refuse it with the cause and the remedy."""

import codecs
from pathlib import Path

from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.reading import Limits, ReadOptions
from caseline.evals.results import deepeval, inspect, promptfoo
from caseline.evals.results.base import Results
from caseline.evals.results.file import ResultsFile
from caseline.ingest.readers import check_size

__all__ = ["TOOLS", "Results", "read"]

# Each reader returns None for a file that its tool did not write.
TOOLS = {
    "promptfoo": promptfoo.read,
    "inspect": inspect.read,
    "deepeval": deepeval.read,
}


def read(path: Path, limits: Limits) -> Results:
    """Read the results of whichever tool the content shows. Raises `UnreadableFileError`."""
    file = ResultsFile(_content(path, limits), path.name, ReadOptions(), limits)
    if not file.data or file.data.isspace():
        raise file.refusal("the file is empty. Run the eval again.")
    for tool, reader in TOOLS.items():
        if found := reader(file):
            return found.results(tool, file)
    raise file.refusal(
        "this is not a results file of Promptfoo, Inspect or DeepEval. Give the file from "
        "`promptfoo eval -o results.json`, an Inspect log, or `.deepeval/.latest_run_full.json`."
    )


def _content(path: Path, limits: Limits) -> bytes:
    try:
        check_size(size := path.stat().st_size, path.name, limits)
        with path.open("rb") as stream:
            # A pipe has no size until it is read.
            data = stream.read(size or limits.file_size + 1)
    except OSError as error:
        raise UnreadableFileError(
            f"{path.name}: the file cannot be opened ({error.strerror}). Give the path of one results file."
        ) from None
    check_size(len(data), path.name, limits)
    return data.removeprefix(codecs.BOM_UTF8)
