"""The settings in `caseline.yaml`."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field, NonNegativeInt

from caseline.core.settings.base import Duration, Names, Settings
from caseline.core.settings.reading import Limits

PAGES_URL = "CASELINE_PAGES_URL"
"""The variable by which `caseline ui` tells Dagster where its pages are."""
_Address = Annotated[str, Field(pattern=r"^https?://[^\s?#]+$")]


class PagesSettings(Settings):
    """Where the pages are, and what they may reach."""

    url: _Address | None = None
    """The server's address behind a proxy, such as `https://evals.example.com`. The pages answer to no other name."""
    dagster_url: _Address | None = None
    """The address of the Dagster UI whose daemon builds the datasets. Default: the one that `caseline ui` starts."""
    fetch_from: Annotated[tuple[str, ...], Names] = ()
    """The hosts from which a token may import a URL or a Galileo dataset, with any port but 80 and 443."""


class ProjectSettings(Settings):
    """The project's file, `caseline.yaml`."""

    storage: str = "store"
    """The folder or `s3://` URL that holds cases, versions and runs."""
    exports: str | None = None
    """The folder or URL for the pipeline's exports. Default: `exports`, in the bucket if there is one."""
    failure_classes: tuple[str, ...] = ()
    """The failure classes that cases may have."""
    limits: Limits = Field(default_factory=Limits)
    """Sizes past which input is refused."""
    settle: Duration = timedelta(seconds=5)
    """How long a file must be left alone before the daemon takes it to be whole."""
    keep_uploads: Duration = timedelta(days=30)
    """How long upkeep keeps a raw upload after a newer one has replaced it."""
    run_expiry: Duration = timedelta(hours=6)
    """How long an eval run may stay open."""
    copy_evidence: NonNegativeInt = 50
    """How many cases of one copy get their trial's answer as evidence."""
    pages: PagesSettings = Field(default_factory=PagesSettings)
    """Settings of the pages."""
