"""What every platform provides for one of its datasets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import msgspec

from caseline.core.base.rest import Client, ServiceError
from caseline.core.base.words import without_credentials
from caseline.core.settings.platforms import PlatformDataset
from caseline.datasets.context import DatasetContext
from caseline.ingest.platforms.login import Login

T = TypeVar("T")
OWNER, CASE_ID, SPLIT = "caseline", "case_id", "split"
"""What Caseline puts into the metadata of an item that it writes. That is the one place which every platform keeps."""
_BATCH_BYTES = 15_000_000


def owner_of(dataset: DatasetContext) -> str:
    """Marks a dataset's items. Another store may have a dataset with the same key."""
    return f"{dataset.project.store.id}/{dataset.key}"


@dataclass(frozen=True)
class Item:
    """One example or record of a platform's dataset."""

    id: str
    input: Any
    output: Any
    metadata: dict[str, Any]
    splits: tuple[str, ...] = ()
    node: str = field(default="", compare=False)
    """The platform's own id, where that is another."""

    @property
    def owner(self) -> object:
        return self.metadata.get(OWNER)

    @property
    def case_id(self) -> str:
        """The id of the case that it was written for, or else its own."""
        return str(self.metadata.get(CASE_ID, self.id)) if self.owner else self.id


@dataclass(frozen=True)
class Write:
    """An item as it is to be, and as it is if it exists."""

    new: Item
    old: Item | None = None


class Platform(ABC):
    """A dataset on a platform. Any request may be sent twice. Raises `CaselineError`."""

    name: ClassVar[str]
    fields: ClassVar[tuple[str, str]]
    """What the platform calls an item's input and its expected output."""
    history: ClassVar[str]
    """What may still hold a case once its item is deleted."""

    def __init__(self, settings: PlatformDataset, environment: Mapping[str, str]) -> None:
        self.settings, self.environment = settings, environment
        login = self.login(settings.url, environment)
        self.address = without_credentials(login.url).rstrip("/")
        self.client = Client(self.name, login.url, credentials=login.credentials, headers=login.headers)
        self.dataset_id = ""
        """Known once the dataset has been found or created."""

    @staticmethod
    @abstractmethod
    def login(url: str | None, environment: Mapping[str, str]) -> Login: ...

    @abstractmethod
    def read(self, *, with_splits: bool = False) -> list[Item] | None:
        """All items, or None if there is no such dataset. It raises if it cannot tell that it has them all."""

    @abstractmethod
    def create(self) -> None:
        """Make the dataset, which `read` did not find."""

    @abstractmethod
    def write(self, writes: Sequence[Write]) -> None: ...

    @abstractmethod
    def remove(self, items: Sequence[Item], *, for_good: bool) -> None:
        """With `for_good`, also from the history, as far as the platform allows."""

    def remove_hidden(self, owner: str, case_ids: Sequence[str]) -> None:  # noqa: B027
        """Delete for good the items of some cases that `remove` has only hidden."""

    def new_id(self, owner: str, case_id: str) -> str:
        return case_id

    def identity(self, item: Item) -> str:
        """A write replaces the item that has the same one."""
        return item.id

    def can_change(self, old: Item, new: Item) -> bool:
        """Whether an item can be changed so, and keep its id."""
        return True

    def close(self) -> None:
        self.client.close()

    def as_row(self, item: Item) -> dict[str, Any]:
        """An item as a row of a source, without what Caseline has added."""
        metadata, splits = dict(item.metadata), item.splits
        if item.owner:
            written_for = metadata.get(SPLIT)
            metadata = {key: value for key, value in metadata.items() if key not in (OWNER, CASE_ID, SPLIT)}
            splits = splits or ((written_for,) if isinstance(written_for, str) else ())
        rest = {self.fields[1]: item.output, "metadata": metadata, "split": ", ".join(sorted(splits)) or None}
        row = {"id": item.case_id, self.fields[0]: item.input}
        return row | {name: value for name, value in rest.items() if value not in (None, {})}

    def checked(self, reply: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(reply, shape)
        except msgspec.ValidationError:
            raise ServiceError(
                f"The server at {self.address} does not answer as {self.name} does: its reply has an unknown shape. "
                "Check that this is its API's address."
            ) from None

    def whole(self, items: list[Item], count: int | None) -> list[Item]:
        """A missing page would look like removed items, so they must be as many as the platform counts."""
        different = len({item.id for item in items})
        if different != len(items) or count not in (None, different):
            raise ServiceError(
                f"{self.name} did not list each item of `{self.settings.dataset}` once. The dataset may have changed "
                "while it was being read. Run again."
            )
        return items

    def next_cursor(self, cursor: str | None, seen: set[str]) -> str | None:
        if cursor in seen:
            raise ServiceError(f"{self.name} sent the same page twice. Check that no proxy drops or caches the cursor.")
        seen.update([cursor] if cursor else [])
        return cursor or None


def batches(writes: Sequence[Write], most: int) -> Iterator[list[Write]]:
    """So many writes for each request, or fewer if they are large."""
    batch: list[Write] = []
    size = 0
    for write in writes:
        own_size = len(msgspec.json.encode(write.new))
        if batch and (len(batch) == most or size + own_size > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(write)
        size += own_size
    if batch:
        yield batch


def pieces(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
