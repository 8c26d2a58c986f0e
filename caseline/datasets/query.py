"""Which cases a request is about. Lists, exports, runs, copies and workbooks all take this type."""

import msgspec

from caseline.core.base.errors import SettingsError
from caseline.core.settings import conditions


class Query(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A case must match every field that is given."""

    version: int | str | None = None
    """A number or a tag. Default: the newest."""
    split: str | None = None
    """`train`, `val`, `test`, `dev`, `holdout` or `all`. Only `all` has the dev cases that are withheld."""
    side: str | None = None
    """`dev` or `holdout`."""
    pending: bool = False
    """Only cases that lack what their graders need."""
    not_pending: bool = False
    ids: tuple[str, ...] | None = None
    failure_class: str | None = None
    text: str | None = None
    """Found in the id, input, expected answer, metadata or grading, in any letter case."""
    slice: str | None = None
    """One of the slices that the dataset's file names."""
    where: tuple[str, ...] = ()
    """Conditions such as `language=de`."""

    def __post_init__(self) -> None:
        for name in ("split", "side", "failure_class", "text", "slice"):
            value = getattr(self, name)
            if not isinstance(value, str | None):
                raise SettingsError(f"`{name}` is a text. This is of type `{type(value).__name__}`.")
        conditions.as_texts(self.where)  # It refuses what is no condition.

    @property
    def has_filter(self) -> bool:
        """Whether it takes less than a whole split."""
        return self != Query(version=self.version, split=self.split)
