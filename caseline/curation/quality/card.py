"""A dataset on one HTML page that needs no other file. It shows no holdout case."""

from collections.abc import Mapping
from functools import cache

import jinja2
import polars as pl
from upath import UPath

from caseline.core.settings.split import SETS
from caseline.curation.quality import markup
from caseline.curation.quality.subject import Finding, Subject
from caseline.datasets.snapshot import Snapshot, Tally
from caseline.store.history import MAKES_VERSION

EXAMPLES = 1000
"""How many examples of each finding the card lists, unless it is asked for all."""
NAME = "card.html"
_LISTED = ("twin_leakage", "near_duplicate_leakage", "paraphrase_leakage", "conflicting_labels")
"""The checks whose examples the card lists."""
_POINTS = 300
_LABELS = 100


def render(subject: Subject, split: Mapping[str, object], findings: Mapping[str, Finding]) -> bytes:
    snapshot, balance = subject.snapshot, subject.balance
    sets = [name for name in SETS if subject.sizes[name]]
    labels = [] if balance is None else balance.head(_LABELS).to_dicts()
    page = _template().render(
        dataset=snapshot.dataset,
        version=snapshot.version,
        split=split,
        total=snapshot.index.height,
        sizes=subject.sizes,
        tally=Tally.of(snapshot.index.filter(holdout=False)),
        findings=findings,
        severities=snapshot.settings.severities,
        sets=sets,
        labels=labels,
        more_labels=0 if balance is None else balance.height - len(labels),
        widest=max((label[name] / subject.sizes[name] for label in labels for name in sets), default=1),
        growth=_growth(snapshot),
        listed=_LISTED,
        queue=subject.queue,
    )
    return page.encode()


@cache
def _template() -> jinja2.Template:
    """Compiling it takes longer than all the checks of a small dataset."""
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(markup.FOLDER), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= markup.FILTERS
    return pages.get_template("card.html")


def is_card(path: UPath) -> bool:
    return path.is_file() and b"dataset card</title>" in path.read_bytes()


def may_replace(path: UPath) -> bool:
    """Whether writing a card here would destroy nothing but an earlier card."""
    return not path.is_file() or not path.stat().st_size or is_card(path)


def _growth(snapshot: Snapshot) -> list[tuple[int, int]]:
    """The number of cases at evenly spread versions."""
    rows = snapshot.history.rows.filter(MAKES_VERSION, pl.col("version") <= snapshot.version)
    steps = (pl.col("change") == "add").cast(pl.Int64) - (pl.col("change") == "remove").cast(pl.Int64)
    counts = rows.sort("version").select("version", cases=steps.cum_sum()).collect()
    return [(0, 0), *counts.gather_every(counts.height // _POINTS + 1).rows(), *counts.tail(1).rows()]
