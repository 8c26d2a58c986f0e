"""Datasets in Arize Phoenix. Its examples come in one reply, and each write is one transaction."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote

import msgspec

from caseline.core.base.errors import SettingsError
from caseline.core.base.rest import ServiceError
from caseline.ingest.platforms.base import Item, Platform, Write, batches, pieces
from caseline.ingest.platforms.login import Login, variable

_BATCH = 10_000
_DELETE = """mutation($ids: [ID!]!, $dataset: ID) {
  deleteDatasetExamples(input: {exampleIds: $ids, datasetId: $dataset}) { dataset { id } }
}"""


class _Named(msgspec.Struct):
    id: str
    name: str
    example_count: int | None = None


class _Listing(msgspec.Struct):
    data: list[_Named]
    next_cursor: str | None = None


class _Example(msgspec.Struct):
    id: str
    node_id: str
    input: dict[str, Any]
    output: dict[str, Any]
    metadata: dict[str, Any]


class _Version(msgspec.Struct):
    version_id: str
    examples: list[_Example]


class _Examples(msgspec.Struct):
    data: _Version


class _Upload(msgspec.Struct):
    dataset_id: str


class _Uploaded(msgspec.Struct):
    data: _Upload


class _Mutated(msgspec.Struct):
    data: dict[str, Any] | None = None


class Phoenix(Platform):
    """An example's id is its case's."""

    name = "Phoenix"
    fields = ("input", "output")
    history = "The dataset's earlier versions and its experiments keep the text until the whole dataset is deleted."

    @staticmethod
    def login(url: str | None, environment: Mapping[str, str]) -> Login:
        url = url or variable(environment, "PHOENIX_ENDPOINT", "PHOENIX_COLLECTOR_ENDPOINT", "PHOENIX_BASE_URL")
        if not url:
            raise SettingsError("Phoenix has no address. Give the source a `url`, or set PHOENIX_COLLECTOR_ENDPOINT.")
        headers = _headers(variable(environment, "PHOENIX_API_KEY"), environment.get("PHOENIX_CLIENT_HEADERS", ""))
        # The application's exporter shares the variable, and may need the whole route in it.
        return Login(url.rstrip("/").removesuffix("/v1/traces"), "PHOENIX_API_KEY or PHOENIX_CLIENT_HEADERS", headers)

    def read(self, *, with_splits: bool = False) -> list[Item] | None:
        name = self.settings.dataset
        dataset = next((one for one in self._list("v1/datasets", {"name": name}) if one.name == name), None)
        if dataset is None:
            return None
        self.dataset_id, route = dataset.id, f"v1/datasets/{quote(dataset.id, safe='')}"
        if dataset.example_count == 0:  # It may have no version to list.
            return []
        version = self.checked(self.client.get(f"{route}/examples"), _Examples).data
        splits: dict[str, tuple[str, ...]] = {}
        for split in self._list(f"{route}/splits", {}) if with_splits else ():
            reply = self.client.get(f"{route}/examples", {"version_id": version.version_id, "split": split.id})
            for example in self.checked(reply, _Examples).data.examples:
                splits[example.id] = (*splits.get(example.id, ()), split.name)
        items = [
            Item(one.id, one.input, one.output, one.metadata, splits.get(one.id, ()), one.node_id)
            for one in version.examples
        ]
        return self.whole(items, dataset.example_count)

    def create(self) -> None:
        """The first upload makes it."""

    def new_id(self, owner: str, case_id: str) -> str:
        """A case from another Phoenix dataset may have Phoenix's own kind of id, which no upload can give."""
        with suppress(ValueError):
            if base64.b64decode(case_id).startswith(b"DatasetExample:"):
                return f"case:{case_id}"
        return case_id

    def write(self, writes: Sequence[Write]) -> None:
        # An upload that names any splits replaces those of all its examples.
        for has_splits in (True, False):
            alike = [write for write in writes if bool(write.new.splits) == has_splits]
            for batch in batches(alike, _BATCH):
                self._upload("append", [write.new for write in batch], with_splits=has_splits)

    def remove(self, items: Sequence[Item], *, for_good: bool) -> None:
        for piece in pieces(items, _BATCH):
            variables = {"ids": [item.node for item in piece], "dataset": self.dataset_id}
            reply = self.client.send("POST", "graphql", {"query": _DELETE, "variables": variables})
            if not self.checked(reply, _Mutated).data:
                self._keep_all_but({item.node for item in items})
                return

    def _keep_all_but(self, nodes: set[str]) -> None:
        """Phoenix refuses to delete an example that has been deleted before and has come back. An upload can."""
        present = self.read() or []
        kept = [replace(item, id=item.node) for item in present if item.node not in nodes]
        if len(kept) < len(present):
            self._upload("update", kept, with_splits=False)

    def _upload(self, action: str, items: Sequence[Item], *, with_splits: bool) -> None:
        body = {
            "name": self.settings.dataset,
            "action": action,
            "example_ids": [item.id for item in items],
            "inputs": [item.input for item in items],
            "outputs": [item.output for item in items],
            "metadata": [item.metadata for item in items],
        }
        body |= {"splits": [item.splits for item in items]} if with_splits else {}
        reply = self.client.send("POST", "v1/datasets/upload", body, {"sync": "true"})
        self.dataset_id = self.checked(reply, _Uploaded).data.dataset_id

    def _list(self, route: str, query: dict[str, Any]) -> Iterator[_Named]:
        seen: set[str] = set()
        while True:
            try:
                page = self.checked(self.client.get(route, query | {"limit": 100}), _Listing)
            except ServiceError as error:
                if error.status == 404 and route.endswith("/splits"):
                    raise ServiceError(f"{error} Caseline needs a newer Phoenix, which can list splits.") from None
                raise
            yield from page.data
            if not (cursor := self.next_cursor(page.next_cursor, seen)):
                return
            query = query | {"cursor": cursor}


def _headers(key: str | None, listed: str) -> dict[str, str]:
    """As in Phoenix's own client, an `authorization` among the headers comes before the key."""
    headers = {"authorization": f"Bearer {key}"} if key else {}
    for pair in filter(str.strip, listed.split(",")):
        name, equals, value = pair.partition("=")
        if not equals:
            raise SettingsError("PHOENIX_CLIENT_HEADERS has a part with no `=`. Write it as `name=value,name=value`.")
        headers[unquote(name).strip().lower()] = unquote(value).strip()
    return headers
