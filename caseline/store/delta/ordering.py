"""How to read a table's parts so that the rows come in the order of `seq`, though a compaction has shuffled some."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from caseline.store.delta.commits import Part

OWN_NAME = re.compile(r"part-[0-9a-f]{32}\.parquet")
"""That of a part which Caseline has written, since format 2. deltalake names its files otherwise."""


@dataclass(frozen=True)
class Stretch:
    """Rows that follow each other, and the parts that hold them."""

    parts: tuple[Part, ...]
    in_order: bool
    seqs: tuple[int, int] | None = None
    """The first and the last of them, if the parts hold other rows too."""


def stretches(parts: Sequence[Part]) -> list[Stretch]:
    """One for each part that is in order, and one for each gap between those. Only the gaps need sorting."""
    if any(part.tally is None for part in parts):  # Format 2 kept its own parts in order, and format 1 none.
        if all(OWN_NAME.fullmatch(part.name) for part in parts):
            return [Stretch((part,), in_order=True) for part in parts]
        return [Stretch(tuple(parts), in_order=False)]
    shuffled = [part for part in parts if not part.in_order]
    listed, following = [], 1
    for part in parts:
        if part.in_order and part.rows:
            listed += [*_gap(shuffled, following, part.first - 1), Stretch((part,), in_order=True)]
            following = part.last + 1
    return listed + _gap(shuffled, following, max((part.last for part in shuffled), default=0))


def joined(listed: Sequence[Stretch]) -> list[Stretch]:
    """Neighbours that are in order become one, since one scan of many files is quicker than many scans."""
    fewer = []
    for in_order, neighbours in groupby(listed, lambda stretch: stretch.in_order):
        if in_order:
            fewer.append(Stretch(tuple(part for stretch in neighbours for part in stretch.parts), in_order=True))
        else:
            fewer.extend(neighbours)
    return fewer


def _gap(shuffled: Sequence[Part], first: int, last: int) -> list[Stretch]:
    if first > last:
        return []
    holding = tuple(part for part in shuffled if part.first <= last and first <= part.last)
    holds_others = any(part.first < first or last < part.last for part in holding)
    return [Stretch(holding, in_order=False, seqs=(first, last) if holds_others else None)]
