"""Settings that say how the dev cases are split."""

import math
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import model_validator

from caseline.core.settings.base import Names, Settings

SetName = Literal["train", "val", "test"]
SETS: tuple[str, ...] = get_args(SetName)
_STEPS = 20

NEAR_DUPLICATES, PARAPHRASES = "near_duplicates", "paraphrases"
"""The names in `group_by` and `holdout_by` that stand for a search, and not for a column."""
SESSION = "session"
"""The item of metadata that names a traced case's session."""


def columns_among(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name not in (NEAR_DUPLICATES, PARAPHRASES)]


class SplitSettings(Settings):
    """How the dev cases are cut into train, val and test."""

    train: float | None = None
    """The fraction for training, from 0 to 1 in steps of 0.05. Default: 0.70, or 0.20 for a test set."""
    val: float | None = None
    """The fraction for selection. Default: 0.15, or 0 for a test set or if another fraction is given."""
    test: float | None = None
    """The fraction for the report. Default: 0.15, or 0.80 for a test set, or 0 if another is given."""
    seed: int | None = None
    """The shuffle's seed. Default: one derived from the cases, `objective` and `artifact`, then stored."""
    objective: str | None = None
    """What the split is for. A change derives a new seed, unless `seed` is set."""
    artifact: str | None = None
    """The prompt or program being tuned, as text or a file's path. A change reshuffles all but the test set."""
    stratify: str | None = None
    """Give each set the same mix of `label`, `failure_class` or a column."""
    group_by: Annotated[tuple[str, ...], Names] = ()
    """Keep cases that share this column's value, or `paraphrases`, in one set, as near-duplicates are. Or a list."""
    stable: bool = True
    """Each case keeps its set until the seed changes. With `false`, every version is cut anew."""

    @property
    def described(self) -> dict[str, Any]:
        """The settings as tags and manifests give them. There, a split that does not say `stable` is not."""
        given = self.model_dump(mode="json", exclude_defaults=True, exclude={"stable"})
        return given | {"stable": True} if self.stable else given

    @property
    def weights(self) -> tuple[int, ...] | None:
        """The fractions in whole twentieths, or None if none is given."""
        fractions = (self.train, self.val, self.test)
        if fractions == (None, None, None):
            return None
        return tuple(round((fraction or 0) * _STEPS) for fraction in fractions)

    @model_validator(mode="after")
    def _check_fractions(self) -> Self:
        given = [f for f in (self.train, self.val, self.test) if f is not None]
        if any(not 0 <= f <= 1 for f in given):
            raise ValueError("Each fraction must be between 0 and 1.")
        if given and not math.isclose(sum(given), 1):
            raise ValueError("The split must add up to 1.")
        if any(not math.isclose(f * _STEPS, round(f * _STEPS)) for f in given):
            raise ValueError("Each fraction must be a multiple of 0.05.")
        return self
