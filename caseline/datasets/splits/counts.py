"""How many cases each set gets."""

from collections.abc import Sequence
from fractions import Fraction

from caseline.core.settings.dataset import DatasetSettings

DEFAULT = (14, 3, 3)
"""70/15/15, in twentieths."""
_LEAST_WITH_TEST = 5


def weights(settings: DatasetSettings) -> tuple[int, ...] | None:
    """The dataset's own fractions in twentieths, or None for the default."""
    return settings.split.weights or ((4, 0, 16) if settings.purpose == "test" else None)


def for_sets(cases: int, given: Sequence[int] | None) -> list[int]:
    """The sizes of train, val and test."""
    if cases >= _LEAST_WITH_TEST:
        train, val, test = apportion(cases, given or DEFAULT)
    else:
        train, val, _ = given or (17, 3, 0)
        train, val, test = apportion(cases, (train, val, 0) if train + val else (1, 0, 0))
    return [train, val, test] if train else [val, 0, test]


def apportion(total: int, shares: Sequence[int]) -> list[int]:
    """Largest remainder in exact arithmetic, with at least 1 for each share that is not zero."""
    places = [place for place, share in enumerate(shares) if share]
    quotas = [Fraction(total * share, sum(shares) or 1) for share in shares]
    counts = [max(int(quota), 1) if share else 0 for quota, share in zip(quotas, shares, strict=True)]
    while sum(counts) < total:
        counts[max(places, key=lambda place: quotas[place] - counts[place])] += 1
    while sum(counts) > total:
        counts[max(places, key=lambda place: (counts[place], counts[place] - quotas[place]))] -= 1
    return counts
