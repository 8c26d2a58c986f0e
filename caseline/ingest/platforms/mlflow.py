"""Evaluation datasets on an MLflow tracking server. It knows a record by its inputs, and merges what it is sent."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from caseline.core.base.errors import ConflictError, SettingsError
from caseline.ingest.platforms.base import Item, Platform, Write, batches, pieces
from caseline.ingest.platforms.login import Login, variable

T = TypeVar("T")
_DATASETS = "api/3.0/mlflow/datasets"
_BATCH = 1000
_CREDENTIALS = "MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"


class _Dataset(msgspec.Struct):
    dataset_id: str
    name: str
    profile: str = ""


class _Profile(msgspec.Struct):
    num_records: int | None = None


class _Found(msgspec.Struct):
    datasets: list[_Dataset] = []
    next_page_token: str | None = None


class _Created(msgspec.Struct):
    dataset: _Dataset


class _Page(msgspec.Struct):
    records: str
    next_page_token: str | None = None


class _Record(msgspec.Struct):
    dataset_record_id: str
    inputs: dict[str, Any]
    expectations: dict[str, Any] | None = None
    tags: dict[str, Any] | None = None


class _Experiment(msgspec.Struct):
    experiment_id: str


class _NamedExperiment(msgspec.Struct):
    experiment: _Experiment


class Mlflow(Platform):
    """The expected answer is a record's `expectations`, and the metadata are its tags."""

    name = "MLflow"
    fields = ("inputs", "expectations")
    history = "It keeps no earlier versions, but the traces of its evaluation runs keep the text."

    @staticmethod
    def login(url: str | None, environment: Mapping[str, str]) -> Login:
        url = url or environment.get("MLFLOW_TRACKING_URI") or ""
        if not url.lower().startswith(("http://", "https://")):
            raise SettingsError(
                "MLflow has no address of a server. Give the source a `url`, or set MLFLOW_TRACKING_URI. "
                "It must start with http:// or https://."
            )
        return Login(url, _CREDENTIALS, _headers(environment))

    def read(self, *, with_splits: bool = False) -> list[Item] | None:
        matches = [dataset for dataset in self._search() if dataset.name == self.settings.dataset]
        if not matches:
            return None
        if len(matches) > 1:
            raise ConflictError(
                f"MLflow at {self.address} has {len(matches)} datasets named `{self.settings.dataset}`. Keep only one."
            )
        self.dataset_id = matches[0].dataset_id
        items: list[Item] = []
        query: dict[str, Any] = {"max_results": _BATCH}
        seen: set[str] = set()
        while True:
            page = self.checked(self.client.get(self._records, query), _Page)
            for record in self._inner(page.records, list[_Record]):
                tags = {key: value for key, value in (record.tags or {}).items() if not key.startswith("mlflow.")}
                items.append(Item(record.dataset_record_id, record.inputs, record.expectations or {}, tags))
            if not (cursor := self.next_cursor(page.next_page_token, seen)):
                return self.whole(items, self._inner(matches[0].profile or "{}", _Profile).num_records)
            query["page_token"] = cursor

    def create(self) -> None:
        """MLflow's pages show a dataset under an experiment."""
        experiment = variable(self.environment, "MLFLOW_EXPERIMENT_ID") or "0"
        if name := variable(self.environment, "MLFLOW_EXPERIMENT_NAME"):
            reply = self.client.get("api/2.0/mlflow/experiments/get-by-name", {"experiment_name": name})
            experiment = self.checked(reply, _NamedExperiment).experiment.experiment_id
        body = {"name": self.settings.dataset, "experiment_ids": [experiment]}
        reply = self.client.send("POST", f"{_DATASETS}/create", body, once=True)  # A second try might make two.
        self.dataset_id = self.checked(reply, _Created).dataset.dataset_id

    def identity(self, item: Item) -> str:
        return json.dumps(item.input, sort_keys=True)

    def can_change(self, old: Item, new: Item) -> bool:
        """A merge drops no key."""
        keeps_keys = old.output.keys() <= new.output.keys() and old.metadata.keys() <= new.metadata.keys()
        return keeps_keys and self.identity(old) == self.identity(new)

    def write(self, writes: Sequence[Write]) -> None:
        replaced = [write.old for write in writes if write.old and not self.can_change(write.old, write.new)]
        self.remove(replaced, for_good=False)
        for batch in batches(writes, _BATCH):
            items = (write.new for write in batch)
            records = [{"inputs": item.input, "expectations": item.output, "tags": item.metadata} for item in items]
            self.client.send("POST", self._records, {"records": json.dumps(records)})

    def remove(self, items: Sequence[Item], *, for_good: bool) -> None:
        for piece in pieces(items, _BATCH):
            self.client.send("DELETE", self._records, {"dataset_record_ids": [item.id for item in piece]})

    @property
    def _records(self) -> str:
        return f"{_DATASETS}/{quote(self.dataset_id, safe='')}/records"

    def _search(self) -> Iterator[_Dataset]:
        """The filter only saves work, and has no way to escape a quote."""
        name = self.settings.dataset
        query: dict[str, Any] = {"max_results": _BATCH}
        query |= {} if set(name) & set("'\"`\\") else {"filter_string": f"name = '{name}'"}
        seen: set[str] = set()
        while True:
            page = self.checked(self.client.post(f"{_DATASETS}/search", query), _Found)
            yield from page.datasets
            if not (cursor := self.next_cursor(page.next_page_token, seen)):
                return
            query["page_token"] = cursor

    def _inner(self, text: str, shape: type[T]) -> T:
        """JSON that is sent as a text inside JSON."""
        try:
            value = json.loads(text)
        except ValueError:
            value = None
        return self.checked(value, shape)


def _headers(environment: Mapping[str, str]) -> dict[str, str]:
    headers = {}
    user, password = environment.get("MLFLOW_TRACKING_USERNAME"), environment.get("MLFLOW_TRACKING_PASSWORD")
    if user and password:
        headers["Authorization"] = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    elif token := environment.get("MLFLOW_TRACKING_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    if workspace := environment.get("MLFLOW_WORKSPACE"):
        headers["X-MLFLOW-WORKSPACE"] = workspace
    return headers
