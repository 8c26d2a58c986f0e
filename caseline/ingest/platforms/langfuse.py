"""Datasets in Langfuse. It takes one item for each request, and has no splits."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from typing import Any
from urllib.parse import quote
from uuid import NAMESPACE_URL, uuid5

import msgspec

from caseline.core.base.rest import ServiceError
from caseline.ingest.platforms.base import Item, Platform, Write
from caseline.ingest.platforms.login import Login, key, variable

_DATASETS, _ITEMS = "api/public/v2/datasets", "api/public/dataset-items"
_PAGE = 100


class _Dataset(msgspec.Struct):
    id: str


class _Item(msgspec.Struct, rename="camel"):
    id: str
    status: str = "ACTIVE"
    input: Any = None
    expected_output: Any = None
    metadata: Any = None


class _Meta(msgspec.Struct, rename="camel"):
    total_items: int
    total_pages: int


class _Page(msgspec.Struct):
    data: list[_Item]
    meta: _Meta


class Langfuse(Platform):
    """An item's id must be unique in the whole project."""

    name = "Langfuse"
    fields = ("input", "expectedOutput")
    history = "The item's earlier versions, and the traces of its experiments, keep the text."

    @staticmethod
    def login(url: str | None, environment: Mapping[str, str]) -> Login:
        public, secret = (key("Langfuse", environment, f"LANGFUSE_{kind}_KEY") for kind in ("PUBLIC", "SECRET"))
        url = url or variable(environment, "LANGFUSE_BASE_URL", "LANGFUSE_HOST") or "https://cloud.langfuse.com"
        pair = b64encode(f"{public}:{secret}".encode(errors="replace")).decode()
        return Login(url, "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY", {"Authorization": f"Basic {pair}"})

    def read(self, *, with_splits: bool = False) -> list[Item] | None:
        name = self.settings.dataset
        try:
            self.dataset_id = self.checked(self.client.get(f"{_DATASETS}/{quote(name, safe='')}"), _Dataset).id
        except ServiceError as error:
            if error.status == 404 and error.field("error") == "LangfuseNotFoundError":  # Not a wrong address.
                return None
            raise
        # Pages go by offset, so all must be of one moment.
        query = {"datasetName": name, "limit": _PAGE, "version": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}Z"}
        rows: list[_Item] = []
        first = self.checked(self.client.get(_ITEMS, query | {"page": 1}), _Page)
        for number in count(1):
            page = first if number == 1 else self.checked(self.client.get(_ITEMS, query | {"page": number}), _Page)
            rows += page.data
            if number >= first.meta.total_pages or not page.data:
                break
        items = self.whole([_item(row) for row in rows], first.meta.total_items)
        return [item for item, row in zip(items, rows, strict=True) if row.status == "ACTIVE"][::-1]  # Oldest first.

    def create(self) -> None:
        reply = self.client.send("POST", _DATASETS, {"name": self.settings.dataset})
        self.dataset_id = self.checked(reply, _Dataset).id

    def new_id(self, owner: str, case_id: str) -> str:
        return str(uuid5(NAMESPACE_URL, msgspec.json.encode([owner, self.settings.dataset, case_id]).decode()))

    def write(self, writes: Sequence[Write]) -> None:
        for write in writes:
            new, old = write.new, write.old
            body = {"datasetName": self.settings.dataset, "id": new.id, "status": "ACTIVE", "input": new.input}
            body["expectedOutput"] = new.output
            if not old or old.metadata != new.metadata:  # A field that is left out keeps its value.
                body["metadata"] = new.metadata
            self.client.send("POST", _ITEMS, body)

    def remove(self, items: Sequence[Item], *, for_good: bool) -> None:
        for item in items:
            if not for_good:  # Deleting it would take its experiments' results along.
                body = {"datasetName": self.settings.dataset, "id": item.id, "status": "ARCHIVED"}
                self.client.send("POST", _ITEMS, body)
                continue
            self._delete(item.id)

    def remove_hidden(self, owner: str, case_ids: Sequence[str]) -> None:
        for case_id in case_ids:
            self._delete(self.new_id(owner, case_id))

    def _delete(self, item_id: str) -> None:
        try:
            self.client.send("DELETE", f"{_ITEMS}/{quote(item_id, safe='')}")
        except ServiceError as error:
            if error.status != 404:
                raise


def _item(row: _Item) -> Item:
    """Langfuse allows any JSON as metadata."""
    metadata = row.metadata if isinstance(row.metadata, dict | None) else {"value": row.metadata}
    return Item(row.id, row.input, row.expected_output, metadata or {})
