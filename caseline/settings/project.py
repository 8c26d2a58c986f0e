"""The settings in `caseline.yaml`."""

from datetime import timedelta

from pydantic import Field, NonNegativeInt

from caseline.settings.base import Duration, Settings
from caseline.settings.reading import Limits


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
