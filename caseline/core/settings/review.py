"""Settings of the queue in which people label cases."""

from datetime import timedelta
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from caseline.core.settings.base import Duration, Settings


class ReviewSettings(Settings):
    """How many people label each queued case, and what they are told."""

    reviewers: int = Field(1, ge=1, le=50)
    """How many votes a case needs."""
    agree: PositiveInt | None = None
    """How many of them must give the same answer for it to stand without a decision. Default: all."""
    guidelines: str = ""
    """What reviewers read beside each case, as plain text."""
    hold: Duration = timedelta(minutes=30)
    """How long a case is kept for a reviewer who has not voted, before it goes to another."""
    min_alpha: float = Field(0.667, ge=0, le=1)
    """The least Krippendorff's alpha that passes the check `reviewer_agreement`."""

    @model_validator(mode="after")
    def _check_majority(self) -> Self:
        if self.agree is not None and not self.reviewers / 2 < self.agree <= self.reviewers:
            raise ValueError("`agree` must be more than half of `reviewers`, and at most all of them.")
        if not self.hold:
            raise ValueError("`hold` must be longer than 0.")
        return self
