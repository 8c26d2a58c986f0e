"""Results go to standard output. Progress, notices and errors go to standard error."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from caseline.core.base import words
from caseline.core.base.errors import NotAllowedError
from caseline.core.base.report import Report

# Rich and polars are imported on use, which keeps `--help` quick.
if TYPE_CHECKING:
    import polars as pl
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def result(text: str) -> None:
    print(_safe(text), flush=True)


def notice(text: str, style: str = "") -> None:
    _console(stderr=True).print(_safe(text), style=style, soft_wrap=True)


def warning(text: str) -> None:
    notice(f"Warning: {text}", "yellow")


def error(text: str) -> None:
    notice(f"Error: {text}", "red")


def report(found: Report, prefix: str = "") -> None:
    for show, lines in ((notice, found.notices), (warning, found.warnings), (error, found.errors)):
        for line in lines:
            show(prefix + line)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, keep: int = 1) -> None:
    """The first `keep` columns are never wrapped, so that they can be copied."""
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        grid.add_column(_safe(name), no_wrap=place < keep, overflow="fold")
    for row in rows:
        grid.add_row(*(_safe(_cell(value)) for value in row))
    rendered = _console().render_lines(grid, pad=False)
    result("\n".join("".join(segment.text for segment in line).rstrip() for line in rendered))


def as_json(value: Any) -> None:
    lines([json.dumps(value, ensure_ascii=False, default=lambda moment: moment.isoformat())])


def frame(rows: "pl.DataFrame") -> None:
    """One JSON line for each row."""
    from caseline.datasets.listing import json_lines

    for part in rows.iter_slices(20_000):
        lines(json_lines(part))


def plain(content: str | None, most: int | None = None) -> str:
    """An input or an expected answer as people read it."""
    from caseline.core.base import cells

    members = cells.split(content)
    if members.get("tools") == '""':  # As in every traced case whose tools are not confirmed.
        del members["tools"]
    text = cells.plain(cells.join(members))
    return words.shorten(text, most) if most else text


def lines(found: Iterable[str]) -> None:
    """JSON lines, with the characters escaped that some programs take for the end of a line."""
    text = "".join(f"{line}\n" for line in found)
    data(re.sub("[\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text).encode())


def data(content: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def confirm(question: str, *, given: bool) -> None:
    """Go on only if `--yes` was given or the person at the terminal agrees."""
    if not given and not (sys.stdin.isatty() and typer.confirm(_safe(question), err=True)):
        raise NotAllowedError("Nothing was changed." if sys.stdin.isatty() else f"{question} Confirm with --yes.")


@contextmanager
def progress() -> Iterator[None]:
    """Show what the library is working on: a spinner on a terminal, and otherwise one line for each step."""
    console = _console(stderr=True)
    status = console.status("Planning")

    class Show(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if console.is_terminal:
                status.start()  # Not before the first step, since a question may come first.
            (status.update if console.is_terminal else notice)(f"Working on {record.getMessage()}")

    logger = logging.getLogger("caseline.progress")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler := Show())
    try:
        yield
    finally:
        status.stop()
        logger.removeHandler(handler)


def _console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, highlight=False, markup=False, emoji=False, width=None if stream.isatty() else 200)


def _cell(value: object) -> str:
    return "" if value is None else f"{value:%Y-%m-%d %H:%M}" if hasattr(value, "strftime") else str(value)


def _safe(text: str) -> str:
    """Text in which a terminal's control codes have no effect."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
