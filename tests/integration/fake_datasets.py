"""The dataset routes of Langfuse and LangSmith on loopback.

The vendor's own SDK first makes each kind of request, and reads each kind of reply. From then on a request is a fault
unless the SDK has used its method, its route and every one of its parameters.
"""

import json
import re
from base64 import b64encode
from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import uuid4

from tests.fake_http import serving
from tests.integration.fake_lang import SECRET, sdk

TIME = "2026-01-31T12:00:00Z"


class FakeDatasets:
    def __init__(self):
        self.datasets, self.rows, self.faults, self.known = {}, {}, [], {}
        self.is_learning = True
        self.spoil = lambda method, route, reply: reply

    @contextmanager
    def running(self):
        with serving(self._answer) as self.url:
            self.rehearse()
            self.is_learning = False
            yield self
        assert not self.faults

    def _answer(self, request):
        url = urlsplit(request.path)
        query, body = parse_qs(url.query), json.loads(request.body or "null")
        if request.headers.get(self.header[0]) != self.header[1]:
            return 401, {}, b"{}"
        route = re.sub(self.variable_part, "{}", url.path)
        names = {*query, *(name for one in (body if isinstance(body, list) else [body or {}]) for name in one)}
        if self.is_learning:
            self.known.setdefault((request.command, route), set()).update(names)
        elif (request.command, route) not in self.known or not names <= self.known[request.command, route]:
            self.faults.append((request.command, route, names))
        part = re.search(self.variable_part, url.path)
        reply = self.route(f"{request.command} {route}", part and unquote(part[0]), query, body)
        status, content = self.spoil(request.command, route, reply if isinstance(reply, tuple) else (200, reply))
        return status, {"Content-Type": "application/json"}, json.dumps(content).encode()


class FakeLangfuse(FakeDatasets):
    store, variable_part = "langfuse", r"(?<=/v2/datasets/).+|(?<=/dataset-items/).+"
    header = ("Authorization", "Basic " + b64encode(f"pk:{SECRET}".encode()).decode())
    missing = 404, {"message": "Not found", "error": "LangfuseNotFoundError"}

    @property
    def environment(self):
        return {"LANGFUSE_BASE_URL": self.url, "LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": SECRET}

    def rehearse(self):
        self.api = sdk("langfuse.api").LangfuseAPI(base_url=self.url, username="pk", password=SECRET)
        self.seed("rehearsal", [({"q": "x"}, {"a": "y"}, {"m": 1}, None)])
        self.api.datasets.get("rehearsal")
        [item] = self.api.dataset_items.list(dataset_name="rehearsal", version=datetime.now(UTC), page=1, limit=9).data
        self.api.dataset_items.create(dataset_name="rehearsal", id=item.id, status="ARCHIVED")
        self.api.dataset_items.delete(item.id)

    def seed(self, name, rows):
        self.api.datasets.create(name=name)
        for given, answer, metadata, split in rows:
            metadata = metadata | ({"split": split} if split else {})
            self.api.dataset_items.create(dataset_name=name, input=given, expected_output=answer, metadata=metadata)

    def items(self, name):
        rows = (row for row in self.rows.values() if row["datasetName"] == name and row["status"] == "ACTIVE")
        return {row["id"]: (row["input"], row["expectedOutput"], row["metadata"]) for row in rows}

    def route(self, route, part, query, body):
        times = {"createdAt": TIME, "updatedAt": TIME}
        match route.replace("/api/public", ""):
            case "POST /v2/datasets":
                made = {"id": uuid4().hex, "name": body["name"], "projectId": "p", "metadata": None, **times}
                return self.datasets.setdefault(
                    body["name"], made | dict.fromkeys(["inputSchema", "expectedOutputSchema"])
                )
            case "GET /v2/datasets/{}":
                return self.datasets.get(part, self.missing)
            case "POST /dataset-items":
                id_, dataset = body.get("id") or str(uuid4()), self.datasets[body["datasetName"]]
                blank = dict.fromkeys(["input", "expectedOutput", "metadata"]) | times | {"mediaReferences": []}
                row = self.rows.get(id_) or blank | {"id": id_, "status": "ACTIVE", "datasetId": dataset["id"]}
                if row["datasetId"] != dataset["id"]:
                    return 409, {}
                self.rows[id_] = row | body
                return self.rows[id_]
            case "DELETE /dataset-items/{}":
                return {"message": "Deleted"} if self.rows.pop(part, None) else self.missing
            case "GET /dataset-items":
                page, limit = int(query["page"][0]), int(query["limit"][0])
                rows = [self.rows[id_] for id_ in reversed(self.items(query["datasetName"][0]))]
                meta = {"page": page, "limit": limit, "totalItems": len(rows), "totalPages": -(-len(rows) // limit)}
                return {"data": rows[(page - 1) * limit : page * limit], "meta": meta} if limit <= 100 else (400, {})
        return 404, {}


class FakeLangSmith(FakeDatasets):
    store, variable_part = "langsmith", r"[0-9a-f]{8}-[0-9a-f-]{27}"
    header = ("X-API-Key", SECRET)

    @property
    def environment(self):
        return {"LANGSMITH_ENDPOINT": self.url, "LANGSMITH_API_KEY": SECRET}

    def rehearse(self):
        self.api = api = sdk("langsmith").Client(self.url, api_key=SECRET, info={}, auto_batch_tracing=False)
        self.seed("rehearsal", [({"q": "x"}, {"a": "y"}, {"m": 1}, "test")] * 2)
        dataset = api.read_dataset(dataset_name="rehearsal").id
        version = api.read_dataset_version(dataset_id=dataset, tag="latest")
        first, second = api.list_examples(dataset_id=dataset, as_of=version.as_of)
        update = {"id": first.id, "dataset_id": dataset, "inputs": {}, "outputs": {}, "metadata": {}, "split": ["val"]}
        api.update_examples(dataset_id=dataset, updates=[update])
        api.delete_examples([first.id])
        api.delete_examples([second.id], hard_delete=True)

    def seed(self, name, rows):
        dataset = self.datasets[name]["id"] if name in self.datasets else self.api.create_dataset(name).id
        examples = [
            {"id": uuid4(), "inputs": given, "reference_outputs": answer, "metadata": metadata, "split": split}
            for given, answer, metadata, split in rows
        ]
        self.api.create_examples(dataset_id=dataset, examples=examples)

    def items(self, name):
        rows = self._live(self.datasets[name]["id"])
        return {row["id"]: (row["inputs"], row["outputs"], row["metadata"]) for row in rows}

    def _live(self, dataset_id):
        return [row for row in self.rows.values() if row["dataset_id"] == dataset_id and not row.get("deleted")]

    def _store(self, example):
        row = self.rows.get(example["id"], {}) | example
        split = row.get("split") or "base"
        row["metadata"] = (row.get("metadata") or {}) | {"dataset_split": [split] if isinstance(split, str) else split}
        self.rows[row["id"]] = row

    def route(self, route, part, query, body):
        match route:
            case "POST /datasets" if body["name"] in self.datasets:
                return 409, {}
            case "POST /datasets":
                self.datasets[body["name"]] = {"id": str(uuid4()), "name": body["name"], "created_at": TIME}
                return self.datasets[body["name"]]
            case "GET /datasets":
                named = [one for one in self.datasets.values() if one["name"] == query["name"][0]]
                return [one | {"example_count": len(self._live(one["id"]))} for one in named]
            case "GET /datasets/{}/version":
                return {"as_of": TIME, "tags": ["latest"]}
            case "GET /examples":
                offset, limit = int(query["offset"][0]), min(100, int(query["limit"][0]))
                rows = self._live(query["dataset"][0])[offset : offset + limit]
                return [{name: row[name] for name in ("id", "inputs", "outputs", "metadata")} for row in rows]
            case "POST /examples/bulk" if any(example["id"] in self.rows for example in body):
                return 409, {}
            case "POST /examples/bulk" | "PATCH /examples/bulk":
                for example in body:
                    self._store(example)
                return [self.rows[example["id"]] for example in body]
            case "DELETE /examples":
                for id_ in query["example_ids"]:
                    self.rows[id_]["deleted"] = True
                return {}
            case "POST /v1/platform/datasets/examples/delete" if body["hard_delete"]:
                for id_ in body["example_ids"]:
                    del self.rows[id_]
                return {}
        return 404, {}
