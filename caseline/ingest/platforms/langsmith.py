"""Datasets in LangSmith, over the JSON routes of its SDK."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import msgspec

from caseline.core.base.rest import ServiceError
from caseline.ingest.platforms.base import Item, Platform, Write, batches, pieces
from caseline.ingest.platforms.login import Login, key, variable

CLOUD_API = "api.smith.langchain.com"
_PAGE, _BATCH = 100, 500
_IDS_IN_A_URL = 50
_SPLITS, _NO_SPLIT = "dataset_split", "base"


class _Dataset(msgspec.Struct):
    id: str
    name: str
    example_count: int | None = None


class _Version(msgspec.Struct):
    as_of: str


class _Example(msgspec.Struct):
    id: str
    inputs: dict[str, Any] | None = None
    outputs: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None


def variables(suffix: str) -> tuple[str, str]:
    return f"LANGSMITH_{suffix}", f"LANGCHAIN_{suffix}"


def host_of(endpoint: str) -> str:
    """A self-hosted endpoint ends in /api or /api/v1, which only the older routes are under."""
    return re.sub(r"/api(/v1)?$", "", endpoint)


class LangSmith(Platform):
    """An example's id is a UUID."""

    name = "LangSmith"
    fields = ("inputs", "outputs")
    history = "Its experiments' runs keep the text, and so do the dataset's versions if the case had left it before."

    @staticmethod
    def login(url: str | None, environment: Mapping[str, str]) -> Login:
        headers = {"X-API-Key": key("LangSmith", environment, *variables("API_KEY"))}
        if workspace := variable(environment, *variables("WORKSPACE_ID")):
            headers["X-Tenant-Id"] = workspace
        url = url or variable(environment, *variables("ENDPOINT")) or f"https://{CLOUD_API}"
        return Login(url.rstrip("/"), "LANGSMITH_API_KEY and LANGSMITH_WORKSPACE_ID", headers)

    def read(self, *, with_splits: bool = False) -> list[Item] | None:
        dataset = self._find()
        if dataset is None:
            return None
        if dataset.example_count == 0:  # It may have no version.
            return []
        # Pages go by offset, so all must be of one version.
        reply = self.client.get(f"datasets/{quote(dataset.id, safe='')}/version", {"tag": "latest"})
        query = {"dataset": dataset.id, "as_of": self.checked(reply, _Version).as_of, "limit": _PAGE}
        items: list[Item] = []
        while True:
            page = self.checked(self.client.get("examples", query | {"offset": len(items)}), list[_Example])
            items += map(_item, page)
            if len(page) < _PAGE:
                return self.whole(items, dataset.example_count)
            self.whole(items, None)  # A server that ignores the offset would never end.

    def create(self) -> None:
        try:
            reply = self.client.send("POST", "datasets", {"name": self.settings.dataset, "data_type": "kv"})
            self.dataset_id = self.checked(reply, _Dataset).id
        except ServiceError as error:
            if error.status != 409 or not self._find():  # The reply to an earlier try may have been lost.
                raise

    def new_id(self, owner: str, case_id: str) -> str:
        """A case that comes back cannot have its old id, which the deleted example keeps."""
        return str(uuid4())

    def write(self, writes: Sequence[Write]) -> None:
        for batch in batches([write for write in writes if write.old], _BATCH):
            self.client.send("PATCH", "examples/bulk", [self._body(write.new) for write in batch])
        for batch in batches([write for write in writes if not write.old], _BATCH):
            try:
                self.client.send("POST", "examples/bulk", [self._body(write.new) for write in batch])
            except ServiceError as error:
                ids = {write.new.id for write in batch}
                if error.status != 409 or not ids <= {item.id for item in self.read() or ()}:
                    raise

    def remove(self, items: Sequence[Item], *, for_good: bool) -> None:
        delete_for_good = ("" if self.address.endswith("/v1") else "v1/") + "platform/datasets/examples/delete"
        for piece in pieces([item.id for item in items], _IDS_IN_A_URL):
            try:
                if for_good:
                    self.client.send("POST", delete_for_good, {"example_ids": piece, "hard_delete": True})
                else:
                    self.client.send("DELETE", "examples", None, {"example_ids": piece})
            except ServiceError as error:
                if error.status != 404 or any(item.id in piece for item in self.read() or ()):
                    raise

    def _find(self) -> _Dataset | None:
        name = self.settings.dataset
        listed = self.checked(self.client.get("datasets", {"name": name, "limit": 1}), list[_Dataset])
        dataset = next((one for one in listed if one.name == name), None)
        self.dataset_id = dataset.id if dataset else ""
        return dataset

    def _body(self, item: Item) -> dict[str, Any]:
        body = {"id": item.id, "dataset_id": self.dataset_id, "inputs": item.input, "outputs": item.output}
        return body | {"metadata": item.metadata, "split": list(item.splits) or [_NO_SPLIT]}


def _item(example: _Example) -> Item:
    metadata = dict(example.metadata or {})
    given = metadata.pop(_SPLITS, None) or []
    splits = tuple(str(name) for name in (given if isinstance(given, list) else [given]) if name != _NO_SPLIT)
    return Item(example.id, example.inputs or {}, example.outputs or {}, metadata, splits)
